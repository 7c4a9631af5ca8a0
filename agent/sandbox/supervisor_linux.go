package sandbox

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The calls whose first argument names a process or thread.
var (
	signalCalls  = []uint32{unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO}
	processCalls = []uint32{unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER,
		unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR}
)

// supervisor decides, in a box without namespaces, the calls that are harmless on the box's own
// files and processes and harmful on the owner's. On a Root it notes the calls that fail only in a box.
type supervisor struct {
	listener uintptr
	work     string
	tried    *atomic.Pointer[string]
	kind     kind
	// lookups is nil unless they are watched.
	lookups    *lookupLog
	terminal   *atomic.Pointer[standInTerminal]
	interrupts *interrupts
	// rootDevice and groups are those of a Root.
	rootDevice uint64
	groups     []int
}

// handOverDirectly has a caller and its listener take turns on one core, which Linux 6.6 and later can.
func handOverDirectly(listener uintptr) {
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
}

func (s supervisor) serve() {
	handOverDirectly(s.listener)
	for {
		var q notification
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, s.listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&q)))
		if errno == unix.EINTR || errno == unix.ENOENT {
			continue
		}
		if errno != 0 {
			_ = unix.Close(int(s.listener)) // From now on the kernel fails these calls.
			return
		}
		s.interrupts.note(q)
		v := s.decide(q)
		// This fails only if the caller has been killed meanwhile.
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, s.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&v)))
	}
}

func (s supervisor) decide(q notification) response {
	if s.lookups != nil {
		s.lookups.note(q)
	}
	_, hasPath := pathCalls[q.call]
	var err error
	switch {
	case q.call == unix.SYS_SETSID:
		s.tried.Store(new("a session of its own"))
	case s.kind.Mounted:
		return s.decideOnRoot(q)
	case hasPath && (s.kind.Mode != ModeLandlock || q.call != unix.SYS_UTIMENSAT && !slices.Contains(chmodCalls, q.call)):
		return q.proceed()
	case slices.Contains(chmodCalls, q.call):
		err = s.chmod(q)
	case q.call == unix.SYS_UTIMENSAT:
		err = s.setTimes(q)
	case q.call == unix.SYS_SOCKET:
		s.tried.Store(new(theNetwork))
		err = unix.EACCES
	default:
		// A process id is passed by value, so the caller can't change it after the check.
		if err = checkTarget(q); err == nil {
			return q.proceed()
		}
	}
	errno, known := errors.AsType[unix.Errno](err)
	if err != nil && !known {
		errno = unix.EPERM
	}
	return response{id: q.id, errno: -int32(errno)}
}

// checkTarget makes every process outside the box look as if it weren't there.
func checkTarget(q notification) error {
	box, target := ownTree(), int(int32(q.parameters[0]))
	if q.call == unix.SYS_SETPRIORITY || q.call == unix.SYS_SETPGID {
		target = int(int32(q.parameters[1]))
	}
	switch {
	case target == 0, target > 0 && box.holds(target):
	case target < -1 && q.call == unix.SYS_KILL && box.holdsGroup(-target):
	case q.call == unix.SYS_SETPGID && box.holdsGroup(target):
	default:
		return unix.ESRCH
	}
	return nil
}

func (s supervisor) chmod(q notification) error {
	p := q.parameters
	folder, path, mode := int32(unix.AT_FDCWD), p[0], p[1]
	switch q.call {
	case unix.SYS_FCHMOD:
		folder, path = int32(p[0]), 0
	case unix.SYS_FCHMODAT:
		folder, path, mode = int32(p[0]), p[1], p[2]
	}
	return s.onOwnFile(q, folder, path, 0, func(file string) error { return unix.Chmod(file, uint32(mode)&0o777) })
}

func (s supervisor) setTimes(q notification) error {
	p := q.parameters
	var times []unix.Timespec
	if p[2] != 0 {
		var given [2]unix.Timespec
		buffer := bytesOf(&given)
		if len(q.read(p[2], buffer)) < len(buffer) {
			return unix.EFAULT
		}
		times = given[:]
	}
	var flags int
	if p[3]&unix.AT_SYMLINK_NOFOLLOW != 0 {
		flags = unix.O_NOFOLLOW
	}
	return s.onOwnFile(q, int32(p[0]), p[1], flags, func(file string) error { return unix.UtimesNanoAt(unix.AT_FDCWD, file, times, 0) })
}

// onOwnFile makes a change for the caller if the file that it names is in Work. The file is held
// open from check to change, because the caller could swap the name or its links in between.
func (s supervisor) onOwnFile(q notification, folder int32, address uint64, flags int, change func(file string) error) error {
	name, err := q.text(address)
	if err != nil {
		return err
	}
	fd, err := unix.Open(q.locate(folder, name), unix.O_PATH|unix.O_CLOEXEC|flags, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	held := "/proc/self/fd/" + strconv.Itoa(fd)
	if place, err := os.Readlink(held); err != nil || !within(place, s.work) {
		return unix.EPERM
	}
	return change(held)
}
