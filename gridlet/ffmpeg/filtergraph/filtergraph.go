// Package filtergraph reads and writes ffmpeg's filter graphs, as libavfilter/graphparser.c does.
package filtergraph

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"zing/descriptors/expression"
)

const whitespace = " \n\t\r"

// Graph is chains that semicolons separate.
type Graph []Chain

// Chain is filters that commas separate, each of which feeds the next.
type Chain []Filter

// Filter is one filter, with the labels of its pads.
type Filter struct {
	Inputs []string
	// Name is its kind, and ID what follows an @.
	Name, ID string
	// Args has the graph's quoting removed, and still has that of its options.
	Args    string
	Outputs []string
}

// Option is one of a filter's arguments. One given by position has no Key.
type Option struct{ Key, Value string }

// Parse refuses what only some releases accept, such as a separator at the end.
func Parse(text string) (Graph, error) {
	s, graph := scanner{rest: text}, Graph{nil}
	for {
		filter, err := s.filter()
		if err != nil {
			return nil, err
		}
		graph[len(graph)-1] = append(graph[len(graph)-1], filter)
		switch {
		case s.rest == "":
			return graph, nil
		case s.skip(";"):
			graph = append(graph, nil)
		case !s.skip(","):
			return nil, fmt.Errorf("a comma or a semicolon is missing before %.40q", s.rest)
		}
	}
}

type scanner struct{ rest string }

func (s *scanner) skip(text string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, text)
	return found
}

func (s *scanner) filter() (f Filter, err error) {
	if f.Inputs, err = s.labels(); err != nil {
		return f, err
	}
	name := s.token("=,;[")
	if !expression.Regex(`^\w+(@\w+)?$`).Compiled().MatchString(name) {
		return f, fmt.Errorf("%.40q is not the name of a filter", name)
	}
	if f.Name, f.ID, _ = strings.Cut(name, "@"); s.skip("=") {
		f.Args = s.token("[],;")
	}
	f.Outputs, err = s.labels()
	return f, err
}

func (s *scanner) labels() (labels []string, err error) {
	for s.rest = strings.TrimLeft(s.rest, whitespace); s.skip("["); s.rest = strings.TrimLeft(s.rest, whitespace) {
		label := s.token("]")
		if label == "" || !s.skip("]") {
			return nil, errors.New("a label is empty, or lacks its ]")
		}
		labels = append(labels, label)
	}
	return labels, nil
}

// token is av_get_token. It removes one level of quoting, and the whitespace around the text.
func (s *scanner) token(terminators string) string {
	text, out, quoted := strings.TrimLeft(s.rest, whitespace), []byte{}, 0
	for text != "" && strings.IndexByte(terminators, text[0]) < 0 {
		switch {
		case text[0] == '\\' && len(text) > 1:
			out, text = append(out, text[1]), text[2:]
			quoted = len(out)
		case text[0] == '\'':
			inner, after, closed := strings.Cut(text[1:], "'")
			if out, text = append(out, inner...), after; closed {
				quoted = len(out)
			}
		default:
			out, text = append(out, text[0]), text[1:]
		}
	}
	s.rest = text
	return string(out[:quoted]) + strings.TrimRight(string(out[quoted:]), whitespace)
}

// Token is the first word of a text, with its quoting removed.
func Token(text string) string { return (&scanner{rest: text}).token(whitespace) }

// escape is the inverse of token.
func escape(text, terminators string) string {
	var out []byte
	for i, c := range []byte(text) {
		atEdge := i == 0 || i == len(text)-1
		if c == '\\' || c == '\'' || strings.IndexByte(terminators, c) >= 0 || atEdge && strings.IndexByte(whitespace, c) >= 0 {
			out = append(out, '\\')
		}
		out = append(out, c)
	}
	return string(out)
}

// Options reads Args as av_opt_get_key_value does.
func (f Filter) Options() (options []Option) {
	for s := (scanner{rest: f.Args}); s.rest != ""; s.skip(":") {
		var option Option
		if key := expression.Regex(`^[ \n\t\r]*([\w/.-]+)[ \n\t\r]*=`).Compiled().FindStringSubmatch(s.rest); key != nil {
			option.Key, s.rest = key[1], s.rest[len(key[0]):]
		}
		option.Value = s.token(":")
		options = append(options, option)
	}
	return options
}

// SetOptions writes Args anew.
func (f *Filter) SetOptions(options []Option) {
	words := make([]string, len(options))
	for i, option := range options {
		words[i] = escape(option.Value, ":=")
		if option.Key != "" {
			words[i] = option.Key + "=" + words[i]
		} else if option.Value == "" {
			words[i] = "''"
		}
	}
	f.Args = strings.Join(words, ":")
}

// Filters yields every filter, in the order written. The caller may change them.
func (g Graph) Filters() iter.Seq[*Filter] {
	return func(yield func(*Filter) bool) {
		for _, chain := range g {
			for i := range chain {
				if !yield(&chain[i]) {
					return
				}
			}
		}
	}
}

func (g Graph) String() string { return join(g, ";") }

func (c Chain) String() string { return join(c, ",") }

func (f Filter) String() string {
	text := labelled(f.Inputs) + f.Name
	if f.ID != "" {
		text += "@" + f.ID
	}
	if f.Args != "" {
		text += "=" + escape(f.Args, "[],;")
	}
	return text + labelled(f.Outputs)
}

func labelled(labels []string) string {
	var text strings.Builder
	for _, label := range labels {
		text.WriteString("[" + escape(label, "]") + "]")
	}
	return text.String()
}

func join[T fmt.Stringer](parts []T, separator string) string {
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.String()
	}
	return strings.Join(texts, separator)
}
