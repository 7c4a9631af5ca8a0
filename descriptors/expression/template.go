package expression

import (
	"errors"
	"fmt"
	"strings"
)

// Template is text with {expression} holes. Outside a hole, {{ and }} stand for one brace.
// What a hole yields is never read again, so a value may hold any characters.
type Template string

// part is literal text or, if hole is set, an expression.
type part struct {
	text string
	hole Expr
}

var templates = cache[[]part]{build: parseTemplate}

// Validate reports a syntax error in t or in one of its holes.
func (t Template) Validate() error {
	_, err := templates.get(string(t))
	return err
}

// Names lists what t's holes need from their Scope.
func (t Template) Names() []string {
	parts, _ := templates.get(string(t))
	var names []string
	for _, p := range parts {
		if p.hole != "" {
			names = append(names, p.hole.Names()...)
		}
	}
	return names
}

// Expand fills the holes.
func (t Template) Expand(scope Scope) (string, error) {
	parts, err := templates.get(string(t))
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for _, p := range parts {
		if p.hole != "" {
			if p.text, err = p.hole.String(scope); err != nil {
				return "", err
			}
		}
		out.WriteString(p.text)
	}
	return out.String(), nil
}

// Words expands t as part of an argument vector: if t is exactly one hole and
// yields a list, each element is a word. Otherwise there is one word.
func (t Template) Words(scope Scope) ([]string, error) {
	if parts, _ := templates.get(string(t)); len(parts) == 1 && parts[0].hole != "" {
		return parts[0].hole.Strings(scope)
	}
	word, err := t.Expand(scope)
	return []string{word}, err
}

// Argv joins the Words of each template.
func Argv(vector []Template, scope Scope) ([]string, error) {
	var argv []string
	for _, t := range vector {
		words, err := t.Words(scope)
		if err != nil {
			return nil, err
		}
		argv = append(argv, words...)
	}
	return argv, nil
}

func parseTemplate(source string) ([]part, error) {
	var parts []part
	for rest := source; rest != ""; {
		switch brace := strings.IndexAny(rest, "{}"); {
		case brace < 0:
			return append(parts, part{text: rest}), nil
		case brace > 0:
			parts, rest = append(parts, part{text: rest[:brace]}), rest[brace:]
		case len(rest) > 1 && rest[1] == rest[0]:
			parts, rest = append(parts, part{text: rest[:1]}), rest[2:]
		case rest[0] == '}':
			return nil, fmt.Errorf("%.200q has a } that closes nothing; write }} for a brace", source)
		default:
			end, err := holeEnd(rest)
			if err != nil {
				return nil, fmt.Errorf("%.200q %w; write {{ and }} for braces", source, err)
			}
			hole := Expr(rest[1:end])
			if err := hole.Validate(); err != nil {
				return nil, err
			}
			parts, rest = append(parts, part{hole: hole}), rest[end+1:]
		}
	}
	return parts, nil
}

// holeEnd finds the brace that closes text[0], passing over nested braces and quoted text.
func holeEnd(text string) (int, error) {
	depth, quote := 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && quote != '`' && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'' || c == '`':
			quote = c
		case c == '{':
			depth++
		case c == '}' && i == 1:
			return 0, errors.New("has an empty hole")
		case c == '}':
			if depth--; depth == 0 {
				return i, nil
			}
		}
	}
	return 0, errors.New("has a { that is never closed")
}
