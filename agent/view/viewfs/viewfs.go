// Package viewfs mounts a view with FUSE, under a layer that takes one attempt's writes.
//
// Each sandbox has a mount of its own, which outlives attempts. The kernel keeps stable entries and
// all content, and opens files without asking, so a warm program starts as from a local disk.
// It asks again for all else in each attempt, which is how an attempt's reads are known.
package viewfs

import (
	"io/fs"
	"time"

	"zing/agent/view"
	"zing/agent/view/mirror"
	"zing/gridlet"
)

// Config describes a mount.
type Config struct {
	Mirror *mirror.Mirror
	Setup  view.Setup
	// Owners is that of its tickets.
	Owners bool
	// Layer is a folder for written files, which no guest can reach.
	Layer string
	// Room caps the bytes that one attempt writes, unless it is 0.
	Room int64
	// confined means that its commands have a folder of their own, and are in a sandbox on the submitter too.
	confined bool
}

// hidesOwners reports whether files seem the user's that wouldn't on the submitter.
func (c Config) hidesOwners() bool { return !c.Owners && !c.confined }

// Change is a file, folder or link that an attempt made or altered.
type Change struct {
	Path string
	Mode fs.FileMode
	// ModTime and AccessTime are zero where the submitter's own system is to set them.
	ModTime, AccessTime time.Time
	Size                int64
	// Content is the file in the layer that holds a regular file's bytes. The caller moves or removes it.
	Content string
	// Inline holds them in its place, if they fit in the attempt's memory.
	Inline []byte
	// Target is that of a link.
	Target string
}

// Outcome is what one attempt saw and did.
type Outcome struct {
	Report gridlet.Report
	// Changes has each folder before what it holds. Removed has it after, and
	// comes first: a path is in both if a new file took the place of the old.
	Changes []Change
	Removed []string
	// OutOfRoom means that it wrote more than Config.Room.
	OutOfRoom bool
}
