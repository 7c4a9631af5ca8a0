package call

import (
	"os"
	"os/signal"
	"syscall"
	"time"
	"unsafe"
)

// startUp is for how long a signal ends a call, as it does a program that has yet to set its handlers.
// Catching signals takes two more threads, which would be a fifth of what a short call costs this machine.
const startUp = 100 * time.Millisecond

// Forwarded are the signals that reach a call on a donor. The runtime would drop those of fatal, or print its stacks.
var (
	Forwarded = [...]syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM}
	fatal     = [...]syscall.Signal{syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM}
)

// action is the kernel's struct sigaction. The zero value is the default action.
type action [4]uint64

func swapAction(s syscall.Signal, to action) (was action) {
	const maskSize = 8
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(&to)), uintptr(unsafe.Pointer(&was)), maskSize, 0, 0) // It fails only for SIGKILL.
	return was
}

// relay makes this process take signals as the command would.
type relay struct {
	handlers [len(fatal)]action
	start    *time.Timer
	// last is the latest signal, once done is closed.
	last       syscall.Signal
	quit, done chan struct{}
}

// relayTo gives the signals their default actions, and after startUp passes them to the agent.
func relayTo(agent *os.File) *relay {
	r := &relay{quit: make(chan struct{}), done: make(chan struct{})}
	for i, s := range fatal {
		r.handlers[i] = swapAction(s, action{})
	}
	r.start = time.AfterFunc(startUp, func() { r.forward(agent) })
	return r
}

func (r *relay) restoreHandlers() {
	for i, s := range fatal {
		swapAction(s, r.handlers[i])
	}
}

func (r *relay) forward(agent *os.File) {
	defer close(r.done)
	var caught []os.Signal
	for _, s := range Forwarded {
		if !signal.Ignored(s) { // As under nohup.
			caught = append(caught, s)
		}
	}
	signals := make(chan os.Signal, len(Forwarded))
	signal.Notify(signals, caught...)
	r.restoreHandlers()
	go func() {
		<-r.quit
		signal.Stop(signals)
		close(signals)
	}()
	for s := range signals {
		r.last = s.(syscall.Signal)
		_ = WriteNumber(agent, Signal, int(r.last)) // The reader sees that the agent has gone.
	}
}

// stop ends the process if a signal came for a command that has not started after all.
func (r *relay) stop() {
	if r.start.Stop() {
		r.restoreHandlers()
		return
	}
	close(r.quit)
	if <-r.done; r.last != 0 {
		Die(r.last)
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
