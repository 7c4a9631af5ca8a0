package sandbox

import (
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"early.zing/call"
	"golang.org/x/sys/unix"

	"zing/agent/wire"
	"zing/gridlet"
	"zing/gridlet/plain"
)

const (
	// watcherName is the Argv[0] of a process that traces its child for the agent. It is not the agent that does so, since
	// a traced process can open nothing once its tracer has gone, and many systems let only an ancestor read its paths.
	watcherName = "zing-watch"
	// keeperName is that of one that stands in for a tracer, for whatever the command has left running.
	keeperName = "zing-keep"
	// agentPatience is how long a command waits for the agent to take note of a path.
	agentPatience = 5 * time.Second
)

type sighting struct {
	Path   string
	Opened bool
}

// Watched is the words by which Zing's program runs another, and tells its paths to the agent at a socket.
func Watched(socket, path string, argv []string) []string {
	return slices.Concat([]string{watcherName, socket, path}, argv)
}

// FollowWatch takes over the agent's end of that connection, and returns once the command has ended.
func FollowWatch(socket *net.UnixConn, seen func(path string, opened bool)) {
	defer socket.Close()
	for {
		next, err := wire.Read[sighting](socket, 4*unix.PathMax)
		if err != nil {
			return
		}
		seen(next.Path, next.Opened)
		_, _ = socket.Write([]byte{0}) // The next read tells if it has gone.
	}
}

// watchChild ends as the command does.
func watchChild(socket, program string, argv []string) {
	agent, errAgent := call.Dial(socket)
	if errAgent == nil {
		errAgent = call.Write(agent, call.Watch, nil)
	}
	signals := make(chan os.Signal, len(userSignals))
	for _, s := range userSignals {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	pid, tracer, err := startTraced(program, argv)
	if err != nil {
		fmt.Fprintf(os.Stderr, "zing: %s: %v\n", argv[0], err)
		unix.Exit(126)
	}
	go passSignals(signals, pid)

	var answering sync.Mutex
	_, files, errTrace := receiveWithFiles[int](tracer)
	if errTrace == nil {
		go serveTrace(files[0], -1, pid, &answering, func(path string, use gridlet.Use) {
			if errAgent == nil {
				_ = agent.SetDeadline(time.Now().Add(agentPatience))
				if errAgent = wire.Write(agent, sighting{path, use&reads != 0}); errAgent == nil {
					_, errAgent = agent.Read([]byte{0})
				}
			}
		})
	}
	plain.AwaitExit(pid)
	var status unix.WaitStatus
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Wait4(pid, &status, 0, nil)
	}
	if answering.Lock(); errTrace == nil {
		leaveKeeper(files[0])
	}
	if status.Signaled() {
		call.Die(status.Signal())
	}
	unix.Exit(status.ExitStatus())
}

// startTraced gives the child its socket at a spare descriptor, so that it inherits all others as they are.
func startTraced(program string, argv []string) (pid int, tracer *net.UnixConn, err error) {
	const spare = 1000
	tracer, theirs, err := socketPair()
	if err != nil {
		return 0, nil, err
	}
	defer theirs.Close()
	if err := unix.Dup3(int(theirs.Fd()), spare, 0); err != nil {
		return 0, nil, err
	}
	defer unix.Close(spare)
	path, argv := tracedCommand(spare, program, argv)
	runtime.LockOSThread() // The signal comes when this thread ends.
	pid, err = syscall.ForkExec(path, argv, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}})
	return pid, tracer, err
}

// passSignals leaves out those that a terminal has sent to the child too.
func passSignals(signals <-chan os.Signal, pid int) {
	for s := range signals {
		if s != unix.SIGINT && s != unix.SIGQUIT || !plain.InForeground() {
			_ = unix.Kill(pid, s.(syscall.Signal)) // It may have ended.
		}
	}
}

// leaveKeeper closes the listener, and starts one if any traced process is left.
func leaveKeeper(listener uintptr) {
	file := os.NewFile(listener, "seccomp")
	defer file.Close()
	state := []unix.PollFd{{Fd: int32(listener)}}
	if _, err := unix.Poll(state, 0); err == nil && state[0].Revents != 0 {
		return
	}
	// It must not hold the command's pipes open.
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	keeper := exec.Cmd{
		Path: "/proc/self/exe", Args: []string{keeperName}, Dir: "/",
		ExtraFiles: []*os.File{file}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if keeper.Start() == nil { // Nothing else could help those processes.
		go keeper.Wait() //nolint:errcheck // This only reaps it.
	}
}
