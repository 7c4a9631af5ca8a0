package call

import (
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"unsafe"
)

// Forwarded are the signals that reach a call on a donor.
var Forwarded = []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM}

// action is the kernel's struct sigaction. The zero value is the default action.
type action [4]uint64

func swapAction(s syscall.Signal, to action) (was action) {
	const maskSize = 8
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(&to)), uintptr(unsafe.Pointer(&was)), maskSize, 0, 0) // It fails only for SIGKILL.
	return was
}

// dieOfSignals lets those end this process that the runtime would drop or answer with its stacks, as they would a command that has yet to start.
func dieOfSignals() (undo func()) {
	fatal := [...]syscall.Signal{syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM}
	var handlers [len(fatal)]action
	for i, s := range fatal {
		handlers[i] = swapAction(s, action{})
	}
	return func() {
		for i, s := range fatal {
			swapAction(s, handlers[i])
		}
	}
}

// forwarder passes this process's signals to the agent. It takes two more threads, so only a call that leaves gets one.
type forwarder struct {
	signals chan os.Signal
	last    atomic.Int32
	// ended is set once the command is over on its donor. A signal then ends the process, which may be stuck on a full pipe.
	ended atomic.Bool
	done  chan struct{}
}

func forward(agent *os.File) *forwarder {
	f := &forwarder{signals: make(chan os.Signal, len(Forwarded)), done: make(chan struct{})}
	var caught []os.Signal
	for _, s := range Forwarded {
		if !signal.Ignored(s) { // As under nohup.
			caught = append(caught, s)
		}
	}
	signal.Notify(f.signals, caught...)
	go func() {
		defer close(f.done)
		for s := range f.signals {
			if f.ended.Load() {
				Die(s.(syscall.Signal))
			}
			f.last.Store(int32(s.(syscall.Signal)))
			_ = WriteNumber(agent, Signal, int(s.(syscall.Signal))) // The reader sees that the agent has gone.
		}
	}()
	return f
}

func (f *forwarder) end() {
	if f != nil {
		f.ended.Store(true)
	}
}

// stop ends the process if a signal came for a command that has not started after all.
func (f *forwarder) stop() {
	if f == nil {
		return
	}
	signal.Stop(f.signals)
	close(f.signals)
	if <-f.done; f.last.Load() != 0 {
		Die(syscall.Signal(f.last.Load()))
	}
}

// Die ends this process by a signal, past the runtime's handlers.
func Die(by syscall.Signal) {
	const signalBase = 128
	// If any of these fails, the exit code still tells of the signal.
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
	swapAction(by, action{})
	_ = syscall.Tgkill(os.Getpid(), syscall.Gettid(), by)
	syscall.Exit(signalBase + int(by))
}
