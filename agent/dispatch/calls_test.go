package dispatch

import (
	"testing"
	"testing/synctest"
	"time"

	"zing/agent/pool"
	"zing/gridlet/schedule"
)

func TestACallMovesOnlyWhenThatIsSoonerAndADonorIsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b callBalancer
		slow, quick, unknown := callKind{"cc", "/"}, callKind{"true", "/"}, callKind{"yes", "/"}
		for kind, takes := range map[callKind]time.Duration{slow: time.Second, quick: time.Millisecond} {
			ended := b.runHere(kind, 1)
			time.Sleep(takes)
			ended(true)
		}
		expect := func(why string, kind callKind, jobs int, want bool) {
			t.Helper()
			if _, got := b.worthMoving(kind, 1, jobs); got != want {
				t.Errorf("%s: moving is %v", why, got)
			}
		}
		expect("a slot is free here", slow, 0, false)
		b.runHere(unknown, 1)
		expect("this machine is full", slow, 0, true)
		expect("the call is quick", quick, 0, false)
		expect("no such call has ended", unknown, 0, false)
		expect("another job has the donors", slow, 1, false)

		status := pool.Status{Machines: []pool.Machine{
			{Known: schedule.Donor{ID: "own apps only"}, Offered: 4}, {Known: schedule.Donor{ID: "a"}, Offered: 1, InView: true},
		}}
		for range mostReturns {
			expect("few calls have come back", slow, 0, true)
			if first, second := b.reserve(status, false), b.reserve(status, false); first == nil || first.Known.ID != "a" || second != nil {
				t.Fatalf("reserved %v and %v", first, second)
			}
			expect("the donor is full", slow, 1, false)
			b.release(slow, "a", time.Second, false)
		}
		expect("calls keep coming back", slow, 0, false)
	})
}
