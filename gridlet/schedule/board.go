package schedule

import (
	"slices"

	"zing/gridlet"
)

// board says where each piece is: in the backlog, waiting, with a donor or settled. It holds no policy.
type board struct {
	*job
	times *estimator

	backlog    backlog
	waiting    []*piece // pieces that need a donor picked for them: retries, copies and checks
	unsettled  int      // units
	unverified int      // pieces
	made       int      // pieces that are out of the backlog, settled or not
	totalWork  float64
	doneWork   float64

	donors    map[string]*donor
	joined    []*donor // in order of joining, which keeps decisions repeatable
	available priorityQueue[*donor]
	expected  int
	owed      int // donors that --pieces still owes a piece

	attempts    map[int]*attempt
	lastAttempt int
	live        int // attempts that a donor holds
	decisions   []Decision
}

// addAllBut fills the backlog of a job that has finished some spans.
func (b *board) addAllBut(done []gridlet.Span) {
	next := 0
	for _, span := range slices.SortedFunc(slices.Values(done), func(a, b gridlet.Span) int { return a.From - b.From }) {
		b.addUnits(gridlet.Span{From: next, To: min(span.From, b.shape.Units)})
		next = max(next, span.To)
		b.made++
		b.doneWork += b.cost(span).CPU
	}
	b.totalWork += b.doneWork
	b.addUnits(gridlet.Span{From: next, To: b.shape.Units})
}

func (b *board) addUnits(span gridlet.Span) {
	if span.Len() <= 0 {
		return
	}
	gap := b.newPiece(span)
	b.backlog.put(gap)
	b.unsettled += span.Len()
	b.totalWork += gap.cost.CPU
}

// joinGaps makes one gap of those that touch, so that it can be cut anywhere.
func (b *board) joinGaps() {
	if b.isBag() || len(b.backlog.gaps) < 2 {
		return
	}
	gaps := slices.Clone(b.backlog.gaps)
	slices.SortFunc(gaps, func(p, q *piece) int { return p.span.From - q.span.From })
	gap := gaps[0]
	for _, next := range gaps[1:] {
		if gap.span.To != next.span.From {
			gap = next
			continue
		}
		for _, p := range []*piece{gap, next} {
			b.backlog.drop(p)
			b.forget(p)
		}
		gap = b.newPiece(gridlet.Span{From: gap.span.From, To: next.span.To})
		b.backlog.put(gap)
	}
}

// take removes the first so many units of a gap from the backlog.
func (b *board) take(gap *piece, units int) *piece {
	b.backlog.drop(gap)
	b.made++
	if units == gap.span.Len() {
		return gap
	}
	b.forget(gap)
	cut := gap.span.From + units
	b.backlog.put(b.newPiece(gridlet.Span{From: cut, To: gap.span.To}))
	return b.newPiece(gridlet.Span{From: gap.span.From, To: cut})
}

func (b *board) forget(p *piece) {
	for _, a := range p.former {
		delete(b.attempts, a.id)
	}
	p.former = nil
}

func (b *board) assign(p *piece, d *donor) {
	b.lastAttempt++
	a := &attempt{id: b.lastAttempt, piece: p, donor: d, held: true, assignedAt: b.now}
	b.attempts[a.id] = a
	b.live++
	p.live = append(p.live, a)
	d.queue = append(d.queue, a)
	b.reindex(d)
	b.decide(Assign, a)
}

// release takes an attempt off its donor.
func (b *board) release(a *attempt) {
	if !a.held {
		return
	}
	a.held = false
	b.times.addProgress(&a.donor.pace, a)
	b.live--
	a.piece.live = without(a.piece.live, a)
	a.piece.former = append(a.piece.former, a)
	a.donor.queue = without(a.donor.queue, a)
	a.donor.lastEnd = b.now
	b.reindex(a.donor)
}

func (b *board) revoke(a *attempt) {
	b.release(a)
	b.decide(Revoke, a)
}

// requeue puts a piece back to be assigned, unless another attempt at it is still going.
func (b *board) requeue(p *piece) {
	switch {
	case len(p.live) > 0:
	case p.pinned():
		b.await(p)
	default:
		b.stopWaiting(p)
		b.made--
		b.backlog.put(p)
	}
}

func (b *board) await(p *piece) {
	if !p.waiting {
		p.waiting = true
		b.waiting = append(b.waiting, p)
	}
}

func (b *board) stopWaiting(p *piece) {
	if p.waiting {
		p.waiting = false
		b.waiting = without(b.waiting, p)
	}
}

// settle ends a piece, as done or as failed.
func (b *board) settle(p *piece) {
	for len(p.live) > 0 {
		b.revoke(p.live[0])
	}
	b.forget(p)
	b.stopWaiting(p)
	if p.rank > 0 {
		b.backlog.drop(p)
		b.made++
	}
	for _, f := range p.failures {
		f.attempt.donor.unexplained--
		b.reindex(f.attempt.donor)
	}
	if p.verify {
		b.unverified--
		return
	}
	b.unsettled -= p.span.Len()
	b.doneWork += p.cost.CPU
}

func without[T comparable](list []T, x T) []T {
	if i := slices.Index(list, x); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}

func (b *board) usable(d *donor) bool { return d.willing() && d.ready && b.now >= d.backoffUntil }

// reindex must follow every change to a donor.
func (b *board) reindex(d *donor) {
	owed := b.pieces > 0 && d.willing() && d.accepted+d.failed+len(d.queue) == 0
	if owed && !d.owed {
		b.owed++
	} else if d.owed && !owed {
		b.owed--
	}
	d.owed = owed
	if b.usable(d) {
		b.available.put(d)
	} else {
		b.available.drop(d)
	}
}

// unrank empties the queue of donors, before all of their speeds change.
func (b *board) unrank() {
	b.available = b.available[:0]
	for _, d := range b.joined {
		d.rank = 0
	}
}

func (b *board) decide(kind Kind, a *attempt) {
	b.decisions = append(b.decisions, Decision{
		Kind: kind, Attempt: a.id, Donor: a.donor.ID, Span: a.piece.span, Verify: a.piece.verify,
	})
}

// hasRoom reports whether the user's limit allows another attempt, beside so many that go first.
func (b *board) hasRoom(first int) bool {
	return b.shape.MaxRunning == 0 || b.live+first < b.shape.MaxRunning
}

func (b *board) recallQueued(d *donor) {
	for _, a := range slices.Clone(d.queue) {
		if !a.started {
			b.revoke(a)
			b.requeue(a.piece)
		}
	}
}
