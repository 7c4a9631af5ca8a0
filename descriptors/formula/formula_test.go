package formula

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/expr-lang/expr"
	"pgregory.net/rapid"
)

// place is a file with two fields and three records, of sizes 1, 2 and 3.
type place struct{ row int64 }

func (p *place) Value(path Path) (Value, error) {
	var names []string
	for _, name := range path {
		names = append(names, name.Value())
	}
	value, ok := map[string]Value{"width": Number(7), "body.id": Text("00dc"), "record.size": Number(p.row)}[strings.Join(names, ".")]
	if !ok {
		return value, errors.New("no such field")
	}
	return value, nil
}

func (*place) Measure(_ Measure, paths []Path) (int64, error) { return int64(len(paths)), nil }
func (*place) Peek(n int64) (string, error)                   { return "RIFF"[:min(max(n, 0), 4)], nil }
func (*place) Spend(int) error                                { return nil }

func (p *place) EachRecord(visit func() error) (err error) {
	for row := int64(1); row <= 3 && err == nil; row++ {
		p.row = row
		err = visit()
	}
	return err
}

func evaluate(source string) (string, error) {
	program, err := Formula(source).Compile()
	if err != nil || program == nil {
		return "", err
	}
	value, err := program.Value(new(place))
	return value.String(), err
}

func TestValues(t *testing.T) {
	for source, want := range map[string]string{
		`div(width + 7, 8) * 0x10`:                        "16",
		`int(body.id[:2]) == 0 and body.id[2:99] == "dc"`: "true",
		`body.id not in ["LIST", "JUNK"]`:                 "true",
		"body.id not matches `^\\d\\d`":                   "false",
		`peek(2) startsWith "R" && peek(2) endsWith "I"`:  "true",
		`false and missing or true or missing`:            "true",
		`sum(records, record.size * 2)`:                   "12",
		`count(records, record.size != 2)`:                "2",
		`size(a, b.c) + crc32(a) + offset(a) + count(a)`:  "5",
	} {
		if got, err := evaluate(source); got != want || err != nil {
			t.Errorf("%s gives %s, %v; want %s", source, got, err, want)
		}
	}
}

func TestFaults(t *testing.T) {
	for source, want := range map[string]string{
		`1 +`:                      "in `1 +`: unexpected token",
		`1.5`:                      "but not 1.5",
		`2 ** 3`:                   "no operator **",
		`upper(body.id)`:           "no function upper",
		`size(1)`:                  "expected the name of a field",
		`width % 0`:                "division by zero",
		`9223372036854775807 + 1`:  "too large",
		`-9223372036854775807 - 2`: "too large",
		`width == "7"`:             `expected a whole number, but got "7"`,
		`width ? 1 : 2`:            "expected true or false, but got 7",
		`(1 < 2) + 1`:              "expected a whole number, but got true",
		`int(body.id)`:             `"00dc" is not a number`,
	} {
		if _, err := evaluate(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives the error %v, want %q", source, err, want)
		}
	}
}

func drawNumber(t *rapid.T, depth int) string {
	if depth == 0 {
		return rapid.SampledFrom([]string{"0", "1", "-3", "12", "width"}).Draw(t, "leaf")
	}
	shape := rapid.SampledFrom([]string{
		"%s + %s", "%s - %s", "%s * %s", "-(%s) %% 5 + %s", "min(%s, %s)", "max(%s, %s)", "bitand(%s, %s)", "bitor(%s, %s)",
		"(%s < %s ? 1 : 2)", "(%s >= %s or width > 7 ? 1 : 2)", "(!(%s <= %s) ? 1 : 2)", "(%s in [1, %s] ? 1 : 2)", "(%s != %s ? 1 : 2)",
	}).Draw(t, "shape")
	return fmt.Sprintf(shape, drawNumber(t, depth-1), drawNumber(t, depth-1))
}

func TestFormulasMeanWhatExpressionsDo(t *testing.T) {
	seeded := rapid.Custom(func(t *rapid.T) string { return drawNumber(t, 3) })
	for seed := range 200 {
		source := seeded.Example(seed)
		want, wantErr := expr.Eval(source, map[string]int{"width": 7})
		if got, err := evaluate(source); got != fmt.Sprint(want) || err != nil || wantErr != nil {
			t.Fatalf("%s gives %s, %v; want %v, %v", source, got, err, want, wantErr)
		}
	}
}

func FuzzFormula(f *testing.F) {
	f.Add("body.id[:2] matches `\\d` ? sum(records, record.size) : -div(width, 2)")
	f.Fuzz(func(t *testing.T, source string) {
		if _, err := evaluate(source); err != nil && len(source) <= maxSource && !strings.HasPrefix(err.Error(), "in `") {
			t.Errorf("the error doesn't name the formula: %v", err)
		}
	})
}
