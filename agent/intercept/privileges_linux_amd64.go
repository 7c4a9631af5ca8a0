package intercept

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"zing/agent/procfs"
)

// wantsPrivileges tells a program such as sudo, to which the kernel has denied them because it is traced.
// Of one that its user can't read, nothing can be known.
func wantsPrivileges(pid int) bool {
	var info unix.Stat_t
	if err := unix.Stat(procfs.Path(pid, "exe"), &info); err != nil || info.Mode&(unix.S_ISUID|unix.S_ISGID) != 0 {
		return true
	}
	_, err := unix.Getxattr(procfs.Path(pid, "exe"), "security.capability", nil)
	return err == nil
}

// restartUntraced has a process that has just loaded a program load it again, once it is free.
func restartUntraced(pid int) {
	defer unix.PtraceDetach(pid) //nolint:errcheck // Then it has been killed.
	path, err := os.Readlink(procfs.Path(pid, "exe"))
	if err != nil && reveal(pid) == nil {
		path, err = os.Readlink(procfs.Path(pid, "exe"))
	}
	if err == nil {
		_ = injectExec(pid, path, words(pid, "cmdline"), words(pid, "environ"))
	}
}

// reveal opens the memory of a program that can't be read, by turning its first system call into prctl(PR_SET_DUMPABLE).
// The program has no privileges yet, and does not go on.
func reveal(pid int) error {
	const prctl32 = 172
	var registers unix.PtraceRegs
	if err := errors.Join(toSystemCall(pid), toSystemCall(pid), unix.PtraceGetRegs(pid, &registers)); err != nil { // Out of execve, and into the next.
		return err
	}
	if registers.Cs == segment32 {
		registers.Orig_rax, registers.Rbx, registers.Rcx = prctl32, unix.PR_SET_DUMPABLE, 1
	} else {
		registers.Orig_rax, registers.Rdi, registers.Rsi = unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 1
	}
	return errors.Join(unix.PtraceSetRegs(pid, &registers), toSystemCall(pid))
}

// toSystemCall runs a process until it enters or leaves one.
func toSystemCall(pid int) error {
	for pass := unix.Signal(0); ; {
		if err := unix.PtraceSyscall(pid, int(pass)); err != nil {
			return err
		}
		var status unix.WaitStatus
		for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
			_, err = unix.Wait4(pid, &status, unix.WALL, nil)
		}
		if pass = status.StopSignal(); !status.Stopped() {
			return unix.ESRCH
		} else if status>>16 != 0 {
			pass = 0
		} else if pass == unix.SIGTRAP {
			return nil
		}
	}
}
