package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"zing/agent/donate"
	"zing/agent/lease"
	"zing/gridlet"
)

// Attempt is one run of one gridlet on one machine.
type Attempt struct {
	// ID is unique within its job.
	ID int
	// Machine and Session are those of a Machine. An attempt for a session that has ended is dropped unheard.
	Machine string
	Session int
	// Cut is called when the gridlet's turn has come to be sent.
	Cut func(context.Context) (gridlet.Gridlet, error)
	// Dir takes the result, of at most Limit bytes. It must not exist.
	Dir   string
	Limit int64
	// Memory is how many bytes of its files need not be stored, as no restart would go on from them.
	Memory int
	// Partial, if set, takes the Growing files of the gridlet while it runs.
	Partial *lease.Partial
	// Echo is how many first bytes of each stream should be Printed while it runs, if it has no Partial.
	Echo int
	Watcher
}

// Watcher hears how an attempt goes. Only Ended may take long.
type Watcher interface {
	// Sending says that the donor has asked for an input that is Streamed.
	Sending()
	// Sent says that its inputs, so many bytes, have arrived. Of a Streamed one that is the start, and Flowed counts the rest.
	Sent(bytes int64)
	Flowed(bytes int64)
	Started()
	Progressed(fraction float64)
	// Printed may not keep data.
	Printed(stream lease.Stream, data []byte)
	// Ended takes its result, or why there is none. It isn't called for an attempt whose session is lost.
	Ended(result gridlet.Result, size int64, err error)
}

// ErrDropped ends an attempt through no fault of anyone.
var ErrDropped = errors.New("the slot was taken back")

// LocalError ends an attempt for a reason that lies with this machine, so no other donor would do better.
type LocalError struct{ Err error }

func (e *LocalError) Error() string { return e.Err.Error() }
func (e *LocalError) Unwrap() error { return e.Err }

// session is one job's part of one lease.
type session struct {
	// ctx ends with the session, and its cause says why.
	ctx     context.Context
	end     context.CancelCauseFunc
	lease   *donorLease
	number  int
	channel lease.Channel
	own     *donate.Own
	// outbox holds the attempts to send, in turn.
	outbox *lease.Queue[*transfer]
	// answers carries the donor's Terms and Ready to the goroutine that maintains the session.
	answers *lease.Queue[lease.Message]
	// spawn starts a goroutine that the job waits for.
	spawn func(func())

	// mu is held while a message is handled.
	mu sync.Mutex
	// fingerprint, once the job counts on this session, is what all further terms must have.
	fingerprint *string
	open        map[int]*transfer
}

// transfer is an attempt that the donor may speak of.
type transfer struct {
	Attempt
	ctx   context.Context
	began time.Time
	sent  int64
	// streamed is the bytes of standard input that have left, and flowed those past the first window that the Watcher knows of.
	credit   lease.Credit
	streamed atomic.Int64
	flowed   int64
	// disarm keeps an attempt that has ended from being revoked on the donor.
	disarm     func() bool
	receiver   *lease.FileReceiver
	checkpoint checkpointReceiver
}

// send cuts and streams gridlets until the session ends.
func (s *session) send() {
	for batch := s.outbox.Take(s.ctx); len(batch) > 0; batch = s.outbox.Take(s.ctx) {
		for _, t := range batch {
			if err := s.deliver(t); err != nil && t.ctx.Err() == nil && s.channel.AwaitRoom(s.ctx) == nil {
				s.spawn(func() { t.Ended(gridlet.Result{}, 0, &LocalError{err}) })
			}
		}
		s.channel.Flush()
	}
}

func (s *session) deliver(t *transfer) error {
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	if err := s.channel.AwaitRoom(ctx); err != nil {
		return err
	}
	piece, err := t.Cut(ctx)
	if err != nil {
		return fmt.Errorf("can't cut a piece: %w", err)
	}
	files, stdin := splitStreamed(piece)
	task := lease.Task{Command: piece.Command, Goal: piece.Goal, Timeout: piece.Timeout, Ticket: piece.Ticket, Echo: t.Echo, Streamed: stdin != nil}
	if t.Partial != nil {
		task.Growing = piece.Growing
	}
	s.mu.Lock()
	s.open[t.ID], t.began, t.checkpoint.save = t, time.Now(), piece.Save
	s.channel.Post(lease.Message{Attempt: t.ID, Task: &task, End: len(files) == 0})
	t.disarm = context.AfterFunc(t.ctx, func() { s.channel.Send(lease.Message{Attempt: t.ID, Revoke: true}) })
	s.mu.Unlock()
	if len(files) > 0 {
		err = s.sendFiles(ctx, t, files)
	}
	if err == nil && stdin != nil {
		s.spawn(func() { s.stream(t, stdin) })
	}
	return err
}

func (s *session) sendFiles(ctx context.Context, t *transfer, files []gridlet.Input) error {
	var sent int64
	for _, input := range files {
		size, err := s.channel.PostFile(ctx, t.ID, lease.File{Name: input.Name, Mode: input.Mode, ModTime: input.ModTime}, input.Write)
		if err != nil {
			return fmt.Errorf("can't read the input: %w", err)
		}
		sent += size
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t.sent = sent
	s.channel.Send(lease.Message{Attempt: t.ID, End: true})
	return nil
}

func (s *session) receive(message lease.Message, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.open[message.Attempt]
	switch {
	case s.ctx.Err() != nil:
	case message.Refusal != nil:
		s.end(message.Refusal.Bounded())
	case message.Terms != nil && s.fingerprint != nil && *s.fingerprint != message.Terms.Fingerprint:
		s.end(&lease.Refusal{Why: "its program has changed", Passing: true})
	case message.Terms != nil, message.Ready:
		s.answers.Push(message)
	case t == nil:
	case message.Received:
		t.Sent(t.acknowledged())
	case message.Credit > 0:
		if t.credit.Raise(message.Credit) {
			t.Sending()
		}
		if more := t.streamed.Load() - lease.Window - t.flowed; more > 0 {
			t.flowed += more
			t.Flowed(more)
		}
	case message.Growth != nil && t.Partial == nil:
		t.Printed(message.Growth.Stream, data)
	case message.Started:
		t.Started()
	case message.Progress > 0:
		t.Progressed(message.Progress)
	case message.Outcome != nil:
		t.checkpoint.discard()
		s.conclude(t, *message.Outcome)
	case t.checkpoint.take(&t.Attempt, message, data):
	default:
		if err := t.store(message, data); err != nil {
			s.abandon(t, err)
		}
	}
}

// store takes a part of the result.
func (t *transfer) store(message lease.Message, data []byte) error {
	if message.Growth != nil {
		return t.Partial.Take(*message.Growth, data)
	}
	err := t.files().Take(message, data)
	if err == nil && message.File != nil && message.File.Grown != 0 {
		err = t.files().Resume(t.Partial, message.File.Grown)
	}
	return err
}

func (t *transfer) files() *lease.FileReceiver {
	if t.receiver == nil {
		t.receiver = lease.NewFileReceiver(t.Dir, t.Limit)
		t.receiver.Memory = t.Memory
	}
	return t.receiver
}

// abandon ends an attempt whose result can't be taken in.
func (s *session) abandon(t *transfer, err error) {
	delete(s.open, t.ID)
	t.files().Discard()
	_, pastLimit := errors.AsType[*gridlet.LimitError](err)
	switch _, local := errors.AsType[*LocalError](err); {
	case pastLimit, local:
	case errors.Is(err, lease.ErrSealed):
		err = ErrDropped
	case errors.Is(err, lease.ErrMalformed):
		s.end(&lease.Refusal{Why: "it sent a result that is " + err.Error()})
		return
	default:
		err = &LocalError{fmt.Errorf("can't store a result: %w", err)}
	}
	s.spawn(func() { t.Ended(gridlet.Result{Peer: t.Machine}, 0, err) })
}

func (s *session) conclude(t *transfer, outcome lease.Outcome) {
	result, err := t.files().Close()
	if slices.ContainsFunc(outcome.Removed, func(name string) bool { return !lease.LocalName(name) }) {
		err = fmt.Errorf("%w: it names a file outside its folder", lease.ErrMalformed)
	}
	if err != nil {
		s.abandon(t, err)
		return
	}
	delete(s.open, t.ID)
	t.disarm()
	result.Peer, result.Exit, result.TimedOut, result.Removed = t.Machine, outcome.Exit, outcome.TimedOut, outcome.Removed
	result.Report, result.Lookups = outcome.Report, outcome.Lookups
	result.Elapsed = min(max(outcome.Elapsed, 0), time.Since(t.began))
	result.Started = time.Now().Add(-result.Elapsed)
	switch {
	case outcome.Dropped:
		err = ErrDropped
	case outcome.Limit != "":
		err = &gridlet.LimitError{Limit: lease.Clip(outcome.Limit)}
	case outcome.Fault != "":
		err = errors.New(lease.Clip(outcome.Fault))
	}
	if err != nil {
		t.receiver.Discard()
	}
	// The lease's goroutine must keep hearing heartbeats while the result is checked.
	s.spawn(func() { t.Ended(result, t.receiver.Size(), err) })
}

// require holds further terms to a fingerprint, so that no result of another version is ever taken.
func (s *session) require(fingerprint string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fingerprint = &fingerprint
}

// discard removes the half-received results of an ended session.
func (s *session) discard() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.open {
		t.checkpoint.discard()
		if t.disarm(); t.receiver != nil {
			t.receiver.Discard()
		}
	}
}
