package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"early.zing/call"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"zing/agent/procfs"
	"zing/gridlet"
)

// tracerName is the Argv[0] of the process that installs the filter and then becomes the command.
const tracerName = "zing-trace"

// pathCall says where a system call has its path.
type pathCall struct {
	// at means that a folder comes before each path, and skip counts the arguments before the first of either.
	at   bool
	skip int
	use  gridlet.Use
	// flags is the argument that holds open(2)'s, or 0.
	flags int
	// second is the use of a second path, if it has one.
	second gridlet.Use
}

const (
	reads, writes = gridlet.Reads, gridlet.Writes
	arrives       = gridlet.Writes | gridlet.Arrives
)

// Trace makes a command that is about to start tell of each path that it or its children use, until it ends.
// It confines nothing, but for an ordinary user, set-user-ID programs gain no privileges.
// The command waits while seen runs. Wait for it with plain.AwaitExit first. Call the returned function once the command has ended, or failed to start.
func Trace(cmd *exec.Cmd, seen gridlet.Observer) (release func(), err error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	cmd.ExtraFiles = append(cmd.ExtraFiles, theirs)
	cmd.Path, cmd.Args = tracedCommand(2+len(cmd.ExtraFiles), cmd.Path, cmd.Args)
	var serving sync.WaitGroup
	serving.Go(func() {
		defer ours.Close()
		command, files, err := receiveWithFiles[int](ours)
		if err != nil {
			return
		}
		if socket, err := ours.SyscallConn(); err == nil {
			_ = socket.Control(func(released uintptr) { serveTrace(files[0], int(released), command, &sync.Mutex{}, seen) }) // It is open.
		}
		leaveKeeper(files[0])
	})
	return func() {
		theirs.Close()
		serving.Wait()
	}, nil
}

// tracedCommand starts Zing as the tracer, with a socket and another command.
func tracedCommand(socket int, path string, argv []string) (string, []string) {
	return "/proc/self/exe", slices.Concat([]string{tracerName, strconv.Itoa(socket), path}, argv)
}

// becomeTraced runs the command even if it can't be traced, which then teaches nothing.
func becomeTraced(socket, program string, argv []string) {
	runtime.LockOSThread()
	fd, _ := strconv.Atoi(socket)
	if agent, err := unixConn(fd); err == nil {
		if listener, err := listenToPaths(); err == nil {
			_ = sendWithFiles(agent, os.Getpid(), listener) // If the agent has gone, so has the job.
			listener.Close()
		}
		agent.Close()
	}
	err := call.Exec(program, argv, os.Environ())
	fmt.Fprintf(os.Stderr, "zing: %s: %v\n", argv[0], err)
	if errors.Is(err, unix.ENOENT) {
		unix.Exit(127)
	}
	unix.Exit(126)
}

func listenToPaths() (*os.File, error) {
	f := filter{
		bpf.LoadAbsolute{Off: archOffset, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: auditArch, SkipTrue: 1},
		bpf.RetConstant{Val: allow},
		loadNumber,
	}
	f.watchPaths()
	f.watchForRestarter()
	f.always(ask, unix.SYS_EXECVE)
	if os.Geteuid() != 0 {
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return nil, err
		}
	}
	// Without the last two flags a signal could interrupt a call that is being answered, and some kernels would slow the command.
	listener, err := append(f, bpf.RetConstant{Val: allow}).install(
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW)
	if err != nil {
		return nil, err
	}
	return os.NewFile(listener, "seccomp"), nil
}

// serveTrace lasts until the last traced process has ended, or until a socket hangs up, which is -1 if there is none.
// It holds answering while a call waits for it.
func serveTrace(listener uintptr, until, command int, answering sync.Locker, seen gridlet.Observer) {
	handOverDirectly(listener)
	restarts := newRestarter(command)
	defer restarts.close()
	buffer := make([]byte, unix.PathMax)
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}, {Fd: int32(until)}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || ready[0].Revents&unix.POLLIN == 0 || ready[1].Revents != 0 {
			return
		}
		answering.Lock()
		answerTrace(listener, buffer, restarts, seen)
		answering.Unlock()
	}
}

func answerTrace(listener uintptr, buffer []byte, restarts *restarter, seen gridlet.Observer) {
	var q notification
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&q))); errno != 0 {
		return
	}
	restarts.note(q)
	if path, use := q.path(buffer); path != "" {
		if use&reads != 0 && q.call != unix.SYS_GETDENTS64 {
			if info, err := os.Stat(path); err != nil || info.IsDir() {
				use &^= reads
			}
		}
		seen(path, use)
	}
	if shape := pathCalls[q.call]; shape.second != 0 {
		if path := q.pathFrom(shape.after(), shape.at, buffer); path != "" {
			seen(path, shape.second)
		}
	}
	answer := q.proceed()
	// This fails only if the caller has been killed meanwhile.
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
}

// after is the argument that follows the first path.
func (c pathCall) after() int {
	if c.at {
		return c.skip + 2
	}
	return c.skip + 1
}

// path is a call's first: absolute, or empty. Of the calls that list a folder, only the first has one.
func (q notification) path(buffer []byte) (path string, use gridlet.Use) {
	if q.call == unix.SYS_GETDENTS64 {
		fd := strconv.Itoa(int(int32(q.parameters[0])))
		if strings.HasPrefix(procfs.Read(int(q.pid), "fdinfo/"+fd), "pos:\t0\n") {
			path, _ = os.Readlink(procfs.Path(int(q.pid), "fd/"+fd)) // Then the call fails too.
		}
		return path, reads
	}
	shape, hasPath := pathCalls[q.call]
	if !hasPath {
		return "", 0
	}
	if use = shape.use; shape.flags != 0 {
		flags := q.parameters[shape.flags]
		if flags&(unix.O_PATH|unix.O_TRUNC) != 0 {
			use = 0
		}
		if flags&(unix.O_ACCMODE|unix.O_CREAT|unix.O_TRUNC) != 0 {
			use |= writes
		}
		if flags&unix.O_APPEND != 0 {
			use |= gridlet.Appends
		}
	}
	return q.pathFrom(shape.skip, shape.at, buffer), use
}

// pathFrom reads the path that starts at an argument, which with at is its folder.
func (q notification) pathFrom(argument int, at bool, buffer []byte) string {
	address, from := q.parameters[argument], "cwd"
	if at {
		if folder := int32(address); folder != unix.AT_FDCWD {
			from = "fd/" + strconv.Itoa(int(folder))
		}
		address = q.parameters[argument+1]
	}
	if address == 0 {
		return ""
	}
	const usualPath = 256
	text, _, ended := bytes.Cut(q.read(address, buffer[:usualPath]), []byte{0})
	if !ended {
		text, _, ended = bytes.Cut(q.read(address, buffer), []byte{0})
	}
	switch {
	case !ended || len(text) == 0:
		return ""
	case text[0] == '/':
		return string(text)
	}
	folder, err := os.Readlink(procfs.Path(int(q.pid), from))
	if err != nil {
		return ""
	}
	return folder + "/" + string(text)
}
