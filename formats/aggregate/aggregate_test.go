package aggregate_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"zing/descriptors"
	"zing/formats/aggregate"
)

func parseRule(rule string) (descriptors.Merge, error) {
	d, err := descriptors.NewSource("a.yaml", []byte("version: 1\napp: {name: a, split: {range: 1, run: a, outputs: {to: a, merge: "+rule+"}}}")).Load()
	if err != nil {
		return descriptors.Merge{}, err
	}
	return *d.App.Splits[0].Outputs[0].Merge, nil
}

// merge adds the pieces in the given order, and checks that nothing but the output is left behind.
func merge(t rapid.TB, rule string, pieces []string, order []int) (string, error) {
	t.Helper()
	parsed, err := parseRule(rule)
	if err != nil {
		t.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "aggregate")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	ctx, library, out := context.Background(), descriptors.NewLibrary(""), filepath.Join(dir, "out")
	a, err := aggregate.New(parsed, library, aggregate.Target{Path: out})
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range order {
		piece := aggregate.Piece{From: 2 * i, To: 2*i + 2, Path: filepath.Join(dir, fmt.Sprint(i)), Scope: descriptors.Scope{"n": i}}
		if err := os.WriteFile(piece.Path, []byte(pieces[i]), 0o600); err != nil {
			t.Fatal(err)
		}
		err = cmp.Or(err, aggregate.Check(ctx, parsed, library, piece), a.Add(ctx, piece))
	}
	if err == nil {
		err = a.Finish(ctx)
	}
	if err := a.Close(); err != nil {
		t.Fatal(err)
	}
	merged, readErr := os.ReadFile(out)
	if left, _ := filepath.Glob(filepath.Join(dir, ".*")); len(left) > 0 || (readErr == nil) != (err == nil) {
		t.Fatalf("after %v, reading the output gave %v, and %q were left", err, readErr, left)
	}
	return string(merged), err
}

func lastFirst(n int) (order []int) {
	for i := range n {
		order = append(order, n-1-i)
	}
	return order
}

func TestRules(t *testing.T) {
	for _, c := range []struct {
		rule   string
		pieces []string
		want   string
	}{
		{"concatenate", []string{"a", "", "b\n\x00"}, "ab\n\x00"},
		{"{rule: concatenate, header: 1}", []string{"", "h\n1\n", "h\n", "h\n2\n"}, "h\n1\n2\n"},
		{"{rule: concatenate, header: {while: ^@}}", []string{"@a\n@b\n1\n@c\n", "@a\n@b\n2"}, "@a\n@b\n1\n@c\n2"},
		{"{rule: concatenate, header: {until: ^Q$, varies: true}}", []string{"at 1\r\nQ\r\n1\r\n", "at 2\r\n", "at 3\r\nQ\r\n2\r\n"}, "at 1\r\nQ\r\n1\r\nQ\r\n2\r\n"},
		{"{rule: concatenate, header: 1, footer: 2}", []string{"[\n1\n\n]", "[\n\n]", "[\n2\n\n]"}, "[\n1\n2\n\n]"},
		{`{rule: concatenate, footer: {from: ^#, sum: '^# (\d+) of (\d+)$'}}`, []string{"# a\n# 9 of 9\nv2\n", "b\n# 1 of 2\nv2\n"}, "# a\nb\n# 10 of 11\nv2\n"},
		{"sorted", []string{"a\nc", "", "B\nb\n"}, "B\na\nb\nc\n"},
		{"{rule: sorted, header: 1, order: {field: 2, separator: ',', numeric: true, reverse: true}}",
			[]string{"k,v\r\na,1e2\r\nb,9\r\n", "k,v\r\nc,100\r\nd,10\r\n"}, "k,v\r\na,1e2\r\nc,100\r\nd,10\r\nb,9\r\n"},
		{"{rule: sorted, order: {numeric: true}}", []string{"9007199254740993\n", "9007199254740992\n"}, "9007199254740992\n9007199254740993\n"},
		{"{rule: sorted, order: {field: 1, unique: true}}", []string{"a 1\nb 1\n", "  b 2\nc 2\n"}, "a 1\nb 1\nc 2\n"},
		{"reduce", []string{"0.10 in v2\n9007199254740993\n", "0.2 in v2\n010\n"}, "0.30 in v2\n9007199254741003\n"},
		{"reduce", []string{"   9 x\n", "  10 x\n", "9999 x\n"}, " 10018 x\n"},
		{"{rule: reduce, reduce: [sum, min, max]}", []string{"n=1,5,5,-2\nn=1,2,3,4", "n=2,4.0,4,-1\nn=1,3,1e1,4"}, "n=3,4.0,5,-1\nn=2,2,1e1,4"},
		{"{rule: format, format: csv}", []string{"a,b\n1,2\n", "a,b\n3,4\n"}, "a,b\n1,2\n3,4\n"},
		{"{rule: stitch, skip: n, rows: 2}", []string{"P5 1 3 255\nabX", "P5 1 4 255\nXcdX"}, "P5 1 4 255\nabcd"},
		{"stitch", []string{"P5 1 1 255\na", "P5\n# other\n1 2\n255\nbc"}, "P5 1 3 255\nabc"},
	} {
		if got, err := merge(t, c.rule, c.pieces, lastFirst(len(c.pieces))); err != nil || got != c.want {
			t.Errorf("%s gave %q, %v; want %q", c.rule, got, err, c.want)
		}
	}
}

func TestPiecesThatDontFitAreRefused(t *testing.T) {
	for _, c := range []struct {
		rule   string
		pieces []string
		want   string
	}{
		{"{rule: concatenate, header: 1}", []string{"1\n2\n", "3\n4\n"}, `the header "3\n" differs`},
		{"{rule: concatenate, header: 2}", []string{"h\n"}, "after 1 of its header's 2 lines"},
		{"{rule: concatenate, footer: 1}", []string{"1\n2\n", "3\n4\n"}, `the footer "4\n" differs`},
		{"{rule: concatenate, footer: {from: end}}", []string{"end\n", "cut sh"}, "no footer"},
		{"sorted", []string{"a\nc\n", "d\nb\n"}, `"b" is out of the order`},
		{"{rule: sorted, order: {numeric: true}}", []string{"1\n", "NaN\n"}, "no number"},
		{"reduce", []string{"1 cats\n", "2 dogs\n"}, `"dogs" where the first has "cats"`},
		{"reduce", []string{"1\n", "1 2\n"}, "more or fewer words"},
		{"{rule: format, format: wav}", []string{"no sound"}, "as wav"},
		{"{rule: stitch, rows: 3}", []string{"P5 1 2 255\nab"}, "has 2 rows"},
		{"stitch", []string{"P5 1 1 255\na", "P5 2 1 255\nab"}, "differ in width"},
	} {
		if _, err := merge(t, c.rule, c.pieces, lastFirst(len(c.pieces))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v; want %q", c.rule, err, c.want)
		}
	}
	for want, order := range map[string][]int{"unit 2 is missing": {0, 2}, "already merged": {0, 1, 0}} {
		if _, err := merge(t, "concatenate", []string{"a", "b", "c"}, order); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("pieces %v gave %v", order, err)
		}
	}
}

func TestKeysThatARuleWouldIgnoreAreRefused(t *testing.T) {
	for _, rule := range []string{
		"format", "{rule: stitch, header: 1}", "{rule: concatenate, order: {}}", "{rule: concatenate, header: 0}",
		"{rule: concatenate, header: {lines: 1, until: a}}", "{rule: concatenate, footer: {lines: 1, sum: a}}",
	} {
		if _, err := parseRule(rule); err == nil {
			t.Errorf("%s was accepted", rule)
		}
	}
}

func TestSortedIsAStableSortOfAllLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var pieces, all []string
		for n := range rapid.SampledFrom([]int{1, 2, 3, 5, 33, 70}).Draw(t, "pieces") {
			var lines []string
			for i, key := range slices.Sorted(slices.Values(rapid.SliceOfN(rapid.IntRange(0, 9), 0, 4).Draw(t, "keys"))) {
				lines = append(lines, fmt.Sprintln(key, -n, i))
			}
			pieces, all = append(pieces, strings.Join(lines, "")), append(all, lines...)
		}
		slices.SortStableFunc(all, func(a, b string) int { return cmp.Compare(a[0], b[0]) })
		got, err := merge(t, "{rule: sorted, order: {field: 1}}", pieces, rapid.Permutation(lastFirst(len(pieces))).Draw(t, "order"))
		if want := strings.Join(all, ""); err != nil || got != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

func TestAStreamGetsEachPieceWhenItsTurnComes(t *testing.T) {
	for rule, want := range map[string][]string{
		"concatenate":                   {"", "0\n1\n", "0\n1\n2\n"},
		"{rule: format, format: lines}": {"", "", ""},
	} {
		var stream bytes.Buffer
		dir := t.TempDir()
		parsed, _ := parseRule(rule)
		a, err := aggregate.New(parsed, descriptors.NewLibrary(""), aggregate.Target{Path: filepath.Join(dir, "out"), Stream: &stream})
		if err != nil {
			t.Fatal(err)
		}
		for step, n := range []int{1, 0, 2} {
			path := filepath.Join(dir, fmt.Sprint(n))
			err := cmp.Or(os.WriteFile(path, fmt.Appendln(nil, n), 0o600), a.Add(t.Context(), aggregate.Piece{From: n, To: n + 1, Path: path}))
			if err != nil || stream.String() != want[step] {
				t.Errorf("%s, after piece %d: %q, %v", rule, n, &stream, err)
			}
		}
		if err := cmp.Or(a.Finish(t.Context()), a.Close()); err != nil || stream.String() != "0\n1\n2\n" {
			t.Errorf("%s gave %q, %v", rule, &stream, err)
		}
		if left, _ := os.ReadDir(dir); len(left) != 3 {
			t.Errorf("%s left %v", rule, left)
		}
	}
}
