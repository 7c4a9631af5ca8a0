package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Offsets in the kernel's seccomp_data.
const (
	numberOffset    = 0
	archOffset      = 4
	argumentsOffset = 16
)

// What a filter can answer. An errno is added to fail.
const (
	allow     = unix.SECCOMP_RET_ALLOW
	ask       = unix.SECCOMP_RET_USER_NOTIF
	fail      = unix.SECCOMP_RET_ERRNO
	pretend   = fail // An errno of 0: the call does nothing and succeeds.
	deny      = fail | uint32(unix.EPERM)
	absent    = fail | uint32(unix.ENOSYS)
	noSockets = fail | uint32(unix.EACCES)
)

// newestCall is the last system call that these rules took into account. Later ones don't exist in a box.
const newestCall = unix.SYS_FUTEX_REQUEUE

const namespaceFlags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

// filter is a seccomp program. It compares only the low half of an argument,
// as the kernel does for the calls in question: the high half must not get a call past a rule.
type filter []bpf.Instruction

func (f *filter) always(answer uint32, calls ...uint32) {
	for _, call := range calls {
		*f = append(*f, bpf.JumpIf{Cond: bpf.JumpEqual, Val: call, SkipFalse: 1}, bpf.RetConstant{Val: answer})
	}
}

// byArgument gives one answer if the masked argument is among the values, and another if not.
func (f *filter) byArgument(call uint32, argument, mask uint32, values []uint32, match, otherwise uint32) {
	*f = append(*f,
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: call, SkipFalse: uint8(len(values) + 4)},
		bpf.LoadAbsolute{Off: argumentsOffset + 8*argument, Size: 4},
		bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: mask})
	for i, value := range values {
		*f = append(*f, bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipTrue: uint8(len(values) - i)})
	}
	*f = append(*f, bpf.RetConstant{Val: otherwise}, bpf.RetConstant{Val: match})
}

// Masks for an argument.
const (
	whole      = ^uint32(0)
	socketType = 0xf
)

var loadNumber = bpf.LoadAbsolute{Off: numberOffset, Size: 4}

func newFilter(boxKind kind, watched bool) filter {
	f := filter{
		bpf.LoadAbsolute{Off: archOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: auditArch, SkipTrue: 1},
		bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS},
		loadNumber,
		bpf.JumpIf{Cond: bpf.JumpGreaterThan, Val: newestCall, SkipFalse: 1},
		bpf.RetConstant{Val: absent},
	}
	if boxKind.Mounted {
		f.reportCalls(boxKind)
	}
	ioctls := harmlessIoctls
	if !boxKind.Mounted { // There each would be a question to the file system, so the supervisor answers.
		ioctls = slices.Concat(ioctls, terminalIoctls)
	}
	if boxKind.hasSockets() {
		f.allowOwnSockets()
		ioctls = slices.Concat(ioctls, interfaceIoctls)
	} else if boxKind.Sockets || watched {
		f.byArgument(unix.SYS_SOCKET, 0, whole, []uint32{unix.AF_INET, unix.AF_INET6}, ask, noSockets)
	}
	// MPI's launchers ask for sessions that they do without. Any other program may go on to signal its new group.
	if (boxKind.Mounted || watched) && !boxKind.Sockets {
		f.always(ask, unix.SYS_SETSID)
	}
	// No other sockets, but for a connected pair. A datagram pair could still send to any address.
	f.always(noSockets, unix.SYS_SOCKET, unix.SYS_CONNECT, unix.SYS_BIND)
	f.byArgument(unix.SYS_SOCKETPAIR, 1, socketType, []uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET}, allow, deny)
	// Other processes, and what the owner's processes share.
	f.always(deny, unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_KCMP,
		unix.SYS_PIDFD_GETFD, unix.SYS_PROCESS_MADVISE, unix.SYS_PROCESS_MRELEASE, unix.SYS_MIGRATE_PAGES, unix.SYS_MOVE_PAGES,
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG,
		unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
		unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK)
	f.byArgument(unix.SYS_FCNTL, 1, whole, []uint32{unix.F_SETOWN, unix.F_SETOWN_EX, unix.F_SETLEASE, unix.F_NOTIFY}, deny, allow)
	// Parts of the kernel that no computation needs. Callers of the absent ones fall back to older calls.
	f.always(deny, unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT,
		unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR,
		unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_FANOTIFY_INIT,
		unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD)
	f.always(absent, unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_MEMFD_SECRET)
	f.byArgument(unix.SYS_CLONE, 0, namespaceFlags, []uint32{0}, allow, deny)
	f.byArgument(unix.SYS_IOCTL, 1, whole, ioctls, allow, fail|uint32(unix.ENOTTY))
	// Ways around the caps: a new session has its own share of the processor and is not watched,
	// and fallocate can fill a disk between two inspections.
	f.always(pretend, unix.SYS_SETSID, unix.SYS_IOPRIO_SET, unix.SYS_SYNC, unix.SYS_SYNCFS)
	f.always(fail|uint32(unix.EOPNOTSUPP), unix.SYS_FALLOCATE)
	if boxKind.Mode == ModeLandlock {
		f.replaceNamespaces()
	}
	if watched {
		f.watchPaths()
	}
	return append(f, bpf.RetConstant{Val: allow})
}

// These only ask about a stream or set its own flags. The numbers are FIONREAD, FIONBIO, FIONCLEX and FIOCLEX.
var (
	harmlessIoctls = []uint32{0x541b, 0x5421, 0x5450, 0x5451}
	terminalIoctls = []uint32{unix.TCGETS, unix.TCGETS2, unix.TIOCGWINSZ}
)

// replaceNamespaces guards what Landlock leaves open: the attributes of files, and other processes.
func (f *filter) replaceNamespaces() {
	f.always(ask, slices.Concat(chmodCalls, signalCalls, []uint32{unix.SYS_UTIMENSAT})...)
	for _, call := range processCalls {
		f.byArgument(call, 0, whole, []uint32{0}, allow, ask)
	}
	f.byArgument(unix.SYS_SETPGID, 1, whole, []uint32{0}, allow, ask)
	f.byArgument(unix.SYS_SETPRIORITY, 0, whole, []uint32{unix.PRIO_PROCESS}, ask, deny)
	f.always(pretend, chownCalls...)
	f.always(absent, append(oldTimeCalls, unix.SYS_FCHMODAT2, unix.SYS_PIDFD_OPEN, unix.SYS_PIDFD_SEND_SIGNAL,
		unix.SYS_INOTIFY_ADD_WATCH)...)
	f.always(fail|uint32(unix.EOPNOTSUPP), unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR,
		unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR,
		unix.SYS_GETXATTR, unix.SYS_LGETXATTR, unix.SYS_LISTXATTR, unix.SYS_LLISTXATTR)
}

func restrictCalls(s setup, guard supervisor) error {
	rules := newFilter(s.Kind, guard.lookups != nil)
	if s.Kind.Mode != ModeLandlock && !s.Kind.Mounted && guard.lookups == nil {
		_, err := rules.install(0)
		return err
	}
	listener, err := rules.install(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) { // Before Linux 5.19
		listener, err = rules.install(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	if err == nil {
		guard.listener = listener
		go guard.serve()
	}
	return err
}

// install filters the calling thread, and all that it starts.
func (f filter) install(flags uintptr) (listener uintptr, err error) {
	program, err := bpf.Assemble(f)
	if err != nil {
		return 0, err
	}
	header := unix.SockFprog{Len: uint16(len(program)), Filter: (*unix.SockFilter)(unsafe.Pointer(&program[0]))}
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&header)))
	if errno != 0 {
		return 0, fmt.Errorf("install the seccomp filter: %w", errno)
	}
	return listener, nil
}
