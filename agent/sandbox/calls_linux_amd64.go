package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

var (
	chmodCalls   = []uint32{unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_CHMOD}
	chownCalls   = []uint32{unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_CHOWN, unix.SYS_LCHOWN}
	oldTimeCalls = []uint32{unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT}
)

// pathCalls are those that Trace follows.
var pathCalls = map[uint32]pathCall{
	unix.SYS_OPENAT: {at: true, opens: true, flags: 2}, unix.SYS_OPENAT2: {at: true, opens: true}, unix.SYS_EXECVE: {opens: true},
	unix.SYS_NEWFSTATAT: {at: true}, unix.SYS_STATX: {at: true}, unix.SYS_FACCESSAT: {at: true}, unix.SYS_FACCESSAT2: {at: true},
	unix.SYS_READLINKAT: {at: true}, unix.SYS_MKDIRAT: {at: true}, unix.SYS_CHDIR: {},
	unix.SYS_UNLINKAT: {at: true}, unix.SYS_RENAMEAT2: {at: true}, unix.SYS_RENAMEAT: {at: true}, unix.SYS_LINKAT: {at: true}, unix.SYS_FCHMODAT: {at: true},
	unix.SYS_UTIMENSAT: {at: true}, unix.SYS_TRUNCATE: {}, unix.SYS_GETDENTS64: {},
	unix.SYS_UNLINK: {}, unix.SYS_RMDIR: {}, unix.SYS_RENAME: {}, unix.SYS_LINK: {}, unix.SYS_CHMOD: {},
	unix.SYS_OPEN: {opens: true, flags: 1}, unix.SYS_STAT: {}, unix.SYS_LSTAT: {}, unix.SYS_ACCESS: {}, unix.SYS_READLINK: {}, unix.SYS_MKDIR: {},
}

var statCalls = map[uint32]statCall{
	unix.SYS_FSTAT: {folder: 0, path: -1, flags: -1, result: 1}, unix.SYS_NEWFSTATAT: {folder: 0, path: 1, flags: 3, result: 2},
	unix.SYS_STATX: {folder: 0, path: 1, flags: 2, result: 4},
	unix.SYS_STAT:  {folder: -1, path: 0, flags: -1, result: 1}, unix.SYS_LSTAT: {folder: -1, path: 0, flags: -1, result: 1, link: true},
}
