package pool

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"zing/agent/lease"
	"zing/gridlet/schedule"
)

// Demand is what a job could do with slots now.
type Demand struct {
	// Want is how many gridlets it could run at once, of so many slots each.
	Want, Width int
	// Suited are the machines on which a slot would be of use, and Busy the slots that its gridlets fill.
	Suited []string
	Busy   schedule.Portion
	// Spare means that it also takes slots that nobody wants, for copies of late pieces.
	Spare bool
}

// share is a job's part of the slots that it shares with the user's other jobs.
// A job that is alone and has no needs is never contended, and pays nothing for the division.
type share struct {
	allocation *Allocation
	// reserved means that the allocation is its caller's to release.
	reserved, contended bool
	portion             schedule.Portion
	// begun is true from the job's first gridlet. startsSeen is the count of all jobs' gridlets at its latest.
	begun      bool
	startsSeen int64
}

func (h *share) join(s *PeerSet) {
	allocator, needs := &s.pool.allocator, s.request.Requirements.needs()
	if h.allocation, h.reserved = s.request.Allocation, s.request.Allocation != nil; !h.reserved {
		h.allocation = allocator.join(s.request.Lease.Job, s.request.Urgency, false)
	}
	h.allocation.notify(s.changed)
	h.contended = h.reserved || needs.Cores > 1 || needs.Together || len(needs.Prefer) > 0 || allocator.count.Load() > 1
	h.startsSeen = allocator.starts.Load()
}

func (h *share) release() {
	if h.allocation != nil && !h.reserved {
		h.allocation.Release()
	}
}

// Contended reports whether the job must state its Demand before it gives out work.
func (s *PeerSet) Contended() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.share.contended || s.pool.allocator.count.Load() > 1
}

// Assigned says that the job has given a gridlet to a machine.
func (s *PeerSet) Assigned() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.share.begun, s.share.startsSeen = true, s.pool.allocator.starts.Add(1)
}

// Demand takes part in the division, and reports whether the job's slots have changed.
// They are then its own until it asks again, so it must act on them before it gives out more work.
func (s *PeerSet) Demand(demand Demand) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	request, offered := s.slotRequest(demand)
	settled := s.share.begun || !s.awaitsAnswers()
	portion := s.share.allocation.requestSlots(request, offered, settled)
	changed = !s.share.contended || !maps.Equal(portion, s.share.portion)
	s.share.contended, s.share.portion = true, portion
	for _, m := range s.members {
		if n := portion[m.id]; m.session != nil && (m.allocation == nil || *m.allocation != n) {
			m.allocation = &n
			m.session.channel.Send(lease.Message{Allocation: &n})
		}
	}
	return changed
}

func (s *PeerSet) awaitsAnswers() bool {
	return s.searching && time.Since(s.since) < reachWait || slices.ContainsFunc(s.members, (*member).pending)
}

func (s *PeerSet) slotRequest(demand Demand) (request schedule.SlotRequest, offered schedule.Portion) {
	needs, begun := s.request.Requirements.needs(), s.share.begun
	request = schedule.SlotRequest{Width: max(1, needs.Cores), Together: needs.Together && !begun, Busy: demand.Busy, Spare: demand.Spare}
	offered, capacity := schedule.Portion{}, 0
	for _, m := range s.members {
		if s.takesPart(m) {
			offered[m.id], capacity = m.terms.Slots, capacity+m.terms.Slots
		}
	}
	request.Machines = slices.DeleteFunc(demand.Suited, func(id string) bool { return !s.takesPart(s.byID[id]) })
	slices.SortFunc(request.Machines, func(a, b string) int { return s.betterFirst(s.byID[a], s.byID[b]) })
	// A want beyond all that there is would only make the request change with every task.
	request.Want = min(demand.Want*demand.Width/request.Width, capacity+1)
	if !begun && (len(needs.Prefer) > 0 || s.missesHolder()) && s.awaitsAnswers() {
		request.Want = 0
	}
	if (request.Width > 1 || request.Together) && s.pool.allocator.starts.Load()-s.share.startsSeen >= schedule.MostPassedOver {
		request.PassedOver = schedule.MostPassedOver
	}
	return request, offered
}

// betterFirst goes by the user's preferences, and then by how much of the inputs a machine has.
func (s *PeerSet) betterFirst(a, b *member) int {
	has := func(m *member) int64 {
		if m.local {
			return math.MaxInt64
		}
		return s.work.Holders[m.id]
	}
	return cmp.Or(cmp.Compare(a.unwished, b.unwished), cmp.Compare(has(b), has(a)), cmp.Compare(a.id, b.id))
}

// slotsOn is what the job may fill of a machine. Until it begins, it plans for all of each lease.
func (s *PeerSet) slotsOn(m *member) int {
	slots := m.terms.Slots
	switch {
	case !s.takesPart(m):
		return 0
	case s.share.contended && m.allocation == nil:
		return 0
	case s.share.contended:
		slots = min(slots, *m.allocation)
	}
	return slots - slots%max(1, s.request.Requirements.needs().Cores)
}
