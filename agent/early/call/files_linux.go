package call

import (
	"strconv"
	"syscall"
	"time"
	"unsafe"
)

const (
	pollIn, pollOut, pollHup = 0x1, 0x4, 0x10
	nullDevice               = 1<<8 | 3
)

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// OpenFiles describes this process's. It waits so long for an input pipe to end or bring a byte.
func OpenFiles(patience time.Duration) Files {
	files := Streams([3]int{0, 1, 2}, patience)
	if terminal, err := syscall.Open("/dev/tty", syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0); err == nil {
		files.Controlling = true
		syscall.Close(terminal)
	}
	var known bool
	files.Inherited, known = inherited()
	files.Input = files.Input || !known
	return files
}

// Streams is the part of OpenFiles that three descriptors tell, as some process's standard streams.
func Streams(fds [3]int, patience time.Duration) (files Files) {
	var streams [3]syscall.Stat_t
	for i, fd := range fds {
		if syscall.Fstat(fd, &streams[i]) == nil && streams[i].Mode&syscall.S_IFMT == syscall.S_IFCHR {
			if size, terminal := windowOf(fd); terminal {
				files.Terminal[i], files.Rows, files.Columns = true, int(size.rows), int(size.columns)
			}
		}
	}
	files.Merged = streams[1].Dev == streams[2].Dev && streams[1].Ino == streams[2].Ino
	kind := streams[1].Mode & syscall.S_IFMT
	files.Piped = kind == syscall.S_IFIFO || kind == syscall.S_IFSOCK
	switch streams[0].Mode & syscall.S_IFMT {
	case syscall.S_IFCHR:
		files.Input = !files.Terminal[0] && streams[0].Rdev != nullDevice
	case syscall.S_IFIFO:
		files.Input = poll(fds[0], pollIn, patience) != pollHup // make gives all but one of its commands a pipe that has ended.
	default:
		files.Input = true
	}
	return files
}

type window struct{ rows, columns, _, _ uint16 }

func windowOf(fd int) (size window, terminal bool) {
	_, _, errno := syscall.RawSyscall(syscall.SYS_IOCTL, uintptr(fd), syscall.TIOCGWINSZ, uintptr(unsafe.Pointer(&size)))
	return size, errno == 0
}

func poll(fd int, wanted int16, patience time.Duration) (present int16) {
	polled := struct {
		fd              int32
		wanted, present int16
	}{fd: int32(fd), wanted: wanted}
	// The kernel counts the time down.
	for left := syscall.NsecToTimespec(int64(patience)); ; {
		if _, _, errno := syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&polled)), 1, uintptr(unsafe.Pointer(&left)), 0, 0, 0); errno != syscall.EINTR {
			return polled.present
		}
	}
}

func inherited() (fds []int, known bool) {
	folder, err := syscall.Open("/proc/self/fd", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, false
	}
	defer syscall.Close(folder)
	for buffer := make([]byte, 4096); ; {
		size, err := syscall.ReadDirent(folder, buffer)
		if size <= 0 {
			return fds, err == nil
		}
		_, _, names := syscall.ParseDirent(buffer[:size], -1, nil)
		for _, name := range names {
			if fd := Number([]byte(name)); fd > syscall.Stderr {
				if flags, _, errno := syscall.RawSyscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_GETFD, 0); errno == 0 && flags&syscall.FD_CLOEXEC == 0 {
					fds = append(fds, fd)
				}
			}
		}
	}
}
