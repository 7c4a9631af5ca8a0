package terminal

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// isMovable reports whether a command needs nothing of this process: it has no input, and was handed no further open file.
// It waits so long for a pipe to end or bring a byte.
func isMovable(patience time.Duration) bool {
	input, err := os.Stdin.Stat()
	if err != nil {
		return false
	}
	if null, err := os.Stat(os.DevNull); err != nil || !os.SameFile(input, null) {
		// make gives all but one of its commands a pipe that has ended.
		polled := []unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}}
		for deadline := time.Now().Add(patience); ; {
			if _, err := unix.Poll(polled, int(max(0, time.Until(deadline).Milliseconds()))); err != unix.EINTR {
				break
			}
		}
		if input.Mode()&os.ModeNamedPipe == 0 || polled[0].Revents != unix.POLLHUP {
			return false
		}
	}
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > unix.Stderr && err == nil && flags&unix.FD_CLOEXEC == 0 {
			return false
		}
	}
	return err == nil
}
