package view

import (
	"io/fs"
	"iter"
	"os"
	"path"
	"strings"
)

// maxLinks is the kernel's limit on links followed in one path.
const maxLinks = 40

// Within compares clean paths. A folder is within itself.
func Within(name, folder string) bool {
	rest, found := strings.CutPrefix(name, folder)
	return found && (rest == "" || rest[0] == '/' || folder == "/")
}

// canonical reports whether a path is absolute and has no "." or "..".
func canonical(name string) bool {
	return len(name) < maxPath && path.IsAbs(name) && path.Clean(name) == name && !strings.Contains(name, "\x00")
}

// upwards yields a path and then each folder above it.
func upwards(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(name) && name != "/" {
			name = name[:max(1, strings.LastIndexByte(name, '/'))]
		}
	}
}

// hidden reports whether a part of a path below a folder starts with a dot.
func hidden(name, folder string) bool {
	return strings.Contains(name[len(strings.TrimSuffix(folder, "/")):], "/.")
}

// route is how the kernel follows a path.
type route struct {
	// steps are the folders and links on the way.
	steps []string
	// target has no links. Its info is nil if it doesn't exist.
	target string
	info   fs.FileInfo
}

// follow resolves a name from a folder that has no links in its path.
func follow(dir, name string) (r route) {
	if r.target = dir; path.IsAbs(name) {
		r.target = "/"
	}
	rest, known := strings.Split(name, "/"), false
	for links := 0; len(rest) > 0; {
		part := rest[0]
		if rest = rest[1:]; part == "" || part == "." {
			continue
		}
		r.steps = append(r.steps, r.target)
		next := path.Join(r.target, part)
		if r.info, _ = os.Lstat(next); r.info == nil || r.info.Mode()&fs.ModeSymlink == 0 || virtual(next) {
			r.target, known = next, true
			continue
		}
		target, err := os.Readlink(next)
		if links++; err != nil || links > maxLinks {
			return route{steps: r.steps, target: next}
		}
		if r.steps = append(r.steps, next); path.IsAbs(target) {
			r.target = "/"
		}
		rest, known = append(strings.Split(target, "/"), rest...), false
	}
	if !known {
		r.info, _ = os.Lstat(r.target)
	}
	return r
}

// virtual paths are the kernel's. Each box has its own.
func virtual(name string) bool {
	return Within(name, "/proc") || Within(name, "/sys") || Within(name, "/dev")
}

// pathSet is a set of clean paths.
type pathSet map[string]bool

// covers reports whether a path or a folder above it is in the set.
func (s pathSet) covers(name string) bool {
	if len(s) > 0 {
		for folder := range upwards(name) {
			if s[folder] {
				return true
			}
		}
	}
	return false
}

// addWay adds the steps of a route, and its target.
func (s pathSet) addWay(r route) {
	for _, step := range r.steps {
		s[step] = true
	}
	s[r.target] = true
}
