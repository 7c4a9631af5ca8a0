package jobs

import (
	"errors"
	"io"
	"path/filepath"
	"syscall"
	"time"

	"early.zing/call"

	"zing/agent/calls"
	"zing/agent/dispatch"
	"zing/agent/intercept"
	"zing/agent/shims"
)

// signalCheck is how often a held compiler is looked at. The kernel tells nobody of a stopped process's signals.
const signalCheck = 100 * time.Millisecond

func (m *Manager) newTracer() *intercept.Tracer {
	return intercept.New(intercept.Config{Choose: shims.InBuild, Serve: func(p *intercept.Process) {
		m.unlessClosing(func() {
			if !m.serveHeld(p) {
				p.Resume()
			}
		}, p.Resume)
	}})
}

// serveHeld reports whether a build's compiler was taken as a call.
func (m *Manager) serveHeld(p *intercept.Process) bool {
	request, err := p.Describe()
	if err != nil {
		return false
	}
	client, err := calls.ClientAt(p.ID)
	if err != nil {
		return false
	}
	defer client.Close()
	request.Quiet, request.Env = true, call.WithPath(request.Env, call.WithoutShims(dispatch.SearchPath(request.Env)))
	h := &heldCompiler{held: p, process: client, env: request.Env, shim: filepath.Base(p.Loaded) == "zing"}
	if h.shim {
		request.Argv[0] = filepath.Base(request.Argv[0])
	}
	return (&conversation{manager: m, standIn: h, client: client, request: request}).serve()
}

// heldCompiler is a compiler, or its shim, that a build has started. It stands in for itself.
type heldCompiler struct {
	held    *intercept.Process
	process *calls.Client
	env     []string
	shim    bool
}

// accepts leaves a script or a cache to its shim, which knows how to start those.
func (h *heldCompiler) accepts(program string) bool {
	if h.shim {
		return shims.IsCompiled(program) && !shims.IsCache(filepath.Base(program), program)
	}
	return h.held.Runs(program)
}

func (h *heldCompiler) follow(*intercept.Tracer) error { return errors.ErrUnsupported }

func (h *heldCompiler) print(line string) { _, _ = io.WriteString(h.held.Stderr, line) }

// exit leaves a signal to do its work, as that is still pending.
func (h *heldCompiler) exit(code int) {
	if code < 0 {
		code = signalBase - code
	}
	h.held.Exit(code)
}

func (h *heldCompiler) attach(c *calls.Call, gone func()) (detach func()) {
	signals, done := make(chan syscall.Signal, 1), make(chan struct{})
	c.Signals, c.Stdout, c.Stderr = signals, h.held.Stdout, h.held.Stderr
	// If the agent is killed as it commits, the compiler runs here and writes the same files.
	c.Waiting, c.Leaving, c.Committing = func() { go h.check(signals, gone, done) }, func() {}, func() {}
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
	if !h.shim && command.Argv[0] == h.held.Argv[0] {
		h.held.Resume()
	} else {
		h.held.Exec(command.Path, command.Argv, h.env)
	}
	return h.process.Wait()
}
