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

// forwarder passes this process's signals to the agent.
type forwarder struct {
	signals chan os.Signal
	last    atomic.Int32
	done    chan struct{}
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
			f.last.Store(int32(s.(syscall.Signal)))
			_ = WriteNumber(agent, Signal, int(s.(syscall.Signal))) // The reader sees that the agent has gone.
		}
	}()
	return f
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
	const maskSize, signalBase = 8, 128
	var defaultAction [4]uint64
	// If any of these fails, the exit code still tells of the signal.
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(by), uintptr(unsafe.Pointer(&defaultAction)), 0, maskSize, 0, 0)
	_ = syscall.Tgkill(os.Getpid(), syscall.Gettid(), by)
	syscall.Exit(signalBase + int(by))
}
