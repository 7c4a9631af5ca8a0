package submit

import (
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"zing/gridlet/schedule"
	"zing/gridlet/wake"
)

// arrivalWait is how long free slots are kept for a flow's next step while it asks its peers.
const arrivalWait = 150 * time.Millisecond

// seats divides the slots that donors grant this machine among its jobs and steps.
type seats struct {
	// home is this machine's id.
	home string
	// taken and starts are read on every event of every job, so they need no lock.
	taken, starts atomic.Int64

	mu  sync.Mutex
	all []*seat
}

// seat is one run's place in the division. The lock of seats guards its fields.
type seat struct {
	claim schedule.Claim
	// pools are the slots that each of its donors grants this machine in all.
	pools schedule.Portion
	// offer is what the last division gave it. It takes that up itself, which makes it claim.Granted.
	offer schedule.Portion
	// unrationed marks a run that has been alone so far, and may fill any slot.
	unrationed bool
	arriving   time.Time
	changed    chan struct{}
}

func (t *seats) take(job string, urgency schedule.Urgency, isStep bool) *seat {
	s := &seat{claim: schedule.Claim{Job: job, Urgency: urgency, Width: 1}, unrationed: !isStep, changed: make(chan struct{}, 1)}
	if isStep {
		s.arriving = time.Now().Add(arrivalWait)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.all = append(t.all, s)
	t.taken.Store(int64(len(t.all)))
	for _, other := range t.all {
		if other.unrationed {
			other.wake()
		}
	}
	return s
}

// leave may be called more than once.
func (t *seats) leave(s *seat) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.all = slices.DeleteFunc(t.all, func(other *seat) bool { return other == s })
	t.taken.Store(int64(len(t.all)))
	t.divide()
}

// ask states a run's claim, and returns the slots that are its own until it asks again.
// Settled means that its peers have answered.
func (t *seats) ask(s *seat, claim schedule.Claim, pools schedule.Portion, settled bool) schedule.Portion {
	t.mu.Lock()
	defer t.mu.Unlock()
	claim.Job, claim.Urgency, claim.Granted = s.claim.Job, s.claim.Urgency, s.claim.Granted
	changed := s.unrationed || !reflect.DeepEqual(claim, s.claim) || !maps.Equal(pools, s.pools)
	if s.unrationed {
		s.unrationed, claim.Granted = false, claim.Busy
	}
	if settled && !s.arriving.IsZero() {
		s.arriving, changed = time.Time{}, true
	}
	if s.claim, s.pools = claim, pools; changed {
		t.divide()
	}
	portion := s.offer
	if slices.ContainsFunc(t.all, s.yieldsTo) {
		portion = schedule.Portion{}
		for machine, n := range s.offer {
			if n = min(n, claim.Granted[machine]); n > 0 {
				portion[machine] = n
			}
		}
	}
	if !maps.Equal(portion, claim.Granted) {
		s.claim.Granted = portion
		t.divide()
	}
	return portion
}

// yieldsTo reports whether s must take no further slots before it knows what another wants.
func (s *seat) yieldsTo(other *seat) bool {
	order := other.claim.Compare(s.claim.Urgency)
	first := order < 0 || order == 0 && other.claim.Job == s.claim.Job && other.claim.Path > s.claim.Path
	return other.unrationed || first && time.Now().Before(other.arriving)
}

func (t *seats) divide() {
	slots, claims := schedule.Portion{}, make([]schedule.Claim, len(t.all))
	for i, s := range t.all {
		claims[i] = s.claim
		for machine, n := range s.pools {
			slots[machine] = max(slots[machine], n)
		}
	}
	for i, offer := range schedule.Divide(slots, t.home, claims) {
		s := t.all[i]
		if s.offer = offer; !maps.Equal(offer, s.claim.Granted) && !slices.ContainsFunc(t.all, s.yieldsTo) || shrinks(offer, s.claim.Granted) {
			s.wake()
		}
	}
}

func shrinks(offer, granted schedule.Portion) bool {
	for machine, n := range granted {
		if offer[machine] < n {
			return true
		}
	}
	return false
}

func (s *seat) wake() { wake.Nudge(s.changed) }
