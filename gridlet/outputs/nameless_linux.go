package outputs

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

func openNameless(dir string) (file *os.File, path string) {
	fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, ""
	}
	return os.NewFile(uintptr(fd), dir), "/proc/self/fd/" + strconv.Itoa(fd)
}

func giveName(from, to string) error {
	if err := unix.Linkat(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.AT_SYMLINK_FOLLOW); err != nil {
		return &os.PathError{Op: "create", Path: to, Err: err}
	}
	return nil
}
