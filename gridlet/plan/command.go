package plan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/gridlet"
)

// maxPrinted bounds what is kept of a command's output.
const maxPrinted = 64 << 20

// expandCommand fills in a command, with the app's environment before its own.
func expandCommand(app *descriptors.App, command *descriptors.Command, scope descriptors.Scope) (gridlet.Command, error) {
	argv, errArgv := expression.Argv(command.Run, scope)
	stdin, errStdin := command.Stdin.Expand(scope)
	stdout, errStdout := command.Stdout.Expand(scope)
	env, errEnv := expandEnv(slices.Concat(app.Env, command.Env), scope)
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
	return expandCommand(app, command, more.With(descriptors.Scope{"program": program, "threads": 1}))
}

// Literal is Standalone for words that hold no holes.
func Literal(app *descriptors.App, argv []string) (gridlet.Command, error) {
	if len(argv) == 0 {
		return gridlet.Command{}, errors.New("the descriptor gives an empty command")
	}
	return Standalone(app, argv[0], &descriptors.Command{Run: []descriptors.Template{"{args}"}}, descriptors.Scope{"args": argv})
}

func expandEnv(variables descriptors.Named[descriptors.Template], scope descriptors.Scope) ([]string, error) {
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

// printed is what a command wrote to its two streams.
type printed struct {
	stdout, stderr cappedBuffer
}

// capture runs a command that must succeed.
func capture(ctx context.Context, runner gridlet.Runner, command gridlet.Command, dir string, read []string) (*printed, error) {
	var out printed
	exit, err := Execute(ctx, runner, command, gridlet.Run{Dir: dir, Read: read, Stdout: &out.stdout, Stderr: &out.stderr})
	if err == nil && exit != 0 {
		lines := strings.Split(strings.TrimSpace(string(out.stderr.data)), "\n")
		err = fmt.Errorf("%s ended with code %d: %.200q", command.Argv[0], exit, lines[len(lines)-1])
	}
	return &out, err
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

// workFolder makes a folder in parent with links to the files of the command line, under their staged names.
// It returns the links' targets, which a command there must be allowed to read.
func (p *planner) workFolder(parent string) (dir string, read []string, err error) {
	links := map[string]string{}
	for _, typed := range p.readFiles() {
		links[p.stagedNames[namedFile{typed: typed}]] = p.path(typed)
	}
	if dir, err = os.MkdirTemp(parent, "run"); err != nil {
		return "", nil, err
	}
	read, err = link(dir, links)
	return dir, read, err
}

func link(dir string, targets map[string]string) (read []string, err error) {
	for name, target := range targets {
		real, err := filepath.EvalSymlinks(target)
		if err != nil {
			return nil, err
		}
		if err := os.Symlink(real, filepath.Join(dir, name)); err != nil {
			return nil, err
		}
		read = append(read, real)
	}
	return read, nil
}

// inspect runs a command that looks at the inputs, and returns its standard output.
func (p *planner) inspect(ctx context.Context, argv, alsoRead []string) ([]byte, error) {
	if p.site.Runner == nil {
		return nil, errors.New("no program may be started")
	}
	command, err := Literal(p.app, argv)
	if err != nil {
		return nil, err
	}
	dir, read, err := p.workFolder(p.site.Scratch)
	defer os.RemoveAll(dir)
	if err != nil {
		return nil, err
	}
	for _, typed := range alsoRead {
		if p.stat(typed) != nil {
			read = append(read, p.path(typed))
		}
	}
	out, err := capture(ctx, p.site.Runner, command, dir, read)
	if err != nil {
		return nil, whole("%v", err)
	}
	return out.stdout.data, nil
}

// writeFile makes a private file from what write streams.
func writeFile(name string, write func(io.Writer) error) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
