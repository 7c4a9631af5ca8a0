package call

import (
	"strconv"
	"syscall"
	"unsafe"
)

// usualBuffer is what a pipe or a socket holds.
const usualBuffer = 64 << 10

// Fit reports whether two descriptors would take so much at once.
func (s Sizes) Fit(stdout, stderr int) bool { return hasRoom(stdout, s[0]) && hasRoom(stderr, s[1]) }

// hasRoom reports whether a write of so many bytes would succeed without waiting for a reader.
func hasRoom(fd, size int) bool {
	var stream syscall.Stat_t
	if size == 0 || syscall.Fstat(fd, &stream) != nil {
		return size == 0
	}
	switch stream.Mode & syscall.S_IFMT {
	case syscall.S_IFIFO:
		const getPipeSize = 1032
		var unread int32
		capacity, _, _ := syscall.RawSyscall(syscall.SYS_FCNTL, uintptr(fd), getPipeSize, 0)
		_, _, _ = syscall.RawSyscall(syscall.SYS_IOCTL, uintptr(fd), syscall.TIOCINQ, uintptr(unsafe.Pointer(&unread))) // Every pipe answers both.
		return poll(fd, pollOut, 0) == pollOut && size <= int(capacity)-int(unread)
	case syscall.S_IFSOCK:
		return poll(fd, pollOut, 0) == pollOut && size <= usualBuffer
	case syscall.S_IFREG:
		const keepSize = 1
		err := syscall.Fallocate(fd, keepSize, stream.Size, int64(size))
		return err == nil || err == syscall.EOPNOTSUPP
	}
	_, terminal := windowOf(fd)
	return terminal || stream.Rdev == nullDevice
}

// writeAll is os.File.Write, but a closed pipe doesn't end the process.
func writeAll(fd int, data []byte) (written int, err error) {
	for written < len(data) {
		n, err := syscall.Write(fd, data[written:])
		switch {
		case err == nil:
			written += n
		case err == syscall.EAGAIN:
			poll(fd, pollOut, 1<<62)
		case err != syscall.EINTR:
			return written, err
		}
	}
	return written, nil
}

// repeatPipe replaces a standard output whose reader has quit by a pipe that takes as many bytes, and then closes too.
// A second run so fails at the write at which the plain command would have. If that can't be arranged, it fails at its first.
func repeatPipe(taken int, merged bool) {
	var ends [2]int
	if syscall.Pipe2(ends[:], syscall.O_CLOEXEC) != nil {
		return
	}
	defer syscall.Close(ends[0])
	defer syscall.Close(ends[1])
	// The shell leaves the reader to init, so that the command has no child that it didn't start.
	reader := "head -c " + strconv.Itoa(max(1, taken-usualBuffer)) + " <&3 >/dev/null 2>&1 &"
	const closed = ^uintptr(0)
	shell, err := syscall.ForkExec("/bin/sh", []string{"sh", "-c", reader}, &syscall.ProcAttr{Files: []uintptr{closed, closed, closed, uintptr(ends[0])}})
	if err != nil {
		return
	}
	_, _ = syscall.Wait4(shell, nil, 0, nil)
	if syscall.Dup3(ends[1], syscall.Stdout, 0) == nil && merged {
		_ = syscall.Dup3(ends[1], syscall.Stderr, 0)
	}
}
