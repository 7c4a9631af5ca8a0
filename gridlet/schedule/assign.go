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
	// maxQueue bounds the tasks that wait on one donor.
	maxQueue = 128
)

// Why a donor with room was given nothing.
const (
	skipLate     = "its result would come back after the others have finished"
	skipCuts     = "more pieces would cost quality, and faster machines have them"
	skipReserved = "the remaining pieces are kept for other peers"
	skipFailures = "its failed pieces are being tried elsewhere first"
)

// assigner decides who gets how much of the backlog.
type assigner struct {
	*job
	times      *estimator
	board      *board
	projection *projection
}

// assignBacklog hands out the backlog, a piece at a time to the emptiest donor.
func (c *assigner) assignBacklog() {
	for c.board.backlog.units > 0 && len(c.board.available) > 0 && c.board.hasRoom(len(c.board.waiting)) {
		d := c.board.available[0]
		c.board.available.drop(d)
		if gap, units := c.portion(d); units > 0 {
			d.skipReason = ""
			c.board.assign(c.board.take(gap, units), d)
		}
	}
}

// portion returns how much of which gap a donor should get now.
func (c *assigner) portion(d *donor) (gap *piece, units int) {
	switch {
	case d.strikes >= strikesToBackoff && len(d.queue) > 0: // on probation
		return nil, 0
	case d.unexplained > 0 && d.unexplained+len(d.queue) >= c.depth(d):
		// Or a donor that fails everything at once would drain the backlog.
		d.skipReason = skipFailures
		return nil, 0
	case c.pieces > 0 && !d.owed && c.board.backlog.units <= c.board.owed+c.board.expected:
		d.skipReason = skipReserved
		return nil, 0
	case c.board.expected > 0 && !d.idle() && !d.measured:
		return nil, 0
	}
	gap = c.board.backlog.gaps[0]
	if !c.isBag() {
		return gap, c.cut(d, gap)
	}
	if c.wantsTask(d, gap) {
		return gap, 1
	}
	return nil, 0
}

// depth is how many attempts a donor should hold: those that run, and enough to follow them.
func (c *assigner) depth(d *donor) int {
	if c.shape.MaxRunning > 0 || c.shape.Adaptive {
		return d.Slots // One that waited would count against the limit, or miss a result.
	}
	if !c.isBag() || !d.measured {
		return 2 * d.Slots
	}
	each := c.shape.Startup + c.board.backlog.work/float64(c.board.backlog.units)/d.speed
	ahead := float64(d.Slots) * math.Ceil(queueTime/each)
	return d.Slots + max(d.Slots, int(min(ahead, maxQueue)))
}

// wantsTask reports whether a donor should get the next task of a bag.
func (c *assigner) wantsTask(d *donor, gap *piece) bool {
	if len(d.queue) >= c.depth(d) {
		return false
	}
	if d.owed || !c.times.informed && d.Bandwidth == 0 {
		return true
	}
	task := c.cost(gridlet.Span{From: gap.span.From, To: gap.span.From + 1})
	best := c.shape.Startup + task.CPU/max(c.projection.fastest, c.projection.slotSpeed(d))
	limit := max(c.projection.horizon-c.now, 0) + best + queueTime
	if !d.idle() {
		// Queues shrink toward the end, a slow donor's first.
		rounds := float64(len(d.queue)/d.Slots) + 0.5
		return rounds*(c.shape.Startup+task.CPU/c.projection.slotSpeed(d)) <= limit
	}
	// A donor that seems slow may only have drawn long tasks, so just its link can rule it out.
	if c.board.live > 0 && d.transferTime(task.Up+task.Down) > limit {
		d.skipReason = skipLate
		return false
	}
	return true
}

// ensureProgress overrides the estimates if they leave the job with nothing running.
func (c *assigner) ensureProgress() {
	if c.board.backlog.units == 0 || c.board.live > 0 || c.board.expected+c.board.owed > 0 {
		return
	}
	if i := slices.IndexFunc(c.board.joined, c.board.usable); i >= 0 {
		d, gap := c.board.joined[i], c.board.backlog.gaps[0]
		c.board.assign(c.board.take(gap, c.unitsFor(d, gap, c.board.backlog.work/float64(c.projection.piecesLeft()))), d)
	}
}
