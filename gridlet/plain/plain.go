// Package plain runs a command just as the user typed it, with no sandbox: it is their own.
package plain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"zing/gridlet/outputs"
	"zing/gridlet/wake"
)

// The exit codes that a shell gives for a program that it can't start.
const (
	ExitCannotRun = 126
	ExitNotFound  = 127
)

// grace is how long an interrupted command has to tidy up.
const grace = 5 * time.Second

// Command is a plain command and its surroundings.
type Command struct {
	// Path is the program's file. If empty, Argv[0] is looked up on this process's PATH.
	Path           string
	Argv           []string
	Dir            string
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Protect are the files that the command writes. Those that don't exist yet count only with ProtectNew.
	Protect    []string
	ProtectNew bool
	// Journal, if set, is a folder from which outputs.Recover restores the protected files after a kill.
	Journal string
	// Umask, if set, is the user's, which need not be this process's.
	Umask *fs.FileMode
	// Background means that it has no terminal: it gets a process group, which ends when ctx does.
	Background bool
	// Watch, if set, may change how the command starts. It returns what to call once that has ended.
	Watch func(*exec.Cmd) (ended func())
}

// Run returns the command's exit code. If that is not 0, or ctx ends, the protected files are as they were.
// An error comes with the code to exit with.
func (c Command) Run(ctx context.Context) (int, error) {
	paths := slices.Clone(c.Protect)
	for i, path := range paths {
		if !filepath.IsAbs(path) {
			paths[i] = filepath.Join(c.Dir, path)
		}
	}
	protection := outputs.Protect(c.Journal, paths, c.ProtectNew)
	exit, err := c.wait(ctx)
	if exit == 0 && ctx.Err() == nil {
		return 0, protection.Release()
	}
	return exit, errors.Join(err, protection.Restore())
}

func (c Command) wait(ctx context.Context) (int, error) {
	program := c.Path
	if program == "" {
		program = c.Argv[0]
	}
	cmd := exec.CommandContext(ctx, program)
	cmd.Args, cmd.Dir, cmd.Env = c.Argv, c.Dir, c.Env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, c.Stdout, c.Stderr
	cmd.Cancel = func() error { return Terminate(cmd.Process) }
	cmd.WaitDelay = grace
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // The user's shell would run it too.
	}
	if c.Umask != nil {
		setUmask(cmd, *c.Umask)
	}
	if c.Journal != "" || c.Background {
		runtime.LockOSThread() // The signal comes when the parent thread ends.
		defer runtime.UnlockOSThread()
		cmd.SysProcAttr = diesWithParent()
	}
	if c.Background {
		kill := setGroup(cmd)
		defer func() {
			if ctx.Err() != nil && cmd.Process != nil {
				kill()
			}
		}()
	}
	if c.Watch != nil {
		defer c.Watch(cmd)()
	}
	defer wake.Promptly()()
	err := cmd.Start()
	if err == nil {
		if c.Watch != nil {
			AwaitExit(cmd.Process.Pid)
		}
		err = cmd.Wait()
	}
	switch {
	case cmd.ProcessState != nil:
		return ExitCode(cmd.ProcessState), nil
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return ExitNotFound, NotInstalled(c.Argv[0])
	}
	return ExitCannotRun, fmt.Errorf("can't run %s: %w", c.Argv[0], err)
}

// ExitCode is the code that a shell would give: 128 plus the signal's number if one ended the process.
func ExitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}

// NotInstalled is the error for a program that this machine lacks. It matches exec.ErrNotFound.
type NotInstalled string

func (n NotInstalled) Error() string {
	return string(n) + " is not installed here, or not on PATH; install it, or see `zing --help` for Zing's own commands"
}

func (NotInstalled) Unwrap() error { return exec.ErrNotFound }
