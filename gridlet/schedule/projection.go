package schedule

import (
	"cmp"
	"math"
	"slices"
)

const (
	// eventsPerReview bounds the donors and attempts that reviews visit, per event.
	eventsPerReview = 16
	// Reviews also come by the clock, between these many seconds apart.
	minTick, maxTick = 0.02, 0.5
)

// projection is the view of the whole job that the latest review took.
type projection struct {
	*job
	times *estimator
	board *board

	at, tick float64
	// horizon is when all donors would finish together if the backlog were shared out perfectly.
	horizon float64
	// planned are the slots that would take part, and rate is the work per second of all slots.
	planned []plannedSlot
	rate    float64
	// overhanging counts the pieces that will be stopped, for which cuts are kept.
	overhanging int
	// fastest is the best speed of one slot.
	fastest float64
	willing int
	// events counts those since the last review.
	events     int
	nextReview float64
}

// A plannedSlot is one slot, from the time when it could start useful work on a new piece.
type plannedSlot struct {
	donor        *donor // nil for a peer that is only expected
	start, speed float64
}

// review brings every estimate up to date, and offers every donor work again.
func (o *projection) review() {
	o.board.joinGaps()
	o.board.unrank()
	o.times.updateSpeeds(o.board.joined)
	o.times.countPresence(o.board.joined, o.now-o.at)
	o.project()
	for _, d := range o.board.joined {
		o.board.reindex(d)
	}
	o.at = o.now
	o.tick = min(max((o.horizon-o.now)/50, minTick), maxTick)
	if o.board.unsettled+o.board.unverified == 0 || o.willing == 0 {
		o.tick = maxTick
	}
	o.events, o.nextReview = 0, o.now+o.tick
}

// project finds the horizon and the slots that lead to it.
func (o *projection) project() {
	o.planned, o.rate, o.fastest, o.willing = o.planned[:0], 0, 0, 0
	for _, d := range o.board.joined {
		d.planned = 0
		if !d.willing() || o.now < d.backoffUntil {
			continue
		}
		o.willing++
		speed := o.slotSpeed(d)
		for _, free := range o.times.forecast(d, nil) {
			o.fastest = max(o.fastest, speed)
			o.planned = append(o.planned, plannedSlot{d, free + o.times.startup(d), speed})
			o.rate += speed
		}
	}
	if known := len(o.planned); known > 0 {
		for range o.board.expected * known / o.willing {
			o.planned = append(o.planned, plannedSlot{nil, o.now + o.shape.Startup + roundTrip, o.rate / float64(known)})
		}
	}
	o.awaitReturns()
	work := o.board.backlog.work + o.countOverhang()
	o.fill(o.now, work)
	if left := o.slotsAffordable(); left < len(o.planned) {
		// Too few cuts for all: they go to the slots that can do most, and are likely to stay for it.
		yield := func(l plannedSlot) float64 {
			seconds := o.horizon - l.start
			return l.speed * seconds * o.times.chanceToStay(l.donor, seconds)
		}
		slices.SortStableFunc(o.planned, func(a, b plannedSlot) int { return cmp.Compare(yield(b), yield(a)) })
		o.planned = o.planned[:left]
		o.fill(o.now, work)
	}
	for _, l := range o.planned {
		if l.donor != nil {
			l.donor.planned++
		}
	}
}

// fill finds the horizon by water-filling, and drops the slots that start after it.
func (o *projection) fill(now, work float64) {
	o.horizon = now
	for len(o.planned) > 0 {
		var rate, committed float64
		for _, l := range o.planned {
			rate += l.speed
			committed += l.speed * (l.start - now)
		}
		o.horizon = now + (work+committed)/rate
		before := len(o.planned)
		o.planned = slices.DeleteFunc(o.planned, func(l plannedSlot) bool { return l.start > o.horizon+1e-9 })
		if len(o.planned) == before {
			return
		}
	}
}

// slotSpeed is what one slot sustains, given that its donor's link must keep all of them fed.
func (o *projection) slotSpeed(d *donor) float64 {
	if len(o.board.backlog.gaps) == 0 || o.shape.Streamed && d.measured {
		return d.speed
	}
	cost := o.board.backlog.gaps[0].cost
	linkTime := d.transferTime(max(cost.Up, cost.Down)) * float64(d.Slots)
	return min(d.speed, cost.CPU/linkTime)
}

// piecesLeft is how many pieces the backlog may still become.
func (o *projection) piecesLeft() int {
	if o.isBag() {
		return math.MaxInt32
	}
	left := o.board.backlog.units/o.minUnits() + max(len(o.board.backlog.gaps)-1, 0)
	if o.shape.MaxPieces > 0 {
		left = min(left, max(o.shape.MaxPieces, o.pieces)-o.board.made-o.overhanging)
	}
	return max(left, len(o.board.backlog.gaps), o.piecesDue(), 1)
}

// slotsAffordable is how many slots the pieces left can fill exactly. Each piece either
// fills a slot or ends a gap, and the last does both.
func (o *projection) slotsAffordable() int {
	return o.piecesLeft() - max(len(o.board.backlog.gaps)-1, 0)
}

// piecesDue is how many more pieces --pieces calls for.
func (o *projection) piecesDue() int {
	if o.pieces == 0 {
		return 0
	}
	return max(o.pieces-o.board.made, o.board.owed+o.board.expected)
}

func (o *projection) minUnits() int {
	least := o.shape.MinUnits
	if o.pieces > 0 {
		least = min(least, o.shape.Units/max(o.pieces, o.willing+o.board.expected))
	}
	return max(least, 1)
}

// awaitReturns counts on donors that have just left to be away for as long again, if there
// are cuts to spare for them. Otherwise the others would be given pieces too large to risk.
func (o *projection) awaitReturns() {
	const soonest = 2 // seconds
	for _, d := range o.board.joined {
		away := o.now - d.leftAt
		if d.present || !d.measured || away > returnTimeout || o.isBag() || o.slotsAffordable() < len(o.planned)+d.Slots {
			continue
		}
		for range d.Slots {
			o.planned = append(o.planned, plannedSlot{nil, o.now + max(away, soonest), d.speed})
		}
	}
}

// countOverhang returns the work that running pieces will still hold when all slots could have finished.
// It is shared out with the backlog, though it is taken from them only once slots fall idle.
func (o *projection) countOverhang() (work float64) {
	if o.overhanging = 0; o.salvage == nil || o.board.backlog.units == 0 {
		return 0
	}
	rate, all := 0.0, o.board.backlog.work
	for _, l := range o.planned {
		rate, all = rate+l.speed, all+l.speed*(l.start-o.now)
	}
	for _, l := range o.planned {
		if late := l.start - o.now - all/rate; l.donor != nil && l.donor.ready && late > minGain+unsentTime+o.times.startup(l.donor) {
			work += late * l.speed
			o.overhanging++
		}
	}
	return work
}
