package schedule

import (
	"cmp"
	"slices"
	"time"

	"zing/gridlet"
)

// Forecast is how a job should go if its hint and the donors' remembered speeds hold.
type Forecast struct {
	// Cuts are in the order of their units. There are none if no donor has a slot.
	Cuts     []Cut
	Makespan time.Duration
}

// Cut is one piece of a Forecast.
type Cut struct {
	Span       gridlet.Span
	Donor      string
	Start, End time.Duration
}

// Estimate runs a Scheduler against donors that behave just as described.
func Estimate(config Config, donors []Donor) Forecast {
	config.Shape.Open = false
	play := simulation{Scheduler: New(config), machines: map[string]*machine{}, revoked: map[int]bool{}}
	for _, terms := range donors {
		if terms.Slots <= 0 {
			continue
		}
		play.Join(0, terms)
		d := play.board.donors[terms.ID]
		play.machines[d.ID] = &machine{speed: cmp.Or(d.Speed, 1), bandwidth: d.bandwidth(), free: d.Slots}
		if !d.ready {
			play.after(d.transferTime(config.SharedBytes+d.ColdBytes), func() { play.Ready(play.clock, d.ID) })
		}
	}
	for len(play.machines) > 0 && !play.Done() {
		for _, decision := range play.Decide(play.clock) {
			play.apply(decision)
		}
		play.step()
	}
	slices.SortFunc(play.cuts, func(a, b Cut) int { return a.Span.From - b.Span.From })
	return Forecast{Cuts: play.cuts, Makespan: play.clock}
}

type simulation struct {
	*Scheduler
	clock     time.Duration
	pending   priorityQueue[*simEvent]
	scheduled int
	machines  map[string]*machine
	revoked   map[int]bool
	cuts      []Cut
}

type machine struct {
	speed, bandwidth float64
	free             int
	linkFree         time.Duration
	queue            []Decision
}

type simEvent struct {
	at          time.Duration
	order, rank int
	do          func()
}

func (c *simEvent) before(d *simEvent) bool { return c.at < d.at || c.at == d.at && c.order < d.order }
func (c *simEvent) heapIndex() *int         { return &c.rank }

func (r *simulation) after(seconds float64, do func()) {
	r.scheduled++
	r.pending.put(&simEvent{at: r.clock + duration(seconds), order: r.scheduled, do: do})
}

// step moves to the next event. It skips most wakes of a long job, which change little.
func (r *simulation) step() {
	wake := max(r.NextWake(), r.clock+r.clock/50)
	if len(r.pending) == 0 || wake < r.pending[0].at {
		r.clock = wake
		return
	}
	next := r.pending[0]
	r.pending.drop(next)
	r.clock = next.at
	next.do()
}

func (r *simulation) apply(decision Decision) {
	if decision.Kind != Assign {
		r.revoked[decision.Attempt] = true
		return
	}
	m, up := r.machines[decision.Donor], r.times.startBytes(r.newPiece(decision.Span))
	m.linkFree = max(m.linkFree, r.clock) + duration(float64(up)/m.bandwidth)
	r.after((m.linkFree - r.clock).Seconds(), func() {
		r.Sent(r.clock, decision.Attempt, up)
		m.queue = append(m.queue, decision)
		r.run(m)
	})
}

func (r *simulation) run(m *machine) {
	for m.free > 0 && len(m.queue) > 0 {
		job := m.queue[0]
		if m.queue = m.queue[1:]; r.revoked[job.Attempt] {
			continue
		}
		m.free--
		r.Started(r.clock, job.Attempt)
		start, cost := r.clock, r.cost(job.Span)
		d, seconds := r.board.donors[job.Donor], cost.CPU/m.speed
		if r.shape.Streamed {
			seconds = max(seconds, float64(cost.Up)*float64(d.Slots)/m.bandwidth)
		}
		seconds += r.times.startup(d)
		r.after(seconds, func() {
			m.free++
			r.run(m)
		})
		r.after(seconds+r.shape.Idle+r.times.downloadTime(r.newPiece(job.Span), d), func() {
			if r.Finished(r.clock, job.Attempt, Usage{Elapsed: duration(seconds + r.shape.Idle), Down: cost.Down}) {
				r.cuts = append(r.cuts, Cut{Span: job.Span, Donor: job.Donor, Start: start, End: r.clock})
			}
		})
	}
}
