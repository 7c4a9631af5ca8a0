package donate

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/lease"
	"zing/agent/owner"
	"zing/agent/sandbox"
	"zing/agent/view"
	"zing/agent/view/mirror"
	"zing/gridlet"
	"zing/gridlet/wake"
)

// maxHeld bounds the gridlets that one job may have here, running, queued or on their way.
const maxHeld = 4096

// session is one job of a lease.
type session struct {
	donor  *Donor
	lessee *lessee
	ctx    context.Context
	// end stops the session. A *lease.Refusal as its cause is told to the submitter.
	end     context.CancelCauseFunc
	helpers sync.WaitGroup
	conn    lease.Channel
	// decided is closed once the job is admitted or refused, and receiving held while it takes a message.
	decided   chan struct{}
	receiving sync.Mutex
	// own is set for the owner's own job, and admission for a guest's.
	own       *Own
	peer      peer.ID
	admission *owner.Admission
	program   program
	dir       string
	// finished are results on their way back.
	finished *lease.Queue[*task]

	// files and viewSetup are set before the first gridlet of a brought program runs.
	files     *mirror.Mirror
	viewSetup view.Setup
	// shared is set before the first gridlet runs.
	shared []gridlet.Shared
	// readable holds the shared inputs.
	readable []string
	// checkShared, if they come from the cache, fails once they have been changed there.
	checkShared func() error
	copies      copies
	kept        kept

	mu    sync.Mutex
	terms lease.Terms
	// told is false until the first terms are on their way.
	told bool
	// allocation, once the submitter has given one, is the job's part of the lease's slots.
	allocation *int
	// width is 0 until Setup.
	width     int
	staggered bool
	terse     bool
	ready     bool
	tasks     map[int]*task
	queue     []*task
	// running is in order of start.
	running []*task
	idle    []*lane
	lanes   []*lane
	// fitting, if not 0, is the most slots that the owner's memory has proved to hold.
	fitting int
	// fullAt is when it last used all its slots; starvedAt, since when others have kept it from one.
	fullAt, starvedAt time.Time
	frozenAt          time.Time
	frozenFor         time.Duration
}

// task is one attempt, from its first message to its last.
type task struct {
	lease.Task
	id     int
	ctx    context.Context
	revoke context.CancelFunc
	saver  *saver
	// box is set while its command runs in a view. The session's lock guards it.
	box *sandbox.Box
	// receiver takes its inputs, and is nil once they are all here.
	receiver *lease.FileReceiver
	inputs   []gridlet.File
	// dir is its own folder, out of every guest's sight. Its files wait there before and after the run.
	dir string
	// slots is how much of the machine it is admitted for once it runs, and filled how much it keeps busy.
	slots, filled float64

	// stdin is set if it is Streamed.
	stdin *inflow
	// growth is set if its output goes back while it runs.
	growth *growth

	outcome    lease.Outcome
	outputs    []lease.File
	outputSize int64
	// contents are those of the outputs of a run in a view.
	contents       map[string]gridlet.Output
	stdout, stderr gridlet.Output
}

func (t *task) filesDir() string { return filepath.Join(t.dir, "files") }

// receive takes a message. One that was sent ahead of the answer waits for it, so a refused job stores nothing.
func (s *session) receive(message lease.Message, data []byte) {
	<-s.decided
	s.receiving.Lock()
	defer s.receiving.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	if err := s.handle(message, data); err != nil {
		s.end(err)
	}
}

// inPlace reports whether this is a job of the owner's that runs plain commands.
func (s *session) inPlace() bool { return s.own != nil && s.own.InPlace != nil }

// close waits for all that an ended session started, and removes its files.
func (s *session) close() error {
	s.receiving.Lock()
	defer s.receiving.Unlock()
	// Whatever is about to start a task holds the lock, and starts none after this.
	s.mu.Lock()
	s.queue = nil
	s.mu.Unlock()
	s.helpers.Wait()
	s.kept.shelve(s.donor)
	for _, t := range s.tasks {
		if t.receiver != nil {
			t.receiver.Discard()
		}
	}
	for _, l := range s.lanes {
		s.lessee.lanes.put(l, s.terms.Slots)
	}
	return sandbox.RemoveAll(s.dir)
}

func (s *session) handle(message lease.Message, data []byte) error {
	if message.Setup != nil {
		return s.setUp(*message.Setup)
	}
	if message.Allocation != nil {
		s.mu.Lock()
		s.allocation = message.Allocation
		s.dispatch()
		s.mu.Unlock()
	}
	if message.Task != nil {
		if err := s.open(message.Attempt, *message.Task); err != nil {
			return err
		}
	}
	s.mu.Lock()
	t := s.tasks[message.Attempt]
	s.mu.Unlock()
	switch {
	case t == nil:
	case message.Signal != 0:
		s.signal(t, syscall.Signal(message.Signal))
	case message.Revoke:
		s.drop(t)
	case message.Stdin:
		return s.takeStdin(t, data, message.End)
	case t.receiver == nil:
	case message.End:
		s.enqueue(t)
	default:
		if err := t.receiver.Take(message, data); err != nil {
			t.receiver.Discard()
			t.receiver = nil
			s.fail(t, fmt.Errorf("can't store its input: %w", err))
		}
	}
	return nil
}

func (s *session) setUp(setup lease.Setup) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.width != 0 {
		return errors.New("a second setup")
	}
	s.width, s.staggered, s.terse = max(1, setup.Width), setup.Staggered, setup.Terse
	if settings := s.donor.Owner.Settings(); setup.Keep && s.own == nil {
		// One job may not push all else out of the cache.
		s.kept.room.Store(int64(min(settings.Cache, settings.Scratch)) / 4)
	}
	if s.program.brought != (setup.View != nil) {
		return errors.New("the setup doesn't match the terms")
	}
	if s.own == nil && (setup.Shared != "" || setup.View != nil) {
		s.helpers.Go(func() { s.fetch(setup) })
		return nil
	}
	if s.own != nil {
		s.shared = s.own.Shared()
		for _, file := range s.shared {
			s.readable = append(s.readable, file.Path)
		}
	}
	s.ready = true
	return nil
}

func (s *session) open(id int, order lease.Task) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tasks[id] != nil || len(s.tasks) >= maxHeld {
		return fmt.Errorf("gridlet %d comes twice, or is past the limit of %d at once", id, maxHeld)
	}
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
	s.tasks[id] = t
	return nil
}

// enqueue takes a task whose inputs are all here.
func (s *session) enqueue(t *task) {
	arrived, err := t.receiver.Close()
	t.receiver, t.inputs = nil, arrived.Files
	if err == nil {
		err = s.program.permit(t.Command)
	}
	if err == nil && s.program.brought && t.Ticket == nil {
		err = errors.New("it has no ticket for the view")
	}
	if err != nil {
		s.fail(t, err)
		return
	}
	if len(t.inputs) > 0 && !t.Streamed {
		s.conn.Post(lease.Message{Attempt: t.id, Received: true})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files != nil {
		s.files.Prefetch(t.ctx, *t.Ticket)
	}
	s.queue = append(s.queue, t)
	s.dispatch()
}

func (s *session) fail(t *task, err error) {
	t.outcome = lease.Outcome{Fault: err.Error()}
	s.finished.Push(t)
}

// drop ends a task wherever it is. One that a lane or the sender has is reported by them.
func (s *session) drop(t *task) {
	t.revoke()
	s.mu.Lock()
	defer s.mu.Unlock()
	if at := slices.Index(s.queue, t); at >= 0 {
		s.queue = slices.Delete(s.queue, at, at+1)
		s.finished.Push(t)
	} else if t.receiver != nil {
		t.receiver.Discard()
		t.receiver = nil
		s.finished.Push(t)
	}
}

// dispatch starts queued tasks on free lanes. The caller holds the lock.
func (s *session) dispatch() {
	for {
		t := s.next()
		if t == nil {
			return
		}
		if len(s.idle) == 0 {
			l := s.lessee.lanes.take(s)
			s.lanes, s.idle = append(s.lanes, l), append(s.idle, l)
		}
		l := s.idle[len(s.idle)-1]
		s.idle = s.idle[:len(s.idle)-1]
		s.helpers.Go(func() { s.work(l, t) })
	}
}

// next takes the first queued task if it may run now. The caller holds the lock.
func (s *session) next() *task {
	defer s.inviteNext()
	s.noteFull()
	lanes, threads := s.capacity()
	if !s.ready || s.terms.Frozen || len(s.queue) == 0 || len(s.running) >= lanes || s.ctx.Err() != nil {
		s.starvedAt = time.Time{}
		return nil
	}
	t := s.queue[0]
	t.slots = float64(threads) / float64(max(1, s.terms.Overlap))
	if t.filled = t.slots; s.staggered {
		t.filled = float64(threads)
	}
	if s.own == nil && !s.lessee.gate.take(t.slots) {
		return nil
	}
	if s.own == nil && !s.donor.gate.take(t.slots) {
		s.lessee.gate.release(t.slots)
		if s.starvedAt.IsZero() {
			s.starvedAt = time.Now()
		}
		return nil
	}
	s.queue, s.running, s.starvedAt = s.queue[1:], append(s.running, t), time.Time{}
	return t
}

// work runs tasks on one lane for as long as there are any for it.
func (s *session) work(l *lane, t *task) {
	for t != nil {
		if err := l.run(t); err != nil {
			t.outcome, t.outputs = lease.Outcome{Fault: err.Error(), Elapsed: t.outcome.Elapsed}, nil
		}
		awaited := false
		if s.own == nil {
			s.donor.Favours.Gave(s.peer.String(), t.outcome.Elapsed.Seconds()*t.filled)
		}
		s.finished.Push(t)
		t.saver.finish()
		s.mu.Lock()
		if s.own == nil {
			awaited = s.lessee.gate.release(t.slots)
			awaited = s.donor.gate.release(t.slots) || awaited
		}
		s.running = slices.DeleteFunc(s.running, func(other *task) bool { return other == t })
		if t = s.next(); t == nil {
			s.idle = append(s.idle, l)
		}
		s.mu.Unlock()
		if awaited && t == nil {
			wake.Nudge(s.donor.wake)
		}
	}
}
