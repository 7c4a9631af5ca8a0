package call

import (
	"errors"
	"os"
	"runtime"
	"syscall"
)

// Dial gives a socket that the runtime polls. While a thread blocks, the runtime looks at it fifty times.
func Dial(path string) (*os.File, error) {
	const maxAddress = 100
	if dir, name := splitPath(path); len(path) > maxAddress {
		folder, err := syscall.Open(dir, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		defer syscall.Close(folder)
		path = descriptorPath(folder) + "/" + name
	}
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err = syscall.Connect(fd, &syscall.SockaddrUnix{Name: path}); err == nil {
		err = syscall.SetNonblock(fd, true)
	}
	if err != nil {
		syscall.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "agent"), nil
}

// Placed is a call that is to run here.
type Placed struct {
	Command
	agent *os.File
	// changed is set once a donor's result changes files. printed counts its output, and refusal is why the rest could not be written.
	changed bool
	printed int
	refusal error
}

// Place asks the agent where a command runs. If that is on a donor, it doesn't return.
// It returns nil, with nothing run, if no agent takes the call.
func Place(socketPath string, request Request) *Placed {
	agent, err := Dial(socketPath)
	if err != nil {
		return nil
	}
	request.Env, request.Files, request.Umask = os.Environ(), OpenFiles(0), syscall.Umask(0o077)
	syscall.Umask(request.Umask)
	placed := &Placed{agent: agent}
	if request.Dir, err = os.Getwd(); err != nil || Write(agent, Ask, Encode(&request)) != nil || !placed.follow() {
		agent.Close()
		if errors.Is(placed.refusal, syscall.EPIPE) && placed.printed > 0 {
			repeatPipe(placed.printed, request.Files.Merged)
		}
		if request.Stay = placed.refusal != nil; request.Stay {
			return Place(socketPath, request) // Only the command knows what it does about that.
		}
		return nil
	}
	return placed
}

// follow reports whether the agent has sent a command to run.
func (p *Placed) follow() bool {
	var signals *forwarder
	restoreHandlers := dieOfSignals()
	defer restoreHandlers()
	defer func() { signals.stop() }()
	for {
		kind, data, err := Read(p.agent)
		switch {
		case err != nil && (p.changed || p.printed > 0):
			os.Stderr.WriteString("zing: the agent stopped while the command's results were put in place; look at its files before you run it again\n")
			os.Exit(1)
		case err != nil:
			return false
		case kind == Here:
			return Decode(data, &p.Command) == nil
		case kind == Leaving && signals == nil:
			signals = forward(p.agent)
			restoreHandlers()
		case kind == Follow:
			p.admitTracer()
		case kind == Room:
			p.answerRoom(data)
		case kind == Committing:
			p.changed = true
			signals.end()
		case kind == Stdout:
			if signals.end(); !p.passOn(data) {
				return false
			}
		case kind == Stderr:
			_, _ = writeAll(syscall.Stderr, data) // It had room for the command's words, and the rest are Zing's own.
		case kind == Exit && Number(data) < 0:
			Die(syscall.Signal(-Number(data)))
		case kind == Exit:
			syscall.Exit(Number(data))
		}
	}
}

// admitTracer lets the agent trace this thread, from which the command will start.
func (p *Placed) admitTracer() {
	runtime.LockOSThread()
	if raw, err := p.agent.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			const setTracer = 0x59616d61 // Where the kernel has Yama, only an ancestor may trace without this.
			if agent, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED); err == nil {
				_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, setTracer, uintptr(agent.Pid), 0)
			}
		})
	}
	_ = WriteNumber(p.agent, Follow, syscall.Gettid()) // The reader sees that the agent has gone.
}

func (p *Placed) answerRoom(question []byte) {
	var sizes Sizes
	answer := 0
	if Decode(question, &sizes) == nil && sizes.Fit(syscall.Stdout, syscall.Stderr) {
		answer = 1
	}
	_ = WriteNumber(p.agent, Room, answer) // The reader sees that the agent has gone.
}

// passOn writes standard output. It returns false if that fails while the command can still run here in its place.
func (p *Placed) passOn(data []byte) bool {
	written, err := writeAll(syscall.Stdout, data)
	if p.printed += written; !p.changed {
		p.refusal = err
		return err == nil
	}
	// A pipe had room before the files changed, so its reader has only left this unread.
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		os.Stderr.WriteString("zing: can't write the command's output: " + err.Error() + "\n")
		os.Exit(1)
	}
	return true
}

// Environ is the command's environment.
func (p *Placed) Environ() []string { return WithPath(os.Environ(), p.Search) }

// Become replaces this process by the command. It returns only if that can't start.
func (p *Placed) Become() {
	_ = Exec(p.Path, p.Argv, p.Environ())
}

// Exec replaces this process by a program or a script.
func Exec(path string, argv, env []string) error {
	return StartAsShell(path, argv, func(path string, argv []string) error { return syscall.Exec(path, argv, env) })
}

// StartAsShell starts a program as a shell would, for which a script needs no #! line.
func StartAsShell(path string, argv []string, start func(path string, argv []string) error) error {
	if err := start(path, argv); !errors.Is(err, syscall.ENOEXEC) {
		return err
	}
	return start("/bin/sh", append([]string{"sh", path}, argv[min(1, len(argv)):]...))
}

// Ended tells the agent how a Child ended, and waits until it has noted that.
func (p *Placed) Ended(exit int) {
	if WriteNumber(p.agent, Exit, exit) == nil {
		_, _, _ = Read(p.agent) // An agent that has gone has nothing to note.
	}
}
