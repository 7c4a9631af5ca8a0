package schedule

import (
	"cmp"
	"math"
	"slices"
)

const (
	// maxCopies bounds the attempts at one piece that run at once.
	maxCopies = 3
	// longSilence, in seconds, is reason enough for a copy. It doubles with each.
	longSilence = 300
	// donorsPerCopy bounds the copies that go ahead of fresh work, since many tasks may just be long.
	donorsPerCopy = 8
	// An attempt is stuck after this many times its expected length with no sign of life,
	// and never in under minStuck seconds.
	stuckFactor, minStuck = 5, 10
	// minGain is the seconds that a copy or a new cut must save.
	minGain = 0.25
	// recutsPerDonor keeps a job whose estimates never settle from throwing work away for ever.
	recutsPerDonor = 4
)

// rebalancer looks after the work that is already out.
type rebalancer struct {
	*job
	times      *estimator
	board      *board
	projection *projection
	assigner   *assigner
	retrier    *retrier
	// recuts counts the pieces that it has stopped.
	recuts int
}

// A straggler is an attempt and the time at which its piece should be done.
type straggler struct {
	attempt *attempt
	end     float64
}

// rebalance moves work that is already out: from stuck donors, and from late ones to idle ones.
func (r *rebalancer) rebalance() {
	var idle []*donor
	for _, d := range r.board.joined {
		if r.board.usable(d) && d.idle() && d.strikes == 0 && (d.proven || d.failed == 0) {
			idle = append(idle, d)
		}
	}
	slices.SortStableFunc(idle, func(d, e *donor) int { return cmp.Compare(e.speed, d.speed) })

	stragglers, copies := r.stragglers(len(idle) > 0)
	for _, l := range stragglers {
		a := l.attempt
		switch {
		case !a.held || a.piece.committed || r.exempt(a):
		case r.worthStopping(l, idle), r.worthRecutting(l):
			r.recuts++
			r.board.revoke(a)
			if r.board.requeueRest(a) {
				r.board.made++ // This cut was a choice, so it counts against the job's.
			}
			idle = nil
			r.projection.review()
		case r.speculate(l, &idle):
		case r.stuck(a) && (a.donor.frozen || len(a.piece.live) == 1 && copies <= r.projection.willing/donorsPerCopy):
			copies++
			// It is never killed for slowness: it may be a long task, and the copy will tell.
			r.board.await(a.piece)
		}
	}
	r.retrier.placeWaiting()
	r.assigner.assignBacklog()
	r.assigner.ensureProgress()
}

// stragglers lists the best attempt at each piece that may need help, the latest first,
// and counts the pieces that have copies.
func (r *rebalancer) stragglers(helpIsIdle bool) (list []straggler, copied int) {
	shared := map[*piece]int{}
	for _, d := range r.board.joined {
		if len(d.queue) == 0 {
			continue
		}
		r.times.forecast(d, func(a *attempt, end float64) {
			l := straggler{a, end}
			if len(a.piece.live) > 1 {
				if i, seen := shared[a.piece]; seen {
					if other := list[i].attempt.donor; other.frozen && !d.frozen || other.frozen == d.frozen && end < list[i].end {
						list[i] = l
					}
					return
				}
				shared[a.piece] = len(list)
			} else if !helpIsIdle && !r.stuck(a) && !r.worthRecutting(l) {
				return
			}
			list = append(list, l)
		})
	}
	slices.SortStableFunc(list, func(a, b straggler) int { return cmp.Compare(b.end, a.end) })
	return list, len(shared)
}

// exempt reports whether an attempt is its donor's chance at the result that --pieces promises.
func (r *rebalancer) exempt(a *attempt) bool {
	d := a.donor
	return r.pieces > 0 && d.accepted == 0 && d.queue[0] == a && !d.frozen && !r.stuck(a) && !r.longSilent(a.piece)
}

func (r *rebalancer) stuck(a *attempt) bool {
	d := a.donor
	if d.frozen {
		// The more it has done, the longer it is worth waiting for.
		return r.now-d.frozenAt > min(d.frozenAt-a.startedAt, returnTimeout)
	}
	sign := max(a.startedAt, a.latest.at)
	if !a.started {
		if d.queue[0] != a {
			return false
		}
		sign = max(a.assignedAt, d.lastEnd, d.linkFree) + stuckFactor*d.transferTime(a.piece.cost.Up)
	}
	if r.now-sign < minStuck || !r.times.history.pace.known() {
		return false
	}
	usual := r.times.history.pace.rate()
	if d.measured {
		usual = min(usual, d.speed)
	}
	return r.now-sign > max(stuckFactor*(r.shape.Startup+a.piece.cost.CPU/usual), 2*r.times.history.longest)
}

// worthRecutting reports whether the job would finish sooner if a piece were thrown away and shared
// out again. That takes evidence: its progress, or a freeze.
func (r *rebalancer) worthRecutting(l straggler) bool {
	a := l.attempt
	p, d := a.piece, a.donor
	if p.pinned() || len(p.live) > 1 || p.span.Len() < 2*r.projection.minUnits() || r.projection.rate == 0 {
		return false
	}
	if r.shape.MaxPieces > 0 && r.board.made+len(r.board.backlog.gaps) >= max(r.shape.MaxPieces, r.pieces) {
		return false
	}
	if d.frozen {
		return r.stuck(a)
	}
	// A piece whose start can be kept runs on until a slot is free for its rest.
	if r.salvage != nil || r.recuts >= recutsPerDonor*len(r.board.joined) || r.projection.willing < 2 {
		return false
	}
	rate, known := r.times.progressRate(a)
	if !known {
		return false
	}
	// The piece, not the donor, may be what is slow, so a small gain is not enough.
	work := max(p.cost.CPU, d.speed/rate)
	if d.pace.known() {
		work = max(work, d.pace.rate()/rate)
	}
	again := max(r.projection.horizon-r.now, 0) + r.shape.Startup + work/r.projection.rate
	if l.end-r.now <= (1.2+r.times.speedError()/2)*again+minGain {
		a.lateSince = 0
		return false
	}
	// Early reports mislead, those of other donors too, so it must look late for a while.
	a.lateSince = cmp.Or(a.lateSince, r.now)
	return r.now-a.lateSince >= min(max((a.lateSince-a.startedAt)/2, 1), again/8)
}

// speculate gives a late piece to the fastest idle donor that would return it sooner:
// it moves if it is still queued, and is copied if it runs.
func (r *rebalancer) speculate(l straggler, idle *[]*donor) bool {
	a, p := l.attempt, l.attempt.piece
	i := slices.IndexFunc(*idle, p.allows)
	if i < 0 {
		return false
	}
	d := (*idle)[i]
	there, here := r.times.turnaround(p, d), l.end-r.now
	queued := !a.started && slices.Index(a.donor.queue, a) >= a.donor.Slots
	switch {
	case queued && there < here:
		r.board.revoke(a)
	case queued && r.isBag() && there < here+r.times.runTime(p, d)/2:
		// Tasks vary, so a free slot now beats one that should soon be free.
		r.board.revoke(a)
	case !queued && r.worthCopying(a, there, here):
	default:
		return false
	}
	r.board.stopWaiting(p)
	r.board.assign(p, d)
	if !d.idle() {
		*idle = slices.Delete(*idle, i, i+1)
	}
	return true
}

func (r *rebalancer) worthCopying(a *attempt, there, here float64) bool {
	if a.donor.frozen {
		return there < here || r.stuck(a)
	}
	likelySooner := r.times.informed && 1.2*there+minGain < here
	return likelySooner && len(a.piece.live) < maxCopies || r.longSilent(a.piece)
}

func (r *rebalancer) longSilent(p *piece) bool {
	return !slices.ContainsFunc(p.live, func(a *attempt) bool {
		wait := math.Ldexp(max(longSilence, 2*r.times.history.longest, p.cost.CPU), len(p.live))
		return r.now-max(a.assignedAt, a.startedAt, a.latest.at) < wait
	})
}

// worthStopping reports whether a running piece should end where it is, for idle donors to share the rest.
func (r *rebalancer) worthStopping(l straggler, idle []*donor) bool {
	a := l.attempt
	p, d := a.piece, a.donor
	if r.salvage == nil || !a.started || p.pinned() || len(p.live) > 1 {
		return false
	}
	if d.frozen {
		return len(idle) > 0 || r.stuck(a)
	}
	rate, known := r.times.progressRate(a)
	units := float64(p.span.Len())
	finished := max(a.latest.fraction*units-float64(r.shape.Lead), 0)
	if !known || len(idle) == 0 || r.board.backlog.units > 0 || r.recuts >= recutsPerDonor*len(r.board.joined) {
		return false
	}
	cuts := int(units-finished) / r.projection.minUnits()
	if r.shape.MaxPieces > 0 {
		cuts = min(cuts, max(r.shape.MaxPieces, r.pieces)-r.board.made)
	}
	// Speeds are in multiples of its own donor's, the fastest first.
	speeds := []float64{1}
	for _, other := range idle {
		for range other.Slots - len(other.queue) {
			speeds = append(speeds, other.speed/d.speed)
		}
	}
	slices.SortFunc(speeds, func(a, b float64) int { return cmp.Compare(b, a) })
	together := 0.0
	for _, speed := range speeds[:max(0, min(cuts, len(speeds)))] {
		together += speed
	}
	rest := 1 - finished/units
	again := r.times.startup(d) + rest*r.times.uploadTime(p, idle[0]) + (rest/rate+unsentTime)/together
	return (1+r.times.speedError())*again+minGain < l.end-r.now
}
