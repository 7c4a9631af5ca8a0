package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxLinks is the kernel's limit on links followed in one path.
const maxLinks = 40

const separator = string(filepath.Separator)

// layout is the part of the file system that a box sees. No path in it passes through a link.
type layout struct {
	Work string
	// Visible files and folders are mounted read-only, and none lies in another.
	Visible []string
	// Readable is Visible without the system's files that only root may read.
	Readable []string
	// Links are the symbolic links on the way to all these, with their targets.
	Links map[string]string
}

func newLayout(config Config) (layout, error) {
	v := layout{Links: map[string]string{}}
	var err error
	if config.Work != "" || config.Root == nil {
		if v.Work, err = v.resolve(config.Work); err != nil {
			return v, err
		}
	}
	var hidden []string
	for _, path := range config.Hide {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			hidden = append(hidden, target)
		}
	}
	software := slices.DeleteFunc(slices.Clone(systemFolders), func(path string) bool { return !within(path, "/sys") })
	ownSoftware := config.Root == nil
	if ownSoftware {
		software = slices.Concat(systemFolders, Installations(config.Programs))
	}
	software = v.without(v.resolveAll(software), hidden)
	given := v.without(v.resolveAll(config.Read), hidden)
	v.Visible = outermost(slices.Concat(software, given))
	v.Visible = slices.DeleteFunc(v.Visible, func(path string) bool { return v.Work != "" && within(path, v.Work) })
	if os.Geteuid() == 0 && ownSoftware {
		software = v.without(software, systemSecrets())
	}
	v.Readable = outermost(slices.Concat(software, given))
	return v, nil
}

// resolve is filepath.EvalSymlinks that records the links that it follows.
func (v *layout) resolve(path string) (string, error) {
	done, rest := steps(path)
	for followed := 0; len(rest) > 0; {
		next := filepath.Join(done, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if err != nil {
			return "", err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			done = next
			continue
		}
		target, err := os.Readlink(next)
		if followed++; err != nil || followed > maxLinks {
			return "", &fs.PathError{Op: "follow", Path: path, Err: fs.ErrInvalid}
		}
		v.Links[next] = target
		root, way := steps(target)
		if filepath.IsAbs(target) {
			done = root
		}
		rest = append(way, rest...)
	}
	return done, nil
}

// steps splits a path into the root of its volume and the names that follow.
func steps(path string) (root string, names []string) {
	volume := filepath.VolumeName(path)
	return volume + separator, strings.Split(filepath.FromSlash(path[len(volume):]), separator)
}

func (v *layout) resolveAll(paths []string) (resolved []string) {
	for _, path := range paths {
		if target, err := v.resolve(path); err == nil && filepath.IsAbs(path) {
			resolved = append(resolved, target)
		}
	}
	return resolved
}

// without replaces each folder that holds an unwanted path by its other contents,
// because Landlock can grant a tree but can't take a branch of it back.
func (v *layout) without(paths, unwanted []string) (kept []string) {
	for _, path := range paths {
		if slices.Contains(unwanted, path) {
			continue
		}
		if !slices.ContainsFunc(unwanted, func(other string) bool { return within(other, path) }) {
			kept = append(kept, path)
			continue
		}
		entries, _ := os.ReadDir(path) // What can't be listed stays out.
		var children []string
		for _, entry := range entries {
			child := filepath.Join(path, entry.Name())
			if entry.Type()&fs.ModeSymlink == 0 {
				children = append(children, child)
			} else if target, err := os.Readlink(child); err == nil {
				v.Links[child] = target
			}
		}
		kept = append(kept, v.without(children, unwanted)...)
	}
	return kept
}

var secrets struct {
	sync.Mutex
	paths []string
	found time.Time
}

// systemSecrets lists the system's files that only root may read. Boxes that start together share one search.
func systemSecrets() []string {
	secrets.Lock()
	defer secrets.Unlock()
	if time.Since(secrets.found) > time.Second {
		secrets.paths = slices.Concat(rootOnly("/etc", maxLinks), rootOnly("/usr/local/etc", maxLinks), rootOnly("/opt", 2))
		secrets.found = time.Now()
	}
	return secrets.paths
}

// rootOnly lists what other users can't read, down to a depth. A guest of root has no
// capabilities, but file permissions still take it for the owner of these.
func rootOnly(folder string, depth int) (private []string) {
	entries, _ := os.ReadDir(folder) // What root can't list, its guest can't either.
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink != 0 {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		info, err := entry.Info()
		switch {
		case err != nil:
		case info.Mode()&0o004 == 0, entry.IsDir() && info.Mode()&0o001 == 0:
			private = append(private, path)
		case entry.IsDir() && depth > 1:
			private = append(private, rootOnly(path, depth-1)...)
		}
	}
	return private
}

// outermost drops the paths that lie in another.
func outermost(paths []string) (kept []string) {
	slices.SortFunc(paths, func(a, b string) int { return strings.Compare(a+separator, b+separator) })
	for _, path := range paths {
		if len(kept) == 0 || !within(path, kept[len(kept)-1]) {
			kept = append(kept, path)
		}
	}
	return kept
}

// within compares clean paths. A folder is within itself.
func within(path, folder string) bool {
	rest, found := strings.CutPrefix(path, folder)
	return found && (rest == "" || rest[0] == filepath.Separator || strings.HasSuffix(folder, separator))
}

func withinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return within(path, folder) })
}
