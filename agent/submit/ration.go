package submit

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"zing/agent/lease"
	"zing/gridlet/schedule"
)

// spareAfter is how long a bag runs before it also holds idle slots, for copies of late tasks.
const spareAfter = 2 * time.Second

// ration is a run's part of the slots that it shares with the user's other jobs.
// A run that is alone and has no needs is never rationed, and pays nothing for it.
type ration struct {
	seat *seat
	// rung is the seat's signal, or nil while there is no seat.
	rung     <-chan struct{}
	rationed bool
	portion  schedule.Portion
	// begun is true from the first assignment. startsSeen is the count of all jobs' assignments at its latest.
	begun      bool
	begunAt    time.Duration
	startsSeen int64
}

func (r *run) urgency() schedule.Urgency {
	return schedule.Urgency{Priority: r.Priority, Deadline: r.Deadline}
}

// sit joins the division of slots. A step has its seat from its flow, which also ends it.
func (r *run) sit() (leave func()) {
	leave = func() {}
	r.ration.rationed = r.ration.seat != nil || r.Needs.Cores > 1 || r.Needs.Together || len(r.Needs.Prefer) > 0
	if r.ration.seat == nil {
		r.ration.seat = r.seats.take(r.job.id, r.urgency(), false)
		leave = func() { r.seats.leave(r.ration.seat) }
	}
	r.ration.rung, r.ration.startsSeen = r.ration.seat.changed, r.seats.starts.Load()
	return leave
}

// takeRation brings the run's slots into line with the division.
func (r *run) takeRation() {
	if r.ration.rationed = r.ration.rationed || r.seats.taken.Load() > 1; !r.ration.rationed {
		return
	}
	claim, pools := r.claim()
	r.ration.portion = r.seats.ask(r.ration.seat, claim, pools, r.ration.begun || r.pending() == 0)
	confirmed := r.confirmed()
	for _, m := range r.crew.members {
		if m.link == nil {
			continue
		}
		if n := r.ration.portion[m.ID]; m.link.portion == nil || *m.link.portion != n {
			m.link.setPortion(n)
		}
		r.setUp(m)
		if terms := r.usableTerms(m, confirmed); terms.Slots != m.terms.Slots {
			m.terms, m.Slots = terms, terms.Slots
			r.split.scheduler.Join(r.now(), r.donor(m, r.split.width))
		}
	}
}

// confirmed is false while tasks that start together wait for any of their donors to agree.
func (r *run) confirmed() bool {
	return !r.Needs.Together || r.ration.begun ||
		!slices.ContainsFunc(r.crew.members, func(m *member) bool { return m.offered.Slots < r.ration.portion[m.ID] })
}

// usableTerms are a donor's, within this run's portion.
func (r *run) usableTerms(m *member, confirmed bool) lease.Terms {
	terms := m.offered
	switch {
	case r.split == nil && (r.ration.seat != nil || r.urgency().Compare(schedule.Urgency{}) < 0):
		// An urgent job plans for the slots that others will give up.
		terms.Slots = max(terms.Slots, terms.Pool)
	case !confirmed || r.passedOver(m):
		terms.Slots = 0
	case r.ration.rationed:
		terms.Slots = min(terms.Slots, r.ration.portion[m.ID])
	}
	terms.Slots -= terms.Slots % max(1, r.Needs.Cores)
	if r.outline.Idle > 0 {
		terms.Overlap = 1 // The donor's further lanes only bridge one piece's end and the next one's start.
	}
	return terms
}

func (r *run) claim() (schedule.Claim, schedule.Portion) {
	s, begun := r.split, r.ration.begun
	claim := schedule.Claim{Width: max(1, r.Needs.Cores), Together: r.Needs.Together && !begun, Busy: schedule.Portion{}}
	pools, capacity := schedule.Portion{}, 0
	var suited []*member
	for _, m := range r.crew.members {
		if m.link == nil || r.passedOver(m) {
			continue
		}
		pools[m.ID], capacity = m.offered.Pool, capacity+m.offered.Pool
		lanes, threads := m.terms.Lanes(s.width)
		all, running := s.scheduler.Holding(m.ID)
		if busy, overlap := max(running, min(all, lanes)), max(1, m.terms.Overlap); busy > 0 {
			claim.Busy[m.ID] = (busy + overlap - 1) / overlap * max(threads, claim.Width)
		}
		if s.scheduler.Suits(m.ID, r.isLoneTask()) {
			suited = append(suited, m)
		}
	}
	slices.SortFunc(suited, r.betterFirst)
	for _, m := range suited {
		claim.Machines = append(claim.Machines, m.ID)
	}
	// A want beyond all that there is would only make the claim change with every task.
	claim.Want = min(s.scheduler.Want()*s.width/claim.Width, capacity+1)
	prefers := len(r.Needs.Prefer) > 0
	if !begun && (prefers || r.missesHolder()) && r.pending() > 0 {
		claim.Want = 0
	}
	claim.Spare = r.Pieces > 0 && !r.isLoneTask() || r.Each == nil && !prefers || begun && r.now() > spareAfter && !r.isLoneTask()
	if (claim.Width > 1 || claim.Together) && r.seats.starts.Load()-r.ration.startsSeen >= schedule.MostPassedOver {
		claim.PassedOver = schedule.MostPassedOver
	}
	return claim, pools
}

// betterFirst goes by the user's preferences, and then by how much of the inputs a machine has.
func (r *run) betterFirst(a, b *member) int {
	has := func(m *member) int64 {
		if m.Local {
			return math.MaxInt64
		}
		return r.relay.holders[m.ID]
	}
	return cmp.Or(cmp.Compare(a.unwished, b.unwished), cmp.Compare(has(b), has(a)), cmp.Compare(a.ID, b.ID))
}

func (r *run) noteStart() {
	if !r.ration.begun {
		r.ration.begunAt = r.now()
	}
	r.ration.begun, r.ration.startsSeen = true, r.seats.starts.Add(1)
}

// checkRoom fails tasks that must start together if the machines that would run them are too few.
func (r *run) checkRoom() {
	if !r.Needs.Together || r.ration.begun || !r.crew.granted || r.crew.searching || len(r.crew.asking) > 0 {
		return
	}
	room := 0
	for _, m := range r.crew.members {
		if m.link != nil && m.offered.Advert != nil {
			room += m.offered.Advert.Slots / max(1, r.Needs.Cores)
		}
	}
	if want := r.split.scheduler.Want(); room < want && r.earlier == nil {
		r.fail(fmt.Errorf("%d tasks must start together, and the willing machines have room for %d; add machines or slots", want, room))
	}
}
