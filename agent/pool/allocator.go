package pool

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

// arrivalWait is how long free slots are kept for a reserved allocation while its job asks its peers.
const arrivalWait = 150 * time.Millisecond

// slotAllocator divides the slots of this machine's leases among its jobs and steps.
type slotAllocator struct {
	// home is this machine's id.
	home string
	// count and starts are read on every event of every job, so they need no lock.
	count, starts atomic.Int64

	mu  sync.Mutex
	all []*Allocation
}

// Allocation is one job's place in the division. Its allocator's lock guards its fields.
type Allocation struct {
	allocator *slotAllocator
	request   schedule.SlotRequest
	// offered are the slots of the leases that its job can use.
	offered schedule.Portion
	// due is what the last division gave it. It takes that up itself, which makes it request.Granted.
	due schedule.Portion
	// unbounded marks a job that has been alone so far, and may fill any slot.
	unbounded bool
	arriving  time.Time
	changed   chan<- struct{}
}

func (t *slotAllocator) join(job string, urgency schedule.Urgency, reserved bool) *Allocation {
	a := &Allocation{allocator: t, request: schedule.SlotRequest{Job: job, Urgency: urgency, Width: 1}, unbounded: !reserved}
	if reserved {
		a.arriving = time.Now().Add(arrivalWait)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.all = append(t.all, a)
	t.count.Store(int64(len(t.all)))
	for _, other := range t.all {
		if other.unbounded {
			wake.Nudge(other.changed)
		}
	}
	return a
}

// notify names the channel that is nudged when the allocation should request its slots again.
func (a *Allocation) notify(changed chan<- struct{}) {
	a.allocator.mu.Lock()
	defer a.allocator.mu.Unlock()
	a.changed = changed
}

// Release gives its slots to the other jobs. It may be called more than once.
func (a *Allocation) Release() {
	t := a.allocator
	t.mu.Lock()
	defer t.mu.Unlock()
	t.all = slices.DeleteFunc(t.all, func(other *Allocation) bool { return other == a })
	t.count.Store(int64(len(t.all)))
	t.divide()
}

// requestSlots returns the slots that are the job's own until it requests again. Settled means that its peers have answered.
func (a *Allocation) requestSlots(request schedule.SlotRequest, offered schedule.Portion, settled bool) schedule.Portion {
	t := a.allocator
	t.mu.Lock()
	defer t.mu.Unlock()
	request.Job, request.Urgency, request.Granted = a.request.Job, a.request.Urgency, a.request.Granted
	changed := a.unbounded || !reflect.DeepEqual(request, a.request) || !maps.Equal(offered, a.offered)
	if a.unbounded {
		a.unbounded, request.Granted = false, request.Busy
	}
	if settled && !a.arriving.IsZero() {
		a.arriving, changed = time.Time{}, true
	}
	if a.request, a.offered = request, offered; changed {
		t.divide()
	}
	portion := a.due
	if slices.ContainsFunc(t.all, a.yieldsTo) {
		portion = schedule.Portion{}
		for machine, n := range a.due {
			if n = min(n, request.Granted[machine]); n > 0 {
				portion[machine] = n
			}
		}
	}
	if !maps.Equal(portion, request.Granted) {
		a.request.Granted = portion
		t.divide()
	}
	return portion
}

// yieldsTo reports whether a must take no further slots before it knows what another wants.
func (a *Allocation) yieldsTo(other *Allocation) bool {
	order := other.request.Compare(a.request.Urgency)
	first := order < 0 || order == 0 && other.request.Job == a.request.Job && other.request.Path > a.request.Path
	return other.unbounded || first && time.Now().Before(other.arriving)
}

func (t *slotAllocator) divide() {
	slots, requests := schedule.Portion{}, make([]schedule.SlotRequest, len(t.all))
	for i, a := range t.all {
		requests[i] = a.request
		for machine, n := range a.offered {
			slots[machine] = max(slots[machine], n)
		}
	}
	for i, due := range schedule.Divide(slots, t.home, requests) {
		a := t.all[i]
		if a.due = due; !maps.Equal(due, a.request.Granted) && !slices.ContainsFunc(t.all, a.yieldsTo) || shrinks(due, a.request.Granted) {
			wake.Nudge(a.changed)
		}
	}
}

func shrinks(due, granted schedule.Portion) bool {
	for machine, n := range granted {
		if due[machine] < n {
			return true
		}
	}
	return false
}
