package donate

import (
	"math"
	"slices"
	"time"

	"zing/agent/favours"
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
)

// govern keeps the leases in step with the owner and with each other.
func (d *Donor) govern() {
	for changed := d.Owner.Changed(); ; {
		var later <-chan time.Time
		if d.reshare(func() {}) {
			later = time.After(reshareEvery)
		}
		select {
		case <-changed:
			changed = d.Owner.Changed()
			for _, l := range d.leases() {
				l.endIfIdle()
			}
		case <-d.wake:
		case <-later:
		case <-d.ctx.Done():
			return
		}
	}
}

func (d *Donor) leases() []*lessee {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.lessees)
}

func (d *Donor) guestSessions() (sessions []*session) {
	for _, l := range d.leases() {
		if l.own == nil {
			sessions = append(sessions, l.jobs()...)
		}
	}
	return sessions
}

// usage is what a lease makes of its slots.
type usage struct {
	lessee   *lessee
	sessions []*session
	busy     float64
	// hungry means that it would use more, as far as can be told.
	hungry bool
	// starved is how long a gridlet of its has waited for a slot that it was granted.
	starved time.Duration
}

func (u *usage) add(s *session, now time.Time) {
	q := &s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	q.noteFull()
	u.sessions, u.busy, u.hungry = append(u.sessions, s), u.busy+q.busy(), u.hungry || now.Sub(q.fullAt) < slackAfter
	if !q.starvedAt.IsZero() {
		u.starved = max(u.starved, now.Sub(q.starvedAt))
	}
}

func (u *usage) held() int { return int(math.Ceil(u.busy - tolerance)) }

// reshare changes the leases and divides the slots anew, the owner's jobs first. It reports whether there is any job.
func (d *Donor) reshare(change func()) (active bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
	settings := d.Owner.Settings()
	d.bandwidth.set(int64(settings.Bandwidth))
	slots, now := settings.Slots, time.Now()
	var guests []usage
	for _, l := range d.lessees {
		u := usage{lessee: l}
		for _, s := range l.jobs() {
			if active = true; l.own != nil {
				s.queue.grant(settings.Slots, 0)
			} else if !s.obey(s.admission.State()) {
				continue
			}
			u.add(s, now)
		}
		switch {
		case len(u.sessions) == 0:
		case l.own == nil:
			guests = append(guests, u)
		case u.hungry:
			slots = 0
		default:
			// Jobs that are down to their last pieces, or wait for input, leave the rest to guests.
			slots = max(0, slots-u.held())
		}
	}
	d.gate.reset(slots)
	d.shareAmong(guests, slots, now)
	return active
}

// shareAmong gives slots to leases by their peers' rank.
func (d *Donor) shareAmong(guests []usage, slots int, now time.Time) {
	// A peer that has restarted may have two leases for a while.
	var demands []favours.Demand
	for _, u := range guests {
		peer := u.lessee.peer.String()
		at := slices.IndexFunc(demands, func(other favours.Demand) bool { return other.Peer == peer })
		if at < 0 {
			at, demands = len(demands), append(demands, favours.Demand{Peer: peer, Rank: d.Favours.Rank(peer), Since: d.served[peer]})
		}
		demand := &demands[at]
		if demand.Held, demand.Want = demand.Held+u.held(), demand.Want+u.held(); u.hungry {
			demand.Want += slots
		}
		if demand.Held > 0 || demand.Since.IsZero() {
			demand.Since = now
		}
	}
	d.served = map[string]time.Time{}
	shares, ranks := map[string]int{}, map[string]float64{}
	for i, share := range d.sharer.Share(slots, demands, now) {
		peer := demands[i].Peer
		d.served[peer], shares[peer], ranks[peer] = demands[i].Since, share, demands[i].Rank
	}

	var strongestStarved float64
	for _, u := range slices.Backward(guests) {
		l, peer := u.lessee, u.lessee.peer.String()
		if u.hungry {
			l.slots, shares[peer] = shares[peer], 0
		} else {
			// A slack lease keeps nominal slots, since sending gridlets is its only way to show that it wants them again.
			l.slots = min(slots, max(1, l.slots, slots/len(guests)))
		}
		longest := time.Duration(math.MaxInt64)
		if d.sharer.OnTurn(peer, now) {
			longest = favours.TurnLength
		}
		l.gate.reset(l.slots)
		for _, s := range u.sessions {
			s.queue.grant(l.slots, min(longest, s.admission.Grant()))
		}
		if l.slots > 0 && u.starved >= handOverWait {
			strongestStarved = max(strongestStarved, ranks[peer])
		}
	}
	// Between near equals, and for a newcomer's turn, slots change hands only as gridlets end.
	for _, u := range guests {
		if ranks[u.lessee.peer.String()]*clearLead < strongestStarved {
			room := float64(u.lessee.slots)
			for _, s := range u.sessions {
				room = s.queue.takeBack(room)
			}
		}
	}
}
