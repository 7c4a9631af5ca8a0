package each

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// fieldEnds are the characters that end a file's name within a word, be it a script or an option.
const fieldEnds = " \t\n\"'`<>|;&()=,:@["

// A task is the command for one combination of values.
type task struct {
	folder  folder
	program *program
	index   int
	values  []string
	// typed is the command as the user would type it, and argv has paths from outside the folder staged.
	typed, argv []string
	// respelled means that they differ in a path.
	respelled bool
	// own and common are the staged names, existing or not, that its words refer to:
	// own through its values, and common alike in every task.
	own, common []string
	// crossed are folders that a path enters and leaves again.
	crossed []string
	// obstacle, if set, is why its words would mean something else on a donor.
	obstacle string
}

func (t *tasks) at(index int, where folder) *task { return t.fill(index, t.values(index), where) }

func (t *tasks) fill(index int, values []string, where folder) *task {
	program := t.words[0][0].text
	one := &task{folder: where, index: index, values: values, typed: []string{program}, argv: []string{program}}
	for _, w := range t.words[1:] {
		one.typed = append(one.typed, w.expand(values, index)...)
		one.addWord(w)
	}
	one.crossed = append(one.crossed, t.folders...)
	if t.once {
		one.values, one.own, one.common = nil, append(one.common, t.own...), nil
	}
	return one
}

func (t *task) addWord(w word) {
	if len(w) == 1 && w[0].slot {
		for _, value := range w[0].fill(t.values, t.index) {
			t.argv = append(t.argv, t.referWord(value, &t.own))
		}
		return
	}
	if !w.varies() {
		t.argv = append(t.argv, t.referWord(w[0].text, &t.common))
		return
	}
	// Each run of text around a slot may be a name of its own, as in sh -c 'sort {} > out/{/}'.
	var text, field string
	slotted := false
	endField := func() {
		if slotted {
			field = t.refer(field, &t.own)
		}
		text, field, slotted = text+field, "", false
	}
	for _, p := range w {
		if p.slot {
			if isShortOption(field) && text == "" {
				endField()
			}
			field, slotted = field+strings.Join(p.fill(t.values, t.index), " "), true
			continue
		}
		for rest := p.text; rest != ""; {
			end := strings.IndexAny(rest, fieldEnds)
			if end < 0 {
				field += rest
				break
			}
			field += rest[:end]
			endField()
			text, rest = text+rest[end:end+1], rest[end+1:]
		}
	}
	endField()
	t.argv = append(t.argv, t.referWord(text, &t.own))
}

func isShortOption(text string) bool { return len(text) == 2 && text[0] == '-' && text[1] != '-' }

// referWord is refer for a whole word, which may also be --option=FILE.
func (t *task) referWord(text string, names *[]string) string {
	if option, value, ok := strings.Cut(text, "="); ok && !strings.ContainsAny(option, "/ ") {
		text = option + "=" + t.refer(value, names)
	}
	return t.refer(text, names)
}

// refer notes text if it could name a file, and returns it as the task must spell it.
func (t *task) refer(text string, names *[]string) string {
	if !t.folder.names(text) {
		return text
	}
	name := staged(text)
	if !slices.Contains(*names, name) {
		*names = append(*names, name)
	}
	spelled := portable(text)
	if path.IsAbs(spelled) {
		spelled = rootMark + spelled
	}
	for up := 0; strings.HasPrefix(spelled[up:], "../"); up += len(upMark) + 1 {
		spelled = spelled[:up] + upMark + spelled[up+2:]
	}
	if path.Clean(spelled) != name {
		t.obstacle = fmt.Sprintf("%q leaves the folder halfway", text)
		return name
	}
	for i := range spelled {
		if strings.HasPrefix(spelled[i:], "/../") && filepath.IsLocal(spelled[:i]) {
			t.crossed = append(t.crossed, path.Clean(spelled[:i]))
		}
	}
	return spelled
}

// owns reports whether a staged name is one of the task's own, or lies in a folder that is.
func (t *task) owns(name string) bool {
	return slices.ContainsFunc(t.own, func(own string) bool { return within(name, own) })
}
