package wake

import (
	"runtime"
	"syscall"
	"time"
)

// usualSlack is the kernel's default for how late a thread's timers may fire.
const usualSlack, lazySlack = 50 * time.Microsecond, time.Millisecond

// Lazily lets this process's timers fire up to a millisecond late, and so those of the processes that it starts without Promptly.
// Go's monitor thread otherwise wakes fifty times after each event, which is a fifth of what a short task costs an agent.
func Lazily() {
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(lazySlack), 0) // With cgo, it stays as it is.
}

// Promptly gives the usual timers to the processes that this goroutine starts until undo. It holds the goroutine to its thread.
func Promptly() (undo func()) {
	runtime.LockOSThread()
	was, _, _ := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_GET_TIMERSLACK, 0, 0)
	if was != uintptr(lazySlack) {
		return runtime.UnlockOSThread
	}
	setSlack(usualSlack)
	return func() {
		setSlack(lazySlack)
		runtime.UnlockOSThread()
	}
}

func setSlack(slack time.Duration) {
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(slack), 0) // It can't fail.
}
