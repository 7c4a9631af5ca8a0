package schedule

import "math"

const (
	// defaultStay is the seconds for which a donor is expected to stay, until one has left.
	defaultStay = 600
	// rememberedSeconds bounds a remembered record, so that old departures count less.
	rememberedSeconds = 4 * 3600
)

// Attendance is how often a donor has left with work in hand, in so many seconds of being there.
type Attendance struct{ Seconds, Losses float64 }

// Add joins two records.
func (a Attendance) Add(b Attendance) Attendance {
	keep := min(rememberedSeconds/(a.Seconds+b.Seconds), 1)
	return Attendance{keep * (a.Seconds + b.Seconds), keep * (a.Losses + b.Losses)}
}

func (s *Scheduler) countPresence(seconds float64) {
	for _, d := range s.joined {
		if d.willing() {
			d.attendance.Seconds += seconds
			s.history.attendance.Seconds += seconds
		}
	}
}

func (s *Scheduler) countLoss(d *donor) {
	d.attendance.Losses++
	s.history.attendance.Losses++
}

// expectedStay is the mean seconds between a donor's departures. What all donors have
// shown in this job counts as one stay of its own. d is nil for a peer that is only expected.
func (s *Scheduler) expectedStay(d *donor) float64 {
	all := s.history.attendance
	usual := defaultStay + all.Seconds
	if all.Losses > 0 {
		usual = all.Seconds / all.Losses
	}
	if d == nil {
		return usual
	}
	own := d.Attendance.Add(d.attendance)
	return max((usual+own.Seconds)/(1+own.Losses), pieceOverhead)
}

// awaitReturns counts on donors that have just left to be away for as long again, if there
// are cuts to spare for them. Otherwise the others would be given pieces too large to risk.
func (s *Scheduler) awaitReturns() {
	const soonest = 2 // seconds
	o := &s.projection
	for _, d := range s.joined {
		away := s.now - d.leftAt
		if d.present || !d.measured || away > returnTimeout || s.isBag() || s.slotsAffordable() < len(o.planned)+d.Slots {
			continue
		}
		for range d.Slots {
			o.planned = append(o.planned, plannedSlot{nil, s.now + max(away, soonest), d.speed})
		}
	}
}

func (s *Scheduler) chanceToStay(d *donor, seconds float64) float64 {
	return math.Exp(-seconds / s.expectedStay(d))
}
