// Package invoke fills in the commands that a descriptor names, and runs them on this machine.
package invoke

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/gridlet"
)

// maxPrinted bounds what is kept of a command's output.
const maxPrinted = 64 << 20

// Expand fills in a command, with the app's environment before its own.
func Expand(app *descriptors.App, command *descriptors.Command, scope descriptors.Scope) (gridlet.Command, error) {
	if len(app.Scripts) > 0 {
		scope = scope.With(app.ScriptScope())
	}
	argv, errArgv := expression.Argv(command.Run, scope)
	stdin, errStdin := command.Stdin.Expand(scope)
	stdout, errStdout := command.Stdout.Expand(scope)
	env, errEnv := ExpandEnv(slices.Concat(app.Env, command.Env), scope)
	if err := errors.Join(errArgv, errStdin, errStdout, errEnv); err != nil {
		return gridlet.Command{}, err
	}
	if len(argv) == 0 {
		return gridlet.Command{}, errors.New("the descriptor gives an empty command")
	}
	return gridlet.Command{Argv: argv, Env: env, Stdin: stdin, Stdout: stdout}, nil
}

// Standalone fills in a command that belongs to no job, such as a probe's. It runs on one thread.
func Standalone(app *descriptors.App, program string, command *descriptors.Command, more descriptors.Scope) (gridlet.Command, error) {
	return Expand(app, command, more.With(descriptors.Scope{"program": program, "threads": 1}))
}

// Literal is Standalone for words that hold no holes.
func Literal(app *descriptors.App, argv []string) (gridlet.Command, error) {
	if len(argv) == 0 {
		return gridlet.Command{}, errors.New("the descriptor gives an empty command")
	}
	return Standalone(app, argv[0], &descriptors.Command{Run: []descriptors.Template{"{args}"}}, descriptors.Scope{"args": argv})
}

// ExpandEnv fills in variables, as NAME=value.
func ExpandEnv(variables descriptors.Named[descriptors.Template], scope descriptors.Scope) ([]string, error) {
	var env []string
	for _, entry := range variables {
		value, err := entry.Value.Expand(scope)
		if err != nil {
			return nil, err
		}
		env = append(env, entry.Name+"="+value)
	}
	return env, nil
}

// Execute runs a command in run.Dir, where its Stdin and Stdout files are. Of run, it uses the folders and the streams.
func Execute(ctx context.Context, runner gridlet.Runner, command gridlet.Command, run gridlet.Run) (int, error) {
	root, err := os.OpenRoot(run.Dir)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	if command.Stdin != "" {
		file, err := root.Open(command.Stdin)
		if err != nil {
			return 0, err
		}
		defer file.Close()
		run.Stdin = file
	}
	if command.Stdout != "" {
		file, err := root.Create(command.Stdout)
		if err != nil {
			return 0, err
		}
		defer file.Close()
		run.Stdout = file
	}
	run.Argv, run.Env = command.Argv, command.Env
	return runner.Run(ctx, run)
}

// Capture runs a command that must succeed, and returns what it printed.
func Capture(ctx context.Context, runner gridlet.Runner, command gridlet.Command, dir string, read []string) (stdout, stderr []byte, err error) {
	var out struct{ stdout, stderr cappedBuffer }
	exit, err := Execute(ctx, runner, command, gridlet.Run{Dir: dir, Read: read, Stdout: &out.stdout, Stderr: &out.stderr})
	if err == nil && exit != 0 {
		lines := strings.Split(strings.TrimSpace(string(out.stderr.data)), "\n")
		err = fmt.Errorf("%s ended with code %d: %.200q", command.Argv[0], exit, lines[len(lines)-1])
	}
	return out.stdout.data, out.stderr.data, err
}

type cappedBuffer struct {
	data []byte
}

func (b *cappedBuffer) Write(data []byte) (int, error) {
	if len(b.data)+len(data) > maxPrinted {
		return 0, bytes.ErrTooLarge
	}
	b.data = append(b.data, data...)
	return len(data), nil
}
