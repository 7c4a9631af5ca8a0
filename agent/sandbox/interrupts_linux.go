package sandbox

import (
	"encoding/binary"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"zing/agent/procfs"
	"zing/agent/ptrace"
)

// A call that waits for a listener can be interrupted by a signal until the listener has taken it. If the signal's handler lacks
// SA_RESTART, as dash's for SIGCHLD does, the call then fails with EINTR, which no program expects of stat(2).

// interrupts tells whether one of a box's calls may have failed so. The result then doesn't count.
type interrupts struct {
	lastID uint64
	missed atomic.Bool
}

// note takes every notification, in order. The kernel numbers them in a row, and drops one whose call is interrupted.
func (i *interrupts) note(q notification) {
	if i.lastID != 0 && q.id != i.lastID+1 {
		i.missed.Store(true)
	}
	i.lastID = q.id
}

// take runs on the confined thread once a command has ended. It makes one more call, since only a later one shows that another is missing.
func (i *interrupts) take() (disturbed bool) {
	_ = unix.Fstatat(unix.AT_FDCWD, "", new(unix.Stat_t), 0)
	return i.missed.Swap(false)
}

// unaskedSignals end a run anyway, or come from the thread itself. Their handlers are of no concern.
var unaskedSignals = []uint32{
	uint32(unix.SIGHUP), uint32(unix.SIGINT), uint32(unix.SIGQUIT), uint32(unix.SIGTERM), uint32(unix.SIGPIPE), uint32(unix.SIGXFSZ),
	uint32(unix.SIGSEGV), uint32(unix.SIGBUS), uint32(unix.SIGILL), uint32(unix.SIGFPE), uint32(unix.SIGABRT), uint32(unix.SIGTRAP), uint32(unix.SIGSYS),
}

// installsInterruptingHandler tells a call that sets such a handler.
func (q notification) installsInterruptingHandler() bool {
	const ignore, restart = 1, 0x10000000
	var action [16]byte // The handler and its flags.
	return q.call == unix.SYS_RT_SIGACTION && len(q.read(q.parameters[1], action[:])) == len(action) &&
		binary.NativeEndian.Uint64(action[:]) > ignore && binary.NativeEndian.Uint64(action[8:])&restart == 0
}

// restarter has a traced command's interrupted calls start again. It uses ptrace only on
// processes that have such a handler, and only until they load another program.
type restarter struct {
	command int
	tracer  *ptrace.Tracer
}

func newRestarter(command int) *restarter {
	release := func(pid int) { _ = unix.PtraceDetach(pid) } // It may have been killed.
	return &restarter{command, ptrace.New(ptrace.Config{Child: command, Signalled: restartCall, Started: release})}
}

func (r *restarter) close() { r.tracer.Close() }

func (f *filter) watchForRestarter() {
	f.byArgument(unix.SYS_RT_SIGACTION, 0, whole, unaskedSignals, allow, ask)
	f.byArgument(unix.SYS_PTRACE, 0, whole, []uint32{unix.PTRACE_TRACEME, unix.PTRACE_ATTACH, unix.PTRACE_SEIZE}, ask, allow)
}

// note takes every notification before it is answered.
func (r *restarter) note(q notification) {
	switch {
	case q.installsInterruptingHandler():
		r.seize(int(q.pid))
	case q.call == unix.SYS_PTRACE && uint32(q.parameters[0]) == unix.PTRACE_TRACEME:
		r.yield(int(q.pid))
	case q.call == unix.SYS_PTRACE:
		r.yield(int(int32(q.parameters[1])))
	}
}

func (r *restarter) seize(pid int) {
	for _, tid := range procfs.ThreadIDs(pid) {
		_ = r.tracer.Seize(tid, unix.PTRACE_O_TRACECLONE) // Most often it is traced already.
	}
}

// yield leaves a thread's process to the debugger or leak checker that wants it, as it can have only one tracer.
// It may be waiting for this listener and unable to stop, so all are let go, and the others seized again.
func (r *restarter) yield(tid int) {
	if !r.tracer.Holds(tid) {
		return
	}
	wanted := procfs.ThreadIDs(tid)
	others := slices.DeleteFunc(procfs.Processes(), func(pid int) bool { return slices.Contains(wanted, pid) || !r.tracer.Holds(pid) })
	r.close()
	*r = *newRestarter(r.command)
	for _, pid := range others {
		r.seize(pid)
	}
}

// isSpuriouslyInterrupted reports whether only tracing lets a signal interrupt a call. Opening a pipe or a device waits in any case.
func (q notification) isSpuriouslyInterrupted() bool {
	if _, traced := pathCalls[q.call]; !traced {
		return q.call == unix.SYS_RT_SIGACTION || q.call == unix.SYS_PTRACE
	}
	path, _ := q.path(make([]byte, unix.PathMax))
	info, err := os.Stat(path)
	return pathCalls[q.call].use != reads || err != nil || info.Mode().IsRegular() || info.IsDir() || path == os.DevNull
}
