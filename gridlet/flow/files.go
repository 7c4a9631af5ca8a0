package flow

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"zing/descriptors/expression"
	"zing/gridlet/each"
)

// Folder is the one in which a flow runs. Files are named relative to it where they lie inside,
// and a folder's name ends with a slash.
type Folder string

// FolderAt follows links, since ".." must mean what it does to the steps.
func FolderAt(dir string) Folder {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		return Folder(resolved)
	}
	return Folder(dir) // The steps will say what is wrong with it.
}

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

// Names is Name for several paths.
func (f Folder) Names(typed []string) (names []string) {
	for _, path := range typed {
		names = append(names, f.Name(path))
	}
	return names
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
			if relative, err := filepath.Rel(string(f), path); err == nil && !filepath.IsAbs(typed) {
				path = relative
			}
			found = append(found, path)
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

// Fields lists all that a command spells which could be a path in the folder.
func Fields(words []string) []string {
	return slices.DeleteFunc(localFields(words), func(field string) bool { return filepath.Clean(field) == "." })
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
