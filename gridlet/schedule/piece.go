package schedule

import (
	"slices"

	"zing/gridlet"
)

// A piece is a span that succeeds or fails as a whole. Unsettled pieces never overlap, and a piece forgets
// its attempts when it settles or changes its span: so each unit is accepted once.
type piece struct {
	span gridlet.Span
	cost gridlet.Cost
	// live attempts are held by a donor. Former ones were withdrawn or lost,
	// but a result that was already on its way is still accepted.
	live, former []*attempt
	failures     []failure
	verify       bool
	// here keeps it on the submitter, and committed marks one that runs in place.
	here, committed bool
	notOn           []string
	due             float64 // when it stops waiting for a machine in reserve
	waiting         bool
	rank            int
}

func (p *piece) before(q *piece) bool { return p.span.From < q.span.From }
func (p *piece) heapIndex() *int      { return &p.rank }

// pinned pieces keep their span, because what is known of them holds for that span alone.
func (p *piece) pinned() bool { return p.verify || p.here || len(p.failures) > 0 }

func (p *piece) runsOn(d *donor) bool {
	return slices.ContainsFunc(p.live, func(a *attempt) bool { return a.donor == d })
}

// An attempt is one piece given to one donor.
type attempt struct {
	id    int
	piece *piece
	donor *donor
	// A donor holds an attempt from Assign until it ends or is withdrawn.
	held, sent, started              bool
	assignedAt, sendingAt, startedAt float64
	// latest is its last report of progress. marks are earlier ones, ever further apart.
	latest report
	marks  []report
	// lateSince is when it began to look worth cutting again, or 0.
	lateSince float64
}

type report struct{ at, fraction float64 }

// backlog holds the work that no donor has, earliest first so that merging can keep up.
type backlog struct {
	gaps  priorityQueue[*piece]
	units int
	work  float64
}

func (p *backlog) put(gap *piece) {
	p.gaps.put(gap)
	p.units += gap.span.Len()
	p.work += gap.cost.CPU
}

func (p *backlog) drop(gap *piece) {
	p.gaps.drop(gap)
	p.units -= gap.span.Len()
	p.work = max(p.work-gap.cost.CPU, 0)
	if p.units == 0 {
		p.work = 0
	}
}
