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

	mu sync.Mutex
	// heard means that something of the step was traced.
	heard bool
	uses  map[string]gridlet.Use
	// first holds each path as the step first found it.
	first  outputs.Seen
	listed Listings
	// displaced holds the inode that each rename would replace. If that is still there, the rename failed.
	displaced map[string]uint64
}

func newUsage(in Folder) *usage {
	return &usage{in: in, uses: map[string]gridlet.Use{}, first: outputs.Seen{}, listed: Listings{}, displaced: map[string]uint64{}}
}

// watched names a path that a step has used, or is empty if it doesn't count.
func (f Folder) watched(path string) string {
	path = each.Watched(string(f), path)
	if inside, found := strings.CutPrefix(path+"/.", string(f)+"/"); found && filepath.IsLocal(inside) {
		return filepath.Clean(inside)
	}
	return path
}

func (u *usage) note(path string, use gridlet.Use) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.heard = true
	name := u.in.watched(path)
	if _, known := u.first[name]; name == "" || !known && len(u.first) >= mostScanned {
		return
	} else if !known {
		u.first[name] = u.in.look(name)
	}
	if use&gridlet.Arrives != 0 && u.uses[name]&gridlet.Writes == 0 {
		u.displaced[name] = outputs.Stat(u.in.path(name)).Inode
	}
	if u.uses[name] |= use; use&gridlet.Reads != 0 && u.first[name].Mode.IsDir() {
		u.listed.add(u.in, name)
	}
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
		if use&gridlet.Writes == 0 {
			continue
		}
		if now := outputs.Stat(u.in.path(name)); now.Exists() && (!now.Mode.IsDir() || now.Inode != u.displaced[name]) {
			uses[now.Inode] |= use
		}
	}
	return func(name string) bool {
		for dir := filepath.Dir(name); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if uses[files[dir].Inode]&gridlet.Arrives != 0 {
				return true
			}
		}
		return uses[files[name].Inode] != 0
	}
}

// anyFile is the stamp of one that need only exist, such as a log outside the folder, which others write too.
var anyFile = outputs.Stamp{Size: -1}

// isAsLooked compares a path with its entry in Looked.
func (f Folder) isAsLooked(name string, was outputs.Stamp) bool {
	if was == anyFile {
		return outputs.Lstat(f.path(name)).Exists()
	}
	return f.look(name) == was
}

// inputs sorts the step's paths into the folder's files that it only read, and all others that matter.
func (u *usage) inputs() (read []string, looked outputs.Seen) {
	looked = outputs.Seen{}
	for name, was := range u.first {
		now := u.in.look(name)
		switch use := u.uses[name]; {
		case use&gridlet.Writes == 0 && now != was && u.wroteAbove(name):
		case use&gridlet.Writes != 0 && now.Exists():
			looked[name] = anyFile
		case use&gridlet.Writes != 0 && was.Exists():
			looked[name] = now
		case use&gridlet.Writes != 0:
		case use&gridlet.Reads != 0 && now == was && now.Exists() && now.Mode.IsRegular() && !filepath.IsAbs(name):
			read = append(read, name)
		default:
			looked[name] = was
		}
	}
	return read, looked
}

func (u *usage) appended() bool {
	for name, use := range u.uses {
		if use&gridlet.Appends != 0 && !filepath.IsAbs(name) {
			return true
		}
	}
	return false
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
