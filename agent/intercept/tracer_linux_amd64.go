package intercept

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"zing/agent/procfs"
	"zing/agent/ptrace"
)

// Tracer follows any number of builds. It is safe for concurrent use.
type Tracer struct {
	config Config
	thread *ptrace.Tracer
}

// New starts nothing until there is a build to follow.
func New(config Config) *Tracer {
	t := &Tracer{config: config}
	t.thread = ptrace.New(ptrace.Config{Started: t.started})
	return t
}

// Close lets all processes go.
func (t *Tracer) Close() { t.thread.Close() }

// Follow traces a thread of a process, which is about to become a build or to start one.
func (t *Tracer) Follow(pid, thread int) error {
	if field(procfs.Read(pid, "status"), "PPid", 10) == uint64(os.Getpid()) {
		return errors.New("the agent has started it") // Whatever waits for it here would take each stop for its end.
	}
	// A thread's number may be that of another namespace, and some containers deny a process's files even to its tracer.
	if err := unix.Tgkill(pid, thread, 0); err != nil {
		return err
	}
	stream, err := borrow(pid, unix.Stderr)
	if err != nil {
		return err
	}
	stream.Close()
	return t.thread.Seize(thread, 0)
}

func (t *Tracer) started(pid int) {
	p := &Process{tracer: t, ID: pid, Argv: words(pid, "cmdline")}
	loaded, _ := os.Readlink(p.program()) // One that can't be read is let go.
	action := Release
	if len(p.Argv) > 0 {
		action = t.config.Choose(p.Argv, loaded)
	}
	switch {
	case wantsPrivileges(pid):
		restartUntraced(pid)
	case action == Follow:
		_ = unix.PtraceCont(pid, 0)
	case action == Hold:
		t.config.Serve(p)
	default:
		_ = unix.PtraceDetach(pid)
	}
}
