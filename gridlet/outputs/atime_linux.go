package outputs

import (
	"os"

	"golang.org/x/sys/unix"
)

// KeepAccessTime is for a file that Zing reads though the command may not, so that find -atime sees what it would without Zing.
func KeepAccessTime(file *os.File) {
	_, _ = unix.FcntlInt(file.Fd(), unix.F_SETFL, unix.O_NOATIME) // Only the file's owner may ask.
}
