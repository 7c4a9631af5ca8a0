package favours

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestShareFollowsRank(t *testing.T) {
	for name, c := range map[string]struct {
		slots   int
		demands []Demand
		want    []int
	}{
		"in proportion":            {8, []Demand{{Rank: 300, Want: 8}, {Rank: 100, Want: 8}, {Want: 8, Held: 8}}, []int{6, 2, 0}},
		"spare slots go to anyone": {8, []Demand{{Rank: 300, Want: 2}, {Want: 8}, {Want: 8}}, []int{2, 3, 3}},
		"a near tie moves nothing": {1, []Demand{{Rank: 110, Want: 1}, {Rank: 100, Want: 1, Held: 1}}, []int{0, 1}},
	} {
		if got := (&FairShare{turnOf: "other", turnBegan: epoch}).Share(c.slots, c.demands, epoch); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestShareWastesAndInventsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		small := rapid.IntRange(0, 9)
		slots, wanted, given := small.Draw(t, "slots"), 0, 0
		demands := make([]Demand, small.Draw(t, "demands"))
		for i := range demands {
			demands[i] = Demand{fmt.Sprint(i), float64(small.Draw(t, "rank")), small.Draw(t, "want"), small.Draw(t, "held"),
				epoch.Add(-time.Duration(small.Draw(t, "wait")) * time.Minute)}
			wanted += demands[i].Want
		}
		granted := new(FairShare).Share(slots, demands, epoch)
		for i, n := range granted {
			if given += n; n > demands[i].Want {
				t.Fatalf("demand %d got %d", i, n)
			}
		}
		if given != min(slots, wanted) {
			t.Fatalf("%d slots given", given)
		}
	})
}

func TestEveryNewcomerGetsATurn(t *testing.T) {
	demands := []Demand{{Peer: "friend", Rank: 1e6, Want: 1}, {Peer: "a", Want: 1, Since: epoch}, {Peer: "b", Want: 1, Since: epoch}}
	held := make([]time.Duration, len(demands))
	var sharer FairShare
	for now := epoch; now.Sub(epoch) < turnWait+2*turnInterval; now = now.Add(time.Second) {
		granted := sharer.Share(1, demands, now)
		winner := slices.Index(granted, 1)
		for i := range demands {
			demands[i].Held = granted[i]
		}
		demands[winner].Since = now
		held[winner] += time.Second
	}
	if held[1] != held[2] || held[1] < TurnLength || held[1] > TurnLength+time.Second {
		t.Errorf("time on the slot: %v", held)
	}
}

// member is a peer in the simulation. One that donates has one slot, and uses it itself while it has work.
type member struct {
	id               string
	donates, hasWork bool
	accounts         map[string]*Account
	waiting          map[string]time.Time
	holder           string
	sharer           FairShare
	got              float64
}

func newMember(id string, donates bool) *member {
	return &member{id: id, donates: donates, hasWork: !donates, accounts: map[string]*Account{}}
}

func (m *member) account(peer string) *Account {
	if m.accounts[peer] == nil {
		m.accounts[peer] = &Account{}
	}
	return m.accounts[peer]
}

func (m *member) donate(askers []*member, now time.Time) {
	demands := make([]Demand, len(askers))
	before := m.waiting
	m.waiting = make(map[string]time.Time, len(askers))
	for i, asker := range askers {
		m.waiting[asker.id] = cmp.Or(before[asker.id], now)
		demands[i] = Demand{Peer: asker.id, Rank: m.account(asker.id).Rank(), Want: 1, Since: m.waiting[asker.id]}
		if asker.id == m.holder {
			demands[i].Held = 1
		}
	}
	granted := m.sharer.Share(1, demands, now)
	winner, work := askers[slices.Index(granted, 1)], TurnLength.Seconds()
	m.holder, m.waiting[winner.id] = winner.id, now
	m.account(winner.id).give(work)
	winner.account(m.id).receive(work)
	winner.got += work
}

// simulate runs a day of 50 donors, who have work half the time, and 50 free riders, who always have.
// Nobody knows anybody at first. One more donor joins halfway.
func simulate(freshIdentities bool) (riderShare, newcomerShare float64) {
	const steps = int(24 * time.Hour / TurnLength)
	random := rand.New(rand.NewPCG(1, 2))
	var members []*member
	for i := range 100 {
		members = append(members, newMember(fmt.Sprint(i), i%2 == 0))
	}
	newcomer := newMember("newcomer", true)
	for _, m := range append(members, newcomer) {
		m.sharer.Seed = random.Uint64()
	}
	for step := range steps {
		if step == steps/2 {
			members = append(members, newcomer)
		}
		var askers []*member
		for i, m := range members {
			if flip := random.IntN(40) == 0; m.donates {
				m.hasWork = m.hasWork != flip
			} else if freshIdentities && flip {
				m.id = fmt.Sprint(i, "/", step)
			}
			if m.hasWork {
				askers = append(askers, m)
			}
		}
		for _, m := range members {
			if !m.hasWork {
				m.donate(askers, epoch.Add(time.Duration(step)*TurnLength))
			}
		}
	}
	var all, riders, newcomerGave float64
	for _, m := range members {
		if all += m.got; !m.donates {
			riders += m.got
		}
	}
	for _, account := range newcomer.accounts {
		newcomerGave += account.Given
	}
	return riders / all, newcomer.got / newcomerGave
}

func TestFreeRidersGetLittle(t *testing.T) {
	if testing.Short() {
		t.Skip("simulates 100 peers")
	}
	riders, newcomer := simulate(false)
	disguised, _ := simulate(true)
	t.Logf("free riders get %.1f%%, or %.1f%% with fresh identities; a newcomer gets back %.0f%% of what it gives",
		100*riders, 100*disguised, 100*newcomer)
	if riders >= 0.1 || disguised > riders || newcomer < 0.5 {
		t.Error("want under 10%, no more with fresh identities, and at least half")
	}
}
