package favours

import (
	"cmp"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"time"
)

// A peer that rank leaves with nothing gets a turn on one slot. Turns come from one budget
// for all such peers, so more identities win no more of them.
const (
	// turnWait is how long a peer waits before it is due a turn.
	turnWait = time.Minute
	// TurnLength is how long a turn lasts.
	TurnLength = 30 * time.Second
	// turnInterval is the least time from the start of one turn to the next.
	turnInterval = 15 * time.Minute
)

// drawInterval is how often equals draw new lots. If the holder kept its slot instead, a free rider
// that never stops asking would keep strangers from ever earning each other's favour.
const drawInterval = time.Minute

// holderBonus keeps a slot from changing hands, and losing its work, over a small change in rank.
const holderBonus = 1.25

// Demand is one peer's request for slots.
type Demand struct {
	Peer       string
	Rank       float64
	Want, Held int
	// Since is when it last held a slot, or else when it first asked.
	Since time.Time
}

// FairShare divides one donor's slots. It has no clock and does no I/O.
type FairShare struct {
	// Seed draws the lots. Peers must not know it.
	Seed uint64

	turnOf    string
	turnBegan time.Time
	// turnTaken is false while the slot is still busy with another peer's work.
	turnTaken bool
}

// OnTurn reports whether a peer holds its slot only until its turn ends.
func (s *FairShare) OnTurn(peer string, now time.Time) bool {
	return s.turnOf == peer && now.Sub(s.turnBegan) < TurnLength
}

// Share divides slots among demands in proportion to rank, and returns each demand's number.
// Slots that the ranked don't want go evenly to the rest, and by lot where they can't.
// Of n peers left with nothing, each gets a turn within turnWait + n × turnInterval.
func (s *FairShare) Share(slots int, demands []Demand, now time.Time) []int {
	lots := make([]uint64, len(demands))
	for i, demand := range demands {
		round := uint64(now.UnixNano() / int64(drawInterval))
		lots[i] = rand.NewPCG(s.Seed+round, uint64(crc32.ChecksumIEEE([]byte(demand.Peer)))).Uint64()
	}
	granted := make([]int, len(demands))
	apportion(slots, demands, lots, granted)
	if slots > 0 && now.Sub(s.turnBegan) >= turnInterval {
		due := now.Add(-turnWait)
		for i, demand := range demands {
			if granted[i] == 0 && demand.Want > 0 && !demand.Since.After(due) {
				s.turnOf, s.turnBegan, s.turnTaken, due = demand.Peer, now, false, demand.Since
			}
		}
	}
	served := slices.IndexFunc(demands, func(c Demand) bool { return c.Want > 0 && s.OnTurn(c.Peer, now) })
	if served >= 0 && !s.turnTaken {
		s.turnBegan, s.turnTaken = now, demands[served].Held > 0
	}
	if slots > 0 && served >= 0 && granted[served] == 0 {
		clear(granted)
		granted[served] = 1
		apportion(slots-1, demands, lots, granted)
	}
	return granted
}

// apportion hands out slots one by one, by Sainte-Laguë's method.
func apportion(slots int, demands []Demand, lots []uint64, granted []int) {
	quotient := func(i int) float64 {
		q := demands[i].Rank / float64(2*granted[i]+1)
		if granted[i] < demands[i].Held {
			q *= holderBonus
		}
		return q
	}
	ahead := func(i, j int) bool {
		return cmp.Or(
			cmp.Compare(quotient(i), quotient(j)),
			cmp.Compare(granted[j], granted[i]),
			cmp.Compare(lots[i], lots[j])) > 0
	}
	for range slots {
		best := -1
		for i, demand := range demands {
			if granted[i] < demand.Want && (best < 0 || ahead(i, best)) {
				best = i
			}
		}
		if best < 0 {
			break
		}
		granted[best]++
	}
}
