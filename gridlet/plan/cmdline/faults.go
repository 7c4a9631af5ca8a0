package cmdline

import (
	"slices"
	"strings"

	"zing/descriptors"
)

// signedNumber is a value, though it starts like an option.
const signedNumber descriptors.Regex = `^[+-][\d.]`

// Sift reads on past the options that the grammar lacks, so that all of them can be named at once.
// They, and those with a value that it doesn't allow, have Refused set. Their values are guessed:
// isOperand tells the words that can't be one. So the Line is for messages only.
func Sift(grammar *descriptors.CommandLine, words []string, expander Expander, isOperand func(string) bool) Line {
	p := parser{grammar: grammar, expander: expander, rest: words, line: Line{Complete: true}, isOperand: isOperand}
	return p.parse()
}

// unknownOption stops Parse. For Sift, it takes up to so many further words as the option's values.
func (p *parser) unknownOption(name, word string, values int) {
	if p.isOperand == nil {
		p.stop("the option %.80q is not known to be safe", name)
		return
	}
	arg := Arg{Option: &descriptors.Option{}, Name: word, Refused: true}
	for len(arg.Values) < values && len(p.rest) > 0 && p.mayBeValue(p.rest[0]) {
		arg.Values = append(arg.Values, p.take())
	}
	p.line.Args = append(p.line.Args, arg)
}

func (p *parser) mayBeValue(word string) bool {
	if strings.HasPrefix(word, "-") || strings.HasPrefix(word, "+") {
		return p.grammar.Syntax == descriptors.SyntaxWord && signedNumber.Compiled().MatchString(word)
	}
	isOutput := func(entry descriptors.Entry[descriptors.Option]) bool {
		return entry.Value.Role == descriptors.RoleOutput
	}
	return !p.isOperand(word) && (len(p.rest) > 1 || !slices.ContainsFunc(p.grammar.Operands, isOutput))
}
