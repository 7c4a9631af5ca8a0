package plan

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"zing/descriptors"
	"zing/gridlet/outputs"
)

// maxRead bounds the text that an expression may read from one file.
const maxRead = 256 << 20

// userFiles finds files and programs as the user's command would, from its folder and environment.
type userFiles struct {
	dir string
	env []string
}

// path resolves a path as the user's command would. It isn't cleaned, since link/.. need not be the folder above.
func (u userFiles) path(typed string) string {
	if filepath.IsAbs(typed) {
		return typed
	}
	return strings.TrimSuffix(u.dir, "/") + "/" + typed
}

// stat follows links, and returns nil for what isn't there.
func (u userFiles) stat(typed string) fs.FileInfo {
	info, err := os.Stat(u.path(typed))
	if err != nil || typed == "" {
		return nil
	}
	return info
}

func (u userFiles) getenv(name string) string {
	for _, pair := range slices.Backward(u.env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

func (u userFiles) describe(typed string) map[string]any {
	info, err := os.Lstat(u.path(typed))
	if err != nil || typed == "" {
		return map[string]any{"kind": "none", "links": 0, "special": false, "changed": ""}
	}
	kind := "other"
	switch info.Mode().Type() {
	case 0:
		kind = "file"
	case fs.ModeDir:
		kind = "folder"
	case fs.ModeSymlink:
		kind = "link"
	}
	special := info.Mode()&(fs.ModeSetuid|fs.ModeSetgid|fs.ModeSticky) != 0
	changed := time.Unix(0, outputs.Stat(u.path(typed)).Changed).UTC().Format("2006-01-02T15:04:05")
	return map[string]any{"kind": kind, "links": outputs.InodeOf(info).Links, "special": special, "changed": changed}
}

// read returns a file's text, or only so many bytes from its start.
func (u userFiles) read(typed string, limit ...int) (string, error) {
	info := u.stat(typed)
	if info == nil || !info.Mode().IsRegular() {
		return "", whole("%q is not a file that can be read", typed)
	}
	length := info.Size()
	if len(limit) > 0 {
		length = min(length, int64(limit[0]))
	}
	if length > maxRead {
		return "", whole("%q is too large to look through", typed)
	}
	file, err := os.Open(u.path(typed))
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text strings.Builder
	_, err = io.Copy(&text, io.LimitReader(file, length))
	return text.String(), err
}

// glob lists the files in a folder whose names match a regular expression from end to end.
func (u userFiles) glob(folder, pattern string) ([]string, error) {
	names := descriptors.Regex(pattern).Whole()
	if err := names.Validate(); err != nil {
		return nil, err
	}
	// A missing folder has no files.
	entries, _ := os.ReadDir(u.path(folder))
	found := []string{}
	for _, entry := range entries {
		if names.Compiled().MatchString(entry.Name()) {
			found = append(found, strings.TrimSuffix(folder, "/")+"/"+entry.Name())
		}
	}
	return found, nil
}

// bareName accepts a path to a program only if the PATH leads to the same one, as it is what donors are compared with.
func (u userFiles) bareName(program string) (string, error) {
	name := filepath.Base(program)
	if name == program {
		return name, nil
	}
	if found, err := u.lookPath(name); err != nil || !os.SameFile(u.stat(found), u.stat(program)) {
		return "", whole("only programs on the PATH are split, and %s is not one", program)
	}
	return name, nil
}

func (u userFiles) lookPath(name string) (string, error) {
	for _, folder := range filepath.SplitList(u.getenv("PATH")) {
		if file := filepath.Join(folder, name); u.stat(file) != nil {
			return u.path(file), nil
		}
	}
	return "", whole("%s is not on the PATH", name)
}
