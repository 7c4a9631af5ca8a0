package donate

import (
	"math"
	"slices"
	"sync"
	"time"

	"zing/agent/favours"
	"zing/agent/lease"
	"zing/agent/owner"
)

const (
	// reshareEvery is how often the slots are divided anew while there are leases.
	reshareEvery = time.Second
	// slackAfter is how long a lease may leave slots unused before they are lent to others.
	slackAfter = 3 * time.Second
	// handOverWait lets short gridlets finish before their slots are taken back.
	handOverWait = 2 * time.Second
	// clearLead is how much higher a peer's rank must be for another's work to be thrown away for it.
	clearLead = 1.25
	// tolerance absorbs the rounding in sums of fractions of slots.
	tolerance = 1e-6
)

// gate keeps the gridlets of all guests together within the owner's slots, whatever each lease's terms say.
type gate struct {
	mu          sync.Mutex
	slots, busy float64
	// refused says that somebody waits for slots to come free.
	refused bool
}

func (g *gate) take(slots float64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.busy+slots > g.slots+tolerance {
		g.refused = true
		return false
	}
	g.busy += slots
	return true
}

func (g *gate) release(slots float64) (awaited bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.busy -= slots
	return g.refused
}

func (g *gate) reset(slots int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.slots, g.refused = float64(slots), false
}

// govern keeps the leases in step with the owner and with each other.
func (d *Donor) govern() {
	for {
		changed := d.Owner.Changed()
		var later <-chan time.Time
		if d.reshare(func() {}); d.leased() {
			later = time.After(reshareEvery)
		}
		select {
		case <-changed:
		case <-d.wake:
		case <-later:
		case <-d.ctx.Done():
			return
		}
	}
}

func (d *Donor) leased() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.sessions) > 0
}

func (d *Donor) guestSessions() []*session {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(d.sessions), func(s *session) bool { return s.own != nil })
}

// reshare changes the sessions and divides the slots anew. The owner's jobs come first.
func (d *Donor) reshare(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	settings := d.Owner.Settings()
	d.bandwidth.set(int64(settings.Bandwidth))
	var own, guests []*session
	for _, s := range d.sessions {
		if s.own != nil {
			own = append(own, s)
		} else if s.obey(s.stay.State().Phase) {
			guests = append(guests, s)
		}
	}
	slots, now := settings.Slots, time.Now()
	for i, s := range own {
		granted := max(1, evenShare(settings.Slots, len(own), i))
		if portion := s.use(now).portion; portion != nil {
			granted = min(*portion, settings.Slots)
		}
		s.describe(settings.Slots)
		s.grant(granted, 0)
		// A job that is down to its last pieces, or waits for input, leaves the rest to guests.
		if use := s.use(now); use.hungry {
			slots = 0
		} else {
			slots = max(0, slots-use.busy)
		}
	}
	d.gate.reset(slots)
	d.shareAmong(guests, slots, now)
}

func evenShare(total, among, position int) int { return (total + among - 1 - position) / among }

// use is what a lease makes of its slots.
type use struct {
	session       *session
	granted, busy int
	portion       *int
	// hungry means that it would use more, as far as can be told.
	hungry bool
	// starved is how long a gridlet of its has waited for a slot that it was granted.
	starved time.Duration
}

func (s *session) use(now time.Time) use {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteFull()
	u := use{session: s, portion: s.portion, granted: s.terms.Slots, busy: int(math.Ceil(s.busy() - tolerance)), hungry: now.Sub(s.fullAt) < slackAfter}
	if !s.starvedAt.IsZero() {
		u.starved = now.Sub(s.starvedAt)
	}
	return u
}

// shareAmong gives slots to peers by rank, and each peer's evenly to its leases.
func (d *Donor) shareAmong(guests []*session, slots int, now time.Time) {
	var claims []favours.Demand
	var uses [][]use
	served := map[string]time.Time{}
	for _, s := range guests {
		peer, use := s.peer.String(), s.use(now)
		at := slices.IndexFunc(claims, func(c favours.Demand) bool { return c.Peer == peer })
		if at < 0 {
			at, uses = len(claims), append(uses, nil)
			claims = append(claims, favours.Demand{Peer: peer, Rank: d.Favours.Rank(peer), Since: d.served[peer]})
		}
		claim := &claims[at]
		uses[at], claim.Held, claim.Want = append(uses[at], use), claim.Held+use.busy, claim.Want+use.busy
		if use.hungry {
			claim.Want += slots
		}
		if claim.Held > 0 || claim.Since.IsZero() {
			claim.Since = now
		}
		served[peer] = claim.Since
	}
	d.served = served

	var strongestStarved float64
	for i, share := range d.sharer.Share(slots, claims, now) {
		longest := time.Duration(math.MaxInt64)
		if d.sharer.OnTurn(claims[i].Peer, now) {
			longest = favours.TurnLength
		}
		standing, pool := min(slots, max(1, slots/len(guests))), share
		if !slices.ContainsFunc(uses[i], func(u use) bool { return u.hungry }) {
			pool = max(share, standing)
		}
		for j, granted := range divide(share, pool, uses[i], standing) {
			u := uses[i][j]
			u.session.describe(pool)
			u.session.grant(min(granted, slots), min(longest, u.session.stay.Grant()))
			if granted > 0 && u.starved >= handOverWait {
				strongestStarved = max(strongestStarved, claims[i].Rank)
			}
		}
	}
	// Between near equals, and for a newcomer's turn, slots change hands only as gridlets end.
	for i, claim := range claims {
		for _, u := range uses[i] {
			if claim.Rank*clearLead < strongestStarved {
				u.session.takeBack()
			}
		}
	}
}

// divide splits a peer's share among its leases. A slack one keeps nominal slots, at least
// standing, since sending gridlets for them is its only way to show that it wants them again.
// The portions that the peer has asked for come first, out of its pool.
func divide(share, pool int, uses []use, standing int) []int {
	granted, hungry := make([]int, len(uses)), 0
	for i, u := range uses {
		switch {
		case u.portion != nil:
			granted[i] = min(*u.portion, pool)
			share, pool = max(0, share-granted[i]), pool-granted[i]
		case u.hungry:
			hungry++
		default:
			granted[i], share = max(u.granted, standing), max(0, share-u.busy)
		}
	}
	position := 0
	for i, u := range uses {
		if u.hungry && u.portion == nil {
			granted[i] = evenShare(share, hungry, position)
			position++
		}
	}
	return granted
}

// obey applies the owner's word to a guest's lease, and reports whether it may have slots.
func (s *session) obey(phase owner.Phase) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setFrozen(phase >= owner.Frozen)
	if phase == owner.Draining {
		s.setTerms(0, s.terms.Grant)
	}
	if phase == owner.Closed || phase == owner.Draining && len(s.tasks) == 0 {
		s.end(&lease.Refusal{Why: "its owner has taken it back", Passing: true})
	}
	return phase == owner.Opened && s.ctx.Err() == nil
}

// setFrozen tells the submitter and stops or restarts the guests. The caller holds the lock.
func (s *session) setFrozen(frozen bool) {
	if frozen == s.terms.Frozen {
		return
	}
	s.terms.Frozen = frozen
	s.changes.Push(s.terms)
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

// clock tells a time that stands still while the lease is frozen.
func (s *session) clock() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.terms.Frozen {
		return s.frozenAt.Add(-s.frozenFor)
	}
	return time.Now().Add(-s.frozenFor)
}

// grant changes the lease's slots and its longest time. Gridlets beyond the slots go on.
func (s *session) grant(slots int, longest time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fitting > 0 {
		slots = min(slots, s.fitting)
	}
	s.setTerms(slots, longest)
	s.dispatch()
}

// setTerms tells the submitter of a change that matters. The caller holds the lock.
func (s *session) setTerms(slots int, longest time.Duration) {
	if !s.told || slots != s.terms.Slots || (longest-s.terms.Grant).Abs() > longest/10 {
		s.told, s.terms.Slots, s.terms.Grant = true, slots, longest
		s.changes.Push(s.terms)
	}
	if slots == 0 {
		// The submitter may as well run these elsewhere.
		for _, t := range s.queue {
			t.revoke()
			s.finished.Push(t)
		}
		s.queue, s.starvedAt = nil, time.Time{}
	}
}

// takeBack drops the gridlets that run beyond the lease's slots, newest first, as those have least to lose.
func (s *session) takeBack() {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := 0.0
	for _, t := range s.running {
		if kept += t.filled; kept > float64(s.terms.Slots)+tolerance {
			t.revoke()
		}
	}
}

// busy is the slots that the running gridlets take. The caller holds the lock.
func (s *session) busy() (slots float64) {
	for _, t := range s.running {
		slots += t.filled
	}
	return slots
}

// noteFull records when the lease last had a gridlet for every lane. The caller holds the lock.
func (s *session) noteFull() {
	lanes, _ := s.terms.Lanes(s.width)
	if s.staggered {
		lanes /= max(1, s.terms.Overlap)
	}
	if len(s.running)+len(s.queue) >= lanes {
		s.fullAt = time.Now()
	}
}
