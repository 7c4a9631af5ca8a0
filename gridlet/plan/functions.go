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

// fileFunctions are what an expression can learn of the user's files, environment and flags.
func (p *planner) fileFunctions() descriptors.Scope {
	return descriptors.Scope{
		"env":      p.getenv,
		"absolute": func(path string) string { return filepath.Clean(p.path(path)) },
		"exists":   func(path string) bool { return p.stat(path) != nil },
		"isFile": func(path string) bool {
			info := p.stat(path)
			return info != nil && info.Mode().IsRegular()
		},
		"size": func(path string) int {
			if info := p.stat(path); info != nil {
				return int(info.Size())
			}
			return 0
		},
		"stat": p.describe,
		"read": p.read,
		"glob": p.glob,

		"zingFlags": p.flags(false),
	}
}

func (p *planner) flags(stdinIsFile bool) map[string]any {
	return map[string]any{"pieces": p.request.Pieces, "share": p.request.Share, "view": p.request.View, "stdinIsFile": stdinIsFile}
}

// path resolves a path as the user's command would. It isn't cleaned, since link/.. need not be the folder above.
func (p *planner) path(typed string) string {
	if filepath.IsAbs(typed) {
		return typed
	}
	return strings.TrimSuffix(p.site.Dir, "/") + "/" + typed
}

// stat follows links, and returns nil for what isn't there.
func (p *planner) stat(typed string) fs.FileInfo {
	info, err := os.Stat(p.path(typed))
	if err != nil || typed == "" {
		return nil
	}
	return info
}

func (p *planner) getenv(name string) string {
	for _, pair := range slices.Backward(p.site.Env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

func (p *planner) describe(typed string) map[string]any {
	info, err := os.Lstat(p.path(typed))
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
	changed := time.Unix(0, outputs.Stat(p.path(typed)).Changed).UTC().Format("2006-01-02T15:04:05")
	return map[string]any{"kind": kind, "links": outputs.InodeOf(info).Links, "special": special, "changed": changed}
}

// read returns a file's text, or only so many bytes from its start.
func (p *planner) read(typed string, limit ...int) (string, error) {
	info := p.stat(typed)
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
	file, err := os.Open(p.path(typed))
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text strings.Builder
	_, err = io.Copy(&text, io.LimitReader(file, length))
	return text.String(), err
}

// glob lists the files in a folder whose names match a regular expression from end to end.
func (p *planner) glob(folder, pattern string) ([]string, error) {
	names := descriptors.Regex(pattern).Whole()
	if err := names.Validate(); err != nil {
		return nil, err
	}
	// A missing folder has no files.
	entries, _ := os.ReadDir(p.path(folder))
	found := []string{}
	for _, entry := range entries {
		if names.Compiled().MatchString(entry.Name()) {
			found = append(found, strings.TrimSuffix(folder, "/")+"/"+entry.Name())
		}
	}
	return found, nil
}

// bareName accepts a path to a program only if the PATH leads to the same one, as it is what donors are compared with.
func (p *planner) bareName(program string) (string, error) {
	name := filepath.Base(program)
	if name == program {
		return name, nil
	}
	if found, err := p.lookPath(name); err != nil || !os.SameFile(p.stat(found), p.stat(program)) {
		return "", whole("only programs on the PATH are split, and %s is not one", program)
	}
	return name, nil
}

func (p *planner) lookPath(name string) (string, error) {
	for _, folder := range filepath.SplitList(p.getenv("PATH")) {
		if file := filepath.Join(folder, name); p.stat(file) != nil {
			return p.path(file), nil
		}
	}
	return "", whole("%s is not on the PATH", name)
}
