package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

var (
	chmodCalls   = []uint32{unix.SYS_FCHMOD, unix.SYS_FCHMODAT}
	chownCalls   = []uint32{unix.SYS_FCHOWN, unix.SYS_FCHOWNAT}
	oldTimeCalls []uint32
)

// pathCalls are those that Trace follows.
var pathCalls = map[uint32]pathCall{
	unix.SYS_OPENAT: {at: true, use: reads, flags: 2}, unix.SYS_OPENAT2: {at: true, use: reads}, unix.SYS_EXECVE: {use: reads},
	unix.SYS_NEWFSTATAT: {at: true}, unix.SYS_STATX: {at: true}, unix.SYS_FACCESSAT: {at: true}, unix.SYS_FACCESSAT2: {at: true},
	unix.SYS_READLINKAT: {at: true}, unix.SYS_CHDIR: {}, unix.SYS_GETDENTS64: {},
	unix.SYS_MKDIRAT: {at: true, use: writes}, unix.SYS_MKNODAT: {at: true, use: writes}, unix.SYS_SYMLINKAT: {at: true, skip: 1, use: writes},
	unix.SYS_UNLINKAT: {at: true, use: writes}, unix.SYS_FCHMODAT: {at: true, use: writes}, unix.SYS_UTIMENSAT: {at: true, use: writes},
	unix.SYS_TRUNCATE: {use: writes}, unix.SYS_LINKAT: {at: true, second: writes},
	unix.SYS_RENAMEAT: {at: true, use: writes, second: arrives}, unix.SYS_RENAMEAT2: {at: true, use: writes, second: arrives},
}

var statCalls = map[uint32]statCall{
	unix.SYS_FSTAT: {folder: 0, path: -1, flags: -1, result: 1}, unix.SYS_NEWFSTATAT: {folder: 0, path: 1, flags: 3, result: 2},
	unix.SYS_STATX: {folder: 0, path: 1, flags: 2, result: 4},
}
