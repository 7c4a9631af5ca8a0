package schedule

import (
	"cmp"
	"slices"
	"time"
)

// MostPassedOver is how many gridlets of other jobs may start while a wide one waits for enough
// slots to be free at once. After that, slots are held for it as they come free.
const MostPassedOver = 8

// Urgency orders one user's jobs.
type Urgency struct {
	Priority int
	// Deadline is the zero time for none.
	Deadline time.Time
	// Path is the longest time from the start of a flow's step to the end of its flow.
	// It orders only the steps of one job.
	Path float64
}

// Compare puts the higher priority first, then the earlier deadline. Equals share their slots.
func (u Urgency) Compare(v Urgency) int {
	switch {
	case u.Priority != v.Priority:
		return cmp.Compare(v.Priority, u.Priority)
	case u.Deadline.IsZero() != v.Deadline.IsZero():
		return v.Deadline.Compare(u.Deadline) // The zero time is before any other.
	}
	return u.Deadline.Compare(v.Deadline)
}

// Portion is a number of slots on each of some machines.
type Portion map[string]int

// SlotRequest is what one job, or one step of a flow, asks of the slots that its user has been granted.
type SlotRequest struct {
	Job string
	Urgency
	// Want is how many gridlets it could run at once, and Width the slots that each needs on one machine.
	Want, Width int
	// Together means that it takes all that it wants, or nothing.
	Together bool
	// Spare means that it also takes slots that nobody wants, for copies of late pieces.
	Spare bool
	// PassedOver counts the gridlets that others have started since it last started one.
	PassedOver int
	// Machines are those that it can use, best first.
	Machines []string
	// Busy are the slots that its gridlets fill, and Granted those that it was last given.
	Busy, Granted Portion
}

// Divide gives each request its portion of the slots. Claims come oldest first. Nothing that runs is
// stopped: a slot goes to its new holder once the old one neither fills it nor may.
//
// A job that would get nothing, though none is more urgent, gets one slot on home all the same.
func Divide(slots Portion, home string, requests []SlotRequest) []Portion {
	d := allocator{left: Portion{}, free: Portion{}}
	open := Portion{}
	for machine, n := range slots {
		d.left[machine], d.free[machine], open[machine] = n, n, n
	}
	portions := make([]Portion, len(requests))
	shares := make([]*share, len(requests))
	for i := range requests {
		c := &requests[i]
		portions[i] = Portion{}
		shares[i] = &share{SlotRequest: c, due: Portion{}, given: portions[i]}
		for machine := range slots {
			d.free[machine] -= c.Busy[machine]
			open[machine] -= c.holds(machine)
		}
	}
	slices.SortStableFunc(shares, func(a, b *share) int { return a.Compare(b.Urgency) })
	classes := classesOf(shares)
	for _, spare := range []bool{false, true} {
		for _, class := range classes {
			d.distribute(class, spare)
		}
	}
	for _, jobs := range classes {
		for _, s := range slices.Concat(jobs...) {
			s.give(open)
		}
	}
	if len(classes) > 0 {
		for _, job := range classes[0] {
			grantMinimum(job, home)
		}
	}
	return portions
}

func (c *SlotRequest) holds(machine string) int { return max(c.Busy[machine], c.Granted[machine]) }

// allocator holds the slots that are not yet due to anyone, and those of them that nothing fills.
type allocator struct{ left, free Portion }

// share is a request while the slots are dealt.
type share struct {
	*SlotRequest
	due, given Portion
	taken      int
	// searched counts the places that are used up. Each machine is one place in each of three rounds.
	searched int
}

// classesOf groups sorted shares by urgency, and within that by job, the longest path first.
func classesOf(shares []*share) (classes [][][]*share) {
	for i, s := range shares {
		if i == 0 || s.Compare(shares[i-1].Urgency) != 0 {
			classes = append(classes, nil)
		}
		jobs := &classes[len(classes)-1]
		at := slices.IndexFunc(*jobs, func(job []*share) bool { return job[0].Job == s.Job })
		if at < 0 {
			at, *jobs = len(*jobs), append(*jobs, nil)
		}
		(*jobs)[at] = append((*jobs)[at], s)
	}
	for _, job := range slices.Concat(classes...) {
		slices.SortStableFunc(job, func(a, b *share) int { return cmp.Compare(b.Path, a.Path) })
	}
	return classes
}

// distribute lets the jobs of a class take turns until none can take more.
func (d *allocator) distribute(jobs [][]*share, spare bool) {
	takes := func(s *share) bool {
		switch {
		case spare:
			return s.Spare && !s.Together && d.take(s)
		case s.Together:
			return d.takeAll(s)
		}
		return s.taken < s.Want && d.take(s)
	}
	for dealt := true; dealt; {
		dealt = false
		for _, job := range jobs {
			dealt = slices.ContainsFunc(job, takes) || dealt
		}
	}
}

// take finds room for one more gridlet: where the request has one already, else in free slots,
// and else behind another's. A wide request waits behind others only once it has been passed over enough.
func (d *allocator) take(s *share) bool {
	rounds := 3
	if (s.Width > 1 || s.Together) && s.PassedOver < MostPassedOver {
		rounds = 2
	}
	for ; s.searched < rounds*len(s.Machines); s.searched++ {
		machine := s.Machines[s.searched%len(s.Machines)]
		own := min(max(s.Busy[machine]-s.due[machine], 0), s.Width)
		free := max(d.free[machine], 0)
		room := [...]int{own, own + free, s.Width}[s.searched/len(s.Machines)]
		if min(room, d.left[machine]) >= s.Width {
			d.left[machine] -= s.Width
			d.free[machine] -= min(s.Width-own, free)
			s.due[machine] += s.Width
			s.taken++
			return true
		}
	}
	return false
}

func (d *allocator) takeAll(s *share) bool {
	if s.taken > 0 {
		return false
	}
	before := Portion{}
	for _, machine := range s.Machines {
		before[machine] = d.free[machine]
	}
	for s.taken < s.Want && d.take(s) {
	}
	if s.taken < s.Want {
		for machine, n := range s.due {
			d.left[machine] += n
			d.free[machine] = before[machine]
		}
		clear(s.due)
		s.taken = s.Want // It has had its turn.
	}
	return len(s.due) > 0
}

// give turns what is due into what can be had now, out of the slots that nobody holds.
func (s *share) give(open Portion) {
	total := 0
	for machine, due := range s.due {
		held := s.holds(machine)
		n := min(due, held+max(open[machine], 0))
		open[machine] -= max(n-held, 0)
		if n -= n % s.Width; n > 0 {
			s.given[machine] = n
			total += n
		}
	}
	if s.Together && total < s.Want*s.Width {
		clear(s.given)
	}
}

// grantMinimum gives a job with no slot one at home, so that it needn't wait for another's long task.
func grantMinimum(job []*share, home string) {
	if slices.ContainsFunc(job, func(s *share) bool { return len(s.given) > 0 }) {
		return
	}
	working := slices.ContainsFunc(job, func(s *share) bool { return len(s.Busy) > 0 })
	for _, s := range job {
		if s.Want > 0 && s.Width == 1 && !s.Together && slices.Contains(s.Machines, home) && (!working || s.Busy[home] > 0) {
			s.given[home] = 1
			return
		}
	}
}

// Want is how many gridlets the job could run at once.
func (s *Scheduler) Want() int {
	return s.board.backlog.units + len(s.board.waiting) + s.board.live
}

// Suits reports whether a slot on a donor would be of use now, or with unready once it has the shared inputs.
func (s *Scheduler) Suits(id string, unready bool) bool {
	d := s.board.donors[id]
	if d == nil || !d.present || !d.ready && !unready || d.frozen || d.banned || s.now < d.backoffUntil {
		return false
	}
	return s.board.backlog.units > 0 || len(d.queue) > 0 || len(s.board.waiting) == 0 ||
		slices.ContainsFunc(s.board.waiting, func(p *piece) bool { return p.allows(d) })
}

// Holding counts the gridlets that a donor has, and those of them that run.
func (s *Scheduler) Holding(id string) (all, running int) {
	d := s.board.donors[id]
	if d == nil {
		return 0, 0
	}
	for _, a := range d.queue {
		if a.started {
			running++
		}
	}
	return len(d.queue), running
}
