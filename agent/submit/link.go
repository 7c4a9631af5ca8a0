package submit

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"zing/agent/lease"
	"zing/gridlet"
)

// link is the submitter's end of one lease.
type link struct {
	ctx    context.Context
	run    *run
	member *member
	conn   *lease.Conn
	// orders write to the lease, in turn.
	orders *lease.Queue[func() error]
	// portion is the last that the donor was told. It and isSetUp are the run's own goroutine's.
	portion *int
	isSetUp bool

	mu sync.Mutex
	// open are the attempts that the donor may speak of.
	open map[int]*attempt
}

// attempt is one run of one span on one machine.
type attempt struct {
	id      int
	span    gridlet.Span
	member  *member
	threads int
	// slots is how much of the machine it takes, and fallback marks a run of the cheaper command.
	slots    float64
	fallback bool
	// began is when the donor said that it runs.
	began time.Time
	// rivals are the earlier results that this one is to be compared with, if it is a second run.
	rivals []gridlet.Result
	// ctx ends when the attempt is revoked or its lease is lost.
	ctx    context.Context
	revoke context.CancelFunc
	// disarm keeps an attempt that has ended from being revoked on the donor. The link's lock guards it and sent.
	disarm func() bool
	sent   int64

	// These are the receiving goroutine's, until it posts the attempt's end.
	parcel *lease.Parcel
	result gridlet.Result
	// agrees says which rivals the result equals.
	agrees []bool
	// fault is why it has no result to keep, unless that is just its exit code.
	fault error
}

func newLink(ctx context.Context, r *run, m *member, conn *lease.Conn) *link {
	return &link{ctx: ctx, run: r, member: m, conn: conn, orders: lease.NewQueue[func() error](), open: map[int]*attempt{}}
}

// send carries out orders until the lease ends.
func (l *link) send() {
	defer l.conn.Close()
	for orders := l.orders.Take(l.ctx); len(orders) > 0; orders = l.orders.Take(l.ctx) {
		for _, order := range orders {
			if order() != nil {
				return
			}
		}
		if l.conn.Send() != nil {
			return
		}
	}
}

func (l *link) setUp(setup lease.Setup) {
	l.isSetUp = true
	l.orders.Push(func() error { return l.conn.Post(lease.Message{Setup: &setup}) })
}

func (l *link) setPortion(slots int) {
	l.portion = &slots
	l.orders.Push(func() error { return l.conn.Post(lease.Message{Portion: &slots}) })
}

func (l *link) assign(a *attempt) {
	a.ctx, a.revoke = context.WithCancel(l.ctx)
	l.orders.Push(func() error { return l.deliver(a) })
}

// deliver cuts a gridlet and streams it to the donor. An error means that the lease is broken.
func (l *link) deliver(a *attempt) error {
	piece, err := l.run.cutter(a).Cut(a.ctx, a.span, a.threads)
	if a.ctx.Err() != nil {
		return nil
	}
	if err != nil {
		l.run.report(fmt.Errorf("can't cut a piece: %w", err))
		return nil
	}
	l.mu.Lock()
	l.open[a.id] = a
	l.mu.Unlock()
	task := lease.Task{Command: piece.Command, Goal: piece.Goal, Timeout: piece.Timeout}
	// A task with no files ends where it begins.
	if err := l.conn.Post(lease.Message{Attempt: a.id, Task: &task, End: len(piece.Inputs) == 0}); err != nil {
		return err
	}
	l.mu.Lock()
	// A failed revocation shows as a broken lease.
	a.disarm = context.AfterFunc(a.ctx, func() { _ = l.conn.Send(lease.Message{Attempt: a.id, Revoke: true}) })
	l.mu.Unlock()
	if len(piece.Inputs) == 0 {
		return nil
	}
	return l.deliverInputs(a, piece.Inputs)
}

func (l *link) deliverInputs(a *attempt, inputs []gridlet.Input) error {
	for _, input := range inputs {
		file := lease.File{Name: input.Name, Mode: input.Mode, ModTime: input.ModTime}
		size, err := l.conn.PostFile(a.ctx, a.id, file, input.Write)
		if err != nil {
			// A broken lease fails every later write too, which tells it from an input that can't be read.
			if err := l.conn.Send(); err != nil || a.ctx.Err() != nil {
				return err
			}
			l.run.report(fmt.Errorf("can't read the input: %w", err))
			return nil
		}
		l.mu.Lock()
		a.sent += size
		l.mu.Unlock()
	}
	return l.conn.Send(lease.Message{Attempt: a.id, End: true})
}

// receive handles the donor's messages until the lease ends, and returns why it did.
func (l *link) receive() error {
	defer l.discardOpen()
	r, m := l.run, l.member
	for {
		message, data, err := l.conn.Receive()
		switch {
		case err != nil:
			return err
		case message.Refusal != nil:
			return message.Refusal.Bounded()
		case message.Terms != nil:
			if err := r.judge.checkMember(m, message.Terms.Advert); err != nil {
				return err
			}
			r.post(func() { r.granted(m, l, message.Terms.Bounded()) })
		case message.Ready:
			r.post(func() { r.ready(m) })
		case message.Attempt != 0:
			if err := l.hear(message, data); err != nil {
				return &lease.Refusal{Why: "it sent a result that is " + err.Error()}
			}
		}
	}
}

// hear handles a message about one attempt. An error means that the donor broke the protocol.
func (l *link) hear(message lease.Message, data []byte) error {
	r := l.run
	l.mu.Lock()
	a := l.open[message.Attempt]
	var sent int64
	if a != nil {
		sent = a.sent
	}
	l.mu.Unlock()
	switch {
	case a == nil:
	case message.Received:
		r.post(func() {
			a.member.BytesSent += sent
			r.split.scheduler.Sent(r.now(), a.id, sent)
		})
	case message.Started:
		r.post(func() {
			a.began = time.Now()
			r.split.scheduler.Started(r.now(), a.id)
		})
	case message.Progress > 0:
		r.post(func() { r.split.scheduler.Progress(r.now(), a.id, message.Progress) })
	case message.Outcome != nil:
		return l.conclude(a, *message.Outcome)
	default:
		err := l.parcel(a).Take(message, data)
		if errors.Is(err, lease.ErrMalformed) {
			return err
		}
		if err != nil {
			r.report(fmt.Errorf("can't store a result: %w", err))
		}
	}
	return nil
}

func (l *link) parcel(a *attempt) *lease.Parcel {
	if a.parcel == nil {
		// Far above any honest result, yet a bound on what one peer can put on this disk.
		const slack, floor = 16, 16 << 30
		limit := floor + slack*l.run.outline.Cost(a.span).Down
		a.parcel = lease.NewParcel(filepath.Join(l.run.split.resultsDir, strconv.Itoa(a.id)), limit)
	}
	return a.parcel
}

// conclude checks a finished attempt away from the receiving goroutine, which must keep hearing heartbeats.
func (l *link) conclude(a *attempt, outcome lease.Outcome) error {
	r := l.run
	if slices.ContainsFunc(outcome.Removed, func(name string) bool { return !lease.LocalName(name) }) {
		return fmt.Errorf("%w: it names a file outside its folder", lease.ErrMalformed)
	}
	l.mu.Lock()
	delete(l.open, a.id)
	if a.disarm != nil {
		a.disarm()
	}
	l.mu.Unlock()
	result, err := l.parcel(a).Close()
	if err != nil {
		r.report(fmt.Errorf("can't store a result: %w", err))
		return nil
	}
	result.Peer, result.Exit, result.TimedOut, result.Removed = l.member.ID, outcome.Exit, outcome.TimedOut, outcome.Removed
	result.Elapsed = min(max(outcome.Elapsed, 0), r.now())
	result.Started = time.Now().Add(-result.Elapsed)
	a.result = result
	r.helpers.Go(func() {
		switch {
		case outcome.Dropped:
			a.fault = errDropped
		case outcome.Fault != "":
			a.fault = errors.New(lease.Clip(outcome.Fault))
		default:
			a.fault = r.check(a)
		}
		r.post(func() { r.concluded(a) })
	})
	return nil
}

var errDropped = errors.New("the slot was taken back")

func (l *link) discardOpen() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range l.open {
		if a.parcel != nil {
			a.parcel.Discard()
		}
	}
}
