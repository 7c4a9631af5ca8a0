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
)

// tracerName is the Argv[0] of the process that installs the filter and then becomes the command.
const tracerName = "zing-trace"

// pathCall says where a system call has its path.
type pathCall struct {
	// at means that the first argument is a folder, and the second the path.
	at    bool
	opens bool
	// flags is the argument that holds open(2)'s, or 0.
	flags int
}

// Trace makes a command that is about to start tell of each path that it or its children open or look at.
// A folder is opened only if it is listed.
// It confines nothing, but for an ordinary user, set-user-ID programs gain no privileges.
// The command waits while seen runs. Wait for it with plain.AwaitExit first. Call the returned function once the command has ended, or failed to start.
func Trace(cmd *exec.Cmd, seen func(path string, opened bool)) (release func(), err error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	cmd.ExtraFiles = append(cmd.ExtraFiles, theirs)
	cmd.Path, cmd.Args = tracedCommand(2+len(cmd.ExtraFiles), cmd.Path, cmd.Args)
	go func() {
		command, files, err := receiveWithFiles[int](ours)
		if ours.Close(); err == nil {
			defer unix.Close(int(files[0]))
			serveTrace(files[0], command, &sync.Mutex{}, seen)
		}
	}()
	return func() { theirs.Close() }, nil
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

// serveTrace lasts until the last traced process has ended, which may be long after the command.
// It holds answering while a call waits for it.
func serveTrace(listener uintptr, command int, answering sync.Locker, seen func(string, bool)) {
	handOverDirectly(listener)
	restarts := newRestarter(command)
	defer restarts.close()
	buffer := make([]byte, unix.PathMax)
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		answering.Lock()
		answerTrace(listener, buffer, restarts, seen)
		answering.Unlock()
	}
}

func answerTrace(listener uintptr, buffer []byte, restarts *restarter, seen func(string, bool)) {
	var q notification
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&q))); errno != 0 {
		return
	}
	restarts.note(q)
	if path, opened := q.path(buffer); path != "" {
		if opened && q.call != unix.SYS_GETDENTS64 {
			info, err := os.Stat(path)
			opened = err == nil && !info.IsDir()
		}
		seen(path, opened)
	}
	answer := q.proceed()
	// This fails only if the caller has been killed meanwhile.
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
}

// path is absolute, or empty. A file that is only written, or opened for its name, isn't opened.
// Of the calls that list a folder, only the first has a path.
func (q notification) path(buffer []byte) (path string, opened bool) {
	if q.call == unix.SYS_GETDENTS64 {
		fd := strconv.Itoa(int(int32(q.parameters[0])))
		if strings.HasPrefix(procfs.Read(int(q.pid), "fdinfo/"+fd), "pos:\t0\n") {
			path, _ = os.Readlink(procfs.Path(int(q.pid), "fd/"+fd)) // Then the call fails too.
		}
		return path, true
	}
	shape, hasPath := pathCalls[q.call]
	address, from := q.parameters[0], "cwd"
	if shape.at {
		if address = q.parameters[1]; int32(q.parameters[0]) != unix.AT_FDCWD {
			from = "fd/" + strconv.Itoa(int(int32(q.parameters[0])))
		}
	}
	if !hasPath || address == 0 {
		return "", false
	}
	const usualPath = 256
	text, _, ended := bytes.Cut(q.read(address, buffer[:usualPath]), []byte{0})
	if !ended {
		text, _, ended = bytes.Cut(q.read(address, buffer), []byte{0})
	}
	if !ended || len(text) == 0 {
		return "", false
	}
	if path = string(text); path[0] != '/' {
		folder, err := os.Readlink(procfs.Path(int(q.pid), from))
		if err != nil {
			return "", false
		}
		path = folder + "/" + path
	}
	flags := q.parameters[shape.flags]
	return path, shape.opens && (shape.flags == 0 || flags&(unix.O_PATH|unix.O_TRUNC) == 0)
}
