package pool

import (
	"context"
	"log/slog"
	"maps"
	"sync/atomic"
	"testing"
	"time"

	"zing/agent/circle"
	"zing/agent/lease"
	"zing/agent/network"
	"zing/agent/network/networktest"
	"zing/agent/store"
	"zing/gridlet/schedule"
)

var must = networktest.Must

// mockDonor grants two slots to every job, once answer lets it.
type mockDonor struct {
	leases      atomic.Int32
	fingerprint atomic.Value
	answer      chan struct{}
}

func (d *mockDonor) serve(ctx context.Context, stream network.Stream) {
	d.leases.Add(1)
	conn := lease.NewConn(stream, func() { _ = stream.Reset() })
	go conn.KeepAlive(ctx, lease.DonorBeat)
	for {
		message, _, err := conn.Receive()
		if err != nil {
			return
		}
		if message.Request != nil {
			select {
			case <-d.answer:
			case <-ctx.Done():
			}
			conn.Channel(message.Job).Send(lease.Message{Terms: &lease.Terms{Slots: 2, Fingerprint: d.fingerprint.Load().(string)}})
		}
	}
}

// newPool returns a function that recruits for one more job from a circle with one mock donor.
func newPool(t *testing.T) (*mockDonor, func(job string, priority int) *PeerSet) {
	machines, circleID := networktest.Circle(t, 2)
	donor := &mockDonor{answer: make(chan struct{}, 8)}
	donor.fingerprint.Store("v1")
	machines[1].Handle(lease.Protocol, func(stream network.Stream) { donor.serve(t.Context(), stream) })
	db, err := store.Open(t.TempDir()+"/state.db", nil)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	p := New(Config{DB: db, Membership: machines[0].Membership, Node: machines[0].Node, Log: slog.New(slog.DiscardHandler)})
	t.Cleanup(p.Close)
	return donor, func(job string, priority int) *PeerSet {
		set := p.Recruit(t.Context(), Request{
			Lease: lease.Request{Job: job, Program: "app"}, Circles: []circle.Info{{ID: circleID}},
			Fingerprint: func() (string, error) { return "v1", nil }, Urgency: schedule.Urgency{Priority: priority},
		})
		t.Cleanup(set.Close)
		return set
	}
}

func await(t *testing.T, set *PeerSet, what string, holds func(Status, Machine) bool) Machine {
	t.Helper()
	for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(time.Millisecond) {
		if status := set.Status(); len(status.Machines) == 1 && holds(status, status.Machines[0]) {
			return status.Machines[0]
		}
	}
	t.Fatalf("no %s: %+v", what, set.Status())
	return Machine{}
}

func granted(status Status, _ Machine) bool { return status.Granted && status.Answered }

func TestASecondJobStartsOnTheLeaseOfTheFirst(t *testing.T) {
	donor, recruit := newPool(t)
	donor.answer <- struct{}{}
	first := recruit("first", 0)
	await(t, first, "grant", granted)
	first.Close()

	second := recruit("second", 0)
	await(t, second, "slots ahead of the answer", func(status Status, m Machine) bool { return m.Slots == 2 && !status.Granted })
	if n := donor.leases.Load(); n != 1 {
		t.Errorf("%d leases were opened", n)
	}
	donor.fingerprint.Store("v2")
	donor.answer <- struct{}{}
	await(t, second, "end of the job on a donor that was upgraded", func(_ Status, m Machine) bool { return m.Session == 0 && m.Refused })
}

func TestSlotsPassToAMoreUrgentJobAsTheyComeFree(t *testing.T) {
	donor, recruit := newPool(t)
	close(donor.answer)
	routine, urgent := recruit("routine", 0), recruit("urgent", 1)
	id := await(t, routine, "grant", granted).Known.ID
	await(t, urgent, "grant", granted)
	if routine.Begin(Work{}); routine.Contended() {
		t.Error("a job that is alone takes part in a division")
	}
	urgent.Begin(Work{})
	slots := func(busy map[*PeerSet]int) map[*PeerSet]int {
		got := map[*PeerSet]int{}
		for _, set := range []*PeerSet{routine, urgent, routine, urgent} {
			set.Demand(Demand{Want: 9, Width: 1, Suited: []string{id}, Busy: schedule.Portion{id: busy[set]}})
			got[set] = set.Status().Machines[0].Slots
		}
		return got
	}
	for free, busy := range []int{2, 1, 0} {
		got := slots(map[*PeerSet]int{routine: busy})
		if !maps.Equal(got, map[*PeerSet]int{routine: 0, urgent: free}) {
			t.Errorf("while the routine job fills %d slots, it has %d and the urgent one %d", busy, got[routine], got[urgent])
		}
	}
}
