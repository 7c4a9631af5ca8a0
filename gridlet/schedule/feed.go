package schedule

import (
	"math"
	"slices"

	"zing/gridlet"
)

const (
	// queueTime is the seconds of short tasks that a slot keeps in hand, to hide
	// the time that results take to be stored and new tasks to arrive.
	queueTime = 0.1
	// deepestQueue bounds the tasks that wait on one donor.
	deepestQueue = 128
)

// Why a donor with room was given nothing.
const (
	passedLate     = "its result would come back after the others have finished"
	passedCuts     = "more pieces would cost quality, and faster machines have them"
	passedReserved = "the remaining pieces are kept for other peers"
	passedDoubts   = "its failed pieces are being tried elsewhere first"
)

// feed hands out the pool, a piece at a time to the emptiest donor.
func (s *Scheduler) feed() {
	for s.pool.units > 0 && len(s.hungry) > 0 {
		d := s.hungry[0]
		s.hungry.drop(d)
		if gap, units := s.portion(d); units > 0 {
			d.passed = ""
			s.assign(s.take(gap, units), d)
		}
	}
}

// portion returns how much of which gap a donor should get now.
func (s *Scheduler) portion(d *donor) (gap *piece, units int) {
	switch {
	case d.strikes >= strikesToRest && len(d.queue) > 0: // on probation
		return nil, 0
	case d.doubts > 0 && d.doubts+len(d.queue) >= s.depth(d):
		// Or a donor that fails everything at once would drain the pool.
		d.passed = passedDoubts
		return nil, 0
	case s.pieces > 0 && !d.owed && s.pool.units <= s.owed+s.expected:
		d.passed = passedReserved
		return nil, 0
	case s.expected > 0 && !d.idle() && !d.measured:
		return nil, 0
	}
	gap = s.pool.gaps[0]
	if !s.isBag() {
		return gap, s.cut(d, gap)
	}
	if s.wantsTask(d, gap) {
		return gap, 1
	}
	return nil, 0
}

// depth is how many attempts a donor should hold: those that run, and enough to follow them.
func (s *Scheduler) depth(d *donor) int {
	if !s.isBag() || !d.measured {
		return 2 * d.Slots
	}
	each := s.shape.Startup + s.pool.work/float64(s.pool.units)/d.speed
	ahead := float64(d.Slots) * math.Ceil(queueTime/each)
	return d.Slots + max(d.Slots, int(min(ahead, deepestQueue)))
}

// wantsTask reports whether a donor should get the next task of a bag.
func (s *Scheduler) wantsTask(d *donor, gap *piece) bool {
	o := &s.outlook
	if len(d.queue) >= s.depth(d) {
		return false
	}
	if d.owed || !o.informed && d.Bandwidth == 0 {
		return true
	}
	task := s.cost(gridlet.Span{From: gap.span.From, To: gap.span.From + 1})
	best := s.shape.Startup + task.CPU/max(o.fastest, s.laneSpeed(d))
	limit := max(o.horizon-s.now, 0) + best + queueTime
	if !d.idle() {
		// Queues shrink toward the end, a slow donor's first.
		rounds := float64(len(d.queue)/d.Slots) + 0.5
		return rounds*(s.shape.Startup+task.CPU/s.laneSpeed(d)) <= limit
	}
	// A donor that seems slow may only have drawn long tasks, so just its link can rule it out.
	if s.live > 0 && d.transferTime(task.Up+task.Down) > limit {
		d.passed = passedLate
		return false
	}
	return true
}

// ensureProgress overrides the estimates if they leave the job with nothing running.
func (s *Scheduler) ensureProgress() {
	if s.pool.units == 0 || s.live > 0 || s.expected+s.owed > 0 {
		return
	}
	if i := slices.IndexFunc(s.roster, s.usable); i >= 0 {
		d, gap := s.roster[i], s.pool.gaps[0]
		s.assign(s.take(gap, s.unitsFor(d, gap, s.pool.work/float64(s.piecesLeft()))), d)
	}
}
