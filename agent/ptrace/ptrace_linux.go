package ptrace

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"zing/agent/procfs"
)

var errClosed = errors.New("the tracer has stopped")

// Config says what a Tracer does when a tracee stops. Both functions run on its thread.
type Config struct {
	// Started has to resume or detach a process that has loaded a program.
	Started func(pid int)
	// Signalled, if set, sees a thread before a signal is delivered to it.
	Signalled func(tid int)
	// Child, if set, is a process that this one has started and will wait for. The Tracer ends with it.
	Child int
}

// Tracer follows processes and what they start, and passes on their signals. It is safe for concurrent use.
type Tracer struct {
	config         Config
	requests       chan func()
	start, closing sync.Once
	thread         atomic.Int64
	closed         chan struct{}
}

// New starts nothing until the first request.
func New(config Config) *Tracer {
	return &Tracer{config: config, requests: make(chan func()), closed: make(chan struct{})}
}

// Close returns once all processes are let go.
func (t *Tracer) Close() {
	t.closing.Do(func() { close(t.closed) })
	t.start.Do(func() {})
	for thread := int(t.thread.Load()); thread != 0 && unix.Tgkill(os.Getpid(), thread, 0) == nil; {
		time.Sleep(50 * time.Microsecond)
	}
}

// Seize traces a thread, the processes that it starts, and what further PTRACE_O_ options ask for.
func (t *Tracer) Seize(tid int, options uintptr) error {
	seized := make(chan error, 1)
	if !t.Do(func() {
		seized <- request(unix.PTRACE_SEIZE, tid, options|unix.PTRACE_O_TRACEFORK|unix.PTRACE_O_TRACEVFORK|unix.PTRACE_O_TRACEEXEC)
	}) {
		return errClosed
	}
	return <-seized
}

// Holds reports whether it traces a thread.
func (t *Tracer) Holds(tid int) bool {
	thread := t.thread.Load()
	return thread != 0 && strings.Contains(procfs.Read(tid, "status"), fmt.Sprintf("\nTracerPid:\t%d\n", thread))
}

// Do reports whether a function will run on the tracer's thread.
func (t *Tracer) Do(request func()) bool {
	t.start.Do(func() {
		thread := make(chan int)
		go t.run(thread)
		t.thread.Store(int64(<-thread))
	})
	select {
	case t.requests <- request:
		return true
	case <-t.closed:
		return false
	}
}

func (t *Tracer) run(thread chan<- int) {
	runtime.LockOSThread() // It ends with this function, which frees the processes.
	if unix.Gettid() == os.Getpid() {
		// Go never ends the main thread.
		defer runtime.UnlockOSThread()
		other := make(chan int)
		go t.run(other)
		thread <- <-other
		return
	}
	stops := make(chan os.Signal, 1)
	signal.Notify(stops, unix.SIGCHLD)
	defer signal.Stop(stops)
	for thread <- unix.Gettid(); ; {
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

// event is the start of the siginfo_t that waitid fills.
type event struct {
	_, _, code, _, pid, _, status int32
	_                             [100]byte
}

// trapped is the code of a tracee's stop, CLD_TRAPPED.
const trapped = 4

// await leaves alone this process's own children, even those that this thread once started. With no event, the pid is 0.
func await(kind, pid, options int) (e event) {
	_ = unix.Waitid(kind, pid, (*unix.Siginfo)(unsafe.Pointer(&e)), options|unix.WNOHANG|unix.WCLONE|unix.WNOTHREAD, nil)
	return e
}

// collect looks before it takes an exit, since that of Child is not its to take.
func (t *Tracer) collect() {
	for {
		switch next := await(unix.P_ALL, 0, unix.WEXITED|unix.WNOWAIT); {
		case next.pid == 0:
			return
		case next.code == trapped:
			if stop := await(unix.P_PID, int(next.pid), unix.WSTOPPED); stop.pid != 0 {
				t.proceed(int(stop.pid), int(stop.status>>8), unix.Signal(stop.status&0xff))
			}
		case int(next.pid) == t.config.Child:
			t.closing.Do(func() { close(t.closed) })
			return
		default:
			await(unix.P_PID, int(next.pid), unix.WEXITED)
		}
	}
}

// proceed ignores errors, here and in all requests on a stopped process: they mean that it has been killed.
func (t *Tracer) proceed(pid, event int, cause unix.Signal) {
	switch {
	case event == unix.PTRACE_EVENT_EXEC:
		t.config.Started(pid)
	case event == unix.PTRACE_EVENT_STOP && cause != unix.SIGTRAP:
		_ = request(unix.PTRACE_LISTEN, pid, 0) // As after Ctrl-Z.
	case event != 0:
		_ = unix.PtraceCont(pid, 0)
	default:
		if t.config.Signalled != nil {
			t.config.Signalled(pid)
		}
		_ = unix.PtraceCont(pid, int(cause))
	}
}

func request(request, pid int, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(pid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
