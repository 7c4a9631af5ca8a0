package each

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// In a task's folder, these stand for the submitter's root, and for each step up from its folder.
	rootMark, upMark = "_zing_root", "_zing_up"
	// mostFiles bounds the files that one folder may send.
	mostFiles = 200_000
)

// folder is the one in which the command was typed, with its links resolved.
type folder string

func newFolder(dir string) (folder, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err == nil {
		resolved, err = filepath.Abs(resolved)
	}
	return folder(resolved), err
}

// path is where a name as the user would type it lies.
func (f folder) path(typed string) string {
	if filepath.IsAbs(typed) {
		return filepath.Clean(typed)
	}
	return filepath.Join(string(f), typed)
}

// staged is the name of a typed path inside a task's folder.
func staged(typed string) string {
	name := path.Clean(typed)
	if path.IsAbs(name) {
		return rootMark + name
	}
	steps := strings.Split(name, "/")
	for i := 0; i < len(steps) && steps[i] == ".."; i++ {
		steps[i] = upMark
	}
	return strings.Join(steps, "/")
}

// unstaged undoes staged, in a name or in any text that holds names.
func unstaged(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, rootMark+"/", "/"), upMark, "..")
}

func within(name, dir string) bool {
	return name == dir || strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

// names reports whether text could be a path that should travel: one in a folder that
// exists. The file itself may not, as it may be an output.
func (f folder) names(text string) bool {
	if text == "" || len(text) > 4096 {
		return false
	}
	full := f.path(text)
	if within(string(f), full) {
		// "." and "/" are as likely a filter or a separator, and would send far too much.
		return false
	}
	parent := filepath.Dir(full)
	if parent == string(f) {
		return true
	}
	if info, err := os.Stat(parent); err != nil || !info.IsDir() {
		return false
	}
	return within(full, string(f)) && f != "/" || !isSystem(full)
}

// isSystem reports whether a path means the donor's own copy, or no file at all.
func isSystem(full string) bool {
	top, _, nested := strings.Cut(full[1:], "/")
	info, err := os.Stat(full)
	data := err == nil && info.Mode().IsRegular() && info.Mode()&0o111 == 0
	switch top {
	case "dev":
		return !strings.HasPrefix(full, "/dev/shm/")
	case "proc", "sys":
		return true
	case "bin", "sbin", "lib", "lib64", "usr", "etc":
		return !data && !strings.HasPrefix(full, "/usr/src/")
	}
	return !nested && !data
}

// walk visits the file with a staged name, or the folder and all that it holds.
// It follows links, as the plain command would, and passes over what is neither.
func (f folder) walk(name string, visit func(name string, info fs.FileInfo)) error {
	seen := 0
	var descend func(name string, above []fs.FileInfo) error
	descend = func(name string, above []fs.FileInfo) error {
		full := f.path(unstaged(name))
		info, err := os.Stat(full)
		if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
			return nil // the task itself will say that it is missing
		}
		if slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }) {
			return nil
		}
		if seen++; seen > mostFiles {
			return fmt.Errorf("it holds over %d files; name the ones that tasks need, or pack them in an archive", mostFiles)
		}
		if visit(name, info); !info.IsDir() {
			return nil
		}
		entries, err := os.ReadDir(full)
		for i := 0; err == nil && i < len(entries); i++ {
			err = descend(path.Join(name, entries[i].Name()), append(above, info))
		}
		return err
	}
	if err := descend(name, nil); err != nil {
		return fmt.Errorf("can't send %s: %w", unstaged(name), err)
	}
	return nil
}

func (f folder) mustHold(typed string) error {
	if _, err := os.Stat(f.path(typed)); err != nil {
		return fmt.Errorf("--with %s: %w", typed, errors.Unwrap(err))
	}
	return nil
}

// findCommon lists what --with and the words that never change refer to.
func (s *Spec) findCommon(tasks *tasks, where folder, with []string) error {
	var names []string
	for _, typed := range with {
		if err := where.mustHold(typed); err != nil {
			return err
		}
		names = append(names, staged(typed))
	}
	fixed := task{folder: where}
	for _, w := range tasks.words[1:] {
		if w.varies() {
			continue
		}
		text := w[0].text
		fixed.addWord(w)
		if (text == "." || text == "./" || text == "..") && !slices.Contains(names, staged(text)) {
			s.Notes = append(s.Notes, fmt.Sprintf("the files in %q are not sent; if tasks read them, add --with %s", text, text))
		}
	}
	listed := map[string]bool{".": true}
	for _, name := range append(names, fixed.common...) {
		err := where.walk(name, func(name string, info fs.FileInfo) {
			if listed[name] {
				return
			}
			if listed[name] = true; info.IsDir() {
				name += "/"
			}
			s.Common = s.Common.with(name)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
