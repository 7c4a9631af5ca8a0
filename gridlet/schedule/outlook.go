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
	shortestTick, longestTick = 0.02, 0.5
)

// outlook is the view of the whole job that the latest review took.
type outlook struct {
	at, tick float64
	// horizon is when all would finish together if the pool were shared out perfectly.
	horizon float64
	// lanes are the slots that would take part, and rate is the work per second of all slots.
	lanes []lane
	rate  float64
	// fastest is the best speed of one slot, and fastestFree when that slot falls free.
	fastest, fastestFree float64
	// quickest is the best speed of one slot, whatever its link.
	quickest float64
	// scale turns a remembered speed into one for this job. usualPrior stands for a missing one.
	scale, usualPrior float64
	// informed means that some speed has been measured, so that times are more than the hint.
	informed bool
	willing  int
	scratch  []float64
}

// A lane is one slot, from the time when it could start useful work on a new piece.
type lane struct {
	donor        *donor // nil for a peer that is only expected
	start, speed float64
}

// review brings every estimate up to date, and offers every donor work again.
func (s *Scheduler) review() {
	o := &s.outlook
	s.joinGaps()
	s.gaugeAll()
	s.countPresence(s.now - o.at)
	s.survey()
	for _, d := range s.roster {
		s.touch(d)
	}
	o.at = s.now
	o.tick = min(max((o.horizon-s.now)/50, shortestTick), longestTick)
	if s.unsettled+s.unverified == 0 || o.willing == 0 {
		o.tick = longestTick
	}
	s.events, s.nextReview = 0, s.now+o.tick
}

func (s *Scheduler) gaugeAll() {
	o := &s.outlook
	var remembered, shown meter
	s.hungry = s.hungry[:0]
	for _, d := range s.roster {
		d.rank = 0
		if d.Speed > 0 {
			remembered.add(d.Speed, 1, 1)
		}
	}
	if remembered.known() {
		o.usualPrior = remembered.rate()
	}
	for _, d := range s.roster {
		if s.gauge(d); d.measured {
			shown.add(d.speed, s.prior(d), 1)
		}
	}
	if o.informed = shown.known(); o.informed {
		o.scale = shown.rate()
	}
	o.quickest = 0
	for _, d := range s.roster {
		if !d.measured {
			s.gauge(d)
		}
		o.quickest = max(o.quickest, d.speed)
	}
}

// survey finds the horizon and the lanes that lead to it.
func (s *Scheduler) survey() {
	o := &s.outlook
	o.lanes, o.rate, o.fastest, o.willing = o.lanes[:0], 0, 0, 0
	for _, d := range s.roster {
		d.lanes = 0
		if !d.willing() || s.now < d.restUntil {
			continue
		}
		o.willing++
		speed := s.laneSpeed(d)
		for _, free := range s.forecast(d, nil) {
			if speed > o.fastest || speed == o.fastest && free < o.fastestFree {
				o.fastest, o.fastestFree = speed, free
			}
			o.lanes = append(o.lanes, lane{d, free + s.startup(d), speed})
			o.rate += speed
		}
	}
	if known := len(o.lanes); known > 0 {
		for range s.expected * known / o.willing {
			o.lanes = append(o.lanes, lane{nil, s.now + s.shape.Startup + roundTrip, o.rate / float64(known)})
		}
	}
	s.awaitReturns()
	o.fill(s.now, s.pool.work)
	if left := s.lanesAffordable(); left < len(o.lanes) {
		// Too few cuts for all: they go to the slots that can do most, and are likely to stay for it.
		yield := func(l lane) float64 {
			seconds := o.horizon - l.start
			return l.speed * seconds * s.chanceToStay(l.donor, seconds)
		}
		slices.SortStableFunc(o.lanes, func(a, b lane) int { return cmp.Compare(yield(b), yield(a)) })
		o.lanes = o.lanes[:left]
		o.fill(s.now, s.pool.work)
	}
	for _, l := range o.lanes {
		if l.donor != nil {
			l.donor.lanes++
		}
	}
}

// fill pours work over the lanes like water, and drops those that it doesn't reach.
func (o *outlook) fill(now, work float64) {
	o.horizon = now
	for len(o.lanes) > 0 {
		var rate, committed float64
		for _, l := range o.lanes {
			rate += l.speed
			committed += l.speed * (l.start - now)
		}
		o.horizon = now + (work+committed)/rate
		before := len(o.lanes)
		o.lanes = slices.DeleteFunc(o.lanes, func(l lane) bool { return l.start > o.horizon+1e-9 })
		if len(o.lanes) == before {
			return
		}
	}
}

// laneSpeed is what one slot sustains, given that its donor's link must keep all of them fed.
func (s *Scheduler) laneSpeed(d *donor) float64 {
	if len(s.pool.gaps) == 0 {
		return d.speed
	}
	cost := s.pool.gaps[0].cost
	linkTime := d.transferTime(max(cost.Up, cost.Down)) * float64(d.Slots)
	return min(d.speed, cost.CPU/linkTime)
}

// piecesLeft is how many pieces the pool may still become.
func (s *Scheduler) piecesLeft() int {
	if s.isBag() {
		return math.MaxInt32
	}
	left := s.pool.units/s.minUnits() + max(len(s.pool.gaps)-1, 0)
	if s.shape.MaxPieces > 0 {
		left = min(left, max(s.shape.MaxPieces, s.pieces)-s.made)
	}
	return max(left, len(s.pool.gaps), s.piecesDue(), 1)
}

// lanesAffordable is how many lanes the pieces left can fill exactly. Each piece either
// fills a lane or ends a gap, and the last does both.
func (s *Scheduler) lanesAffordable() int { return s.piecesLeft() - max(len(s.pool.gaps)-1, 0) }

// piecesDue is how many more pieces --pieces calls for.
func (s *Scheduler) piecesDue() int {
	if s.pieces == 0 {
		return 0
	}
	return max(s.pieces-s.made, s.owed+s.expected)
}

func (s *Scheduler) minUnits() int {
	least := s.shape.MinUnits
	if s.pieces > 0 {
		least = min(least, s.shape.Units/max(s.pieces, s.outlook.willing+s.expected))
	}
	return max(least, 1)
}
