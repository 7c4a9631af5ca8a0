package jobs

import (
	"errors"
	"io"
	"syscall"
	"time"

	"early.zing/call"

	"zing/agent/calls"
	"zing/agent/intercept"
)

// signalCheck is how often a held compiler is looked at. The kernel tells nobody of a stopped process's signals.
const signalCheck = 100 * time.Millisecond

// heldCompiler is a compiler that a build has started. It stands in for itself.
type heldCompiler struct {
	held    *intercept.Process
	process *calls.Client
	env     []string
}

func (h *heldCompiler) accepts(program string) bool { return h.held.Runs(program) }

func (h *heldCompiler) follow() error { return errors.ErrUnsupported }

func (h *heldCompiler) print(line string) { _, _ = io.WriteString(h.held.Stderr, line) }

// exit leaves a signal to do its work, as that is still pending.
func (h *heldCompiler) exit(code int) { h.held.Exit(shellCode(code)) }

func (h *heldCompiler) attach(c *calls.Call, gone func()) (detach func()) {
	signals, done := make(chan syscall.Signal, 1), make(chan struct{})
	c.Signals, c.Stdout, c.Stderr = signals, h.held.Stdout, h.held.Stderr
	// If the agent is killed as it commits, the compiler runs here and writes the same files.
	c.Waiting, c.Leaving, c.Committing = func() { go h.check(signals, gone, done) }, func() {}, func() {}
	c.HasRoom = h.held.HasRoom
	return func() { close(done) }
}

// check passes on the first signal only, as a pending one can't be told from the next.
func (h *heldCompiler) check(signals chan<- syscall.Signal, gone func(), done <-chan struct{}) {
	ticker := time.NewTicker(signalCheck)
	defer ticker.Stop()
	for passed := false; !h.process.Ended(); {
		select {
		case <-ticker.C:
		case <-done:
			return
		}
		if pending := h.held.Pending(); pending != 0 && !passed {
			signals <- pending
			passed = true
		}
	}
	gone()
}

func (h *heldCompiler) run(command call.Command) (exit int) {
	if command.Argv[0] == h.held.Argv[0] {
		h.held.Resume()
	} else {
		h.held.Exec(command.Path, command.Argv, h.env)
	}
	return h.process.Wait()
}
