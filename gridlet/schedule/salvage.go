package schedule

import "zing/gridlet"

// unsentTime is the seconds of a running piece's latest work that are taken not to have come back in a form that can be kept.
const unsentTime = 1

// requeueRest puts back the piece of a released attempt, less the start that it had finished. It reports whether there was one.
func (b *board) requeueRest(a *attempt) (salvaged bool) {
	p, units := a.piece, 0
	if b.salvage != nil && a.started && len(p.live) == 0 && !p.verify {
		units = b.salvage(a.id)
	}
	if units == 0 {
		b.requeue(p)
		return false
	}
	a.donor.accepted++
	a.donor.proven = true
	b.settle(p)
	b.reopen(gridlet.Span{From: p.span.From + units, To: p.span.To})
	b.reindex(a.donor)
	return true
}

// reopen puts settled units back in the backlog. The piece that they were no longer counts as a cut.
func (b *board) reopen(span gridlet.Span) {
	if span.Len() == 0 {
		return
	}
	work := b.cost(span).CPU
	b.doneWork -= work
	b.totalWork -= work
	b.made--
	b.addUnits(span)
}
