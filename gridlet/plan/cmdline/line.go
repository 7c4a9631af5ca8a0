// Package cmdline reads an app's arguments by its descriptor's grammar.
package cmdline

import (
	"iter"
	"slices"
	"strings"

	"zing/descriptors"
)

// Line is a command line, as far as it could be read.
type Line struct {
	// Args are the options and operands in the order given.
	Args []Arg
	// Unknown says what the grammar doesn't allow, or is empty.
	Unknown string
	// Complete means that every word was placed, so the files are known, even if some value is not.
	Complete bool
}

// Arg is one option, operand or item of a list.
type Arg struct {
	// Key is the name of Option in the descriptor.
	Key    string
	Option *descriptors.Option
	// Name is the spelling used, without its suffix. An operand has none.
	Name string
	// Suffix starts with its colon.
	Suffix string
	Values []string
	// Items are the parts of a list value.
	Items   []Arg
	Operand bool
	// File counts the inputs and outputs before this one, so options share it with the file that they precede.
	File int
	// Refused means that the grammar lacks it, or doesn't allow its value.
	Refused bool

	// A glued value is written in one word, between prefix and postfix.
	glued           bool
	prefix, postfix string
}

// Value is the first value, or empty.
func (a Arg) Value() string {
	if len(a.Values) == 0 {
		return ""
	}
	return a.Values[0]
}

// Rename gives the name under which a command finds the file that an Arg names.
type Rename func(Arg) string

// Words writes the argument out again. With a nil rename, files keep their names.
func (a Arg) Words(rename Rename) []string {
	values := a.Renamed(rename)
	if a.glued {
		return []string{a.prefix + strings.Join(values, "") + a.postfix}
	}
	return slices.Concat([]string{a.Name + a.Suffix}, values)
}

// Renamed is Values with the files renamed, those within a list too.
func (a Arg) Renamed(rename Rename) []string {
	switch {
	case rename == nil || len(a.Values) == 0:
		return a.Values
	case a.Option.Role != "":
		return []string{rename(a)}
	case len(a.Items) > 0:
		var items []string
		for _, item := range a.Items {
			items = append(items, item.Words(rename)...)
		}
		return []string{strings.Join(items, a.Option.List.Separator)}
	}
	return a.Values
}

// All yields every argument, each followed by the items within it.
func (l Line) All() iter.Seq[Arg] {
	return func(yield func(Arg) bool) { walk(l.Args, yield) }
}

func walk(args []Arg, yield func(Arg) bool) bool {
	for _, arg := range args {
		if !yield(arg) || !walk(arg.Items, yield) {
			return false
		}
	}
	return true
}

// Files lists the values that have one of the given roles.
func (l Line) Files(roles ...string) []string {
	var files []string
	for arg := range l.All() {
		if slices.Contains(roles, arg.Option.Role) && len(arg.Values) > 0 {
			files = append(files, arg.Value())
		}
	}
	return files
}
