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
	play := rehearsal{Scheduler: New(config), machines: map[string]*machine{}, revoked: map[int]bool{}}
	for _, terms := range donors {
		if terms.Slots <= 0 {
			continue
		}
		play.Join(0, terms)
		d := play.donors[terms.ID]
		play.machines[d.ID] = &machine{speed: cmp.Or(d.Speed, 1), bandwidth: d.bandwidth(), free: d.Slots}
		if !d.ready {
			play.after(d.transferTime(config.SharedBytes), func() { play.Ready(play.clock, d.ID) })
		}
	}
	for len(play.machines) > 0 && !play.Done() {
		for _, decision := range play.Decide(play.clock) {
			play.obey(decision)
		}
		play.step()
	}
	slices.SortFunc(play.cuts, func(a, b Cut) int { return a.Span.From - b.Span.From })
	return Forecast{Cuts: play.cuts, Makespan: play.clock}
}

type rehearsal struct {
	*Scheduler
	clock    time.Duration
	agenda   ranking[*cue]
	cues     int
	machines map[string]*machine
	revoked  map[int]bool
	cuts     []Cut
}

type machine struct {
	speed, bandwidth float64
	free             int
	linkFree         time.Duration
	queue            []Decision
}

type cue struct {
	at          time.Duration
	order, rank int
	do          func()
}

func (c *cue) before(d *cue) bool { return c.at < d.at || c.at == d.at && c.order < d.order }
func (c *cue) place() *int        { return &c.rank }

func (r *rehearsal) after(seconds float64, do func()) {
	r.cues++
	r.agenda.put(&cue{at: r.clock + duration(seconds), order: r.cues, do: do})
}

// step moves to the next cue. It skips most wakes of a long job, which change little.
func (r *rehearsal) step() {
	wake := max(r.NextWake(), r.clock+r.clock/50)
	if len(r.agenda) == 0 || wake < r.agenda[0].at {
		r.clock = wake
		return
	}
	next := r.agenda[0]
	r.agenda.drop(next)
	r.clock = next.at
	next.do()
}

func (r *rehearsal) obey(decision Decision) {
	if decision.Kind != Assign {
		r.revoked[decision.Attempt] = true
		return
	}
	m, up := r.machines[decision.Donor], r.cost(decision.Span).Up
	m.linkFree = max(m.linkFree, r.clock) + duration(float64(up)/m.bandwidth)
	r.after((m.linkFree - r.clock).Seconds(), func() {
		r.Sent(r.clock, decision.Attempt, up)
		m.queue = append(m.queue, decision)
		r.run(m)
	})
}

func (r *rehearsal) run(m *machine) {
	for m.free > 0 && len(m.queue) > 0 {
		job := m.queue[0]
		if m.queue = m.queue[1:]; r.revoked[job.Attempt] {
			continue
		}
		m.free--
		r.Started(r.clock, job.Attempt)
		start, cost := r.clock, r.cost(job.Span)
		seconds := r.startup(r.donors[job.Donor]) + cost.CPU/m.speed
		r.after(seconds, func() {
			m.free++
			r.run(m)
		})
		r.after(seconds+r.shape.Idle+float64(cost.Down)/m.bandwidth, func() {
			if r.Finished(r.clock, job.Attempt, Usage{Elapsed: duration(seconds + r.shape.Idle), Down: cost.Down}) {
				r.cuts = append(r.cuts, Cut{Span: job.Span, Donor: job.Donor, Start: start, End: r.clock})
			}
		})
	}
}
