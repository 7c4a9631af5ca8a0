package calls

import (
	"slices"
	"syscall"
	"time"
)

// recheckEvery is how often, at most, waiting calls look whether those here still keep the processor busy.
const recheckEvery = 25 * time.Millisecond

// localSlots follows the calls that run on this machine. The Balancer's lock guards it.
type localSlots struct {
	stays []*Stay
	// clock advances by the time that each call gets of a slot.
	clock   time.Duration
	updated time.Time
	// busy counts those that were using the processor when that was last checked.
	busy    int
	checked time.Time
}

func (l *localSlots) now(slots int) time.Duration {
	l.clock += time.Since(l.updated) * time.Duration(slots) / time.Duration(max(slots, len(l.stays)))
	l.updated = time.Now()
	return l.clock
}

func (l *localSlots) add(s *Stay, slots int) {
	if l.updated.IsZero() {
		l.updated = time.Now()
	}
	s.began, l.stays, l.busy = l.now(slots), append(l.stays, s), l.busy+1
}

// remove frees the slots of the calls that match.
func (l *localSlots) remove(slots int, matches func(*Stay) bool) {
	if slices.ContainsFunc(l.stays, matches) {
		l.now(slots)
		l.stays, l.checked = slices.DeleteFunc(l.stays, matches), time.Time{}
	}
}

// longest is the time that the oldest call of a kind has had so far. It reports whether one runs.
func (l *localSlots) longest(k kind, slots int) (time.Duration, bool) {
	if at := slices.IndexFunc(l.stays, func(s *Stay) bool { return s.kind == k }); at >= 0 {
		return l.now(slots) - l.stays[at].began, true
	}
	return 0, false
}

// saturated reports whether the calls use all of the slots. One that sleeps may be waiting for a call that has not started.
func (l *localSlots) saturated(slots int, lasts time.Duration) bool {
	if time.Since(l.checked) >= lasts {
		l.busy, l.checked = 0, time.Now()
		for _, s := range l.stays {
			if l.busy < slots && isWorking(s.pid) {
				l.busy++
			}
		}
	}
	return l.busy >= slots
}

// Stay is a call's slot on this machine.
type Stay struct {
	// Watch, if set, wants each path that the command opens or looks at.
	Watch func(path string, opened bool)

	balancer *Balancer
	kind     kind
	pid      int
	began    time.Duration
	// session is set if the call would have moved to a free donor, and grant if it is watched.
	session *session
	grant   uint64
}

// End frees the slot. Only a call that succeeded is timed.
func (s *Stay) End(exit int) {
	b := s.balancer
	b.mu.Lock()
	defer b.mu.Unlock()
	slots := b.config.Slots()
	if exit == 0 && slices.Contains(b.here.stays, s) {
		h := b.history(s.kind)
		h.ranHere(b.here.now(slots) - s.began)
		b.latest[s.kind.program] = h.typical
	}
	if exit == signalBase+int(syscall.SIGPIPE) {
		b.recall(s.kind, "its reader quit early, and on a donor it would not learn of that")
	}
	b.here.remove(slots, func(other *Stay) bool { return other == s })
	if s.session != nil {
		s.session.files.Release(s.grant)
		s.session.overflow--
		s.session.release()
	}
	b.wake()
}
