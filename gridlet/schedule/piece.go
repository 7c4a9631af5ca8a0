package schedule

import (
	"slices"

	"zing/gridlet"
)

// A piece is a span that succeeds or fails as a whole. Unsettled pieces never overlap, and a piece forgets
// its attempts when it settles or changes its span: so each unit is accepted once.
type piece struct {
	span gridlet.Span
	cost gridlet.Cost
	// live attempts are held by a donor. Former ones were withdrawn or lost,
	// but a result that was already on its way is still accepted.
	live, former []*attempt
	failures     []failure
	verify       bool
	// here keeps it on the submitter, and committed marks one that runs in place.
	here, committed bool
	notOn           []string
	due             float64 // when it stops waiting for a machine in reserve
	waiting         bool
	rank            int
}

func (p *piece) before(q *piece) bool { return p.span.From < q.span.From }
func (p *piece) heapIndex() *int      { return &p.rank }

// pinned pieces keep their span, because what is known of them holds for that span alone.
func (p *piece) pinned() bool { return p.verify || p.here || len(p.failures) > 0 }

func (p *piece) runsOn(d *donor) bool {
	return slices.ContainsFunc(p.live, func(a *attempt) bool { return a.donor == d })
}

// An attempt is one piece given to one donor.
type attempt struct {
	id    int
	piece *piece
	donor *donor
	// A donor holds an attempt from Assign until it ends or is withdrawn.
	held, sent, started              bool
	assignedAt, sendingAt, startedAt float64
	// latest is its last report of progress. marks are earlier ones, ever further apart.
	latest report
	marks  []report
	// lateSince is when it began to look worth cutting again, or 0.
	lateSince float64
}

type report struct{ at, fraction float64 }

// backlog holds the work that no donor has, earliest first so that merging can keep up.
type backlog struct {
	gaps  priorityQueue[*piece]
	units int
	work  float64
}

func (p *backlog) put(gap *piece) {
	p.gaps.put(gap)
	p.units += gap.span.Len()
	p.work += gap.cost.CPU
}

func (p *backlog) drop(gap *piece) {
	p.gaps.drop(gap)
	p.units -= gap.span.Len()
	p.work = max(p.work-gap.cost.CPU, 0)
	if p.units == 0 {
		p.work = 0
	}
}

func (s *Scheduler) newPiece(span gridlet.Span) *piece {
	return &piece{span: span, cost: s.cost(span)}
}

func (s *Scheduler) addUnits(span gridlet.Span) {
	if span.Len() <= 0 {
		return
	}
	gap := s.newPiece(span)
	s.backlog.put(gap)
	s.unsettled += span.Len()
	s.totalWork += gap.cost.CPU
}

// joinGaps makes one gap of those that touch, so that it can be cut anywhere.
func (s *Scheduler) joinGaps() {
	if s.isBag() || len(s.backlog.gaps) < 2 {
		return
	}
	gaps := slices.Clone(s.backlog.gaps)
	slices.SortFunc(gaps, func(p, q *piece) int { return p.span.From - q.span.From })
	gap := gaps[0]
	for _, next := range gaps[1:] {
		if gap.span.To != next.span.From {
			gap = next
			continue
		}
		for _, p := range []*piece{gap, next} {
			s.backlog.drop(p)
			s.forget(p)
		}
		gap = s.newPiece(gridlet.Span{From: gap.span.From, To: next.span.To})
		s.backlog.put(gap)
	}
}

// take removes the first so many units of a gap from the backlog.
func (s *Scheduler) take(gap *piece, units int) *piece {
	s.backlog.drop(gap)
	s.made++
	if units == gap.span.Len() {
		return gap
	}
	s.forget(gap)
	cut := gap.span.From + units
	s.backlog.put(s.newPiece(gridlet.Span{From: cut, To: gap.span.To}))
	return s.newPiece(gridlet.Span{From: gap.span.From, To: cut})
}

func (s *Scheduler) forget(p *piece) {
	for _, a := range p.former {
		delete(s.attempts, a.id)
	}
	p.former = nil
}

func (s *Scheduler) assign(p *piece, d *donor) {
	s.lastAttempt++
	a := &attempt{id: s.lastAttempt, piece: p, donor: d, held: true, assignedAt: s.now}
	s.attempts[a.id] = a
	s.live++
	p.live = append(p.live, a)
	d.queue = append(d.queue, a)
	s.reindex(d)
	s.decide(Assign, a)
}

// release takes an attempt off its donor.
func (s *Scheduler) release(a *attempt) {
	if !a.held {
		return
	}
	a.held = false
	s.addProgress(&a.donor.pace, a)
	s.live--
	a.piece.live = without(a.piece.live, a)
	a.piece.former = append(a.piece.former, a)
	a.donor.queue = without(a.donor.queue, a)
	a.donor.lastEnd = s.now
	s.reindex(a.donor)
}

func (s *Scheduler) revoke(a *attempt) {
	s.release(a)
	s.decide(Revoke, a)
}

// requeue puts a piece back to be assigned, unless another attempt at it is still going.
func (s *Scheduler) requeue(p *piece) {
	switch {
	case len(p.live) > 0:
	case p.pinned():
		s.await(p)
	default:
		s.stopWaiting(p)
		s.made--
		s.backlog.put(p)
	}
}

func (s *Scheduler) await(p *piece) {
	if !p.waiting {
		p.waiting = true
		s.waiting = append(s.waiting, p)
	}
}

func (s *Scheduler) stopWaiting(p *piece) {
	if p.waiting {
		p.waiting = false
		s.waiting = without(s.waiting, p)
	}
}

// settle ends a piece, as done or as failed.
func (s *Scheduler) settle(p *piece) {
	for len(p.live) > 0 {
		s.revoke(p.live[0])
	}
	s.forget(p)
	s.stopWaiting(p)
	if p.rank > 0 {
		s.backlog.drop(p)
		s.made++
	}
	for _, f := range p.failures {
		f.attempt.donor.unexplained--
		s.reindex(f.attempt.donor)
	}
	if p.verify {
		s.unverified--
		return
	}
	s.unsettled -= p.span.Len()
	s.doneWork += p.cost.CPU
}

func without[T comparable](list []T, x T) []T {
	if i := slices.Index(list, x); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
