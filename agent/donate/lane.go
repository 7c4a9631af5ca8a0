package donate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"zing/agent/lease"
	"zing/agent/sandbox"
	"zing/agent/view/viewfs"
	"zing/gridlet"
)

// exitKilled is the code of a command that was ended by SIGKILL.
const exitKilled = 128 + 9

// lane is one sandbox, which runs gridlets one after another, each in a fresh folder.
type lane struct {
	session *session
	dir     string
	root    *os.Root
	// config is what its sandbox was built with, and fresh the names that dir held then.
	config sandbox.Config
	fresh  []string
	// interrupted means that its last gridlet was revoked.
	interrupted bool

	// mu guards changes of these. Only the lane's own goroutine changes box.
	mu  sync.Mutex
	box *sandbox.Box
	// inView is the same box, if its root is a view.
	inView *viewfs.Box
	frozen bool
}

// folderName is what every gridlet's folder is called, so that it shows in no result.
const folderName = "gridlet"

const folderMode = 0o700

func (l *lane) folder() string { return filepath.Join(l.dir, folderName) }

// open builds the sandbox, anew if the job or the owner's caps need another.
func (l *lane) open(t *task) (err error) {
	s := l.session
	config := sandbox.Config{
		Work: l.dir, Programs: []string{s.program.path}, Hide: s.donor.Home.Private(),
		Guest: s.own == nil, Limits: s.limits(), Sockets: s.program.app == nil && s.setup.Width > 1,
		Watch: s.program.watched,
	}
	if s.program.app != nil {
		config.Read = s.readable // Other programs get copies.
	}
	if l.box != nil && (l.inView == nil || l.inView.Suits(*t.Ticket)) && config.Limits == l.config.Limits && config.Sockets == l.config.Sockets && config.Watch == l.config.Watch && slices.Equal(config.Read, l.config.Read) {
		return nil
	}
	l.close()
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	if l.root, err = os.OpenRoot(l.dir); err != nil {
		return err
	}
	box, err := l.start(config, t)
	if err != nil {
		return err
	}
	l.config, l.fresh = config, l.names()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.box = box; l.frozen {
		box.Freeze()
	}
	return nil
}

func (l *lane) names() (names []string) {
	entries, _ := os.ReadDir(l.dir) // One that can't be listed differs from how it began.
	for _, entry := range entries {
		if entry.Name() != folderName {
			names = append(names, entry.Name())
		}
	}
	return names
}

// isClean reports whether the sandbox could serve another job: it ran to an end, and shows no file of this one.
func (l *lane) isClean() bool {
	return l.box != nil && l.inView == nil && !l.frozen && !l.interrupted && len(l.config.Read) == 0 && slices.Equal(l.names(), l.fresh)
}

func (l *lane) remove() {
	l.close()
	l.session.donor.warn("remove a sandbox's files", errors.Join(sandbox.RemoveAll(l.dir), sandbox.RemoveAll(l.layerDir())))
}

func (l *lane) close() {
	if l.box != nil {
		l.box.Close()
	}
	if l.root != nil {
		l.root.Close()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.box, l.inView, l.root = nil, nil, nil
}

func (l *lane) setFrozen(frozen bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch l.frozen = frozen; {
	case l.box == nil:
	case frozen:
		l.box.Freeze()
	default:
		l.box.Thaw()
	}
}

func (l *lane) memory() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.box == nil {
		return 0
	}
	return l.box.Memory()
}

// run takes a task from its inputs to its outputs. An error is this machine's fault, not the task's.
func (l *lane) run(t *task) error {
	err := l.open(t)
	if err == nil {
		err = l.runInFolder(t)
	}
	if l.interrupted = t.ctx.Err() != nil; err != nil {
		// Whatever went wrong, the next task starts from nothing.
		l.close()
		return errors.Join(err, sandbox.RemoveAll(l.dir))
	}
	return nil
}

func (l *lane) runInFolder(t *task) error {
	if err := l.session.program.checkHelpers(t.Command.Helpers); err != nil {
		t.outcome.Fault = err.Error()
		return nil
	}
	var before listing
	var err error
	if l.hasFolder() {
		if before, err = l.stage(t); err != nil {
			return fmt.Errorf("can't prepare its folder: %w", err)
		}
	}
	streams, err := l.openStreams(t)
	if err != nil {
		return err
	}
	tellStart := func() { l.session.conn.Post(lease.Message{Attempt: t.id, Started: true}) }
	if l.session.setup.Terse {
		defer time.AfterFunc(lease.TerseDelay, tellStart).Stop()
	} else {
		tellStart()
	}
	stopWatching := l.watchGrowth(t, before)
	err = l.execute(t, streams)
	stopWatching()
	if err == nil && l.hasFolder() {
		err = l.collect(t, before)
	}
	if err == nil {
		t.listCheckpoint()
	}
	if limit, ok := errors.AsType[*gridlet.LimitError](err); ok {
		t.outcome, t.outputs, err = lease.Outcome{Limit: limit.Limit, Fault: "it left " + limit.Error(), Elapsed: t.outcome.Elapsed}, nil, nil
	}
	if err = errors.Join(err, streams.finish(t)); err == nil && t.outputSize+t.stdout.Size+t.stderr.Size > l.session.outputLimit() {
		return pastLimit("size of results")
	}
	return err
}

var (
	errTimedOut  = errors.New("the task's own time is up")
	errNoSockets = errors.New("it needs sockets, and the donor's sandbox has none without user namespaces (see `zing doctor` there)")
)

func (l *lane) execute(t *task, streams *streams) error {
	s := l.session
	ctx, stop := context.WithCancelCause(t.ctx)
	defer stop(nil)
	began, unlocked := s.clock.now(), sandbox.Unlocked()
	limit := func(longest time.Duration, why error) {
		s.helpers.Go(func() {
			if s.clock.sleepUntil(ctx, began.Add(longest)) {
				stop(why)
			}
		})
	}
	if t.Timeout > 0 {
		limit(t.Timeout, errTimedOut)
	}
	if s.own == nil {
		longest := s.donor.Owner.Settings().MaxTime.Duration
		limit(longest, pastLimit("time of "+longest.String()))
	}
	exit, err := l.runSaving(ctx, t, sandbox.Command{
		Path: s.program.path, Argv: t.Command.Argv, Env: t.Command.Env, Dir: l.folder(), Umask: t.Command.Umask,
		Stdin: streams.stdin, Stdout: streams.stdout.guestEnd, Stderr: streams.stderr.guestEnd,
	})
	t.outcome.Exit, t.outcome.Elapsed, t.outcome.Lookups = exit.Code, s.clock.now().Sub(began), l.translate(exit)
	if errors.Is(err, context.Canceled) {
		err = context.Cause(ctx)
	}
	if drainErr := streams.drain(); drainErr != nil {
		return drainErr
	}
	switch {
	case errors.Is(err, errTimedOut):
		t.outcome.Exit, t.outcome.TimedOut = exitKilled, true
	case err != nil && t.ctx.Err() == nil:
		return err
	case exit.Limit != "":
		return pastLimit(exit.Limit)
	case s.own == nil && s.program.app == nil && l.hasFolder() && sandbox.Unlocked() != unlocked:
		return errors.New("a guest made a folder that can't be listed, and its mode had to be changed to measure it")
	case exit.Code != 0 && exit.LackedSockets:
		return errNoSockets
	}
	return sandbox.CheckRoom(l.dir)
}
