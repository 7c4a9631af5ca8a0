package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

var (
	chmodCalls   = []uint32{unix.SYS_FCHMOD, unix.SYS_FCHMODAT}
	chownCalls   = []uint32{unix.SYS_FCHOWN, unix.SYS_FCHOWNAT}
	oldTimeCalls []uint32
)
