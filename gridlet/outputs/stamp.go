// Package outputs is the only code that stages, places, protects, restores or removes
// a user's file, or tells whether one has changed.
package outputs

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// Stamp is a file's state at one time. Stamps compare with == and can be stored. They differ
// after any change, even one that keeps the size and date or moves an older file into place.
// The zero Stamp is a file that doesn't exist.
type Stamp struct {
	Size     int64
	Modified int64
	// Changed is the time that no program can set (ctime), or 0 where the system has none.
	Changed int64
	Inode   uint64
	Mode    fs.FileMode
}

// StampOf stamps a file from its details, which may be nil.
func StampOf(info fs.FileInfo) Stamp {
	if info == nil {
		return Stamp{}
	}
	inode := InodeOf(info)
	return Stamp{info.Size(), info.ModTime().UnixNano(), inode.Changed, inode.Number, info.Mode()}
}

// Stat stamps the file that a path leads to.
func Stat(path string) Stamp {
	info, _ := os.Stat(path)
	return StampOf(info)
}

// Lstat stamps a path itself, even if it is a link.
func Lstat(path string) Stamp {
	info, _ := os.Lstat(path)
	return StampOf(info)
}

// Exists reports whether there was a file.
func (s Stamp) Exists() bool { return s != Stamp{} }

// Settle waits until any further change must give another stamp, as file times are coarse.
// Call it between stamping a file and reading it. Only a file that has just changed waits.
func (s Stamp) Settle() {
	tick := 10 * time.Millisecond
	if s.Changed%int64(time.Second) == 0 {
		tick = 2 * time.Second // FAT and the like
	}
	if wait := time.Until(time.Unix(0, s.Changed).Add(tick)); wait <= tick {
		time.Sleep(wait)
	}
}

// StampFiles sums up the settled stamps of several files, missing ones included.
func StampFiles(paths []string) string {
	hash := sha256.New()
	for _, path := range paths {
		stamp := Stat(path)
		stamp.Settle()
		fmt.Fprintf(hash, "%q %v\n", path, stamp)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// hashedSize is the largest file whose Version has a checksum.
const hashedSize = 64 << 20

// Version is a Stamp that also recognises a file that was written again with the same content.
type Version struct {
	Stamp
	Sum []byte
}

// VersionOf looks at the file that a path leads to. It reads it only if none of known has its stamp.
// Whatever isn't a regular file is known by its kind alone.
func VersionOf(path string, known ...Version) Version {
	v := Version{Stamp: Stat(path)}
	if !v.Exists() || !v.Mode.IsRegular() {
		return Version{Stamp: Stamp{Mode: v.Mode.Type()}}
	}
	for _, old := range known {
		if old.Stamp == v.Stamp {
			return old
		}
	}
	v.Settle()
	if hash := sha256.New(); v.Size <= hashedSize && copyTo(hash, path) == nil {
		v.Sum = hash.Sum(nil)
	}
	return v
}

// Same reports whether two versions have the same content and mode. Those stored by 0.1 have no mode.
func (v Version) Same(w Version) bool {
	if v.Mode != w.Mode && v.Mode != 0 && w.Mode != 0 {
		return false
	}
	v.Mode = w.Mode
	return v.Stamp == w.Stamp || v.Sum != nil && bytes.Equal(v.Sum, w.Sum)
}

// Inode is what the system knows of a file beyond fs.FileInfo.
type Inode struct {
	Number             uint64
	User, Group, Links int
	Changed, Accessed  int64
	Blocks             int64
}
