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

func (e *estimator) countPresence(donors []*donor, seconds float64) {
	for _, d := range donors {
		if d.willing() {
			d.attendance.Seconds += seconds
			e.history.attendance.Seconds += seconds
		}
	}
}

func (e *estimator) countLoss(d *donor) {
	d.attendance.Losses++
	e.history.attendance.Losses++
}

// expectedStay is the mean seconds between a donor's departures. What all donors have
// shown in this job counts as one stay of its own. d is nil for a peer that is only expected.
func (e *estimator) expectedStay(d *donor) float64 {
	all := e.history.attendance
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

func (e *estimator) chanceToStay(d *donor, seconds float64) float64 {
	return math.Exp(-seconds / e.expectedStay(d))
}
