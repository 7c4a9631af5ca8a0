package schedule

import (
	"cmp"
	"slices"

	"zing/gridlet"
)

// unsentTime is the seconds of a running piece's latest work that are taken not to have come back in a form that can be kept.
const unsentTime = 1

// requeueRest puts back the piece of a released attempt, less the start that it had finished. It reports whether there was one.
func (s *Scheduler) requeueRest(a *attempt) (salvaged bool) {
	p, units := a.piece, 0
	if s.salvage != nil && a.started && len(p.live) == 0 && !p.verify {
		units = s.salvage(a.id)
	}
	if units == 0 {
		s.requeue(p)
		return false
	}
	a.donor.accepted++
	a.donor.proven = true
	s.settle(p)
	s.reopen(gridlet.Span{From: p.span.From + units, To: p.span.To})
	s.reindex(a.donor)
	return true
}

// reopen puts settled units back in the backlog. The piece that they were no longer counts as a cut.
func (s *Scheduler) reopen(span gridlet.Span) {
	if span.Len() == 0 {
		return
	}
	work := s.cost(span).CPU
	s.doneWork -= work
	s.totalWork -= work
	s.made--
	s.addUnits(span)
}

// countOverhang returns the work that running pieces will still hold when all slots could have finished.
// It is shared out with the backlog, though it is taken from them only once slots fall idle.
func (s *Scheduler) countOverhang() (work float64) {
	o := &s.projection
	if o.overhanging = 0; s.salvage == nil || s.backlog.units == 0 {
		return 0
	}
	rate, all := 0.0, s.backlog.work
	for _, l := range o.planned {
		rate, all = rate+l.speed, all+l.speed*(l.start-s.now)
	}
	for _, l := range o.planned {
		if late := l.start - s.now - all/rate; l.donor != nil && l.donor.ready && late > minGain+unsentTime+s.startup(l.donor) {
			work += late * l.speed
			o.overhanging++
		}
	}
	return work
}

// worthStopping reports whether a running piece should end where it is, for idle donors to share the rest.
func (s *Scheduler) worthStopping(l straggler, idle []*donor) bool {
	a := l.attempt
	p, d := a.piece, a.donor
	if s.salvage == nil || !a.started || p.pinned() || len(p.live) > 1 {
		return false
	}
	if d.frozen {
		return len(idle) > 0 || s.stuck(a)
	}
	rate, known := s.progressRate(a)
	units := float64(p.span.Len())
	finished := max(a.latest.fraction*units-float64(s.shape.Lead), 0)
	if !known || len(idle) == 0 || s.backlog.units > 0 || s.history.recuts >= recutsPerDonor*len(s.joined) {
		return false
	}
	cuts := int(units-finished) / s.minUnits()
	if s.shape.MaxPieces > 0 {
		cuts = min(cuts, max(s.shape.MaxPieces, s.pieces)-s.made)
	}
	// Speeds are in multiples of its own donor's, the fastest first.
	speeds := []float64{1}
	for _, other := range idle {
		for range other.Slots - len(other.queue) {
			speeds = append(speeds, other.speed/d.speed)
		}
	}
	slices.SortFunc(speeds, func(a, b float64) int { return cmp.Compare(b, a) })
	together := 0.0
	for _, speed := range speeds[:max(0, min(cuts, len(speeds)))] {
		together += speed
	}
	rest := 1 - finished/units
	again := s.startup(d) + rest*s.uploadTime(p, idle[0]) + (rest/rate+unsentTime)/together
	return (1+s.speedError())*again+minGain < l.end-s.now
}
