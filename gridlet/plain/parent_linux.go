package plain

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// diesWithParent keeps a command from writing on once the agent has been killed.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// AwaitExit returns once a child has ended. If this process traces it, wait(2) would return at each of its stops too.
func AwaitExit(pid int) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return // A kernel that old can't trace it either.
	}
	defer unix.Close(fd)
	for err = unix.EINTR; err == unix.EINTR; {
		_, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1)
	}
}
