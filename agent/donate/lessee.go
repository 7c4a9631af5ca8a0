package donate

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/lease"
	"zing/gridlet/wake"
)

// lessee is the donor's end of one lease: the slots of one submitter, and its jobs.
type lessee struct {
	donor *Donor
	conn  *lease.Conn
	peer  peer.ID
	// own is set for the owner's lease.
	own func(number int) *Own
	// gate keeps a guest's jobs together within the lease's slots.
	gate  gate
	lanes spareLanes
	// slots is what the lease was last granted. The donor's lock guards it.
	slots int

	mu       sync.Mutex
	sessions map[int]*session
	// admitted are the sessions that have terms, oldest first.
	admitted []*session
}

// serve hands each message to its job, until the lease ends and all its jobs have.
func (l *lessee) serve() {
	ctx, stop := context.WithCancel(l.donor.ctx)
	var running sync.WaitGroup
	defer l.lanes.close()
	defer running.Wait()
	defer stop()
	running.Go(func() { l.conn.KeepAlive(ctx, lease.DonorBeat) })
	for {
		message, data, err := l.conn.Receive()
		if err != nil {
			return
		}
		l.mu.Lock()
		s, full := l.sessions[message.Job], len(l.sessions) >= maxJobs
		l.mu.Unlock()
		switch {
		case s != nil && message.Close:
			s.end(nil)
		case s != nil:
			s.intake.receive(message, data)
		case message.Request == nil:
		case full:
			l.conn.Channel(message.Job).Send(lease.Message{Refusal: &lease.Refusal{Why: "it has too many jobs of this machine's", Passing: true}})
		default:
			s := l.open(ctx, message.Job)
			running.Go(func() { l.run(s, message.Job, *message.Request) })
		}
	}
}

func (l *lessee) open(ctx context.Context, number int) *session {
	s := &session{donor: l.donor, lessee: l, conn: l.conn.Channel(number), peer: l.peer, dir: l.donor.newScratch(), tasks: taskTable{byID: map[int]*task{}}}
	s.intake = intake{session: s, decided: make(chan struct{})}
	s.queue = runQueue{session: s, terms: terms{conn: s.conn}}
	s.results = resultSender{session: s, finished: lease.NewQueue[*task]()}
	if l.own != nil {
		s.own = l.own(number)
	}
	s.ctx, s.end = context.WithCancelCause(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sessions[number] = s
	return s
}

// newScratch names a folder that doesn't exist yet.
func (d *Donor) newScratch() string { return filepath.Join(d.Home.Scratch(), rand.Text()[:12]) }

// run takes a job from its request to its end, and says why if this side ended it.
func (l *lessee) run(s *session, number int, request lease.Request) {
	d := l.donor
	leave, err := d.admit(s, request)
	if err != nil {
		s.end(err)
	} else {
		defer leave()
		d.reshare(func() { l.change(func() { l.admitted = append(l.admitted, s) }) })
		wake.Nudge(d.wake)
		wake.Nudge(d.arrivals)
	}
	close(s.intake.decided)
	s.results.run()

	if cause := context.Cause(s.ctx); !errors.Is(cause, context.Canceled) {
		refusal, ok := errors.AsType[*lease.Refusal](cause)
		if !ok {
			refusal = &lease.Refusal{Why: cause.Error(), Passing: true}
		}
		s.conn.Send(lease.Message{Refusal: refusal})
	}
	d.warn("remove a job's files", s.close())
	d.reshare(func() {
		l.change(func() {
			delete(l.sessions, number)
			l.admitted = slices.DeleteFunc(l.admitted, func(other *session) bool { return other == s })
		})
	})
	wake.Nudge(d.guestLeft)
}

func (l *lessee) change(apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply()
}

func (l *lessee) jobs() []*session {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.admitted)
}

// endIfIdle ends a guest's lease that has no job, so that its submitter no longer counts on the terms that it last had.
func (l *lessee) endIfIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.own == nil && len(l.sessions) == 0 {
		l.conn.Close()
	}
}

// spareLanes keeps the sandboxes of a lease's ended jobs for its next ones.
type spareLanes struct {
	mu    sync.Mutex
	lanes []*lane
}

// take returns a lane for a job, with a sandbox ready if an earlier job of the same program left one.
func (p *spareLanes) take(s *session) *lane {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := slices.IndexFunc(p.lanes, func(l *lane) bool { return l.session.program.sameFile(s.program) })
	if at < 0 {
		return &lane{session: s, dir: s.donor.newScratch()}
	}
	l := p.lanes[at]
	l.session, p.lanes = s, slices.Delete(p.lanes, at, at+1)
	return l
}

// put takes an ended job's lane. It is kept if it holds nothing of that job, up to one for each slot.
func (p *spareLanes) put(l *lane, slots int) {
	if !l.isClean() {
		l.remove()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.lanes = append(p.lanes, l); len(p.lanes) > slots; p.lanes = p.lanes[1:] {
		p.lanes[0].remove()
	}
}

func (p *spareLanes) close() {
	for _, l := range p.lanes {
		l.remove()
	}
}
