package donate

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"zing/agent/lease"
)

// intake turns a job's messages into tasks.
type intake struct {
	session *session
	// decided is closed once the job is admitted or refused, and receiving held while it takes a message.
	decided   chan struct{}
	receiving sync.Mutex
}

// receive takes a message. One that was sent ahead of the answer waits for it, so a refused job stores nothing.
func (in *intake) receive(message lease.Message, data []byte) {
	<-in.decided
	in.receiving.Lock()
	defer in.receiving.Unlock()
	if in.session.ctx.Err() != nil {
		return
	}
	if err := in.handle(message, data); err != nil {
		in.session.end(err)
	}
}

func (in *intake) handle(message lease.Message, data []byte) error {
	s := in.session
	if message.Setup != nil {
		return in.setUp(*message.Setup)
	}
	if message.Allocation != nil {
		s.queue.update(func() { s.queue.terms.allocation = message.Allocation })
	}
	if message.Task != nil {
		if err := in.open(message.Attempt, *message.Task); err != nil {
			return err
		}
	}
	switch t := s.tasks.find(message.Attempt); {
	case t == nil:
	case message.Signal != 0:
		if !s.queue.signal(t, syscall.Signal(message.Signal)) {
			in.drop(t)
		}
	case message.Revoke:
		in.drop(t)
	case message.Stdin:
		err := t.stdin.take(data, message.End)
		if message.End {
			s.queue.update(func() {}) // The next task's input may follow.
		}
		return err
	case t.receiver == nil:
	case message.End:
		in.enqueue(t)
	default:
		if err := t.receiver.Take(message, data); err != nil {
			t.receiver.Discard()
			t.receiver = nil
			in.fail(t, fmt.Errorf("can't store its input: %w", err))
		}
	}
	return nil
}

func (in *intake) setUp(setup lease.Setup) error {
	s := in.session
	if s.setup != nil {
		return errors.New("a second setup")
	}
	s.setup = &setup
	if settings := s.donor.Owner.Settings(); setup.Keep && s.own == nil {
		// One job may not push all else out of the cache.
		s.results.kept.room.Store(int64(min(settings.Cache, settings.Scratch)) / 4)
	}
	if s.program.brought != (setup.View != nil) {
		return errors.New("the setup doesn't match the terms")
	}
	if s.own != nil {
		s.shared = s.own.Shared()
		for _, file := range s.shared {
			s.readable = append(s.readable, file.Path)
		}
	}
	fetches := s.own == nil && (setup.Shared != "" || setup.View != nil)
	s.queue.update(func() {
		s.queue.terms.width, s.queue.terms.staggered, s.queue.ready = max(1, setup.Width), setup.Staggered, !fetches
	})
	if fetches {
		s.helpers.Go(func() { s.fetch(setup) })
	}
	return nil
}

func (in *intake) open(id int, order lease.Task) error {
	s := in.session
	t := &task{Task: order, id: id, saver: newSaver(order.Command), dir: filepath.Join(s.dir, "task"+strconv.Itoa(id))}
	t.ctx, t.revoke = context.WithCancel(s.ctx)
	t.receiver = lease.NewFileReceiver(t.dir, s.inputLimit())
	if len(t.Growing) > 0 {
		t.growth = newGrowth(math.MaxInt64)
	} else if t.Echo > 0 {
		t.growth = newGrowth(int64(t.Echo))
	}
	if t.Streamed {
		t.stdin = newInflow(s.conn, id)
	}
	return s.tasks.add(t)
}

// enqueue takes a task whose inputs are all here.
func (in *intake) enqueue(t *task) {
	s := in.session
	arrived, err := t.receiver.Close()
	t.receiver, t.inputs = nil, arrived.Files
	if err == nil {
		err = s.program.permit(t.Command)
	}
	if err == nil && s.program.brought && t.Ticket == nil {
		err = errors.New("it has no ticket for the view")
	}
	if err != nil {
		in.fail(t, err)
		return
	}
	if len(t.inputs) > 0 && !t.Streamed {
		s.conn.Post(lease.Message{Attempt: t.id, Received: true})
	}
	if files := s.files.Load(); files != nil {
		files.Prefetch(t.ctx, *t.Ticket)
	}
	s.queue.add(t)
}

func (in *intake) fail(t *task, err error) {
	t.outcome = lease.Outcome{Fault: err.Error()}
	in.session.results.finished.Push(t)
}

// drop ends a task wherever it is. One that a lane or the sender has is reported by them.
func (in *intake) drop(t *task) {
	t.revoke()
	if t.receiver != nil {
		t.receiver.Discard()
		t.receiver = nil
	} else if !in.session.queue.withdraw(t) {
		return
	}
	in.session.results.finished.Push(t)
}
