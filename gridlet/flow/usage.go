package flow

import (
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

	"zing/gridlet"
	"zing/gridlet/each"
	"zing/gridlet/outputs"
)

// usage is what a step's own processes were traced to do, as against what anyone did in the folder meanwhile.
type usage struct {
	in Folder
	// real is that folder as processes spell it, with no link.
	real string

	mu sync.Mutex
	// heard means that something of the step was traced.
	heard bool
	uses  map[string]gridlet.Use
	// first holds each path as the step first found it.
	first outputs.Seen
}

func newUsage(in Folder) *usage {
	resolved, _ := filepath.EvalSymlinks(string(in)) // Then the step fails too.
	return &usage{in: in, real: resolved, uses: map[string]gridlet.Use{}, first: outputs.Seen{}}
}

// name is empty for a path that is not watched.
func (u *usage) name(path string) string {
	path = each.Watched(u.real, path)
	if inside, found := strings.CutPrefix(path, u.real+"/"); found && filepath.IsLocal(inside) {
		return filepath.Clean(inside)
	}
	return path
}

func (u *usage) note(path string, use gridlet.Use) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.heard = true
	name := u.name(path)
	if _, known := u.first[name]; name == "" || !known && len(u.first) >= mostScanned {
		return
	} else if !known {
		u.first[name] = u.in.look(name)
	}
	u.uses[name] |= use
}

// look stamps a path without reading it. A folder is known by its kind alone, and a link that leads to no file by itself.
func (f Folder) look(name string) outputs.Stamp {
	path := name
	if !filepath.IsAbs(name) {
		path = string(f) + string(filepath.Separator) + name
	}
	stamp := outputs.Lstat(path)
	if isLink(stamp) {
		if target := outputs.Stat(path); target.Exists() && target.Mode.IsRegular() {
			return target
		}
	} else if !stamp.Mode.IsRegular() {
		return outputs.Stamp{Mode: stamp.Mode.Type()}
	}
	return stamp
}

func isLink(stamp outputs.Stamp) bool { return stamp.Mode&fs.ModeSymlink != 0 }

// written returns a test for the files that the step wrote. It goes by inodes, as a file may have several spellings.
func (u *usage) written(files map[string]outputs.Stamp) func(name string) bool {
	uses := map[uint64]gridlet.Use{}
	for name, use := range u.uses {
		if use&gridlet.Writes != 0 {
			uses[outputs.Stat(u.in.path(name)).Inode] |= use
		}
	}
	delete(uses, 0)
	return func(name string) bool {
		for dir := filepath.Dir(name); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if uses[files[dir].Inode]&gridlet.Arrives != 0 {
				return true
			}
		}
		return uses[files[name].Inode] != 0
	}
}

// inputs sorts the paths that the step didn't write into the folder's files that it read, and all others.
func (u *usage) inputs() (read []string, looked outputs.Seen) {
	looked = outputs.Seen{}
	for name, was := range u.first {
		now := u.in.look(name)
		switch use := u.uses[name]; {
		case use&gridlet.Writes != 0, now != was && u.wroteAbove(name):
		case use&gridlet.Reads != 0 && now == was && now.Exists() && now.Mode.IsRegular() && !filepath.IsAbs(name):
			read = append(read, name)
		default:
			looked[name] = was
		}
	}
	return read, looked
}

// wroteAbove reports whether the step may have changed a path by renaming one of its folders.
func (u *usage) wroteAbove(name string) bool {
	for dir := filepath.Dir(name); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if u.uses[dir]&gridlet.Writes != 0 {
			return true
		}
	}
	return false
}
