package expression

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

var errBroken = errors.New("broken")

func testScope() Scope {
	return Scope{
		"count": 3, "stem": "kept", "file": "in/a b.tar.gz", "none": []string{}, "nothing": nil,
		"args": []string{"-a", "{count}"}, "size": int64(10), "option": map[string]string{"-k": "v"},
		"twice":  func(n int) int { return 2 * n },
		"late":   Lazy(func() (any, error) { return 7, nil }),
		"broken": Lazy(func() (any, error) { return nil, errBroken }),
	}
}

func TestTemplateWords(t *testing.T) {
	for template, want := range map[Template][]string{
		"":                                     {""},
		"-n{count + 1}":                        {"-n4"},
		"{args}":                               {"-a", "{count}"},
		"{none}":                               nil,
		"{[count, args, []]}":                  {"3", "-a", "{count}"},
		"{{}}{{{count}}}":                      {"{}{3}"},
		`{ {"a": "}"}.a }`:                     {"}"},
		`{'it\'s {'}`:                          {"it's {"},
		"{stem} {stem(file)} {noext(file)}":    {"kept a b.tar in/a b.tar"},
		"{dir(file)}|{base(file)}|{ext(file)}": {"in|a b.tar.gz|.gz"},
		"{size / 4} {div(size, 4)} {1e9}":      {"2.5 2 1000000000"},
		"{pad(count, 4)} {pad(-3, 3)}":         {"0003 -03"},
		`{sprintf("%03d%% %s %.1f", size / 2, 1, 2)}`:      {"005% 1 2.0"},
		"{capture(file, `(\\w+)\\.gz`)}{capture('', 'x')}": {"tar"},
		"{findAll('a1 b22', `\\d+`)}":                      {"1", "22"},
		"{sub(file, `(\\w) (\\w)`, '$2-$1')}":              {"in/b-a.tar.gz"},
		"{twice(late)} {max(count, size)}":                 {"14 10"},
		"{let n = count; n * n}":                           {"9"},
		"{count(args, # != '') + count}":                   {"5"},
		"{nothing ?? option['-k']}":                        {"v"},
		"{true || broken}":                                 {"true"},
		"{file | stem() | upper()}":                        {"A B.TAR"},
	} {
		if got, err := template.Words(testScope()); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gave %q, %v; want %q", template, got, err, want)
		}
	}
}

func TestFaultsAreNamed(t *testing.T) {
	for template, want := range map[Template]string{
		"{cuont}":                         `unknown name "cuont"; did you mean "count"?`,
		"{now()}":                         `unknown name "now"`,
		"{count":                          "never closed",
		"a}":                              "closes nothing",
		"{}":                              "empty hole",
		"{1 +}":                           "in `1 +`",
		"x{args}":                         "got a list",
		"{nothing}":                       "no value",
		"{1 / 0}":                         "expected a number",
		"{div(1, 0)}":                     "division by zero",
		"{pad(1.5, 2)}":                   "whole number",
		"{pad(1, 99999999)}":              "can't read",
		"{sprintf('%d')}":                 "too few",
		"{sprintf('%d', 'x')}":            "whole number",
		"{sprintf('', 1)}":                "too many",
		"{capture('a', '(')}":             "missing closing )",
		"{stem()}":                        "not enough arguments",
		"{len(1..99999999999)}":           "memory budget",
		"{sum(1..9999, sum(1..9999, 1))}": "memory budget",
		"{sub(repeat('a', 9999), '', repeat('b', 9999))}":               "grow to",
		"{reduce(1..99, [#acc, #acc], [])}":                             "too many values",
		"{string(reduce(1..99, [#acc, #acc], []))}":                     "too many values",
		"{toJSON(reduce(1..99, ({a: #acc, b: #acc}), 1))}":              "too many values",
		"{let x = reduce(1..99, [#acc, #acc], []); x == x}":             "too many values",
		"{let x = repeat('a', 999999); count(1..9999, x contains 'b')}": "too much text",
		"{$env}": "unknown name",
		Template("{" + strings.Repeat("1+", maxNodes) + "1}"):   "maximum allowed nodes",
		Template("{" + strings.Repeat("(", 2*maxSource) + "1}"): "longer than",
	} {
		if _, err := template.Words(testScope()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s gave %v; want %q", template, err, want)
		}
	}
}

func TestTypedEvaluation(t *testing.T) {
	scope := testScope().With(Scope{"count": 4})
	if n, err := Expr("count / 2").Int(scope); n != 2 || err != nil {
		t.Errorf("Int gave %d, %v", n, err)
	}
	if f, err := Expr("size").Float(scope); f != 10 || err != nil {
		t.Errorf("Float gave %v, %v", f, err)
	}
	if _, err := Expr("count").Bool(scope); err == nil {
		t.Error("a number passed as a condition")
	}
	if holds, err := Expr("").Holds(scope); !holds || err != nil {
		t.Errorf("an empty condition gave %v, %v", holds, err)
	}
	if _, err := Expr("broken").Value(scope); !errors.Is(err, errBroken) {
		t.Errorf("the cause was lost: %v", err)
	}
	if names := Expr("let x = a; twice(x) + len(stem(b)) + a").Names(); !slices.Equal(names, []string{"a", "twice", "b"}) {
		t.Errorf("Names gave %q", names)
	}
}

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"{args}", "a{{{pad(count, 3)}}}", `{sub(file, "a", "$0")}`, "{let x = twice(late); sprintf('%5.2f', x)}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Template(text).Words(testScope())
		escaped := Template(strings.NewReplacer("{", "{{", "}", "}}").Replace(text))
		if got, err := escaped.Expand(nil); len(escaped) <= maxSource && (err != nil || got != text) {
			t.Errorf("%q gave %q, %v", escaped, got, err)
		}
	})
}
