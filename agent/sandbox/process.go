package sandbox

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// exitKilled is the code of a command that the box ended.
const exitKilled = signalBase + 9

// ProcessBox starts each command straight from the agent, as a group of processes that stop and end together.
// It runs one at a time. Freeze, Thaw and Close may be called at any time.
type ProcessBox struct {
	config Config
	temp   string
	env    []string
	// confinement is nil in an unconfined box.
	confinement *confinement
	// A guest's box has watch to name a cap that a command is over, and meter to count its time.
	watch func(*processGroup) (limit string)
	meter func(*processGroup) (end func(Exit))

	open    context.Context
	shut    context.CancelFunc
	running sync.Mutex
	memory  atomic.Int64

	mu     sync.Mutex
	group  *processGroup
	frozen bool
}

// unconfined returns a box that has no confinement yet.
func unconfined(config Config) (*ProcessBox, error) {
	temp, err := os.MkdirTemp(config.Work, ".tmp")
	if err != nil {
		return nil, err
	}
	b := &ProcessBox{config: config, temp: temp, env: boxEnv(config.Programs, temp)}
	b.open, b.shut = context.WithCancel(context.Background())
	return b, nil
}

// Run runs a command, and returns once it and all that it started have ended.
// In a frozen box it is stopped as it starts. If ctx ends, it kills them all and returns ctx's error.
func (b *ProcessBox) Run(ctx context.Context, command Command) (Exit, error) {
	b.running.Lock()
	defer b.running.Unlock()
	if b.open.Err() != nil {
		return Exit{}, ErrClosed
	}
	if err := errors.Join(ctx.Err(), RemoveAll(b.temp), os.Mkdir(b.temp, 0o700)); err != nil {
		return Exit{}, err
	}
	command.Dir = cmp.Or(command.Dir, b.config.Work)
	command.Env = commandEnv(b.env, command.Dir, command.Env)
	started, err := startGroup(command, b.config, b.confinement)
	if err != nil {
		return Exit{}, err
	}
	b.change(func() { b.group = started })
	exit, err := b.await(ctx, started)
	b.change(func() { b.group = nil })
	b.memory.Store(0)
	exit.LackedSockets = b.config.Sockets && b.confinement != nil
	return exit, errors.Join(err, started.close())
}

func (b *ProcessBox) await(ctx context.Context, f *processGroup) (exit Exit, err error) {
	ended := make(chan Exit, 1)
	go func() { ended <- f.wait() }()
	kill := func(limit string) Exit {
		f.kill()
		return Exit{Code: exitKilled, CPU: (<-ended).CPU, Limit: limit}
	}
	var due <-chan time.Time
	if b.watch != nil {
		due = time.After(watchInterval)
		end := b.meter(f)
		defer func() { end(exit) }()
	}
	for {
		select {
		case exit = <-ended:
			return exit, nil
		case began := <-due:
			if limit := b.watch(f); limit != "" {
				return kill(limit), nil
			}
			b.change(func() {}) // A frozen command may have set a timer to wake it.
			due = time.After(nextWatch(began))
		case <-ctx.Done():
			return kill(""), ctx.Err()
		case <-b.open.Done():
			return kill(""), ErrClosed
		}
	}
}

// change alters the box, and then stops or wakes its command to match.
func (b *ProcessBox) change(alter func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	wasFrozen := b.frozen
	switch alter(); {
	case b.group == nil:
	case b.frozen:
		b.group.stop()
	case wasFrozen:
		b.group.wake()
	}
}

// Terminate asks the running command, with all that it started, to end. It doesn't wait.
func (b *ProcessBox) Terminate() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.group != nil {
		b.group.terminate()
	}
}

// Freeze stops every process in the box where it stands.
func (b *ProcessBox) Freeze() { b.change(func() { b.frozen = true }) }

// Thaw lets a frozen box go on.
func (b *ProcessBox) Thaw() { b.change(func() { b.frozen = false }) }

// Memory is what the running command used when last measured, if the box is watched.
func (b *ProcessBox) Memory() int64 { return b.memory.Load() }

// Close ends the running command, if any, and the box. It leaves in Work what commands wrote.
func (b *ProcessBox) Close() (err error) {
	b.shut()
	b.running.Lock()
	defer b.running.Unlock()
	if b.confinement != nil {
		err, b.confinement = b.confinement.close(), nil
	}
	return errors.Join(err, RemoveAll(b.temp))
}
