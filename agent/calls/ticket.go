package calls

import (
	"cmp"
	"context"
	"slices"
	"syscall"
	"time"

	"zing/agent/pool"
	"zing/gridlet/wake"
)

const (
	// openWait is how long calls wait for the first donor of a new session.
	openWait = 300 * time.Millisecond
	// leastWait is added to the time for which a call may wait for a slot.
	leastWait = 100 * time.Millisecond
	// lateness is how much later than here a call may end on a donor. While more calls follow, even a slow donor adds to the work done.
	lateness = 250 * time.Millisecond
)

// ticket is one call's way to a slot. The Balancer's lock guards all but its channel.
type ticket struct {
	balancer *Balancer
	call     *Call
	// session is set once the call has joined one.
	session *session
	// turn is nudged when it should look again.
	turn  chan struct{}
	since time.Time
	// ahead is how many calls were waiting when it came.
	ahead int
	// seeks means that this machine is free, and only a faster donor will do. With trial, one that is untimed will too.
	seeks, trial bool
	// slot is set once it is to run here, and why if it can't move.
	slot   *Stay
	why    string
	waited bool
}

// await returns an attempt on a donor, or nil if the call stays. A signal that comes meanwhile ends the call.
func (t *ticket) await(ctx context.Context) (*attempt, syscall.Signal) {
	b := t.balancer
	if t.session == nil && (!t.wantsDonor() || b.config.Pool.Alone(ctx, t.call.Circles) || !t.join()) {
		return nil, 0
	}
	b.mu.Lock()
	s := t.session
	t.since, t.ahead, s.waiting = time.Now(), len(s.waiting), append(s.waiting, t)
	if t.ahead > 0 {
		s.wake() // With one more behind it, the first may queue on a donor.
	}
	b.mu.Unlock()
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		b.mu.Lock()
		a, pause := t.decide()
		if pause == 0 {
			t.dequeue()
		}
		b.mu.Unlock()
		if (a != nil || pause > 0) && !t.waited {
			t.waited = true
			t.call.Waiting()
		}
		if a != nil {
			t.call.Leaving()
		}
		if pause == 0 {
			return a, 0
		}
		timer.Reset(pause)
		select {
		case <-t.turn:
		case <-timer.C:
		case signal := <-t.call.Signals:
			return nil, signal
		case <-ctx.Done():
			return nil, 0
		}
	}
}

// wantsDonor takes a slot here at once if the call has no use for one.
func (t *ticket) wantsDonor() bool {
	b, call := t.balancer, t.call
	b.mu.Lock()
	defer b.mu.Unlock()
	slots, h := b.config.Slots(), b.history(call.kind())
	// A call that makes calls only waits for them.
	b.here.remove(slots, func(s *Stay) bool {
		return slices.ContainsFunc(call.Lineage, func(p Process) bool { return p.ID == s.pid })
	})
	_, sibling := b.here.longest(call.kind(), slots)
	if len(call.Circles) > 0 {
		t.why = b.pins.why(call)
	}
	switch {
	case len(call.Circles) == 0, t.why != "":
	case len(b.here.stays) < slots:
		if t.seeks, t.trial = h.seeksFaster(); t.seeks {
			return true
		}
	case h.typical > 0 && !h.tooShort(), h.typical == 0 && sibling:
		return true
	}
	t.takeSlot()
	return false
}

// takeSlot needs the lock.
func (t *ticket) takeSlot() {
	if b := t.balancer; t.slot == nil {
		t.slot = &Stay{balancer: b, kind: t.call.kind()}
		if len(t.call.Lineage) > 0 {
			t.slot.pid = t.call.Lineage[0].ID
		}
		b.here.add(t.slot, b.config.Slots())
	}
}

// decide takes a slot on a donor or here, or else says how long to wait. It needs the lock.
func (t *ticket) decide() (a *attempt, pause time.Duration) {
	b, s := t.balancer, t.session
	if t.slot != nil {
		return nil, 0
	}
	slots, h := b.config.Slots(), b.history(t.call.kind())
	typical := h.typical
	if typical == 0 {
		typical, _ = b.here.longest(t.call.kind(), slots)
	}
	limit := leastWait + 2*typical*time.Duration(2+t.ahead/slots)
	if s.opening() {
		limit = max(limit, openWait)
	}
	if t.seeks {
		limit = typical / 20
	}
	left := limit - time.Since(t.since)
	if s.waiting[0] != t && left > 0 {
		return nil, left
	}
	s.survey()
	// This is how long it would take if it ran beside all that are here.
	crowded := typical * time.Duration(len(b.here.stays)+len(s.waiting)) / time.Duration(slots)
	donor, prospects := s.choose(h, typical, func(m *pool.Machine) bool {
		if t.seeks {
			return h.isFaster(m.Known.ID) || t.trial && h.away[m.Known.ID] == nil
		}
		return h.timeOn(m.Known.ID, typical) < crowded+lateness
	})
	// A slot that comes free wakes the call, so it looks only for one that has fallen asleep.
	recheck := min(max(recheckEvery, typical), surveyEvery)
	switch young := h.typical == 0 && typical < leastWorth; {
	case len(b.here.stays) < slots && !t.seeks, b.pins.why(t.call) != "", h.tooShort():
	case young && left > 0:
		return nil, min(left, leastWorth/2) // The first call of its kind may yet prove to be long.
	case donor != nil && !young:
		return s.newAttempt(t, donor), 0
	case left <= 0:
	case s.opening():
		return nil, min(left, recheckEvery)
	case t.seeks:
	case !prospects:
		t.why = s.whyNobodyHelps()
	case b.here.saturated(slots, recheck):
		return nil, min(left, recheck)
	default:
		for _, other := range s.waiting {
			other.takeSlot()
			wake.Nudge(other.turn)
		}
	}
	t.takeSlot()
	return nil, 0
}

// dequeue needs the lock.
func (t *ticket) dequeue() {
	s := t.session
	s.waiting = slices.DeleteFunc(s.waiting, func(other *ticket) bool { return other == t })
	s.wake()
}

// stay gives the call a slot here. back is set if it has been away.
func (t *ticket) stay(back *setback) Placement {
	b, s := t.balancer, t.session
	var grant uint64
	watched := s != nil && (back != nil && back.cause == learnable || s.peers.MayUseView() && s.files.Lessons.WantsLesson())
	if watched {
		grant = s.files.Grant(naming(t.call.Argv)).Ticket.Grant
		watched = s.files.Lessons.MayTrace()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if back != nil {
		if pause := b.history(t.call.kind()).cameBack(back); pause > 0 {
			b.pin(t.call.kind().pinKey(), back.why, pause)
		}
		if t.why = back.why; back.cause == obstacle {
			b.pin(t.call.pinKey(), back.why, pinLasts)
		} else if back.cause == mishap {
			t.why = cmp.Or(b.pins.why(t.call), back.why) // It may have been recalled.
		}
	}
	t.takeSlot()
	placement := Placement{Stay: t.slot, Why: t.why}
	if s != nil {
		t.slot.session, t.slot.grant, placement.Learnt, placement.View = s, grant, s.news(), s.files
		s.overflow, s.users = s.overflow+1, s.users+1
	}
	if watched {
		t.slot.Watch = func(path string, opened bool) { s.files.Lessons.Learn(path, opened, grant) }
	}
	t.slot = nil
	return placement
}

// leave gives back all that the call has not used.
func (t *ticket) leave() {
	if t.session == nil {
		return
	}
	b := t.balancer
	b.mu.Lock()
	defer b.mu.Unlock()
	b.here.remove(b.config.Slots(), func(s *Stay) bool { return s == t.slot })
	t.dequeue()
	t.session.release()
}
