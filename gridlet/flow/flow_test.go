package flow

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func write(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func load(t testing.TB, text string) (*Graph, error) {
	dir := t.TempDir()
	write(t, dir, map[string]string{"f": text, "sub/inner": "steps:\n  x: {run: [x]}\n  y: {run: [y], needs: x}", "loop": "steps: {again: {flow: f}}"})
	graph, err := Load(dir, "f")
	if err == nil {
		err = (&Writers{Graph: graph}).Foresee(Folder(dir), func(Step) []string { return nil })
	}
	return graph, err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := "steps:\n  b: {needs: [1], run: [echo, 010, 1.10, no, true, \"😀/\"]}\n\n  1:\n    run:\n      - sh\n      - |\n        a\n        b\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\ufeff" + clean, "UTF-16": wide,
		"JSON": "\ufeff{\r\n\t\"steps\":{\"b\":{\"needs\":[1],\"run\":[\"echo\",\"010\",1.10,\"no\",true,\"\\ud83d\\ude00\\/\"]},\r\n\t\"1\":\t{\"needs\":[],\"run\":[\"sh\",\"a\\nb\\n\"]}}}",
	} {
		graph, err := load(t, text)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got := [][]string{graph.Steps[0].Run, graph.Steps[1].Run}
		if want := [][]string{{"sh", "a\nb\n"}, {"echo", "010", "1.10", "no", "true", "😀/"}}; !reflect.DeepEqual(got, want) || !slices.Equal(graph.Steps[1].Needs, []int{0}) {
			t.Errorf("%s: read %+v", name, graph.Steps)
		}
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"": "it has no steps",
		"steps:\n a: {run: [x], needs: [b]}\n b:\n  run: [x]\n  needs: [a]":        "f:5: step b: this is a cycle, so none of its steps could start: a needs b needs a",
		"steps:\n a: {run: [x], needs: a}":                                         "f:2: step a: this is a cycle",
		"steps:\n render: {run: [x]}\n b:\n  run: [x]\n  needs:\n  - rendr":        `f:6: step b: it needs the unknown step "rendr"; did you mean "render"?`,
		"steps:\n a: {run: [x], outputs: [o]}\n b: {run: [sh, -ec, 'x >\"./o\"']}": `f:3: step b: it writes "o", and so does step a on line 2`,
		"steps:\n a: {run: [x]}\n a: {run: [y]}":                                   `f:3: "a" was already given on line 2`,
		"steps:\n a: {run: [x], need: [b]}":                                        `f:2: unknown key "need"`,
		"steps:\n a:\n  run: sort a > b":                                           "f:2: a: no shell reads",
		"steps:\n a: {run: []}":                                                    "f:2: a: a step has either",
		"steps:\n a: {run: [x], require: corez > 1}":                               `did you mean "cores"`,
		"steps:\n a: {flow: loop}":                                                 "loop:1: step a/again: f would run itself",
		"steps:\n a: {flow: none}":                                                 "f:2: step a: can't read the flow none",
		"version: 2\nsteps: {a: {run: [x]}}":                                       "install a newer Zing",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestOnlySureRedirectionsCount(t *testing.T) {
	for script, want := range map[string][]string{
		`a > x; b 2>'y z' | c >/dev/null`: {"x", "y z"},
		`awk '$1 > 5' in >> log 2>&1`:     nil,
		`echo "a > b" \> c > $1`:          nil,
		`cd sub && a > x`:                 nil,
		`a > tmp; mv tmp x`:               nil,
	} {
		if got := redirected([]string{"bash", "-c", script}); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestNestedFlowsAndFailures(t *testing.T) {
	graph, err := load(t, "steps:\n a: {run: [a]}\n in: {flow: sub/inner, needs: a}\n z: {run: [z], needs: in}\n free: {run: [free]}")
	if err != nil {
		t.Fatal(err)
	}
	if graph.Steps[2].Name != "in/y" || !slices.Equal(graph.Ancestors(3), []int{0, 1, 2}) {
		t.Fatalf("read %+v", graph.Steps)
	}
	paths := graph.Paths([]float64{1, 1, 1, 1, 3})
	if critical := graph.Critical(paths); !slices.Equal(critical, []int{0, 1, 2, 3}) {
		t.Errorf("the longest path is %v", critical)
	}
	course := NewCourse(graph, paths)
	first, _ := course.Next()
	skipped := slices.Sorted(slices.Values(course.Failed(first)))
	second, _ := course.Next()
	if _, more := course.Next(); first != 0 || second != 4 || more || !slices.Equal(skipped, []int{1, 2, 3}) {
		t.Errorf("ran %d and %d, and skipped %v", first, second, skipped)
	}
}

func TestMemoFollowsContent(t *testing.T) {
	dir := t.TempDir()
	in := Folder(dir)
	write(t, dir, map[string]string{"in": "1", "edited": "old"})
	inputs := func() Stamps { return in.Stamp([]string{"in", "edited"}) }
	before := inputs()
	write(t, dir, map[string]string{"d/out": "made"})
	memo := in.Remember(before, nil, []string{"d/", "d/out"})
	if stale := memo.Stale(in, nil); !slices.Equal(stale, []string{"d/", "d/out"}) {
		t.Errorf("%q would be shelved, rather than all that the step made", stale)
	}
	if err := os.Chtimes(filepath.Join(dir, "in"), time.Time{}, time.Unix(1, 0)); err != nil {
		t.Fatal(err)
	}
	if !memo.Holds(Rerun{In: in}, "", inputs()) || memo.Holds(Rerun{In: in}, "other", inputs()) {
		t.Error("only a new command should matter, not a new time")
	}
	write(t, dir, map[string]string{"d/out": "the user's"})
	if memo.Holds(Rerun{In: in}, "", inputs()) || slices.Contains(memo.Stale(in, nil), "d/out") {
		t.Error("an edited output should run the step again, and not be shelved")
	}
	write(t, dir, map[string]string{"edited": "by the step"})
	if stale := in.Remember(before, nil, []string{"edited", "d/", "d/out"}).Stale(in, nil); len(stale) > 0 {
		t.Errorf("%q would be shelved, although the input that they came from is gone", stale)
	}
}

func TestShelfLosesNothing(t *testing.T) {
	for _, failed := range []bool{false, true} {
		dir := t.TempDir()
		write(t, dir, map[string]string{"d/again": "old", "d/once": "old"})
		shelf := Folder(dir).Shelf("step")
		shelf.Put([]string{"d/", "d/again", "d/once"})
		if _, err := os.Stat(filepath.Join(dir, "d")); err == nil {
			t.Error("the folder is still in the way")
		}
		write(t, dir, map[string]string{"d/again": "new"})
		if err := shelf.Restore(failed); err != nil {
			t.Fatal(err)
		}
		again, _ := os.ReadFile(filepath.Join(dir, "d/again"))
		if all := Folder(dir).Find([]string{"."}); (string(again) == "old") != failed || !slices.Equal(all, []string{"d/again", "d/once"}) {
			t.Errorf("failed is %v: left %q, with %q", failed, all, again)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("steps:\n a: {run: [sh, -c, 'x > y'], each: [1], time: 1s}\n b: {needs: a, flow: sub/inner}")
	f.Add(`{"steps": {"a": {"run": ["\ud83d"]}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if graph, err := load(t, text); err == nil && graph.Check() != nil {
			t.Errorf("an unsound graph was read: %+v", graph)
		}
	})
}
