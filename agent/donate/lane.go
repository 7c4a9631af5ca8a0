package donate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"zing/agent/lease"
	"zing/agent/sandbox"
)

// exitKilled is the code of a command that was ended by SIGKILL.
const exitKilled = 128 + 9

// lane is one sandbox, which runs a lease's gridlets one after another, each in a fresh folder.
type lane struct {
	session *session
	dir     string
	root    *os.Root
	box     *sandbox.Box
}

// folderName is what every gridlet's folder is called, so that it shows in no result.
const folderName = "gridlet"

func (l *lane) folder() string { return filepath.Join(l.dir, folderName) }

func (l *lane) open() (err error) {
	if l.box != nil {
		return nil
	}
	s := l.session
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	if l.root, err = os.OpenRoot(l.dir); err != nil {
		return err
	}
	l.box, err = sandbox.Start(s.ctx, sandbox.Config{
		Work: l.dir, Read: s.readable, Programs: []string{s.program.path},
		Hide: s.donor.Home.Private(), Guest: s.own == nil, Limits: s.limits(),
	})
	return err
}

func (l *lane) close() {
	if l.box != nil {
		l.box.Close()
	}
	if l.root != nil {
		l.root.Close()
	}
	l.box, l.root = nil, nil
}

// run takes a task from its inputs to its outputs. An error is this machine's fault, not the task's.
func (l *lane) run(t *task) error {
	err := l.open()
	if err == nil {
		err = l.runInFolder(t)
	}
	if err != nil {
		// Whatever went wrong, the next task starts from nothing.
		l.close()
		return errors.Join(err, sandbox.RemoveAll(l.dir))
	}
	return nil
}

func (l *lane) runInFolder(t *task) error {
	before, err := l.stage(t)
	if err != nil {
		return fmt.Errorf("can't prepare its folder: %w", err)
	}
	streams, err := l.openStreams(t)
	if err != nil {
		return err
	}
	l.session.post(lease.Message{Attempt: t.id, Started: true})
	err = l.execute(t, streams)
	if err == nil {
		var left []string
		if left, err = l.collect(t, before); len(left) > 0 {
			fmt.Fprintf(&streams.stderr.spool, "zing: only files and folders come back, so these did not: %s\n", lease.Clip(strings.Join(left, ", ")))
		}
	}
	return errors.Join(err, streams.finish(t))
}

func (l *lane) execute(t *task, streams *streams) error {
	ctx := t.ctx
	if t.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.Timeout)
		defer cancel()
	}
	began := time.Now()
	exit, err := l.box.Run(ctx, sandbox.Command{
		Path: l.session.program.path, Argv: t.Command.Argv, Env: t.Command.Env, Dir: l.folder(),
		Stdin: streams.stdin, Stdout: streams.stdout.guestEnd, Stderr: streams.stderr.guestEnd,
	})
	t.outcome = lease.Outcome{Exit: exit.Code, Elapsed: time.Since(began)}
	if drainErr := streams.drain(); drainErr != nil {
		return drainErr
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		t.outcome.Exit, t.outcome.TimedOut = exitKilled, true
	case err != nil && t.ctx.Err() == nil:
		return err
	case exit.Limit != "":
		return fmt.Errorf("it went past the %s that this machine's owner allows", exit.Limit)
	}
	return nil
}
