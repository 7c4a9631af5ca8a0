//go:build unix

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"zing/gridlet/plain"
	"zing/gridlet/wake"
)

// confinement is the argument prefix that confines a command.
type confinement struct{ words []string }

func (*confinement) close() error { return nil }

// processGroup is one command with all that it started.
type processGroup struct {
	leader *exec.Cmd
	// lifeline closes when the agent dies, however it does.
	lifeline *os.File
}

// groupScript leaves a process in the group, outside the confinement, that kills the group when the
// lifeline closes. While it lives, the group's id can't pass to another. It ignores the
// hang-up that wakes a stopped group whose agent has died.
const groupScript = `( (trap '' HUP; read -r _; kill -9 0) <&3 >/dev/null 2>&1 & ); exec "$@" 3<&-`

func startGroup(command Command, config Config, confined *confinement) (*processGroup, error) {
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer watched.Close()
	script, words := groupScript, slices.Concat([]string{command.Path}, command.Argv[1:])
	if size := config.Limits.FileSize; size > 0 {
		script = fmt.Sprintf("ulimit -f %d; %s", size/512+1, script)
	}
	if command.Umask != nil {
		script = fmt.Sprintf("umask %o; %s", command.Umask.Perm(), script)
	}
	if confined != nil {
		words = slices.Concat(confined.words, words)
	}
	leader := exec.Command("/bin/sh", slices.Concat([]string{"-c", script, "sh"}, words)...)
	leader.Dir, leader.Env, leader.ExtraFiles = command.Dir, command.Env, []*os.File{watched}
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if command.Stdin != nil {
		leader.Stdin = command.Stdin
	}
	if command.Stdout != nil {
		leader.Stdout = command.Stdout
	}
	if command.Stderr != nil {
		leader.Stderr = command.Stderr
	}
	defer wake.Promptly()()
	if err := leader.Start(); err != nil {
		return nil, errors.Join(err, lifeline.Close())
	}
	return &processGroup{leader, lifeline}, nil
}

// wait returns when the first process has ended.
func (f *processGroup) wait() Exit {
	_ = f.leader.Wait() // Its state says all.
	state := f.leader.ProcessState
	exit := Exit{Code: plain.ExitCode(state), CPU: state.UserTime() + state.SystemTime()}
	if exit.Code == signalBase+int(syscall.SIGXFSZ) {
		exit.Limit = LimitFileSize
	}
	return exit
}

func (f *processGroup) signal(signal syscall.Signal) {
	_ = syscall.Kill(-f.leader.Process.Pid, signal) // They may all have gone.
}

func (f *processGroup) terminate() { f.signal(syscall.SIGTERM) }
func (f *processGroup) stop()      { f.signal(syscall.SIGSTOP) }
func (f *processGroup) wake()      { f.signal(syscall.SIGCONT) }
func (f *processGroup) kill()      { f.signal(syscall.SIGKILL) }

func (f *processGroup) close() error {
	f.kill()
	return f.lifeline.Close()
}
