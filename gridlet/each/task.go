package each

import (
	"fmt"
	"iter"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

// fieldEnds are the characters that end a file's name within a word, be it a script or an option.
const fieldEnds = " \t\n\"'`<>|;&()=,:@["

// A task is the command for one combination of values.
type task struct {
	folder  folder
	program *program
	// index counts the tasks that run, from 0.
	index int
	row
	// checkpoint is the staged name of its saved progress, if any.
	checkpoint string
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

func (t *tasks) at(index int, where folder) *task { return t.fill(index, t.row(index), where) }

func (t *tasks) fill(index int, r row, where folder) *task {
	one := &task{folder: where, index: index, row: r, typed: []string{t.program()}, argv: []string{t.program()}}
	if words := t.wordsFor(r); t.spec.Shell != "" {
		one.addShellText(words)
	} else {
		for _, w := range words[1:] {
			one.typed = append(one.typed, w.expand(r)...)
			one.addWord(w)
		}
	}
	if typed := t.checkpoint.text(r); where.names(typed) {
		one.refer(typed, &one.own)
		one.checkpoint = staged(typed)
	}
	if t.spec.Call {
		one.referPassedOn()
	}
	one.crossed = append(one.crossed, t.folders...)
	if t.spec.Once {
		one.values, one.own, one.common = nil, slices.Concat(one.own, one.common, t.own), nil
	}
	return one
}

// line is a task's command as a shell would take it.
func (t *tasks) line(r row) string {
	words := t.wordsFor(r)
	if t.spec.Shell != "" {
		return shellText(words, r, func(value string) string { return value }, true)
	}
	if t.spec.Assigns {
		words = words[1:]
	}
	var quoted []string
	for _, w := range words {
		for _, text := range w.expand(r) {
			name := assignment().FindString(text)
			if quoted = append(quoted, name); name == "" || name != text {
				quoted[len(quoted)-1] += quote(text[len(name):])
			}
		}
	}
	return strings.Join(quoted, " ")
}

// Lines yields each task's command, for --dry-run.
func (s *Spec) Lines() (iter.Seq[string], error) {
	tasks, err := newTasks(s)
	return func(yield func(string) bool) {
		for i := range tasks.count() {
			if r := tasks.row(i); !yield(tasks.tagOf(r) + tasks.line(r)) {
				return
			}
		}
	}, err
}

// tagOf is what starts each line of a task's output.
func (t *tasks) tagOf(r row) string {
	if t.tag == nil {
		return ""
	}
	return t.tag.text(r) + "\t"
}

func (t *task) addShellText(words []word) {
	for _, w := range words {
		if w.varies() {
			t.addWord(w) // This notes the names that are made of values.
		}
	}
	t.typed = append(t.typed, "-c", shellText(words, t.row, func(value string) string { return value }, false))
	t.argv = append(t.argv[:1], "-c", shellText(words, t.row, func(value string) string { return t.refer(value, &t.own) }, false))
}

func (t *task) addWord(w word) {
	if len(w) == 1 && w[0].slot {
		for _, value := range w[0].fill(t.row) {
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
			field, slotted = field+strings.Join(p.fill(t.row), " "), true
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

// referPassedOn notes the files that options hand to another program. Only a view needs no respelling of those.
func (t *task) referPassedOn() {
	for _, word := range t.typed[1:] {
		for _, name := range gridlet.PassedOn(word) {
			if !outputs.Stat(t.folder.path(name)).Mode.IsDir() {
				t.refer(name, &t.own)
			}
		}
	}
}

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
