//go:build unix

package outputs

import (
	"io/fs"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// InodeOf reads the details that os.Stat gave.
func InodeOf(info fs.FileInfo) Inode {
	raw := info.Sys().(*syscall.Stat_t)
	changed, accessed := times(raw)
	return Inode{Number: raw.Ino, User: int(raw.Uid), Group: int(raw.Gid), Links: int(raw.Nlink), Changed: changed, Accessed: accessed, Blocks: raw.Blocks}
}

// dateLink is os.Chtimes for a link itself.
func dateLink(path string, date time.Time) {
	if at, err := unix.TimeToTimespec(date); err == nil && !date.IsZero() {
		_ = unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW) // Some file systems can't.
	}
}

// Writable reports whether this process may write a file, or make files in a folder.
func Writable(path string) bool { return unix.Access(path, unix.W_OK) == nil }

// attributes lists the names of a file's extended attributes, ACLs among them.
func attributes(path string) []string {
	size, err := unix.Llistxattr(path, nil)
	if err != nil || size == 0 {
		return nil
	}
	names := make([]byte, size)
	if size, err = unix.Llistxattr(path, names); err != nil {
		return nil
	}
	return strings.FieldsFunc(string(names[:size]), func(r rune) bool { return r == 0 })
}
