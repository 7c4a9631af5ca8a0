package schedule

import "zing/gridlet"

// job is what every part of a Scheduler knows: the Config, and the time.
type job struct {
	shape       gridlet.Shape
	pieces      int
	sharedBytes int64
	salvage     func(attempt int) int
	now         float64
}

// isBag reports whether the job is a row of separate tasks, with no cuts to choose.
func (j *job) isBag() bool { return j.shape.MaxUnits == 1 }

// cost is the hint, kept positive so that it can divide.
func (j *job) cost(span gridlet.Span) gridlet.Cost {
	var cost gridlet.Cost
	if j.shape.Cost != nil {
		cost = j.shape.Cost(span)
	}
	if !(cost.CPU > 0) {
		cost.CPU = 1e-6 * float64(span.Len())
	}
	return cost
}

func (j *job) newPiece(span gridlet.Span) *piece {
	return &piece{span: span, cost: j.cost(span)}
}
