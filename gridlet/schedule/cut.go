package schedule

import (
	"math"
	"slices"
	"sort"

	"zing/gridlet"
)

const (
	// A piece is this part of its slot's share of what remains: the rest is kept to
	// make up for errors. A donor whose speed is a guess gets less.
	measuredPart, rememberedPart, unknownPart = 0.65, 0.5, 0.2
	// lastPart is what the last round is left with when cuts are scarce.
	lastPart = 0.2
	// worthwhile is how many times its overhead a piece must run to be worth a cut.
	worthwhile = 4
	// handling is the seconds that any piece costs beyond the app's own start.
	handling = 0.03
	// usualStay is the seconds for which a donor is expected to stay, until one has left.
	usualStay = 600
	// tolerableStall is the part of the time left for which a slot may wait for its input.
	tolerableStall = 0.02
	// cautiousBandwidth, in bytes a second, sizes the first piece on an unknown link.
	cautiousBandwidth = 4e6
)

// cut returns how many units of a gap a donor should get now, if any. Cutting as late
// as the transfer allows means cutting with the best knowledge of everyone's speed.
func (s *Scheduler) cut(d *donor, gap *piece) int {
	o := &s.outlook
	if len(d.queue) >= s.depth(d) {
		return 0
	}
	free := slices.Min(s.forecast(d, nil))
	share := (o.horizon - free - s.shape.Startup) * s.laneSpeed(d)
	if !d.owed && (d.lanes == 0 || share <= 0) {
		if d.passed = passedLate; share > 0 {
			d.passed = passedCuts
		}
		return 0
	}
	units := s.unitsFor(d, gap, s.pieceWork(d, gap, share, free))
	p := s.newPiece(gridlet.Span{From: gap.span.From, To: gap.span.From + units})
	upload := d.transferTime(p.cost.Up)
	if !d.idle() {
		// With only the hint to go by, cutting early is worth it just to hide a long transfer.
		blind := !d.measured && upload < 0.05*s.runTime(p, d)
		if blind || free-s.now > 1.5*upload+2*o.tick+queueTime {
			return 0
		}
	}
	// The smallest piece may be more than a slow donor's share.
	end := max(free, s.now+upload) + s.runTime(p, d) + d.transferTime(p.cost.Down)
	elsewhere := max(o.horizon+p.cost.CPU/o.fastest/2, o.fastestFree+p.cost.CPU/o.fastest) + s.shape.Startup
	if !d.owed && s.laneSpeed(d) < o.fastest && end > elsewhere+handling {
		d.passed = passedLate
		return 0
	}
	d.lanes--
	return units
}

// pieceWork sizes the next piece of a slot that falls free at a time and has a share of the pool.
func (s *Scheduler) pieceWork(d *donor, gap *piece, share, free float64) float64 {
	o := &s.outlook
	rounds := float64(s.piecesLeft()) / float64(max(len(o.lanes), 1))
	if rounds <= 1 {
		return share
	}
	part := measuredPart
	if !d.measured {
		if part = unknownPart; d.Speed > 0 {
			part = rememberedPart
		}
	}
	// An error costs more on a slow donor, and its extra starts cost less.
	part *= math.Sqrt(min(s.laneSpeed(d)/o.fastest, 1))
	work := min(share*part, s.safeTime()*d.speed)
	if gap.cost.Up > 0 && !d.Local {
		// Small pieces first fill the pipeline on a slow link.
		bandwidth := d.bandwidth()
		if !d.link.known() && d.Bandwidth == 0 {
			bandwidth = cautiousBandwidth
		}
		bytes := max(0.9*(free-s.now), tolerableStall*(o.horizon-s.now)) * bandwidth
		work = min(work, gap.cost.CPU*bytes/float64(gap.cost.Up))
	}
	// With few cuts left, pieces must be large enough to get through the pool.
	switch {
	case rounds < 3:
		work = max(work, share*(1-lastPart))
	case rounds < 6 || s.history.pace.known():
		work = max(work, share/rounds)
	default:
		work = max(work, share/rounds/2)
	}
	shortest := gap.cost.CPU * float64(s.minUnits()) / float64(gap.span.Len())
	least := max(worthwhile*(s.shape.Startup+handling)*d.speed, shortest)
	if share < 2.5*least {
		return share
	}
	return min(max(work, least), share-least)
}

// safeTime is the length of piece that best trades the cost of starting against the work
// that departures destroy. It is Young's interval between checkpoints.
func (s *Scheduler) safeTime() float64 {
	stay := usualStay + s.history.exposure
	if s.history.losses > 0 {
		stay = s.history.exposure / float64(s.history.losses)
	}
	return math.Sqrt(2 * (s.shape.Startup + handling) * stay)
}

// unitsFor turns an amount of work into a cut that the job's shape and the donor's terms allow.
func (s *Scheduler) unitsFor(d *donor, gap *piece, work float64) int {
	whole := gap.span.Len()
	most := whole
	if s.shape.MaxUnits > 0 {
		most = min(most, s.shape.MaxUnits)
	}
	if d.Grant > 0 {
		margin := 0.7
		if !d.measured {
			margin = 0.3
		}
		most = min(most, s.unitsWorth(gap, (margin*d.Grant.Seconds()-s.shape.Startup)*d.speed))
	}
	least := s.minUnits()
	due := s.piecesDue()
	if s.pieces > 0 && !d.owed {
		due = max(due, s.owed+s.expected+1)
	}
	if due > 1 {
		work = min(work, s.pool.work/float64(due))
		most = min(most, max(s.pool.units-(due-1)*least, s.pool.units/due, 1))
	} else if s.piecesLeft() <= len(s.pool.gaps) {
		return most
	}
	least = min(least, most)

	units := max(s.unitsWorth(gap, work), least)
	if s.shape.Snap != nil && units < whole {
		slack := units / 16
		snapped := s.shape.Snap(gap.span.From+units, slack) - gap.span.From
		units = max(min(snapped, units+slack), units-slack, least)
	}
	// Leave no crumb: none too short to be good, and none quicker to do than to start.
	if rest := whole - units; rest > 0 {
		restTime := s.cost(gridlet.Span{From: gap.span.To - rest, To: gap.span.To}).CPU / d.speed
		switch {
		case rest < least && whole >= 2*least && (2*rest > least || most < whole):
			units = whole - least
		case rest < least, restTime < s.shape.Startup+handling && due <= 1:
			units = whole
		}
	}
	return min(units, most)
}

// unitsWorth is the number of a gap's first units, at least one, that comes closest to work.
func (s *Scheduler) unitsWorth(gap *piece, work float64) int {
	upTo := func(n int) float64 {
		return s.cost(gridlet.Span{From: gap.span.From, To: gap.span.From + n}).CPU
	}
	n := 1 + sort.Search(gap.span.Len()-1, func(i int) bool { return upTo(i+1) >= work })
	if n > 1 && work-upTo(n-1) < upTo(n)-work {
		n--
	}
	return n
}
