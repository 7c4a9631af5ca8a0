//go:build unix

package plain

import (
	"io/fs"
	"os"
	"syscall"
)

// Umask is the permissions that this process leaves off new files. Call it while no goroutine makes any.
func Umask() fs.FileMode {
	umask := syscall.Umask(0o077)
	syscall.Umask(umask)
	return fs.FileMode(umask)
}

// Terminate asks a process to end.
func Terminate(process *os.Process) error { return process.Signal(syscall.SIGTERM) }

// Detached starts a process that outlasts this one and its terminal.
func Detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
