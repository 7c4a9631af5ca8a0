package donate

import (
	"reflect"
	"time"

	"zing/agent/lease"
	"zing/agent/owner"
)

// obey applies the owner's word to a guest's job, and reports whether it may have slots.
func (s *session) obey(state owner.State) bool {
	phase := state.Phase
	s.checkConsent()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.terms.Hold = state.Told
	s.setFrozen(phase >= owner.Frozen)
	if phase == owner.Draining {
		s.setTerms(0, s.terms.Grant)
	}
	if phase == owner.Closed || phase == owner.Draining && len(s.tasks) == 0 {
		s.endAfterSaving(&lease.Refusal{Why: state.Told, Passing: true})
	}
	return phase == owner.Opened && s.ctx.Err() == nil
}

// setFrozen tells the submitter and stops or restarts the guests. The caller holds the lock.
func (s *session) setFrozen(frozen bool) {
	if frozen == s.terms.Frozen {
		return
	}
	s.terms.Frozen = frozen
	s.tell()
	if frozen {
		s.frozenAt = time.Now()
	} else {
		s.frozenFor += time.Since(s.frozenAt)
		s.fullAt = time.Now()
	}
	for _, l := range s.lanes {
		l.setFrozen(frozen)
	}
}

// clock tells a time that stands still while the job is frozen.
func (s *session) clock() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.terms.Frozen {
		return s.frozenAt.Add(-s.frozenFor)
	}
	return time.Now().Add(-s.frozenFor)
}

// grant passes on the lease's slots and its longest time. Gridlets beyond the slots go on.
func (s *session) grant(slots int, longest time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fitting > 0 {
		slots = min(slots, s.fitting)
	}
	if was := s.terms.Advert; was != nil {
		if now := s.donor.advert(was.Version); !reflect.DeepEqual(now, was) {
			s.terms.Advert, s.told = now, false
		}
	}
	s.setTerms(slots, longest)
	s.dispatch()
}

// setTerms tells the submitter of a change that matters. The caller holds the lock.
func (s *session) setTerms(slots int, longest time.Duration) {
	if !s.told || slots != s.terms.Slots || (longest-s.terms.Grant).Abs() > longest/10 {
		s.told, s.terms.Slots, s.terms.Grant = true, slots, longest
		s.tell()
	}
	if slots == 0 {
		// The submitter may as well run these elsewhere.
		for _, t := range s.queue {
			t.evict()
			s.finished.Push(t)
		}
		s.queue, s.starvedAt = nil, time.Time{}
	}
}

// tell needs the lock.
func (s *session) tell() { s.conn.Send(lease.Message{Terms: &s.terms}) }

// takeBack drops the gridlets that run beyond so many slots, newest first, as those have least to lose. It returns the slots left.
func (s *session) takeBack(room float64) float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.running {
		if room -= t.filled; room < -tolerance {
			t.revoke()
		}
	}
	return room
}

// capacity is how many gridlets may run at once, and on how many threads. The caller holds the lock.
func (s *session) capacity() (lanes, threads int) {
	slots := s.terms.Slots
	if s.allocation != nil {
		slots = min(slots, *s.allocation)
	}
	return lease.Lanes(slots, s.width, s.terms.Overlap)
}

// busy is the slots that the running gridlets take. The caller holds the lock.
func (s *session) busy() (slots float64) {
	if s.inPlace() {
		slots = float64(s.own.InPlace())
	}
	for _, t := range s.running {
		slots += t.filled
	}
	return slots
}

// noteFull records when the job last had a gridlet for every lane. The caller holds the lock.
func (s *session) noteFull() {
	lanes, threads := s.capacity()
	if s.staggered {
		lanes /= max(1, s.terms.Overlap)
	}
	if s.inPlace() {
		lanes -= s.own.InPlace() / threads
	}
	if len(s.running)+len(s.queue) >= lanes {
		s.fullAt = time.Now()
	}
}
