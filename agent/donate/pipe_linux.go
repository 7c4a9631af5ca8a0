package donate

import (
	"os"

	"golang.org/x/sys/unix"

	"zing/agent/lease"
)

// widenPipe lets whole chunks go in at once, so that the agent wakes less often on the app's core.
func widenPipe(pipe *os.File) {
	if raw, err := pipe.SyscallConn(); err == nil {
		// A pipe of the usual size is only slower.
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 2*lease.ChunkSize) })
	}
}
