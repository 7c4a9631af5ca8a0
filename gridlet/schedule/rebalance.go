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

// A straggler is an attempt and the time at which its piece should be done.
type straggler struct {
	attempt *attempt
	end     float64
}

// rebalance moves work that is already out: from stuck donors, and from late ones to idle ones.
func (s *Scheduler) rebalance() {
	var idle []*donor
	for _, d := range s.joined {
		if s.usable(d) && d.idle() && d.strikes == 0 && (d.proven || d.failed == 0) {
			idle = append(idle, d)
		}
	}
	slices.SortStableFunc(idle, func(d, e *donor) int { return cmp.Compare(e.speed, d.speed) })

	stragglers, copies := s.stragglers(len(idle) > 0)
	for _, l := range stragglers {
		a := l.attempt
		switch {
		case !a.held || a.piece.committed || s.exempt(a):
		case s.worthStopping(l, idle), s.worthRecutting(l):
			s.history.recuts++
			s.revoke(a)
			if s.requeueRest(a) {
				s.made++ // This cut was a choice, so it counts against the job's.
			}
			idle = nil
			s.review()
		case s.speculate(l, &idle):
		case s.stuck(a) && (a.donor.frozen || len(a.piece.live) == 1 && copies <= s.projection.willing/donorsPerCopy):
			copies++
			// It is never killed for slowness: it may be a long task, and the copy will tell.
			s.await(a.piece)
		}
	}
	s.placeWaiting()
	s.assignBacklog()
	s.ensureProgress()
}

// stragglers lists the best attempt at each piece that may need help, the latest first,
// and counts the pieces that have copies.
func (s *Scheduler) stragglers(helpIsIdle bool) (list []straggler, copied int) {
	shared := map[*piece]int{}
	for _, d := range s.joined {
		if len(d.queue) == 0 {
			continue
		}
		s.forecast(d, func(a *attempt, end float64) {
			l := straggler{a, end}
			if len(a.piece.live) > 1 {
				if i, seen := shared[a.piece]; seen {
					if other := list[i].attempt.donor; other.frozen && !d.frozen || other.frozen == d.frozen && end < list[i].end {
						list[i] = l
					}
					return
				}
				shared[a.piece] = len(list)
			} else if !helpIsIdle && !s.stuck(a) && !s.worthRecutting(l) {
				return
			}
			list = append(list, l)
		})
	}
	slices.SortStableFunc(list, func(a, b straggler) int { return cmp.Compare(b.end, a.end) })
	return list, len(shared)
}

// exempt reports whether an attempt is its donor's chance at the result that --pieces promises.
func (s *Scheduler) exempt(a *attempt) bool {
	d := a.donor
	return s.pieces > 0 && d.accepted == 0 && d.queue[0] == a && !d.frozen && !s.stuck(a) && !s.longSilent(a.piece)
}

func (s *Scheduler) stuck(a *attempt) bool {
	d := a.donor
	if d.frozen {
		// The more it has done, the longer it is worth waiting for.
		return s.now-d.frozenAt > min(d.frozenAt-a.startedAt, returnTimeout)
	}
	sign := max(a.startedAt, a.latest.at)
	if !a.started {
		if d.queue[0] != a {
			return false
		}
		sign = max(a.assignedAt, d.lastEnd, d.linkFree) + stuckFactor*d.transferTime(a.piece.cost.Up)
	}
	if s.now-sign < minStuck || !s.history.pace.known() {
		return false
	}
	usual := s.history.pace.rate()
	if d.measured {
		usual = min(usual, d.speed)
	}
	return s.now-sign > max(stuckFactor*(s.shape.Startup+a.piece.cost.CPU/usual), 2*s.history.longest)
}

// worthRecutting reports whether the job would finish sooner if a piece were thrown away and shared
// out again. That takes evidence: its progress, or a freeze.
func (s *Scheduler) worthRecutting(l straggler) bool {
	a, o := l.attempt, &s.projection
	p, d := a.piece, a.donor
	if p.pinned() || len(p.live) > 1 || p.span.Len() < 2*s.minUnits() || o.rate == 0 {
		return false
	}
	if s.shape.MaxPieces > 0 && s.made+len(s.backlog.gaps) >= max(s.shape.MaxPieces, s.pieces) {
		return false
	}
	if d.frozen {
		return s.stuck(a)
	}
	// A piece whose start can be kept runs on until a slot is free for its rest.
	if s.salvage != nil || s.history.recuts >= recutsPerDonor*len(s.joined) || o.willing < 2 {
		return false
	}
	rate, known := s.progressRate(a)
	if !known {
		return false
	}
	// The piece, not the donor, may be what is slow, so a small gain is not enough.
	work := max(p.cost.CPU, d.speed/rate)
	if d.pace.known() {
		work = max(work, d.pace.rate()/rate)
	}
	again := max(o.horizon-s.now, 0) + s.shape.Startup + work/o.rate
	if l.end-s.now <= (1.2+s.speedError()/2)*again+minGain {
		a.lateSince = 0
		return false
	}
	// Early reports mislead, those of other donors too, so it must look late for a while.
	a.lateSince = cmp.Or(a.lateSince, s.now)
	return s.now-a.lateSince >= min(max((a.lateSince-a.startedAt)/2, 1), again/8)
}

// speculate gives a late piece to the fastest idle donor that would return it sooner:
// it moves if it is still queued, and is copied if it runs.
func (s *Scheduler) speculate(l straggler, idle *[]*donor) bool {
	a, p := l.attempt, l.attempt.piece
	i := slices.IndexFunc(*idle, p.allows)
	if i < 0 {
		return false
	}
	d := (*idle)[i]
	there, here := s.turnaround(p, d), l.end-s.now
	queued := !a.started && slices.Index(a.donor.queue, a) >= a.donor.Slots
	switch {
	case queued && there < here:
		s.revoke(a)
	case queued && s.isBag() && there < here+s.runTime(p, d)/2:
		// Tasks vary, so a free slot now beats one that should soon be free.
		s.revoke(a)
	case !queued && s.worthCopying(a, there, here):
	default:
		return false
	}
	s.stopWaiting(p)
	s.assign(p, d)
	if !d.idle() {
		*idle = slices.Delete(*idle, i, i+1)
	}
	return true
}

func (s *Scheduler) worthCopying(a *attempt, there, here float64) bool {
	if a.donor.frozen {
		return there < here || s.stuck(a)
	}
	likelySooner := s.projection.informed && 1.2*there+minGain < here
	return likelySooner && len(a.piece.live) < maxCopies || s.longSilent(a.piece)
}

func (s *Scheduler) longSilent(p *piece) bool {
	return !slices.ContainsFunc(p.live, func(a *attempt) bool {
		wait := math.Ldexp(max(longSilence, 2*s.history.longest, p.cost.CPU), len(p.live))
		return s.now-max(a.assignedAt, a.startedAt, a.latest.at) < wait
	})
}
