package intercept

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"early.zing/call"
	"golang.org/x/sys/unix"

	"zing/agent/procfs"
)

// Process is a program that is held as it starts.
type Process struct {
	ID   int
	Argv []string
	// Stdout and Stderr are its own, from Describe until it is let go.
	Stdout, Stderr io.Writer

	tracer   *Tracer
	borrowed []*os.File
	// streams are the numbers of those.
	streams [3]int
}

func words(pid int, name string) []string {
	all := strings.Split(procfs.Read(pid, name), "\x00")
	return all[:len(all)-1]
}

// field finds a number in the text of /proc/PID/status.
func field(status, name string, base int) uint64 {
	_, rest, _ := strings.Cut(status, "\n"+name+":\t")
	text, _, _ := strings.Cut(rest, "\n")
	number, _ := strconv.ParseUint(text, base, 64)
	return number
}

// borrow copies one of a process's descriptors.
func borrow(pid, fd int) (*os.File, error) {
	handle, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(handle)
	copied, err := unix.PidfdGetfd(handle, fd, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(copied), "stream"), nil
}

func (p *Process) program() string { return procfs.Path(p.ID, "exe") }

// Describe returns what a client in its place would ask.
func (p *Process) Describe() (r call.Request, err error) {
	for fd := range p.streams {
		file, err := borrow(p.ID, fd)
		if err != nil {
			return r, err
		}
		p.borrowed = append(p.borrowed, file)
		raw, err := file.SyscallConn() // Fd would make the file block, for its owner too.
		if err != nil || raw.Control(func(own uintptr) { p.streams[fd] = int(own) }) != nil {
			return r, errors.ErrUnsupported
		}
	}
	p.Stdout, p.Stderr = p.borrowed[1], p.borrowed[2]
	r = call.Request{Argv: p.Argv, Env: words(p.ID, "environ"), Umask: int(field(procfs.Read(p.ID, "status"), "Umask", 8)), Files: call.Streams(p.streams, 0)}
	_, stat := procfs.Stat(p.ID, "stat")
	r.Files.Controlling = stat != nil && stat[procfs.Terminal] != "0"
	open, err := os.ReadDir(procfs.Path(p.ID, "fd"))
	if err != nil {
		return r, err
	}
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > unix.Stderr {
			r.Files.Inherited = append(r.Files.Inherited, fd)
		}
	}
	r.Dir, err = p.folder(r.Env)
	return r, err
}

// folder is os.Getwd for the process: a compiler records the name by which its folder was entered.
func (p *Process) folder(env []string) (string, error) {
	for _, pair := range env {
		if named, found := strings.CutPrefix(pair, "PWD="); found && filepath.IsAbs(named) && sameFile(named, procfs.Path(p.ID, "cwd")) {
			return named, nil
		}
	}
	return os.Readlink(procfs.Path(p.ID, "cwd"))
}

// HasRoom reports whether Stdout and Stderr would take so much at once.
func (p *Process) HasRoom(stdout, stderr int64) bool {
	return call.Sizes{int(stdout), int(stderr)}.Fit(p.streams[1], p.streams[2])
}

// Pending returns a signal that it will get once it is let go, or 0.
func (p *Process) Pending() syscall.Signal {
	status := procfs.Read(p.ID, "status")
	pending := (field(status, "ShdPnd", 16) | field(status, "SigPnd", 16)) &^ (field(status, "SigIgn", 16) | field(status, "SigBlk", 16))
	for _, s := range call.Forwarded {
		if pending&(1<<(s-1)) != 0 {
			return s
		}
	}
	return 0
}

// Resume lets it run.
func (p *Process) Resume() { p.release(func() {}) }

// Exit ends it with a code, before it has done anything.
func (p *Process) Exit(code int) { p.release(func() { _ = injectExit(p.ID, code) }) }

// Exec runs another program in its place. If that can't be arranged, it resumes.
func (p *Process) Exec(path string, argv, env []string) {
	p.release(func() { _ = injectExec(p.ID, path, argv, env) })
}

// release closes its streams first, as their reader waits for that.
func (p *Process) release(prepare func()) {
	for _, file := range p.borrowed {
		file.Close()
	}
	p.tracer.thread.Do(func() {
		prepare()
		_ = unix.PtraceDetach(p.ID)
	})
}
