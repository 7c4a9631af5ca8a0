package pool

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/circle"
	"zing/agent/donate"
	"zing/agent/lease"
	"zing/agent/view"
	"zing/gridlet"
	"zing/gridlet/schedule"
	"zing/gridlet/wake"
)

const (
	// maxMembers bounds the machines that one job asks.
	maxMembers = 1024
	// reachWait is how long a job holds work back for a peer that has not been reached.
	reachWait = time.Second
	// ProbeWait is how long it does so for one that is proving its app.
	ProbeWait = 20 * time.Second
)

// Request says which machines a job can use.
type Request struct {
	// Lease is what each is asked. The pool fills in Circle, Describe and View.
	Lease   lease.Request
	Circles []circle.Info
	// Here means that this machine may work too, as Own describes. InPlace means that it runs plain commands.
	Here, InPlace bool
	Own           donate.Own
	// Fingerprint gives that of the program here, which a donor's must equal. It may take a while.
	Fingerprint func() (string, error)
	// View, if set, is offered to the donors. OnlyView, if set, is why one that doesn't take it can't help.
	View         *view.View
	OnlyView     string
	Requirements *Requirements
	Urgency      schedule.Urgency
	// Allocation, if set, was reserved for the job.
	Allocation *Allocation
}

// PeerSet is the machines that one job has asked. It is safe for concurrent use.
type PeerSet struct {
	pool    *Pool
	request Request
	own     donate.Own
	since   time.Time
	ctx     context.Context
	stop    context.CancelFunc
	helpers sync.WaitGroup
	changed chan struct{}
	// inPlace counts the slots that plain commands fill here.
	inPlace atomic.Int64

	mu      sync.Mutex
	members []*member
	byID    map[string]*member
	// searching is true until the first look-up has ended, and granted from the first machine's yes.
	searching, granted bool
	// work is nil until Begin, and inputs unless it names shared ones.
	work   *Work
	inputs *sharedInputs
	share  share
}

// Recruit starts to ask machines. The caller closes the set.
func (p *Pool) Recruit(ctx context.Context, request Request) *PeerSet {
	request.Lease.Describe = request.Requirements != nil
	if request.View != nil {
		request.Lease.View = request.View.Needs()
	}
	s := &PeerSet{
		pool: p, request: request, own: request.Own, since: time.Now(),
		changed: make(chan struct{}, 1), byID: map[string]*member{}, searching: len(request.Circles) > 0,
	}
	s.ctx, s.stop = context.WithCancel(ctx)
	s.own.Shared = func() []gridlet.Shared {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.work.Shared
	}
	if request.InPlace {
		s.own.InPlace = func() int { return int(s.inPlace.Load()) }
	}
	if request.Here {
		s.add(p.config.Membership.Self(), "")
	}
	if s.searching {
		s.helpers.Go(func() { s.search(s.ctx) })
	}
	return s
}

// Close ends the job on every machine, and waits until nothing calls into it. The leases stay.
func (s *PeerSet) Close() {
	s.mu.Lock()
	s.stop()
	s.share.release()
	s.mu.Unlock()
	s.helpers.Wait()
}

func (s *PeerSet) add(id peer.ID, circle string) {
	key, membership := id.String(), s.pool.config.Membership
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID[key] != nil || len(s.members) >= maxMembers || s.ctx.Err() != nil {
		return
	}
	m := &member{
		set: s, peer: id, id: key, name: membership.Name(id), local: id == membership.Self(), circle: circle,
		since: time.Now(), again: make(chan struct{}, 1), why: "it has not answered yet",
	}
	s.byID[key], s.members = m, append(s.members, m)
	wake.Nudge(s.changed)
	if until, banned := s.pool.history.bannedUntil(key); banned {
		m.why = whyBanned(until)
		m.answered, m.refusal = true, &lease.Refusal{Why: m.why}
		return
	}
	s.helpers.Go(func() { m.maintain(s.ctx) })
}

// change applies something that the job should hear of.
func (s *PeerSet) change(apply func()) {
	s.mu.Lock()
	apply()
	s.mu.Unlock()
	wake.Nudge(s.changed)
}

// Changed has a value when Status may have news. Silence and the end of a wait show only when it is asked.
func (s *PeerSet) Changed() <-chan struct{} { return s.changed }

// Await waits for the machines that answer within patience of being asked, and for this one.
func (s *PeerSet) Await(ctx context.Context, patience time.Duration) (Status, error) {
	const recheck = 50 * time.Millisecond
	for {
		status := s.Status()
		herePending := slices.ContainsFunc(status.Machines, func(m Machine) bool { return m.Local && !m.Answered })
		if status.Pending == 0 || time.Since(s.since) > patience && !herePending {
			return status, nil
		}
		select {
		case <-s.changed:
		case <-time.After(recheck):
		case <-ctx.Done():
			return status, context.Cause(ctx)
		}
	}
}

// Start sends an attempt to its machine. It is revoked when ctx ends.
func (s *PeerSet) Start(ctx context.Context, attempt Attempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m := s.byID[attempt.Machine]; m.session != nil && m.sessions == attempt.Session {
		m.session.outbox.Push(&transfer{Attempt: attempt, ctx: ctx})
	}
}

// Occupy says how many slots the job fills here with plain commands, so that guests keep out of them.
func (s *PeerSet) Occupy(slots int) { s.inPlace.Store(int64(slots)) }

// Credit books a peer's accepted work, in the core-seconds that it would have taken here.
func (s *PeerSet) Credit(machine string, seconds float64) {
	s.pool.config.Favours.Received(machine, seconds)
}

// Ban shuts a peer that returned a wrong result out of later jobs, and takes away its credit.
func (s *PeerSet) Ban(machine string) error {
	return errors.Join(s.pool.history.ban(machine), s.pool.config.Favours.Forfeit(machine))
}

// Banned reports whether a machine's results are no longer trusted.
func (s *PeerSet) Banned(machine string) bool {
	_, banned := s.pool.history.bannedUntil(machine)
	return banned
}

// Remember keeps what the job has measured, with speeds for one slot, for later jobs to plan by.
func (s *PeerSet) Remember(donors []schedule.DonorStatus) {
	s.pool.history.remember(s.request.Lease.App, donors)
}
