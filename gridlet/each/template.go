package each

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A word is one word of the command: text and replacement strings.
type word []part

type part struct {
	// text is the part as typed.
	text string
	// A slot is a replacement string. It takes the value of one source, counted
	// from 1, or with 0 of all, and changes it as its edit says.
	slot   bool
	source int
	edit   string
}

var slotPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\{(?:(-?[1-9]\d{0,3})?(|\.|/|//|/\.)|(#))\}`)
})

// parseWords reads a command, and gives it a last word {} if it has no slot and should have one.
func parseWords(command []string, sources int, needsSlot bool) ([]word, error) {
	if len(command) == 0 {
		return nil, errNoCommand
	}
	var words []word
	for _, text := range command {
		if start := strings.Index(text, "{="); start >= 0 && strings.Contains(text[start+2:], "=}") {
			return nil, errors.New("{= =} needs Perl, which Zing doesn't run; use {.} {/} {//} {/.}, or sh -c")
		}
		if strings.Contains(text, "{%}") {
			return nil, errors.New("{%} has no meaning here, as each task has a folder of its own; use {#}")
		}
		words = append(words, parseWord(text, sources))
	}
	if words[0].varies() {
		return nil, errors.New("the program must be the same for every task, as donors allow programs by name; use sh -c {}")
	}
	if needsSlot && !slices.ContainsFunc(words, word.varies) {
		words = append(words, word{{slot: true}})
	}
	return words, nil
}

func parseWord(text string, sources int) word {
	var w word
	done := 0
	for _, at := range slotPattern().FindAllStringSubmatchIndex(text, -1) {
		slot := part{text: text[at[0]:at[1]], slot: true, edit: "#"}
		if at[4] >= 0 {
			slot.edit = text[at[4]:at[5]]
		}
		if at[2] >= 0 {
			if slot.source, _ = strconv.Atoi(text[at[2]:at[3]]); slot.source < 0 {
				slot.source += sources + 1
			}
			if slot.source < 1 || slot.source > sources {
				continue // a count in a regular expression, say
			}
		}
		if strings.HasSuffix(text[:at[0]], "$") && (slot.edit == "#" || slot.edit == "" && slot.source > 0) {
			continue // a shell's ${1} or ${#}
		}
		if done < at[0] {
			w = append(w, part{text: text[done:at[0]]})
		}
		w, done = append(w, slot), at[1]
	}
	if done < len(text) || len(w) == 0 {
		w = append(w, part{text: text[done:]})
	}
	return w
}

func (w word) varies() bool { return slices.ContainsFunc(w, func(p part) bool { return p.slot }) }

// expand returns what a word stands for in one task. A lone slot gives a word for each value.
func (w word) expand(values []string, index int) []string {
	if len(w) == 1 && w[0].slot {
		return w[0].fill(values, index)
	}
	var text string
	for _, p := range w {
		if p.slot {
			text += strings.Join(p.fill(values, index), " ")
		} else {
			text += p.text
		}
	}
	return []string{text}
}

// fill returns what a slot stands for in one task.
func (p part) fill(values []string, index int) []string {
	if p.edit == "#" {
		return []string{strconv.Itoa(index + 1)}
	}
	if p.source > 0 {
		values = values[p.source-1 : p.source]
	}
	filled := make([]string, len(values))
	for i, value := range values {
		switch p.edit {
		case ".":
			value = withoutExtension(value)
		case "/":
			value = lastElement(value)
		case "/.":
			value = withoutExtension(lastElement(value))
		case "//":
			value = folderOf(value)
		}
		filled[i] = value
	}
	return filled
}

func withoutExtension(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

func lastElement(name string) string { return name[strings.LastIndexByte(name, '/')+1:] }

// folderOf is dirname(1). Unlike path.Dir, it leaves the rest as it was typed.
func folderOf(name string) string {
	trimmed := strings.TrimRight(name, "/")
	if folder := strings.TrimRight(strings.TrimSuffix(trimmed, lastElement(trimmed)), "/"); folder != "" {
		return folder
	}
	if strings.HasPrefix(name, "/") {
		return "/"
	}
	return "."
}
