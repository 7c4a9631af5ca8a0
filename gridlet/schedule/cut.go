package schedule

import (
	"math"
	"slices"
	"sort"

	"zing/gridlet"
)

const (
	// A piece is a part of its slot's share of what remains: the rest is kept to make up for errors.
	// Where the speed is a guess it gets guessedPart, and where it is measured at least measuredPart.
	guessedPart, measuredPart = 0.3, 0.5
	// growth bounds a piece, as a multiple of the work on which its speed was measured.
	growth = 2
	// idlePart is how much of an error in the length of a last piece the others spend waiting.
	idlePart = 0.7
	// lastPart is what the last round is left with when few cuts are left.
	lastPart = 0.25
	// worthwhile is how many times its overhead a piece must run to be worth a cut.
	worthwhile = 2
	// pieceOverhead is the seconds that any piece costs beyond the app's own start.
	pieceOverhead = 0.03
	// tolerableStall is the part of the time left for which a slot may wait for its input,
	// and longestStall the same when few cuts are left.
	tolerableStall, longestStall = 0.02, 0.1
	// longTransfer is the seconds of sending that are worth hiding before anything is known of a donor's speed.
	longTransfer = 1
	// cautiousBandwidth, in bytes a second, sizes the first piece on an unknown link.
	cautiousBandwidth = 4e6
)

// cut returns how many units of a gap a donor should get now, if any. Cutting as late
// as the transfer allows means cutting with the best knowledge of everyone's speed.
func (c *assigner) cut(d *donor, gap *piece) int {
	if len(d.queue) >= c.depth(d) {
		return 0
	}
	free := slices.Min(c.times.forecast(d, nil))
	share := (c.projection.horizon - free - c.times.startup(d)) * c.projection.slotSpeed(d)
	if !d.owed && (d.planned == 0 || share <= 0) {
		if d.skipReason = skipLate; share > 0 && c.shape.MaxPieces > 0 {
			d.skipReason = skipCuts
		}
		return 0
	}
	units := c.unitsFor(d, gap, c.pieceWork(d, gap, share, free))
	p := c.newPiece(gridlet.Span{From: gap.span.From, To: gap.span.From + units})
	upload := c.times.uploadTime(p, d)
	if !d.idle() {
		early := free-c.now > 1.5*c.times.prefetchTime(p, d)+2*c.projection.tick+queueTime
		if !d.measured {
			// With only the hint to go by, cutting early is worth it just to keep a slow link busy.
			early = c.shape.Streamed || upload < longTransfer || !d.queue[len(d.queue)-1].sent && !d.queue[len(d.queue)-1].started
		}
		if early {
			return 0
		}
	}
	d.planned--
	return units
}

// pieceWork sizes the next piece of a slot that falls free at a time and has a share of the backlog.
func (c *assigner) pieceWork(d *donor, gap *piece, share, free float64) float64 {
	planned := float64(max(len(c.projection.planned), 1))
	rounds := float64(c.projection.slotsAffordable()) / planned
	if rounds <= 1 {
		return share
	}
	if !c.times.informed {
		rounds += float64(c.board.live) / planned // so that the first round is cut evenly
	}
	bandwidth := d.bandwidth()
	if !d.link.known() && d.Bandwidth == 0 && !d.Local {
		bandwidth = cautiousBandwidth
	}
	work := min(c.trustedWork(d, share), c.safeTime(d)*d.speed, c.deliverableWork(gap, bandwidth, free, tolerableStall))
	if rounds < 3 && !c.times.informed {
		work = max(work, min(share*(1-lastPart), c.deliverableWork(gap, d.bandwidth(), free, longestStall)))
	}

	// With few cuts left, pieces must be large enough to get through the backlog.
	floor := share / rounds
	if !d.measured && !d.link.known() && rounds >= 2.5 {
		floor /= 2
	}
	// A piece must be worth its start, and so must what it leaves of the share.
	overhead := (c.times.startup(d) + pieceOverhead) * d.speed
	shortest := gap.cost.CPU * float64(c.projection.minUnits()) / float64(gap.span.Len())
	least := max(worthwhile*overhead, shortest)
	sureEnough := d.measured && idlePart*c.times.speedError()*share < overhead && share <= c.safeTime(d)*d.speed
	if share < 2.5*least || sureEnough {
		return share
	}
	return min(max(work, floor, least), share-1.4*least)
}

// trustedWork is as much of a share as what is known of a donor's speed can be trusted with.
func (c *assigner) trustedWork(d *donor, share float64) float64 {
	if !d.measured {
		return share * guessedPart
	}
	part := max(1-c.times.speedError(), measuredPart)
	if c.shape.Uneven {
		part = measuredPart
	}
	// A speed seen on a little of the job may not hold for much more.
	return min(share*part, max(share*guessedPart, growth*d.pace.amount/float64(d.Slots)))
}

// deliverableWork is how much of a gap can reach a donor before its slot falls free, or soon after.
// On a slow link, small pieces so fill the pipeline first.
func (c *assigner) deliverableWork(gap *piece, bandwidth, free, stall float64) float64 {
	if c.shape.Streamed {
		return math.Inf(1)
	}
	seconds := max(0.9*(free-c.now), stall*(c.projection.horizon-c.now), pieceOverhead)
	return gap.cost.CPU * seconds * bandwidth / float64(gap.cost.Up)
}

// safeTime is the length of piece that best trades the cost of starting against the work
// that departures destroy. It is Young's interval between checkpoints.
func (c *assigner) safeTime(d *donor) float64 {
	if c.salvage != nil {
		return math.Inf(1) // A departure destroys only the end of a piece, however long that is.
	}
	return math.Sqrt(2 * (c.times.startup(d) + pieceOverhead) * c.times.expectedStay(d))
}

// unitsFor turns an amount of work into a cut that the job's shape and the donor's terms allow.
func (c *assigner) unitsFor(d *donor, gap *piece, work float64) int {
	whole := gap.span.Len()
	most := whole
	if c.shape.MaxUnits > 0 {
		most = min(most, c.shape.MaxUnits)
	}
	if d.Grant > 0 {
		margin := 0.7
		if !d.measured {
			margin = 0.3
		}
		most = min(most, c.unitsWorth(gap, (margin*d.Grant.Seconds()-c.times.startup(d))*d.speed))
	}
	least := c.projection.minUnits()
	due := c.projection.piecesDue()
	if c.pieces > 0 && !d.owed {
		due = max(due, c.board.owed+c.board.expected+1)
	}
	if due > 1 {
		work = min(work, c.board.backlog.work/float64(due))
		most = min(most, max(c.board.backlog.units-(due-1)*least, c.board.backlog.units/due, 1))
	} else if c.projection.piecesLeft() <= len(c.board.backlog.gaps) {
		return most
	}
	least = min(least, most)

	units := max(c.unitsWorth(gap, work), least)
	if c.shape.Snap != nil && units < whole {
		slack := units / 16
		snapped := c.shape.Snap(gap.span.From+units, slack) - gap.span.From
		units = max(min(snapped, units+slack), units-slack, least)
	}
	// Leave no remainder that is under the least size, or quicker to do than to start.
	if rest := whole - units; rest > 0 {
		restTime := c.cost(gridlet.Span{From: gap.span.To - rest, To: gap.span.To}).CPU / d.speed
		switch {
		case rest < least && whole >= 2*least && (2*rest > least || most < whole):
			units = whole - least
		case rest < least, restTime < c.times.startup(d)+pieceOverhead && due <= 1:
			units = whole
		}
	}
	return min(units, most)
}

// unitsWorth is the number of a gap's first units, at least one, that comes closest to work.
func (c *assigner) unitsWorth(gap *piece, work float64) int {
	upTo := func(n int) float64 {
		return c.cost(gridlet.Span{From: gap.span.From, To: gap.span.From + n}).CPU
	}
	n := 1 + sort.Search(gap.span.Len()-1, func(i int) bool { return upTo(i+1) >= work })
	if n > 1 && work-upTo(n-1) < upTo(n)-work {
		n--
	}
	return n
}
