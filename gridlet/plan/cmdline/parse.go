package cmdline

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"zing/descriptors"
)

// maxExpansions bounds the files of options on one line, which may name each other in a loop.
const maxExpansions = 32

// Expander gives the words that stand in place of an argument whose option says "expand".
type Expander func(Arg) ([]string, error)

type parser struct {
	grammar    *descriptors.CommandLine
	expander   Expander
	expansions int
	rest       []string
	line       Line
	// isOperand is set for Sift.
	isOperand func(string) bool
}

// Parse reads the words that follow the program's name. With a nil expander, a file of options is unknown.
func Parse(grammar *descriptors.CommandLine, words []string, expander Expander) Line {
	p := parser{grammar: grammar, expander: expander, rest: words, line: Line{Complete: true}}
	return p.parse()
}

func (p *parser) parse() Line {
	for len(p.rest) > 0 && p.line.Complete {
		p.readWord(p.take())
	}
	if p.line.Complete {
		p.placeOperands()
	}
	p.line.Args = slices.DeleteFunc(p.line.Args, func(arg Arg) bool { return arg.Option == nil })
	return p.line
}

func (p *parser) take() string {
	word := p.rest[0]
	p.rest = p.rest[1:]
	return word
}

func (p *parser) markUnknown(format string, args ...any) {
	if p.line.Unknown == "" {
		p.line.Unknown = fmt.Sprintf(format, args...)
	}
}

// stop is for a word after which nothing can be placed, since it may or may not take values.
func (p *parser) stop(format string, args ...any) {
	p.markUnknown(format, args...)
	p.line.Complete = false
}

func (p *parser) readWord(word string) {
	gnu := p.grammar.Syntax == "" || p.grammar.Syntax == descriptors.SyntaxGNU
	glued := p.grammar.Syntax == descriptors.SyntaxGlued
	if gnu && word == "--" {
		for len(p.rest) > 0 {
			p.addOperand(p.take())
		}
		return
	}
	if arg, ok := p.named(p.grammar.Options, word, p.rest...); ok && (!glued || arg.Option.Arity() == 0) {
		p.addWithValues(arg)
	} else if arg, ok := p.byPattern(p.grammar.Options, word); ok {
		p.add(arg)
	} else if arg, ok := p.gluedOption(word); glued && ok {
		p.add(arg)
	} else if len(word) < 2 || word[0] != '-' && (gnu || word[0] != '+') && (!glued || !strings.Contains(word, "=")) {
		p.addOperand(word)
	} else if name, value, _ := strings.Cut(word, "="); gnu && word[1] == '-' {
		p.readLong(name, value)
	} else if gnu {
		p.readCluster(word[1:])
	} else {
		p.unknownOption(word, word, 2)
	}
}

func (p *parser) readLong(name, value string) {
	arg, ok := p.named(p.grammar.Options, name)
	if !ok || arg.Option.Arity() != 1 {
		if value == "" {
			p.unknownOption(name, name, 1)
		} else {
			p.unknownOption(name, name+"="+value, 0)
		}
		return
	}
	arg.Values, arg.glued, arg.prefix = []string{value}, true, name+"="
	p.add(arg)
}

// readCluster reads -kT2 as -k -T 2. A run of digits is one option, as in -19.
func (p *parser) readCluster(letters string) {
	for letters != "" && p.line.Complete {
		_, length := utf8.DecodeRuneInString(letters)
		length = max(length, len(letters)-len(strings.TrimLeft(letters, "0123456789")))
		name := "-" + letters[:length]
		letters = letters[length:]
		if arg, ok := p.named(p.grammar.Options, name); ok {
			if arg.Option.Arity() > 0 && letters != "" {
				arg.Values, arg.glued, arg.prefix, letters = []string{letters}, true, name, ""
			}
			p.addWithValues(arg)
		} else if arg, ok := p.byPattern(p.grammar.Options, name); ok {
			p.add(arg)
		} else {
			// The letters that are left may be its value.
			p.unknownOption(name, name+letters, max(1-len(letters), 0))
			return
		}
	}
}

func (p *parser) sameName(a, b string) bool {
	return a == b || p.grammar.Syntax == descriptors.SyntaxGlued && strings.EqualFold(a, b)
}

// named finds the first option of a name whose values fit the words that follow, or else the first of that name.
func (p *parser) named(options descriptors.Named[descriptors.Option], word string, following ...string) (first Arg, found bool) {
	bare, _, _ := strings.Cut(word, ":")
	for i := range options {
		option := &options[i].Value
		for _, name := range option.Names {
			arg := Arg{Key: options[i].Name, Option: option, Name: name}
			if !p.sameName(name, word) {
				if arg.Suffix = word[len(bare):]; name != bare || option.Suffix == "" || !matches(option.Suffix, arg.Suffix) {
					continue
				}
			}
			if n := len(option.Values); following == nil || n <= len(following) && slices.EqualFunc(option.Values, following[:n], matches) {
				return arg, true
			}
			if !found {
				first, found = arg, true
			}
		}
	}
	return first, found
}

func (p *parser) byPattern(options descriptors.Named[descriptors.Option], word string) (Arg, bool) {
	for i := range options {
		option := &options[i].Value
		if option.Pattern == "" {
			continue
		}
		pattern := option.Pattern.Whole()
		if p.grammar.Syntax == descriptors.SyntaxGlued {
			pattern = "(?i)" + pattern
		}
		at := pattern.Compiled().FindStringSubmatchIndex(word)
		if at == nil {
			continue
		}
		arg := Arg{Key: options[i].Name, Option: option, Name: word}
		for group := at[2:]; len(group) > 0; group = group[2:] {
			if from, to := group[0], group[1]; from >= 0 {
				arg.Values, arg.glued, arg.prefix, arg.postfix = []string{word[from:to]}, true, word[:from], word[to:]
				arg.Name = strings.TrimSuffix(arg.prefix, "=")
				break
			}
		}
		return arg, true
	}
	return Arg{}, false
}

// gluedOption finds the longest name that the word starts with: a switch such as +W, or a key before "=".
func (p *parser) gluedOption(word string) (best Arg, found bool) {
	for i := range p.grammar.Options {
		entry := &p.grammar.Options[i]
		for _, name := range entry.Value.Names {
			prefix := name
			if !strings.HasPrefix(name, "+") && !strings.HasPrefix(name, "-") {
				prefix += "="
			}
			if entry.Value.Arity() == 1 && len(prefix) > len(best.prefix) && len(word) >= len(prefix) && strings.EqualFold(word[:len(prefix)], prefix) {
				best = Arg{Key: entry.Name, Option: &entry.Value, Name: name, Values: []string{word[len(prefix):]}, glued: true, prefix: prefix}
			}
		}
	}
	return best, best.glued
}

func (p *parser) addWithValues(arg Arg) {
	if arg.Option.Rest {
		arg.Values, p.rest = p.rest, nil
	}
	for len(arg.Values) < arg.Option.Arity() {
		if len(p.rest) == 0 {
			p.stop("%s lacks its value", arg.Name)
			return
		}
		arg.Values = append(arg.Values, p.take())
	}
	p.add(arg)
}

func (p *parser) add(arg Arg) {
	if len(arg.Values) == 0 && arg.Option.Pattern != "" && arg.Option.Pattern.Compiled().NumSubexp() == 0 && arg.Option.Arity() > 0 {
		p.addWithValues(arg)
		return
	}
	p.check(&arg)
	if arg.Option.Expand == "" {
		p.line.Args = append(p.line.Args, arg)
		return
	}
	if p.expansions++; p.expander == nil || p.expansions > maxExpansions {
		p.stop("the options in %.80q can't be followed", arg.Value())
		return
	}
	words, err := p.expander(arg)
	if err != nil {
		p.stop("the options in %.80q can't be read: %v", arg.Value(), err)
	}
	p.rest = slices.Concat(words, p.rest)
}

func (p *parser) addOperand(word string) {
	p.line.Args = append(p.line.Args, Arg{Values: []string{word}, Operand: true, glued: true})
}

// placeOperands gives each operand its description. One that repeats takes all that the others leave.
func (p *parser) placeOperands() {
	spare := -len(p.grammar.Operands)
	for _, arg := range p.line.Args {
		if arg.Operand {
			spare++
		}
	}
	wanted, files := p.grammar.Operands, 0
	for i := range p.line.Args {
		arg := &p.line.Args[i]
		if arg.Operand {
			if len(wanted) > 0 && wanted[0].Value.Repeat && spare < 0 {
				wanted, spare = wanted[1:], spare+1
			}
			if len(wanted) == 0 {
				p.stop("the argument %.80q is not known to be safe", arg.Value())
				return
			}
			arg.Key, arg.Option = wanted[0].Name, &wanted[0].Value
			if arg.Option.Repeat && spare > 0 {
				spare--
			} else {
				wanted = wanted[1:]
			}
			p.check(arg)
		}
		arg.File = files
		if arg.Option.Role == descriptors.RoleInput || arg.Option.Role == descriptors.RoleOutput {
			files++
		}
	}
}

// check holds an argument's values to their patterns, and reads its list.
func (p *parser) check(arg *Arg) {
	for i, pattern := range arg.Option.Values {
		if i < len(arg.Values) && !matches(pattern, arg.Values[i]) {
			arg.Refused = true
			p.markUnknown("%.80q is not known to be safe", strings.Join(arg.Words(nil), " "))
		}
	}
	if list := arg.Option.List; list != nil && len(arg.Values) > 0 {
		for _, text := range splitList(arg.Value(), list.Separator) {
			item, ok := p.readItem(list, strings.TrimSpace(text))
			if !ok {
				p.markUnknown("%.80q in %s is not known to be safe", text, arg.Name)
				arg.Items, arg.Refused = nil, true
				return
			}
			p.check(&item)
			arg.Items = append(arg.Items, item)
		}
	}
}

func (p *parser) readItem(list *descriptors.OptionList, text string) (Arg, bool) {
	name, value, assigned := strings.Cut(text, "=")
	item, ok := p.named(list.Items, name)
	if !ok || assigned && item.Option.Arity() == 0 {
		return p.byPattern(list.Items, text)
	}
	if assigned {
		item.Values, item.glued, item.prefix = []string{value}, true, name+"="
	}
	return item, true
}

// splitList leaves quotes and backslashes in, so that the items join into the same value.
func splitList(text, separator string) []string {
	var items []string
	start, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '\'':
			quoted = !quoted
		case quoted:
		case text[i] == '\\':
			i++
		case separator != "" && strings.HasPrefix(text[i:], separator):
			items = append(items, text[start:i])
			start = i + len(separator)
			i = start - 1
		}
	}
	return append(items, text[start:])
}

func matches(pattern descriptors.Regex, text string) bool {
	return ("(?s)" + pattern).Whole().Compiled().MatchString(text)
}
