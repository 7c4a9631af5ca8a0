package jobs

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"zing/agent/api"
	"zing/agent/progress"
)

// followPause lets the output of many small tasks gather into one event.
const followPause = 10 * time.Millisecond

// Follow sends a job's events until it ends. If the client owns the job and leaves first, the job is interrupted.
func (m *Manager) Follow(ctx context.Context, at api.Following, send func(api.Event) error) error {
	j, err := m.find(at.ID)
	if err != nil {
		return err
	}
	if m.embedded && !at.Own && !at.Once && !j.Snapshot().State.Ended() {
		return needsAgent(j)
	}
	j.locked(func() { j.owned, j.followers = j.owned || at.Own, j.followers+1 })
	return m.follow(ctx, j, at, send)
}

// follow is for a client that is already counted.
func (m *Manager) follow(ctx context.Context, j *job, at api.Following, send func(api.Event) error) error {
	err := (&follower{job: j, at: at, send: send}).run(ctx)
	switch {
	case !at.Own:
	case err == nil:
		<-j.over
	case m.ctx.Err() == nil && j.isOwned():
		_, _ = m.Interrupt(j.id)
	}
	m.warn("close a job's output", j.follow(-1))
	return err
}

// needsAgent is an embedded agent's answer about a stored job. Waiting for one would keep the real
// agent off the home for ever, and running it would cancel it when the command ends.
func needsAgent(j *job) error {
	return fmt.Errorf("job %s can go on only under an agent: %w", j.id, api.ErrNoAgent)
}

type follower struct {
	job  *job
	at   api.Following
	send func(api.Event) error

	last api.Job
	// tails are set if it follows drafts.
	stdoutTail, stderrTail *progress.Tail
	// askedInput means that the owner has been told to send its input.
	askedInput bool
}

func (f *follower) run(ctx context.Context) error {
	for {
		changed := f.job.Changed()
		// The state and the questions are read before the output, so they follow all of it.
		info, asked := f.job.Snapshot(), api.Event{}
		if f.at.Own {
			asked.Plain, asked.Room = f.job.plain.take(), f.job.room.take()
		}
		if f.last.ID == "" && !info.State.Ended() {
			if err := f.sendState(info); err != nil {
				return err
			}
		}
		// A final state must not follow output that was cut short.
		if err := errors.Join(f.sendOutput(), f.sendNotes()); err != nil {
			return err
		}
		if asked.Plain != nil || asked.Room != nil {
			if err := f.send(asked); err != nil {
				return err
			}
		}
		if err := f.sendState(info); err != nil {
			return err
		}
		if info.State.Ended() || f.at.Once {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
		if info.Gridlets > 0 {
			select {
			case <-time.After(followPause):
			case <-f.job.over:
			}
		}
	}
}

func (f *follower) sendState(info api.Job) error {
	if sameState(f.last, info) {
		return nil
	}
	f.last = info
	return f.send(api.Event{Job: &info})
}

// sameState leaves out the clock, which always moves.
func sameState(a, b api.Job) bool {
	a.Seconds, a.Efficiency = b.Seconds, b.Efficiency
	return reflect.DeepEqual(a, b)
}

func (f *follower) sendOutput() error {
	if f.at.Quiet {
		return nil
	}
	if f.at.Drafts && !f.at.Own && !f.job.Stdout.IsBounded() {
		return f.sendTails()
	}
	var err error
	if stdout := f.job.Stdout; f.at.Own || !stdout.IsBounded() {
		err = stdout.SendFrom(&f.at.Stdout, func(data []byte) error { return f.send(api.Event{Stdout: data}) })
	}
	if f.at.Own {
		f.job.Stdout.Consumed(f.at.Stdout)
	}
	return errors.Join(err, f.job.Stderr.SendFrom(&f.at.Stderr, func(data []byte) error { return f.send(api.Event{Stderr: data}) }))
}

func (f *follower) sendTails() error {
	if f.stdoutTail == nil {
		retract := func() error {
			return f.send(api.Event{Note: "the running task's output so far has been replaced; from the first line that differs, it is:"})
		}
		f.stdoutTail = &progress.Tail{Log: f.job.Stdout, Retract: retract, Send: func(data []byte) error { return f.send(api.Event{Stdout: data}) }}
		f.stderrTail = &progress.Tail{Log: f.job.Stderr, Retract: retract, Send: func(data []byte) error { return f.send(api.Event{Stderr: data}) }}
	}
	return errors.Join(f.stdoutTail.SendFrom(&f.at.Stdout), f.stderrTail.SendFrom(&f.at.Stderr))
}

func (f *follower) sendNotes() error {
	for _, note := range f.job.Notes(f.at.Notes) {
		if err := f.send(api.Event{Note: note}); err != nil {
			return err
		}
		f.at.Notes++
	}
	if f.at.Own && !f.askedInput && f.job.spooled() != nil {
		f.askedInput = true
		return f.send(api.Event{ReadInput: true})
	}
	return nil
}

// Watch sends every job, and each again when it changes, until ctx ends.
func (m *Manager) Watch(ctx context.Context, send func(api.Job) error) error {
	sent := map[string]api.Job{}
	for {
		changed := m.changed.Next()
		latest := map[string]api.Job{}
		for _, info := range m.List() {
			if latest[info.ID] = info; sameState(sent[info.ID], info) {
				continue
			}
			if err := send(info); err != nil {
				return err
			}
		}
		sent = latest
		select {
		case <-changed:
			time.Sleep(progress.PublishEvery)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
