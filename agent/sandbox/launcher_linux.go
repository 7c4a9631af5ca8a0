package sandbox

import (
	"cmp"
	"errors"
	"io"
	"math"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"early.zing/call"
	"golang.org/x/sys/unix"

	"zing/agent/wire"
	"zing/gridlet"
	"zing/gridlet/wake"
)

// Init must come first in main and in TestMain. In a process that this package started it never returns.
func Init() {
	if len(os.Args) > 3 && os.Args[0] == tracerName {
		becomeTraced(os.Args[1], os.Args[2], os.Args[3:])
	}
	if len(os.Args) > 3 && os.Args[0] == watcherName {
		watchChild(os.Args[1], os.Args[2], os.Args[3:])
	}
	if len(os.Args) == 1 && os.Args[0] == keeperName {
		serveTrace(controlFD, -1, 0, &sync.Mutex{}, func(string, gridlet.Use) {})
		unix.Exit(0)
	}
	if len(os.Args) != 1 || os.Args[0] != launcherName && os.Args[0] != zygoteName {
		return
	}
	if err := serve(os.Args[0]); err != nil {
		unix.Exit(1) // The agent sees the socket close.
	}
	unix.Exit(0)
}

func serve(name string) error {
	// Whatever the agent inherited and left open must not reach a command.
	if err := unix.CloseRange(controlFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return err
	}
	control, err := unixConn(controlFD)
	if err != nil {
		return err
	}
	if name == zygoteName {
		return serveZygote(control)
	}
	return serveBox(control)
}

// launcher starts commands from one confined thread, whose restrictions they inherit.
// Its other threads stay free to clean up after them.
type launcher struct {
	setup
	control *net.UnixConn
	null    *os.File
	work    *os.Root
	// tmpfsFolders are writable besides Work, each with the mount points in it.
	tmpfsFolders map[*os.Root][]string
	confined     chan func()
	// starting keeps a command from being started behind the back of the last kill.
	starting sync.Mutex
	// tried and interrupts are set by the supervisor.
	tried      atomic.Pointer[string]
	interrupts interrupts
	lookups    *lookupLog
	// rootDevice is that of a Root.
	rootDevice uint64
	// terminal is that of the running command, if it has one.
	terminal atomic.Pointer[standInTerminal]
	// failedConnections is the count after the last command.
	failedConnections int64
}

func serveBox(control *net.UnixConn) (err error) {
	l := &launcher{control: control, confined: make(chan func()), tmpfsFolders: map[*os.Root][]string{}}
	var files received
	if l.setup, files, err = receiveWithFiles[setup](control); err != nil {
		return err
	}
	if err := l.prepare(files[0]); err != nil {
		return wire.Write(control, reply{Failure: err.Error()})
	}
	go l.dieWithAgent()
	for answer := (reply{}); ; {
		if err := wire.Write(control, answer); err != nil {
			return err
		}
		if answer, err = l.runNext(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (l *launcher) prepare(rootSocket uintptr) (err error) {
	if l.Kind.hasSockets() {
		if err := raiseLoopback(); err != nil {
			return err
		}
	}
	if l.Kind.Mounted {
		err = l.enterRoot(rootSocket)
	} else if l.Kind.Mode == ModeNamespaces {
		err = l.enterLayout()
	}
	if err != nil {
		return err
	}
	if l.null, err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
		return err
	}
	if l.Layout.Work != "" {
		if l.work, err = os.OpenRoot(l.Layout.Work); err != nil {
			return err
		}
	}
	if err := restrictProcess(l.setup); err != nil {
		return err
	}
	if l.Watch {
		l.lookups = &lookupLog{layout: l.Layout}
	}
	ready := make(chan error)
	go func() {
		runtime.LockOSThread()
		wake.Promptly()
		ready <- restrictThread(l.setup, supervisor{
			work: l.Layout.Work, kind: l.Kind, tried: &l.tried, interrupts: &l.interrupts, lookups: l.lookups, terminal: &l.terminal,
			rootDevice: l.rootDevice, groups: l.Groups,
		})
		for task := range l.confined {
			task()
		}
	}()
	return <-ready
}

func (l *launcher) dieWithAgent() {
	_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline")) // Any end of it means the same.
	l.killAll()                                                    // This frees a start that was frozen halfway.
	l.starting.Lock()
	l.killAll()
	unix.Exit(0)
}

func (l *launcher) killAll() {
	if l.Kind.Mode == ModeNamespaces && os.Getpid() == 1 {
		_ = unix.Kill(-1, unix.SIGKILL) // It fails if there is nobody left.
	} else {
		ownTree().signal(unix.SIGKILL)
	}
}

// ownTree is for a launcher without namespaces.
func ownTree() tree {
	session, _ := unix.Getsid(0) // It can't fail.
	return tree{session: session, launcher: os.Getpid()}
}

func (l *launcher) runNext() (reply, error) {
	command, files, err := receiveWithFiles[request](l.control)
	if err != nil {
		return reply{}, err
	}
	streams := files
	for i, fd := range streams {
		if fd == absentFile {
			streams[i] = l.null.Fd()
		}
	}
	l.terminal.Store(newStandInTerminal(command.Terminal, streams[:]))
	descriptors := streams[:]
	if l.Kind.Mounted {
		var inherited *os.File
		if descriptors, inherited, err = command.Terminal.openStandIns(descriptors); err != nil {
			return reply{}, err
		}
		defer inherited.Close()
	}
	pid, err := l.spawn(command, descriptors)
	files.close()
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return reply{Errno: uint32(errno)}, nil
	} else if err != nil {
		return reply{}, err
	}
	exit, outlived := l.reap(pid)
	answer := reply{Exit: exit}
	if tried := l.tried.Swap(nil); tried != nil && (l.Kind.Mounted || !l.Kind.Sockets) {
		answer.Exit.Tried = *tried
	} else {
		answer.Exit.LackedSockets = tried != nil
	}
	if l.Kind.Mounted {
		answer.Exit.Tried = cmp.Or(usedStandIn(), answer.Exit.Tried)
	}
	if outlived {
		answer.Exit.Tried = cmp.Or(answer.Exit.Tried, outlastingProcess)
	}
	if l.Watch {
		answer.Exit.Lookups = new(l.lookups.take(l.wasDisturbed()))
	} else if l.Kind.Owners {
		answer.Exit.Disturbed = l.wasDisturbed()
	}
	if l.Kind.Mounted && l.Kind.Sockets {
		if count := failedConnections(); count != l.failedConnections {
			l.failedConnections, answer.Exit.Tried = count, theNetwork
		}
	}
	if err := l.emptyTemp(); err != nil {
		answer.Failure = "empty the sandbox's temporary folder: " + err.Error()
	}
	return answer, nil
}

func (l *launcher) wasDisturbed() bool {
	disturbed := make(chan bool)
	l.confined <- func() { disturbed <- l.interrupts.take() }
	return <-disturbed
}

func (l *launcher) spawn(command request, streams []uintptr) (pid int, err error) {
	l.starting.Lock()
	defer l.starting.Unlock()
	// The child must make no call that the supervisor answers before it has left this process's memory.
	if err := unix.Chdir(command.Dir); err != nil {
		return 0, err
	}
	attributes := &syscall.ProcAttr{Env: command.Env, Files: streams, Sys: &syscall.SysProcAttr{Setpgid: true}}
	done := make(chan struct{})
	l.confined <- func() {
		defer close(done)
		defer unix.Umask(unix.Umask(command.Umask))
		err = call.StartAsShell(command.Path, command.Argv, func(path string, argv []string) (err error) {
			pid, err = syscall.ForkExec(path, argv, attributes)
			return err
		})
	}
	<-done
	return pid, err
}

// lastWords is how long what a user's own command has left running may go on, as the readers of >(…) do.
const lastWords = 2 * time.Second

const outlastingProcess = "a process that outlasts it"

// reap waits for the command, then kills and collects whatever it left running. Outlived means that this may have cut work short.
func (l *launcher) reap(command int) (exit Exit, outlived bool) {
	var patience time.Time
	for options := 0; ; {
		var status unix.WaitStatus
		var usage unix.Rusage
		pid, err := unix.Wait4(-1, &status, options|unix.WALL, &usage)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return exit, outlived
		case pid == 0:
			if time.Now().After(patience) {
				outlived = !patience.IsZero()
				l.killAll()
			}
			time.Sleep(time.Millisecond)
			continue
		case pid == command:
			options = unix.WNOHANG
			if exit.Code = status.ExitStatus(); status.Signaled() {
				exit.Code = signalBase + int(status.Signal())
			}
			if exit.Code == signalBase+int(unix.SIGXFSZ) {
				exit.Limit = LimitFileSize
			}
			if exit.Code < signalBase && (l.Watch || l.Kind.Mounted) {
				patience = time.Now().Add(lastWords)
			}
		}
		exit.CPU += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
}

// emptyTemp leaves nothing of one command for the next to find.
func (l *launcher) emptyTemp() error {
	if temp := filepath.Base(l.Temp); l.work != nil {
		if left, err := names(l.work, temp); err != nil || len(left) > 0 {
			if err := errors.Join(removeIn(l.work, temp), l.work.Mkdir(temp, 0o700)); err != nil {
				return err
			}
		}
	}
	for folder, mountPoints := range l.tmpfsFolders {
		left, err := names(folder, ".")
		for _, name := range left {
			if !slices.Contains(mountPoints, name) {
				err = errors.Join(err, removeIn(folder, name))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
