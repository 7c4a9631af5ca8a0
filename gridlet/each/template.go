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
	// from 1 or back from -1, or with 0 of all, and changes it as its edit says.
	slot   bool
	source int
	edit   string
}

var slotPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\{(?:(-?[1-9]\d{0,3})?(|\.|/|//|/\.)|([#%]))\}`)
})

// plainBraces stands for a {} that is only text, since -I has taken its place.
const plainBraces = "{\x01}"

// anyCount is the number of values where only each task knows it.
const anyCount = 9999

// row is what fills one task's slots.
type row struct {
	values []string
	// number is {#}, and slot {%}.
	number, slot int
	// block is the value that stands for its standard input under --pipe.
	block string
}

func parseWords(command []string, values int) (words []word, err error) {
	if _, rest, found := strings.Cut(strings.Join(command, ""), "{="); found && strings.Contains(rest, "=}") {
		return nil, errors.New("{= =} needs Perl, which Zing doesn't run; use {.} {/} {//} {/.}, or the shell")
	}
	for _, text := range command {
		words = append(words, parseWord(text, values))
	}
	return words, nil
}

func parseWord(text string, sources int) word {
	var w word
	done := 0
	for _, at := range slotPattern().FindAllStringSubmatchIndex(text, -1) {
		slot := part{text: text[at[0]:at[1]], slot: true}
		if at[4] >= 0 {
			slot.edit = text[at[4]:at[5]]
		} else {
			slot.edit = text[at[6]:at[7]]
		}
		if at[2] >= 0 {
			if slot.source, _ = strconv.Atoi(text[at[2]:at[3]]); max(slot.source, -slot.source) > sources {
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
	for i := range w {
		w[i].text = strings.ReplaceAll(w[i].text, plainBraces, "{}")
	}
	return w
}

func (w word) varies() bool { return slices.ContainsFunc(w, func(p part) bool { return p.slot }) }

func (p part) takesAll() bool { return p.slot && p.source == 0 && p.edit != "#" && p.edit != "%" }

// expand returns what a word stands for in one task. A lone slot gives a word for each value.
func (w word) expand(r row) []string {
	if len(w) == 1 && w[0].slot {
		return w[0].fill(r)
	}
	return []string{w.text(r)}
}

func (w word) text(r row) (text string) {
	for _, p := range w {
		if p.slot {
			text += strings.Join(p.fill(r), " ")
		} else {
			text += p.text
		}
	}
	return text
}

// fill returns what a slot stands for in one task, which is nothing if the task lacks its value.
func (p part) fill(r row) []string {
	values := r.values
	switch at := p.source; {
	case p.edit == "#":
		return []string{strconv.Itoa(r.number)}
	case p.edit == "%":
		return []string{strconv.Itoa(r.slot)}
	case max(at, -at) > len(values):
		return nil
	case at > 0:
		values = values[at-1 : at]
	case at < 0:
		values = values[len(values)+at:][:1]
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
