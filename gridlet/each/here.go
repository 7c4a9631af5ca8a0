package each

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"zing/gridlet"
	"zing/gridlet/outputs"
	"zing/gridlet/plain"
)

// RunHere runs a task as the plain command: in the user's folder, with their environment and umask.
func (b *Bag) RunHere(ctx context.Context, span gridlet.Span, _ int, dir string) (result gridlet.Result, err error) {
	t, err := b.startable(span)
	if err != nil {
		return result, err
	}
	if err := b.halting.admit(ctx, t.index, b.tasks.count(), b.open.Load()); err != nil {
		return result, err
	}
	if b.tasks.usesSlotNumber() {
		t.slot = b.slots.take()
		defer b.slots.release(t.slot)
		t = b.complete(b.tasks.fill(t.index, t.row, b.folder))
	}
	if b.site.BeforeHere != nil {
		b.site.BeforeHere()
	}
	b.checkpoints.close(t.index)
	suspect, taught := b.attempts.enter(t), false
	defer func() { b.attempts.leave(t, taught) }()
	if suspect != "" {
		before := outputs.Lstat(b.folder.locate(suspect))
		defer func() {
			if outputs.Lstat(b.folder.locate(suspect)) != before {
				taught = b.learnt.generalise(t, suspect, request{trust: owned})
			}
		}()
	}
	var seen gridlet.Observer
	if b.site.Observe != nil && !b.needsPrivileges(t) {
		seen = b.site.Observe
	}
	if r := b.newRecorder(); r != nil && seen != nil {
		seen = func(path string, use gridlet.Use) {
			b.site.Observe(path, use)
			r.note(path, use)
		}
		defer func() { b.footprints.endHere(t.index, r.end(), ctx.Err() != nil && err != nil) }()
	}
	defer func() { b.halting.ended(t.index, result) }()
	for range max(b.spec.Tries, 1) {
		if result, err = b.tryHere(ctx, t, dir, seen); err != nil || result.Exit == 0 && !result.TimedOut {
			break
		}
	}
	return result, err
}

func (b *Bag) tryHere(ctx context.Context, t *task, dir string, seen gridlet.Observer) (result gridlet.Result, err error) {
	limited := ctx
	if b.spec.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, b.spec.Timeout)
		defer cancel()
	}
	stdout, stderr := &gridlet.Spool{Path: filepath.Join(dir, "stdout")}, &gridlet.Spool{Path: filepath.Join(dir, "stderr")}
	command := plain.Command{
		Path: t.program.path, Argv: slices.Concat(t.program.interpreter, t.typed),
		Dir: b.site.Dir, Env: b.site.Env, Umask: &b.site.Umask, Background: true, Stdout: stdout, Stderr: stderr,
	}
	if b.site.Watch != nil {
		command.Watch = func(cmd *exec.Cmd) func() { return b.site.Watch(cmd, b.naming(t), seen) }
	}
	if b.spec.LineBuffer && b.spec.Tries <= 1 && b.tasks.results == nil {
		liveOut, liveErr := b.printer.follow(t.index, b.tasks.tagOf(t.row))
		command.Stdout, command.Stderr = io.MultiWriter(stdout, liveOut), io.MultiWriter(stderr, liveErr)
	} else {
		echo := gridlet.EchoOf(ctx)
		command.Stdout, command.Stderr = io.MultiWriter(stdout, echo.Stdout), io.MultiWriter(stderr, echo.Stderr)
	}
	if b.spec.Pipe != nil {
		block, file, err := b.spec.Pipe.open(t.block)
		if err != nil {
			return result, err
		}
		defer file.Close()
		command.Stdin = block
	}
	result = gridlet.Result{InPlace: true, Started: time.Now()}
	if result.Exit, err = command.Run(limited); err != nil {
		fmt.Fprintln(stderr, "zing:", err)
	}
	result.Elapsed, result.TimedOut = time.Since(result.Started), limited.Err() != nil && ctx.Err() == nil
	var errOut, errErr error
	result.Stdout, errOut = stdout.Close()
	result.Stderr, errErr = stderr.Close()
	return result, errors.Join(ctx.Err(), errOut, errErr)
}

// slotNumbers gives each running task the lowest number that no other has, for {%}.
type slotNumbers struct {
	mutex sync.Mutex
	taken []bool
}

func (s *slotNumbers) take() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !slices.Contains(s.taken, false) {
		s.taken = append(s.taken, false)
	}
	at := slices.Index(s.taken, false)
	s.taken[at] = true
	return at + 1
}

func (s *slotNumbers) release(number int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.taken[number-1] = false
}
