package dispatch

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"zing/agent/pool"
	"zing/agent/view"
	"zing/gridlet"
	"zing/gridlet/each"
	"zing/gridlet/plan"
)

const (
	// moveCost stands for what moving adds to a call, until one has been timed.
	moveCost = 40 * time.Millisecond
	// offerWait is how long a call waits for donors' answers, and surveyLasts how long their count of slots is believed.
	offerWait, surveyLasts = 100 * time.Millisecond, 2 * time.Second
	// A call that has been away for leastPatience, and patienceFactor times the usual, comes back.
	// It may be waiting for something that happens only here.
	leastPatience, patienceFactor = 30 * time.Second, 20
	// mostReturns is how many calls of a kind may come back in a row before the rest stay here.
	mostReturns = 4
	maxKinds    = 4096
)

// callBalancer decides which commands that don't split run here, and which on a free donor. It never makes one wait.
type callBalancer struct {
	mu sync.Mutex
	// here counts the plain commands that run, and away the moved ones by donor.
	here  int
	away  map[string]int
	kinds map[callKind]*callHistory
	// capacity is the slots that donors offered at the last survey.
	capacity int
	surveyed time.Time
}

// callKind is calls that are taken to be alike.
type callKind struct{ program, dir string }

type callHistory struct {
	// alone is the time of a call that has a slot to itself here, and moved that of one on a donor.
	alone, moved time.Duration
	returns      int
}

func smooth(mean, sample time.Duration) time.Duration {
	if mean == 0 {
		return sample
	}
	return (3*mean + sample) / 4
}

func (b *callBalancer) history(kind callKind) *callHistory {
	if b.kinds[kind] == nil {
		if b.kinds == nil || len(b.kinds) >= maxKinds {
			b.kinds = map[callKind]*callHistory{}
		}
		b.kinds[kind] = &callHistory{}
	}
	return b.kinds[kind]
}

// runHere counts a plain command until the function that it returns is called. Only one that is typical is timed.
func (b *callBalancer) runHere(kind callKind, slots int) (ended func(typical bool)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.here++
	began, crowd := time.Now(), b.here
	return func(typical bool) {
		b.mu.Lock()
		defer b.mu.Unlock()
		if sharing := max(1, float64(crowd+b.here)/2/float64(slots)); typical {
			h := b.history(kind)
			h.alone = smooth(h.alone, time.Duration(float64(time.Since(began))/sharing))
		}
		b.here--
	}
}

func (b *callBalancer) moved() (n int) {
	for _, calls := range b.away {
		n += calls
	}
	return n
}

// worthMoving reports whether a donor would finish a call sooner, and may be free. jobs counts all that use the pool.
// It also returns how long to wait for the call there.
func (b *callBalancer) worthMoving(kind callKind, slots, jobs int) (patience time.Duration, worth bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	h := b.kinds[kind]
	if h == nil || h.alone == 0 || h.returns >= mostReturns || b.here < slots || jobs > b.moved() ||
		b.moved() >= b.capacity && time.Since(b.surveyed) < surveyLasts {
		return 0, false
	}
	// A time that a cold cache spoilt fades, so that it doesn't keep calls here for good.
	h.moved -= h.moved / 16
	crowded := h.alone * time.Duration(b.here+1) / time.Duration(slots)
	return max(leastPatience, patienceFactor*h.alone), max(h.moved, h.alone+moveCost) < crowded
}

// reserve takes a free slot on the donor with most of them, or with always on any. It returns nil if there is none.
func (b *callBalancer) reserve(status pool.Status, always bool) (donor *pool.Machine) {
	b.mu.Lock()
	defer b.mu.Unlock()
	free := func(m *pool.Machine) int { return m.Offered - b.away[m.Known.ID] }
	b.capacity, b.surveyed = 0, time.Now()
	for i := range status.Machines {
		if m := &status.Machines[i]; m.InView && !m.Frozen {
			if b.capacity += m.Offered; (always || free(m) > 0) && (donor == nil || free(m) > free(donor)) {
				donor = m
			}
		}
	}
	if donor != nil {
		if b.away == nil {
			b.away = map[string]int{}
		}
		b.away[donor.Known.ID]++
	}
	return donor
}

// release ends a reservation. stayed means that the donor's result counted.
func (b *callBalancer) release(kind callKind, donor string, took time.Duration, stayed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.away[donor]--; b.away[donor] == 0 {
		delete(b.away, donor)
	}
	if h := b.history(kind); stayed {
		h.moved, h.returns = smooth(h.moved, took), 0
	} else {
		h.returns++
	}
}

func (c *command) kind() callKind { return callKind{c.request.Submission.Argv[0], c.site.Dir} }

// namesOwnFile reports whether a word names something that only the user's own process has, as `<(…)` does.
func namesOwnFile(word string) bool {
	return slices.ContainsFunc([]string{"/dev/fd/", "/dev/std", "/dev/tty", "/proc/"}, func(path string) bool { return strings.Contains(word, path) })
}

// moveOrStay turns a command that doesn't split into a task for a free donor, if that is asked for or sooner.
func (c *command) moveOrStay(ctx context.Context, whole plan.Decision) (plan.Decision, error) {
	d, s := c.dispatcher, &c.request.Submission
	whole.Job = nil
	patience, worth := time.Duration(0), c.site.RemoteOnly && (s.Movable || !s.Piped)
	if !c.site.RemoteOnly && s.Movable {
		patience, worth = d.calls.worthMoving(c.kind(), d.Donor.Slots(), d.Pool.Jobs())
	}
	if c.site.RemoteOnly && !worth {
		whole.Why += ", and it has standard input, which doesn't travel (add </dev/null if it reads none)"
	}
	if !worth || !view.Supported || len(c.circles) == 0 || s.Origin != nil || c.request.Step.Allocation != nil || slices.ContainsFunc(s.Argv, namesOwnFile) {
		return whole, c.permitHere(whole.Why)
	}
	c.close()
	spec, err := each.Call(s.Argv, s.Dir)
	if err == nil {
		c.bag, err = each.New(spec, c.site)
	}
	if err != nil {
		c.bag = nil
		return whole, c.permitHere(whole.Why)
	}
	c.jobs, c.sizing.Outline = append(c.jobs, c.bag), c.bag.Outline()
	c.recruit(ctx, c.sizing.Outline)
	wait := offerWait
	if c.site.RemoteOnly {
		wait = pool.ProbeWait
	}
	status, err := c.peers.Await(ctx, wait)
	if err != nil {
		return whole, err
	}
	donor := d.calls.reserve(status, c.site.RemoteOnly)
	if donor == nil {
		c.bag, c.sizing.Outline = nil, gridlet.Outline{}
		if c.site.RemoteOnly {
			whole.Why += ", and no peer runs members' own programs (`zing allow --any` there)"
		}
		return whole, c.permitHere(whole.Why)
	}
	s.Each, c.mover, c.patience = spec, donor.Known.ID, patience
	c.request.Tracker.Note("running whole on %s: %s", donor.Name, whole.Why)
	return plan.Decision{Action: plan.Move, Job: c.bag}, nil
}
