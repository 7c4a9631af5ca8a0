package intercept

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"zing/agent/procfs"
)

var errClosed = errors.New("the agent is stopping")

// Tracer follows any number of builds. It is safe for concurrent use.
type Tracer struct {
	config      Config
	start, stop func()
	// requests run on the one thread that the kernel takes for the tracer.
	requests chan func()
	closed   chan struct{}
}

// New starts nothing until there is a build to follow.
func New(config Config) *Tracer {
	t := &Tracer{config: config, requests: make(chan func()), closed: make(chan struct{})}
	t.start = sync.OnceFunc(func() { go t.run() })
	t.stop = sync.OnceFunc(func() { close(t.closed) })
	return t
}

// Close lets all processes go.
func (t *Tracer) Close() { t.stop() }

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
	t.start()
	seized := make(chan error, 1)
	if !t.do(func() {
		seized <- ptrace(unix.PTRACE_SEIZE, thread, unix.PTRACE_O_TRACEFORK|unix.PTRACE_O_TRACEVFORK|unix.PTRACE_O_TRACEEXEC)
	}) {
		return errClosed
	}
	return <-seized
}

// do reports whether the request will run.
func (t *Tracer) do(request func()) bool {
	select {
	case t.requests <- request:
		return true
	case <-t.closed:
		return false
	}
}

func (t *Tracer) run() {
	runtime.LockOSThread() // It ends with this function, which frees the processes.
	stops := make(chan os.Signal, 1)
	signal.Notify(stops, unix.SIGCHLD)
	defer signal.Stop(stops)
	for {
		select {
		case request := <-t.requests:
			request()
		case <-stops:
			t.collect()
		case <-t.closed:
			return
		}
	}
}

// collect leaves alone the agent's own children, even those that this thread once started.
func (t *Tracer) collect() {
	for {
		var status unix.WaitStatus
		pid, _ := unix.Wait4(-1, &status, unix.WNOHANG|unix.WCLONE|unix.WNOTHREAD, nil)
		if pid <= 0 {
			return
		}
		if status.Stopped() {
			t.proceed(pid, status)
		}
	}
}

// proceed ignores errors, here and in all requests on a stopped process: they mean that it has been killed.
func (t *Tracer) proceed(pid int, status unix.WaitStatus) {
	switch event, cause := int(status>>16), status.StopSignal(); {
	case event == unix.PTRACE_EVENT_EXEC:
		t.started(pid)
	case event == unix.PTRACE_EVENT_STOP && cause != unix.SIGTRAP:
		_ = ptrace(unix.PTRACE_LISTEN, pid, 0) // As after Ctrl-Z.
	case event != 0:
		_ = unix.PtraceCont(pid, 0)
	default:
		_ = unix.PtraceCont(pid, int(cause))
	}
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

func ptrace(request, pid int, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(pid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
