package calls

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAFreeMachineTriesDonorsAndKeepsOnlyAFasterOne(t *testing.T) {
	h, trials := newHistory(0), 0
	for range 40 {
		h.ranHere(6 * time.Second)
		if seeks, trial := h.seeksFaster(); seeks != trial {
			t.Fatal("a donor is preferred that is no faster")
		} else if trial {
			trials++
			h.ranAway("slow", 5*time.Second)
		}
	}
	if trials != 4 {
		t.Errorf("%d trials in 40 calls", trials)
	}
	h.ranAway("fast", 2*time.Second)
	if seeks, trial := h.seeksFaster(); !seeks || trial || !h.isFaster("fast") || h.isFaster("slow") {
		t.Error("the faster donor is not preferred")
	}
}

func TestOneLongCallDoesNotMakeADonorSlow(t *testing.T) {
	h := newHistory(time.Second)
	for _, seconds := range []time.Duration{1, 1, 9} {
		h.ranAway("like", seconds*time.Second)
		h.ranAway("slow", 4*seconds*time.Second)
	}
	if like, slow := h.timeOn("like", h.typical), h.timeOn("slow", h.typical); like != time.Second || slow != 4*time.Second {
		t.Errorf("a call should take %v on a like donor, and %v on a slow one", like, slow)
	}
}

func TestCallsThatKeepComingBackStay(t *testing.T) {
	for cause, want := range map[cause]time.Duration{obstacle: obstaclePause, failure: failurePause, learnable: 0, mishap: 0} {
		h := newHistory(time.Second)
		for range 2 {
			h.ranAway("a", time.Second)
			for range mostReturns - 1 {
				if h.cameBack(&setback{cause, "why"}) > 0 {
					t.Fatal("they stay too soon")
				}
			}
		}
		if got := h.cameBack(&setback{cause, "why"}); got != want {
			t.Errorf("for cause %d they stay for %v, want %v", cause, got, want)
		}
	}
}

func TestACallIsTimedByItsShareOfASlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var here localSlots
		first := &Stay{kind: kind{program: "cc"}}
		here.add(first, 2)
		time.Sleep(time.Second)
		for range 3 {
			here.add(&Stay{}, 2)
		}
		time.Sleep(2 * time.Second)
		if got, _ := here.longest(first.kind, 2); got != 2*time.Second {
			t.Errorf("it has had %v", got)
		}
	})
}
