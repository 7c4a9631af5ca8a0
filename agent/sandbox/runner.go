package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"zing/gridlet"
)

// Runner runs each command in a box of its own, at normal priority.
type Runner struct {
	// Env is the user's environment. Only its PATH is used, to find programs.
	Env  []string
	Hide []string
}

// Run implements gridlet.Runner.
func (r Runner) Run(ctx context.Context, run gridlet.Run) (int, error) {
	if len(run.Argv) == 0 {
		return 0, errors.New("the command is empty")
	}
	path, err := LookPath(run.Argv[0], r.Env)
	if err != nil {
		return 0, err
	}
	box, err := Start(ctx, Config{Work: run.Dir, Read: run.Read, Programs: []string{path}, Hide: r.Hide})
	if err != nil {
		return 0, err
	}
	var streams pipes
	command := Command{Path: path, Argv: run.Argv, Env: run.Env, Dir: cmp.Or(run.Cwd, run.Dir),
		Stdin: streams.from(run.Stdin), Stdout: streams.to(run.Stdout)}
	if command.Stderr = command.Stdout; !sameWriter(run.Stdout, run.Stderr) {
		command.Stderr = streams.to(run.Stderr)
	}
	var exit Exit
	if streams.failure() == nil {
		exit, err = box.Run(ctx, command)
	}
	return exit.Code, errors.Join(err, CheckRoom(run.Dir), streams.finish(), box.Close())
}

// sameWriter keeps two goroutines off one writer. Comparing some types panics; those differ.
func sameWriter(a, b io.Writer) bool {
	defer func() { _ = recover() }()
	return a == b
}

// pipes connects a command's streams to readers and writers, so that it never holds the user's files.
type pipes struct {
	inner   []*os.File
	copying sync.WaitGroup
	mu      sync.Mutex
	err     error
}

func (p *pipes) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = errors.Join(p.err, err)
}

func (p *pipes) from(source io.Reader) *os.File {
	if source == nil {
		return nil
	}
	inner, outer, err := os.Pipe()
	if err != nil {
		p.fail(err)
		return nil
	}
	p.inner = append(p.inner, inner)
	// Nothing waits for this copy: the source may block for ever, and the command need not read it all.
	go func() {
		defer outer.Close()
		if _, err := io.Copy(outer, source); err != nil && !errors.Is(err, errPipeClosed) {
			p.fail(err)
		}
	}()
	return inner
}

func (p *pipes) to(sink io.Writer) *os.File {
	if sink == nil {
		return nil
	}
	outer, inner, err := os.Pipe()
	if err != nil {
		p.fail(err)
		return nil
	}
	p.inner = append(p.inner, inner)
	p.copying.Go(func() {
		_, err := io.Copy(sink, outer)
		p.fail(errors.Join(err, outer.Close()))
	})
	return inner
}

func (p *pipes) failure() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// finish waits until all output is delivered.
func (p *pipes) finish() error {
	for _, file := range p.inner {
		p.fail(file.Close())
	}
	p.copying.Wait()
	return p.failure()
}
