package terminal

import (
	"os"

	"golang.org/x/sys/unix"
)

// enlargePipe lets one read bring more than the usual 64 KiB. What is no pipe stays as it is.
func enlargePipe(file *os.File, size int) {
	if conn, err := file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, size) })
	}
}
