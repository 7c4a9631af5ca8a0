package outputs

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Change is one thing that a command did elsewhere, to be repeated on the user's files.
type Change struct {
	// Path is absolute, and was reached through no link.
	Path   string
	Remove bool
	// Mode says whether it is now a file, a folder or a link, and with which permissions.
	Mode fs.FileMode
	// ModTime and AccessTime are left to the system if they are zero.
	ModTime, AccessTime time.Time
	// Source holds a file's content, unless Inline does, and Target is a link's.
	Source, Target string
	Inline         []byte
}

// Seen holds the Lstat of each path as a command saw it, or the zero Stamp where it saw nothing.
type Seen map[string]Stamp

// Conflict is a reason why committing would differ from running the command here and now.
type Conflict struct {
	Kind ConflictKind
	Path string
	// Why follows the file's name in a sentence.
	Why string
}

// ConflictKind says what would resolve a Conflict.
type ConflictKind int

const (
	// Changed means that the command saw the file as it no longer is. Another run may succeed.
	Changed ConflictKind = iota
	// Unseen means that the command must run with the file present.
	Unseen
	// Inexact means that only the command itself can make this change.
	Inexact
)

// Check lists what stands against committing changes. A folder that another command
// has made meanwhile is no conflict, nor is a new name in a folder that stays.
func Check(seen Seen, changes []Change) (conflicts []Conflict) {
	for path, was := range seen {
		if now := Lstat(path); now != was && (!now.Mode.IsDir() || was.Exists() && now.Mode != was.Mode) {
			conflicts = append(conflicts, Conflict{Changed, path, "changed while the task ran"})
		}
	}
	if len(conflicts) > 0 {
		return conflicts
	}
	return CheckChanges(seen, changes)
}

// CheckChanges is Check if all that was seen is known to be unchanged.
func CheckChanges(seen Seen, changes []Change) []Conflict {
	c := checker{seen: seen, changes: map[string]Change{}, folders: map[string]bool{}}
	for _, change := range changes {
		c.changes[change.Path] = change
	}
	if len(c.changes) < len(changes) {
		return []Conflict{{Inexact, changes[0].Path, "or another file was written under two names"}}
	}
	for _, change := range changes {
		if c.checkFolder(filepath.Dir(change.Path)) {
			c.check(change)
		}
	}
	c.checkCopies(changes)
	return c.conflicts
}

type checker struct {
	seen    Seen
	changes map[string]Change
	// folders holds whether each path is, or will be, a folder that is reached through no link.
	folders   map[string]bool
	conflicts []Conflict
}

func (c *checker) add(kind ConflictKind, path, why string) {
	c.conflicts = append(c.conflicts, Conflict{kind, path, why})
}

func (c *checker) checkFolder(path string) bool {
	sound, known := c.folders[path]
	if parent := filepath.Dir(path); known || parent == path {
		return sound || !known
	} else if c.checkFolder(parent) {
		now := Lstat(path)
		change, changed := c.changes[path]
		switch sound = now.Mode.IsDir() || !now.Exists() && change.Mode.IsDir(); {
		case sound, changed && now.Exists(): // The change of the path itself tells what is wrong.
		case now.Exists():
			c.add(Unseen, path, "is in the way")
		default:
			c.add(Changed, path, "is no longer there")
		}
	}
	c.folders[path] = sound
	return sound
}

func (c *checker) check(change Change) {
	path, parent := change.Path, filepath.Dir(change.Path)
	info, _ := os.Lstat(path)
	home, _ := os.Lstat(parent)
	switch {
	case !change.Remove && change.Mode&^(fs.ModePerm|fs.ModeDir|fs.ModeSymlink) != 0:
		c.add(Inexact, path, "became a hard link, a special file or one with special permissions")
	case info != nil && info.IsDir() && change.Mode.IsDir() && !c.seen[path].Exists():
	case info != nil && !c.seen[path].Exists():
		c.add(Unseen, path, "is here already, and the task didn't have it")
	case home != nil && !Writable(parent):
		c.add(Inexact, path, "lies in a folder that can't be written")
	case home != nil && slices.Contains(attributes(parent), "system.posix_acl_default"):
		c.add(Inexact, path, "lies in a folder with a default ACL")
	case info == nil || home == nil:
	case !change.Remove && change.Mode.IsDir() != info.IsDir():
		c.add(Inexact, path, "turned into a folder, or from one")
	default:
		if why := unlikeNew(path, info, home); why != "" {
			c.add(Inexact, path, why)
		} else if change.Remove && info.IsDir() {
			c.checkEmptied(path)
		} else if info.Mode().IsRegular() && openForWriting(path) {
			c.add(Changed, path, "is being written by another program")
		}
	}
}

func (c *checker) checkEmptied(folder string) {
	entries, err := os.ReadDir(folder)
	if err != nil || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !c.changes[filepath.Join(folder, e.Name())].Remove }) {
		c.add(Unseen, folder, "holds more than the task had")
	}
}

// checkCopies finds files that kept an input's date. Such a program keeps its owner too, which a donor can't.
func (c *checker) checkCopies(changes []Change) {
	dates := map[int64]string{}
	for _, change := range changes {
		if !change.Remove && change.Mode.IsRegular() {
			dates[change.ModTime.UnixNano()] = change.Path
		}
	}
	for path, was := range c.seen {
		if copied := dates[was.Modified]; copied != "" && was.Exists() && was.Mode.IsRegular() {
			info, _ := os.Lstat(path)
			home, _ := os.Lstat(filepath.Dir(copied))
			if info != nil && home != nil && (!ownedAsNew(info, home) && Writable(path) || info.Mode()&specialBits != 0) {
				c.add(Inexact, copied, "is a copy of a file with another owner or group, or with special permissions")
			}
		}
	}
}

const specialBits = fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// unlikeNew says what a file has that a new one in the same folder would lack.
func unlikeNew(path string, info, home fs.FileInfo) string {
	var inherited fs.FileMode
	if info.IsDir() {
		inherited = home.Mode() & fs.ModeSetgid
	}
	switch {
	case !info.IsDir() && InodeOf(info).Links > 1:
		return "has other hard links"
	case !ownedAsNew(info, home):
		return "has another owner or group"
	case info.Mode()&specialBits != inherited:
		return "has special permissions"
	case slices.ContainsFunc(attributes(path), func(name string) bool { return !givenBySystem(name) }):
		return "has extended attributes"
	}
	return ""
}

func givenBySystem(attribute string) bool {
	return attribute == "security.selinux" || strings.HasPrefix(attribute, "com.apple.")
}

func ownedAsNew(info, home fs.FileInfo) bool {
	group := os.Getegid()
	if home.Mode()&fs.ModeSetgid != 0 {
		group = InodeOf(home).Group
	}
	return InodeOf(info).User == os.Geteuid() && InodeOf(info).Group == group
}
