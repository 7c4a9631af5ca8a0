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
	// These stand for the colon of a Windows drive, and for the first slash of a share.
	driveMark, shareMark = "_zing_drive", "_zing_share"
	// mostFiles bounds the files that one folder may send.
	mostFiles = 200_000
)

// folder is the one in which the command was typed, with its links resolved and with forward slashes.
type folder string

func newFolder(dir string) (folder, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err == nil {
		resolved, err = filepath.Abs(resolved)
	}
	return folder(filepath.ToSlash(resolved)), err
}

// path is where a name as the user would type it lies.
func (f folder) path(typed string) string {
	if filepath.IsAbs(typed) {
		return filepath.ToSlash(filepath.Clean(typed))
	}
	return filepath.ToSlash(filepath.Join(string(f), typed))
}

// portable spells a Windows path so that any donor can follow it, and leaves others as they are.
func portable(typed string) string {
	slashed := filepath.ToSlash(typed)
	switch volume := filepath.VolumeName(typed); {
	case volume == "":
		return slashed
	case strings.HasSuffix(volume, ":"):
		return strings.Replace(slashed, ":", driveMark, 1)
	}
	return shareMark + slashed[1:]
}

// staged is the name of a typed path inside a task's folder.
func staged(typed string) string {
	name := path.Clean(portable(typed))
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
	if !strings.Contains(text, "_zing_") {
		return text
	}
	for _, mark := range [][2]string{{rootMark + "/", "/"}, {upMark, ".."}, {driveMark, ":"}, {shareMark, "/"}} {
		text = strings.ReplaceAll(text, mark[0], mark[1])
	}
	return text
}

func within(name, dir string) bool {
	return name == dir || strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

// names reports whether text could be a path that should travel: one in a folder that
// exists. The file itself may not, as it may be an output.
func (f folder) names(text string) bool {
	if text == "" || len(text) > 4096 || f.onlyLooksLikePath(text) {
		return false
	}
	full := f.path(text)
	if within(string(f), full) {
		// "." and "/" are as likely a filter or a separator, and would send far too much.
		return false
	}
	parent := filepath.ToSlash(filepath.Dir(full))
	if parent == string(f) {
		return true
	}
	if info, err := os.Stat(parent); err != nil || !info.IsDir() {
		return false
	}
	return within(full, string(f)) && f != "/" || !isSystem(full)
}

// onlyLooksLikePath spares, on Windows, options such as /q and patterns such as \d or end\. from being respelled.
func (f folder) onlyLooksLikePath(text string) bool {
	if !filepath.IsAbs(text) && (os.IsPathSeparator(text[0]) || filepath.VolumeName(text) != "") {
		return true
	}
	if filepath.ToSlash(text) == text {
		return false
	}
	parent, _ := filepath.Split(text)
	info, err := os.Stat(f.path(parent))
	return err != nil || !info.IsDir()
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
