package outputs

import (
	"io/fs"
	"os"
	"time"
)

// InodeOf describes every file as the user's own, since os.Stat tells no more here.
func InodeOf(fs.FileInfo) Inode { return Inode{User: os.Geteuid(), Group: os.Getegid(), Links: 1} }

// Writable reports whether a file or folder lacks the read-only attribute.
func Writable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&0o200 != 0
}

func dateLink(string, time.Time) {}

func attributes(string) []string { return nil }

// openForWriting is false, as a rename over such a file fails here.
func openForWriting(string) bool { return false }
