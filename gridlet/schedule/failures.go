package schedule

import (
	"math"
	"slices"
)

const (
	// failureQuorum is how many distinct donors must fail a piece for it to be the piece's fault.
	failureQuorum = 3
	// strikesToBackoff faults in a row make a donor back off, for a time in seconds that doubles with each further one.
	strikesToBackoff         = 2
	firstBackoff, maxBackoff = 5, 600
	// returnTimeout is how many seconds a failed piece waits for a proven donor to return.
	returnTimeout = 30
	// reserveTimeout is how many seconds a check, or a piece that peers could not host,
	// waits for a machine that is busy or away.
	reserveTimeout = 120
	// candidates bounds the donors compared when one is picked for a piece.
	candidates = 16
)

// retrier blames failures on a donor or on a piece, and finds another donor for a piece that waits.
type retrier struct {
	*job
	times      *estimator
	board      *board
	projection *projection
	// cursor is where among the donors the next search starts.
	cursor   int
	reserves bool
}

type failure struct {
	attempt *attempt
	kind    Failure
}

// handleFailure deals with a failed attempt that its donor no longer holds.
func (r *retrier) handleFailure(a *attempt, kind Failure) {
	d, p := a.donor, a.piece
	if kind == NeedsHere && p.verify {
		// A check is never run in place, so the submitter would only refuse it too.
		p.notOn = append(p.notOn, d.ID)
		r.board.requeue(p)
		return
	}
	if kind == NeedsHere {
		r.keepHere(p, d)
		return
	}
	if kind == Stale {
		r.board.requeue(p)
		return
	}
	if kind == Interrupted {
		if a.started {
			r.times.countLoss(d)
		}
		// A pause keeps a donor that drops all it gets from spinning.
		if r.now >= d.backoffUntil {
			d.backoffUntil = r.now + min(math.Ldexp(minTick, d.interruptions), firstBackoff)
			d.interruptions++
		}
		r.board.requeueRest(a)
		return
	}
	p.failures = append(p.failures, failure{a, kind})
	d.failed++
	d.unexplained++
	if kind == HostFault {
		r.strike(d)
	}
	if !p.verify {
		p.due = r.now + reserveTimeout
	}
	if kind == Final || kind == Exited && d.Local || p.failedDonors() >= failureQuorum && r.failuresConclusive(p) {
		r.giveUp(p)
		return
	}
	r.board.requeue(p)
}

// keepHere holds a piece to the submitter. Until it is done there, the donor that it came back from,
// if any, gets less work, or that one could turn the whole backlog into such pieces.
func (r *retrier) keepHere(p *piece, from *donor) {
	if p.here = true; from != nil && !from.Local {
		from.unexplained++
		p.failures = append(p.failures, failure{&attempt{donor: from}, NeedsHere})
	}
	r.board.requeue(p)
}

func (r *retrier) unpin() {
	pieces := slices.Clone(r.board.waiting)
	for _, d := range r.board.joined {
		for _, a := range d.queue {
			pieces = append(pieces, a.piece)
		}
	}
	for _, p := range pieces {
		if !p.here {
			continue
		}
		p.here = false
		p.failures = slices.DeleteFunc(p.failures, func(f failure) bool {
			if f.kind == NeedsHere {
				f.attempt.donor.unexplained--
				r.board.reindex(f.attempt.donor)
			}
			return f.kind == NeedsHere
		})
		if p.waiting {
			r.board.requeue(p)
		}
	}
}

// failuresConclusive reports whether a piece's failures can't all be put down to broken donors.
func (r *retrier) failuresConclusive(p *piece) bool {
	return !r.times.history.pace.known() || p.failedDonors() >= 2*failureQuorum || p.failedOnProven()
}

// blameExits strikes those that failed a piece which has now worked on another donor.
func (r *retrier) blameExits(p *piece, winner *donor) {
	for _, f := range p.failures {
		if f.kind == Exited && f.attempt.donor != winner {
			r.strike(f.attempt.donor)
		}
	}
}

func (r *retrier) strike(d *donor) {
	if r.now < d.backoffUntil && d.strikes >= strikesToBackoff {
		return // pieces that it held together count once
	}
	if d.strikes++; d.strikes >= strikesToBackoff {
		d.backoffUntil = r.now + min(math.Ldexp(firstBackoff, d.strikes-strikesToBackoff), maxBackoff)
	}
}

func (r *retrier) giveUp(p *piece) {
	decision := Decision{Kind: GiveUp, Span: p.span, Verify: p.verify}
	exited := false
	for _, f := range p.failures {
		if f.kind >= Exited || !exited {
			decision.Attempt, decision.Donor = f.attempt.id, f.attempt.donor.ID
			exited = f.kind >= Exited
		}
	}
	r.board.settle(p)
	r.board.decisions = append(r.board.decisions, decision)
}

func (p *piece) failedDonors() int {
	n := 0
	for i, f := range p.failures {
		if !slices.ContainsFunc(p.failures[:i], func(g failure) bool { return g.attempt.donor == f.attempt.donor }) {
			n++
		}
	}
	return n
}

func (p *piece) failedOnProven() bool {
	return slices.ContainsFunc(p.failures, func(f failure) bool { return f.attempt.donor.proven })
}

// unhosted reports whether only peers have failed a piece, and never by the app's exit.
func (p *piece) unhosted() bool {
	return !slices.ContainsFunc(p.failures, func(f failure) bool { return f.kind == Exited || f.attempt.donor.Local })
}

// tries counts a donor's failures at a piece, of which it is allowed two.
// An exit counts double: a host's fault may pass, but the app would say the same again.
func (p *piece) tries(d *donor) int {
	n := 0
	for _, f := range p.failures {
		if f.attempt.donor == d {
			if n++; f.kind == Exited {
				n++
			}
		}
	}
	return n
}

func (p *piece) allows(d *donor) bool {
	return p.tries(d) < 2 && !p.runsOn(d) && !slices.Contains(p.notOn, d.ID) &&
		!p.committed && (d.Local || !p.here) && (!d.InPlace || p.verify || p.mayTakeOver(d))
}

// mayTakeOver reports whether the runs of a piece are worth less than a fresh start on d, which would end them.
func (p *piece) mayTakeOver(d *donor) bool {
	return !slices.ContainsFunc(p.live, func(a *attempt) bool { return a.started && !a.donor.frozen && d.speed <= 2*a.donor.speed })
}

// placeWaiting gives each waiting piece to the best donor for it. Such a piece doesn't wait for
// a donor to ask, because the first to ask is the one that fails everything fastest.
func (r *retrier) placeWaiting() {
	if r.projection.events > 0 && len(r.board.waiting) > candidates && r.projection.willing == 0 {
		return
	}
	waiting := r.board.waiting
	r.board.waiting = nil
	for _, p := range waiting {
		p.waiting = false
		d, mayCome := r.pick(p)
		switch {
		case d != nil && !r.board.hasRoom(0):
			r.board.await(p)
		case d != nil:
			r.board.assign(p, d)
		case len(p.live) > 0:
		case mayCome:
			r.board.await(p)
		default:
			r.giveUp(p)
		}
	}
}

// pick returns a donor for a piece or, failing that, whether one may yet turn up.
func (r *retrier) pick(p *piece) (best *donor, mayCome bool) {
	compared, anyone, reserves := 0, false, r.reserves
	for range r.board.joined {
		r.cursor = (r.cursor + 1) % len(r.board.joined)
		d := r.board.joined[r.cursor]
		// One that has failed the piece is given no slots for it, but still counts as having been asked.
		anyone = anyone || d.willing() || d.present && d.Engaged && !p.allows(d) && p.tries(d) > 0
		if !d.willing() || !p.allows(d) {
			reserves = reserves || p.verify && !d.banned && p.allows(d)
			if d.present && !d.banned && p.allows(d) {
				reserves = true
				mayCome = mayCome || d.frozen && r.now < d.frozenAt+returnTimeout || !d.frozen && d.Engaged
			}
			continue
		}
		if !d.ready || r.now < d.backoffUntil && d.strikes < strikesToBackoff {
			mayCome = true
			continue
		}
		if best == nil || r.betterFor(p, d, best) {
			best = d
		}
		if compared++; compared == candidates {
			break
		}
	}
	provenMayReturn := !p.verify && !p.failedOnProven() && r.now < r.times.history.provenLeft+returnTimeout
	reserveMayCome := reserves && r.now < p.due && (p.verify || p.unhosted())
	return best, mayCome || !anyone || r.board.expected > 0 || provenMayReturn || reserveMayCome
}

// betterFor reports whether d is a better donor than e for a piece: more trusted, or else sooner.
func (r *retrier) betterFor(p *piece, d, e *donor) bool {
	if mine, theirs := p.distrust(d), p.distrust(e); mine != theirs {
		return mine < theirs
	}
	wait := func(d *donor) float64 { return float64(1+len(d.queue)/d.Slots) * r.times.runTime(p, d) }
	return wait(d) < wait(e)
}

func (p *piece) distrust(d *donor) int {
	switch {
	case p.tries(d) > 0:
		return 4
	case d.strikes > 0:
		return 3
	case d.proven:
		return 0
	case d.failed == 0:
		return 1
	}
	return 2
}
