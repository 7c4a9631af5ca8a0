package flow

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"zing/descriptors/expression"
	"zing/gridlet/each"
)

// Folder is the one in which a flow runs. Files are named relative to it where they lie inside,
// and a folder's name ends with a slash.
type Folder string

func (f Folder) path(name string) string { return resolve(string(f), name) }

// Name gives a path its one spelling.
func (f Folder) Name(typed string) string {
	name := f.path(typed)
	if inside, err := filepath.Rel(string(f), name); err == nil && filepath.IsLocal(inside) {
		name = inside
	}
	if strings.HasSuffix(typed, "/") {
		return name + "/"
	}
	return name
}

func (f Folder) stat(name string) fs.FileInfo {
	info, _ := os.Stat(f.path(name))
	return info
}

// numbered is how apps name a series of files: %04d or ####.
const numbered expression.Regex = `%\d*d|#+`

// matches lists the paths that a name or a pattern stands for now.
func (f Folder) matches(typed string) (found []string) {
	if f.stat(typed) != nil {
		return []string{typed}
	}
	quoted := expression.Regex(`[*?\[\\]`).Compiled().ReplaceAllString(string(f), `\$0`)
	paths, _ := filepath.Glob(resolve(quoted, typed)) // A malformed pattern is only a name.
	for _, path := range paths {
		// As in a shell, a pattern passes over hidden files unless it asks for them.
		if !strings.HasPrefix(filepath.Base(path), ".") || strings.HasPrefix(filepath.Base(typed), ".") {
			found = append(found, f.Name(path))
		}
	}
	return found
}

// Expand replaces each pattern with its matches. One that has none stays as it is.
func (f Folder) Expand(words []string) (expanded []string) {
	for _, word := range words {
		if found := f.matches(word); len(found) > 0 {
			expanded = append(expanded, found...)
		} else {
			expanded = append(expanded, word)
		}
	}
	return expanded
}

// Find lists the files that paths, patterns and numbered series stand for now, with all that folders hold.
func (f Folder) Find(typed []string) (names []string) {
	for _, word := range typed {
		if f.stat(word) == nil {
			word = numbered.Compiled().ReplaceAllString(word, "[0-9]*")
		}
		for _, match := range f.matches(word) {
			// The slash follows a link to a folder. What can't be read is for the step to report.
			top := f.path(match)
			if info := f.stat(match); info != nil && info.IsDir() {
				top += "/"
			}
			_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					names = append(names, f.Name(path))
				}
				return nil
			})
		}
	}
	return names
}

// Mentioned lists the files in the folder that a command spells, within a script's text too.
func (f Folder) Mentioned(words []string) (names []string) {
	for _, field := range localFields(words) {
		if info := f.stat(field); info != nil && info.Mode().IsRegular() {
			names = append(names, f.Name(field))
		}
	}
	return names
}

// Parents lists the folders in which the paths that a command spells would lie.
func (f Folder) Parents(words []string) (names []string) {
	for _, field := range localFields(words) {
		parent := filepath.Dir(field)
		if info := f.stat(parent); parent != "." && info != nil && info.IsDir() {
			names = append(names, parent+"/")
		}
	}
	return names
}

func localFields(words []string) (fields []string) {
	for _, word := range words {
		fields = append(fields, each.Fields(word)...)
		for _, quoted := range expression.Regex(`"[^"\n]+"|'[^'\n]+'`).Compiled().FindAllString(word, -1) {
			fields = append(fields, quoted[1:len(quoted)-1])
		}
	}
	return slices.DeleteFunc(fields, func(field string) bool { return !filepath.IsLocal(field) })
}

// Writers tells which step writes each file.
type Writers struct {
	Graph *Graph
	by    map[string]int
}

// Foresee is the check before anything runs. Known are the outputs that a step's descriptor names.
func (w *Writers) Foresee(in Folder, known func(Step) []string) error {
	for i, step := range w.Graph.Steps {
		// Several steps may fill one series of files, or share the start of their names.
		whole := slices.DeleteFunc(known(step), func(typed string) bool {
			return filepath.Ext(typed) == "" || numbered.Compiled().MatchString(typed)
		})
		for _, typed := range slices.Concat(step.Outputs, redirected(step.Run), whole) {
			if err := w.note(i, in.Name(typed), false); err != nil {
				return err
			}
		}
	}
	w.by = nil
	return nil
}

// Wrote is the check of what a step did write. It may change a file of a step that it needs.
func (w *Writers) Wrote(step int, names []string) error {
	for _, name := range names {
		if err := w.note(step, name, true); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writers) note(step int, name string, mayFollow bool) error {
	other, taken := w.by[name]
	if taken && other != step && !strings.HasSuffix(name, "/") && (!mayFollow || !slices.Contains(w.Graph.Ancestors(step), other)) {
		first := w.Graph.Steps[other]
		return w.Graph.Steps[step].errorf("it writes %q, and so does step %s on line %d; give each its own file", name, first.Name, first.Line)
	}
	if w.by == nil {
		w.by = map[string]int{}
	}
	w.by[name] = step
	return nil
}

// redirected lists the files that a plain shell script replaces with >. A script that
// may move, remove or choose them is left to the check after the run.
func redirected(run []string) (names []string) {
	const unsure expression.Regex = `(^|[\s;&|(])(cd|pushd|mv|rm|if|case|trap)\s|<<|\[\[|\(\(|#`
	if len(run) < 3 || !strings.HasSuffix(run[0], "sh") || !expression.Regex(`^-[a-z]*c$`).Compiled().MatchString(run[1]) || unsure.Compiled().MatchString(run[2]) {
		return nil
	}
	const quotedOrTarget expression.Regex = `'[^']*'|"(?:[^"\\]|\\.)*"|\\.|>[>&]|>\s*((?:'[^']*'|"[^"]*"|[^\s;&|<>()'"])+)`
	for _, match := range quotedOrTarget.Compiled().FindAllStringSubmatch(run[2], -1) {
		words, err := shellquote.Split(match[1])
		if err == nil && len(words) == 1 && filepath.IsLocal(words[0]) && !strings.ContainsAny(words[0], "$`{*?") {
			names = append(names, words[0])
		}
	}
	return names
}
