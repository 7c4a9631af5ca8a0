package each

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// A claim is how plausibly a task has business with a file. A result comes from
// another machine, so only the command line can vouch for a name in it.
type claim int

const (
	// none lets a task create an ordinary file in the folder, and no more.
	none claim = iota
	// likely means that the name is built on one of the task's values.
	likely
	// certain means that the command line spells the name, or every part of it.
	certain
)

// claim judges a staged name by the part of it below an anchor.
func (t *task) claim(name, below string) claim {
	if t.owns(name) {
		return certain
	}
	command := strings.Join(t.argv[1:], " ")
	if spells(command, below) || slices.Contains(t.common, name) {
		return certain
	}
	parts := tokens(below)
	marks := slices.Concat(t.values, t.own)
	if !slices.ContainsFunc(marks, func(mark string) bool { return holdsRun(parts, tokens(stem(mark))) }) {
		return none
	}
	known := tokens(command)
	for _, part := range parts {
		if !slices.Contains(known, part) && strings.ContainsFunc(part, unicode.IsLetter) {
			return likely
		}
	}
	return certain
}

// mayHide reports whether every hidden part of a name is one that the user asked for.
// Hidden files configure other programs, so a stray one could run code here.
func (t *task) mayHide(name, below string) bool {
	if t.owns(name) {
		return true
	}
	steps := strings.Split(below, "/")
	for i, step := range steps {
		if !strings.HasPrefix(step, ".") {
			continue
		}
		command := strings.Join(t.argv[1:], " ")
		if !spells(command, path.Join(steps[:i+1]...)) || i < len(steps)-1 && t.claim(name, below) != certain {
			return false
		}
	}
	return true
}

// spells reports whether a command holds a name whole, or as a folder on the way to another.
func spells(command, name string) bool {
	return slices.ContainsFunc(Fields(command), func(field string) bool { return within(path.Clean(field), name) })
}

func stem(name string) string {
	base := path.Base(name)
	if bare := withoutExtension(base); bare != "" {
		return bare
	}
	return base
}

// tokens are a text's runs of letters and of digits, numbers without their padding.
func tokens(text string) []string {
	var list []string
	for text != "" {
		start := strings.IndexFunc(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
		if start < 0 {
			break
		}
		text = text[start:]
		end := strings.IndexFunc(text+" ", func(r rune) bool { return !unicode.IsLetter(r) })
		if end == 0 {
			end = strings.IndexFunc(text+" ", func(r rune) bool { return !unicode.IsDigit(r) })
		}
		list, text = append(list, strings.TrimLeft(text[:end], "0")), text[end:]
	}
	return list
}

func holdsRun(list, run []string) bool {
	for i := 0; len(run) > 0 && i+len(run) <= len(list); i++ {
		if slices.Equal(list[i:i+len(run)], run) {
			return true
		}
	}
	return false
}

// madeEarlier reports whether a common file is the task's own, or looks like its output from
// an earlier run into a common folder. Such a file is the only common one that it may change.
func (t *task) madeEarlier(name string) bool {
	if t.owns(name) {
		return true
	}
	inFolder := slices.ContainsFunc(t.common, func(dir string) bool { return dir != name && within(name, dir) })
	return inFolder && slices.ContainsFunc(t.values, func(value string) bool { return firstStem(value) == firstStem(name) })
}

// firstStem is a file's name up to its first dot.
func firstStem(name string) string {
	first, _, _ := strings.Cut(path.Base(name), ".")
	return first
}
