package sandbox

import "golang.org/x/sys/unix"

// restartCall changes ERESTARTSYS to ERESTARTNOINTR in a thread that is about to handle a signal. See handle_signal in Linux.
func restartCall(tid int) {
	const unlessHandled, always = 1<<64 - 512, 1<<64 - 513
	var r unix.PtraceRegs
	if unix.PtraceGetRegs(tid, &r) != nil || r.Rax != unlessHandled {
		return
	}
	if q := (notification{pid: uint32(tid), call: uint32(r.Orig_rax), parameters: [6]uint64{r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8, r.R9}}); q.isSpuriouslyInterrupted() {
		r.Rax = always
		_ = unix.PtraceSetRegs(tid, &r) // It may have been killed.
	}
}
