package each

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"zing/gridlet"
)

const (
	// markPrefix starts each of the marks.
	markPrefix = "_zing_"
	// In a task's folder, these stand for the submitter's root, and for each step up from its folder.
	rootMark, upMark = gridlet.RootMark, "_zing_up"
	// These stand for the colon of a Windows drive, and for the first slash of a share.
	driveMark, shareMark = "_zing_drive", "_zing_share"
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
	if !strings.Contains(text, markPrefix) {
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

// names reports whether text could be a path that should travel: one in this folder, or in
// another that exists. The file itself may not, as it may be an output.
func (f folder) names(text string) bool {
	if text == "" || len(text) > 4096 || f.onlyLooksLikePath(text) {
		return false
	}
	full := f.path(text)
	if within(string(f), full) {
		// "." and "/" are as likely a filter or a separator, and would send far too much.
		return false
	}
	if filepath.IsLocal(text) && f != "/" || path.Dir(full) == string(f) {
		return true
	}
	if info, err := os.Stat(filepath.Dir(full)); err != nil || !info.IsDir() {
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

// locate is the path of a staged name.
func (f folder) locate(name string) string { return filepath.FromSlash(f.path(unstaged(name + "/"))) }

// stageAll checks the paths given to --with, and returns their staged names.
func (f folder) stageAll(with []string) (names List, err error) {
	for _, typed := range with {
		if _, err := os.Stat(f.path(typed)); err != nil {
			return nil, fmt.Errorf("--with %s: %w", typed, errors.Unwrap(err))
		}
		names = names.with(staged(typed))
	}
	return names, nil
}
