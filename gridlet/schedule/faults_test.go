package schedule

import (
	"slices"
	"strings"
	"testing"
	"time"

	"zing/gridlet"
)

func TestDonorLostMidJob(t *testing.T) {
	for name, lose := range map[string]func(*world, *host){
		"killed":              (*world).depart,
		"frozen, and noticed": func(w *world, h *host) { h.stopped = true; w.Freeze(w.clock, h.ID) },
		"frozen unnoticed":    func(_ *world, h *host) { h.stopped = true },
	} {
		for _, at := range []float64{0.2, 1.2, 1.503, 3.9} {
			w := newWorld(t, bag(24), constant(0.5)).add(1, 1, 1, 1)
			w.after(at, func() { lose(w, w.hosts[0]) })
			if took := w.play(); took > 6.6 {
				t.Errorf("%s at %v s: took %.1f s", name, at, took)
			}
		}
	}
}

func TestFrozenPieceOfAFilmIsSharedOut(t *testing.T) {
	w := film(t, seeded(1), 120, 40).add(1, 1, 1, 1)
	w.after(10, func() { w.hosts[0].stopped = true; w.Freeze(w.clock, "d0") })
	if took := w.play(); took > 66 {
		t.Errorf("took %.1f s, where the other two alone need 60", took)
	}
}

func TestShortFreezeLosesNothing(t *testing.T) {
	w := film(t, seeded(1), 120, 40).add(1, 1, 1)
	w.after(8, func() { w.Freeze(w.clock, "d0") })
	w.after(9, func() { w.Thaw(w.clock, "d0") })
	if w.play(); w.assigned != len(w.accepted) {
		t.Errorf("%d attempts for %d pieces", w.assigned, len(w.accepted))
	}
}

func TestHangIsCopiedLongBeforeTheEnd(t *testing.T) {
	w := newWorld(t, bag(300), constant(1)).add(1, 1, 1, 1)
	hung := false
	w.outcome = func(_ *host, span gridlet.Span) outcome {
		if span.From != 5 || hung {
			return works
		}
		hung = true
		return hangs
	}
	if took := w.play(); took > 106 {
		t.Errorf("took %.1f s: the slot stayed lost", took)
	}
}

func TestLongTaskIsNeverKilled(t *testing.T) {
	w := newWorld(t, bag(30), func(task int) float64 { return []float64{100, 0.1}[min(task, 1)] }).add(1, 1, 1)
	if took := w.play(); took > 100.1 {
		t.Errorf("took %.1f s", took)
	}
}

func TestCommandThatFailsEverywhereEndsQuickly(t *testing.T) {
	for _, fate := range []outcome{exits, faults} {
		for _, donors := range []int{1, 2, 3, 50} {
			w := film(t, seeded(1), 13, 4).add(1, slices.Repeat([]float64{1}, donors)...)
			w.config.Pieces = 4
			w.outcome = func(*host, gridlet.Span) outcome { return fate }
			var first time.Duration
			for step := range 100 {
				w.after(float64(step)/100, func() {
					if first == 0 && len(w.gaveUp) > 0 {
						first = w.clock
					}
				})
			}
			took := w.play()
			if len(w.accepted) > 0 || w.gaveUp[0].Attempt == 0 || took > 1 && first == 0 {
				t.Errorf("fate %d on %d donors: %.1f s, gave up %v", fate, donors, took, w.gaveUp)
			}
		}
	}
}

func TestRightfulExitsBlameNobody(t *testing.T) {
	w := newWorld(t, bag(400), constant(0.01)).add(1, 1, 1, 1, 1)
	w.outcome = func(_ *host, span gridlet.Span) outcome {
		if span.From%10 == 9 {
			return works
		}
		return exits
	}
	if took := w.play(); took > 6 || len(w.gaveUp) != 360 || w.assigned > 40+3*360+20 {
		t.Errorf("%.1f s, %d given up, %d attempts", took, len(w.gaveUp), w.assigned)
	}
	for _, d := range w.board.joined {
		if d.strikes > 0 {
			t.Errorf("%s has %d strikes", d.ID, d.strikes)
		}
	}
}

func TestExitHereIsFinal(t *testing.T) {
	w := newWorld(t, bag(1), constant(1)).add(1, 1, 1, 1)
	w.hosts[0].Local = true
	w.outcome = func(*host, gridlet.Span) outcome { return exits }
	if w.play(); w.assigned != 1 || w.gaveUp[0].Donor != "d0" {
		t.Errorf("%d attempts, gave up %v", w.assigned, w.gaveUp)
	}
}

func TestDonorsThatFailEverythingFastCostLittle(t *testing.T) {
	for _, fate := range []outcome{exits, faults} {
		w := newWorld(t, bag(400), constant(1)).add(1, slices.Repeat([]float64{1}, 14)...)
		w.outcome = func(h *host, _ gridlet.Span) outcome {
			if slices.Index(w.hosts, h) < 4 {
				return fate
			}
			return works
		}
		if took := w.play(); took > 41.5 || len(w.gaveUp) > 0 || w.hosts[0].given > 15 {
			t.Errorf("fate %d: %.1f s, %d given up, %d sent to one broken donor", fate, took, len(w.gaveUp), w.hosts[0].given)
		}
		if why := w.Status(w.clock).Donors[0].Why; !strings.Contains(why, "fail") {
			t.Errorf("the broken donor's status is %q", why)
		}
	}
}

func TestMendedDonorIsUsedAgain(t *testing.T) {
	w := newWorld(t, bag(200), constant(1)).add(1, 1, 1)
	w.outcome = func(h *host, _ gridlet.Span) outcome {
		if h.ID == "d0" && w.clock < 3*time.Second {
			return faults
		}
		return works
	}
	if took := w.play(); took > 104 {
		t.Errorf("took %.1f s", took)
	}
}

func TestAllDonorsGoneForAWhile(t *testing.T) {
	w := film(t, seeded(1), 60, 20).add(1, 1, 1)
	for _, h := range w.hosts {
		h.away = []float64{10, 1000}
	}
	if took := w.play(); took > 1032 || len(w.gaveUp) > 0 {
		t.Errorf("took %.1f s, gave up %v", took, w.gaveUp)
	}
}

func TestResultThatOutlivesItsDonorIsKept(t *testing.T) {
	s := New(Config{Shape: bag(1)})
	s.Join(0, Donor{ID: "a", Slots: 1})
	s.Join(0, Donor{ID: "b", Slots: 1})
	first := s.Decide(0)[0]
	s.Leave(time.Second, first.Donor)
	second := s.Decide(time.Second)[0]
	if !s.Finished(time.Second, first.Attempt, Usage{}) || s.Finished(time.Second, second.Attempt, Usage{}) {
		t.Error("want the first result, and only it")
	}
	if last := s.Decide(time.Second); len(last) != 1 || last[0].Kind != Revoke || !s.Done() {
		t.Errorf("then decided %v", last)
	}
}

func TestVerifyRunsElsewhereOrGivesUp(t *testing.T) {
	s := New(Config{Shape: bag(1)})
	s.Join(0, Donor{ID: "a", Slots: 1})
	first := s.Decide(0)[0]
	s.Finished(0, first.Attempt, Usage{})
	s.Verify(0, first.Span, "a")
	if alone := s.Decide(0); len(alone) != 1 || alone[0] != (Decision{Kind: GiveUp, Span: first.Span, Verify: true}) {
		t.Fatalf("with one donor, decided %v", alone)
	}
	s.Join(0, Donor{ID: "b", Slots: 1})
	s.Verify(0, first.Span, "a")
	again := s.Decide(0)[0]
	if again.Donor != "b" || !again.Verify || s.Done() || s.Finished(0, again.Attempt, Usage{}) || !s.Done() {
		t.Errorf("the check went wrong: %+v", again)
	}
}

func TestCheckPassesOverMachinesThatCannotRunIt(t *testing.T) {
	s := New(Config{Shape: bag(1)})
	s.Join(0, Donor{ID: "a", Slots: 1})
	first := s.Decide(0)[0]
	s.Finished(0, first.Attempt, Usage{})
	s.Join(0, Donor{ID: "away", Slots: 1})
	s.Leave(0, "away")
	s.Join(0, Donor{ID: "me", Slots: 1, Local: true})
	s.Verify(0, first.Span, "a")
	s.Failed(0, s.Decide(0)[0].Attempt, NeedsHere)
	if again := s.Decide(time.Second); len(again) > 0 {
		t.Fatalf("decided %v, and did not wait for the peer that is away", again)
	}
	s.Join(time.Minute, Donor{ID: "away", Slots: 1})
	if back := s.Decide(time.Minute); len(back) != 1 || back[0].Donor != "away" {
		t.Errorf("once it was back, decided %v", back)
	}
}

func TestCheckWaitsAWhileForABusyPeer(t *testing.T) {
	s := New(Config{Shape: gridlet.Shape{Units: 1, Cost: hint(1, 0)}})
	s.Join(0, Donor{ID: "a", Slots: 1})
	first := s.Decide(0)[0]
	s.Finished(0, first.Attempt, Usage{})
	s.Reserves(true)
	s.Verify(0, first.Span, "a")
	if early := s.Decide(time.Minute); len(early) > 0 || s.Done() {
		t.Fatalf("after a minute, decided %v", early)
	}
	if late := s.Decide(time.Hour); len(late) != 1 || late[0].Kind != GiveUp {
		t.Errorf("after an hour, decided %v", late)
	}
}

func TestPieceThatNoPeerCouldHostWaitsForABusyOne(t *testing.T) {
	busy := func(s *Scheduler) { s.Join(0, Donor{ID: "busy"}) }
	for name, c := range map[string]struct {
		first   Donor
		failure Failure
		others  func(*Scheduler)
		waits   bool
	}{
		"a peer has no slot yet":  {Donor{ID: "full", Slots: 1}, HostFault, busy, true},
		"a peer has no lease yet": {Donor{ID: "full", Slots: 1}, HostFault, func(s *Scheduler) { s.Reserves(true) }, true},
		"there is no other peer":  {Donor{ID: "full", Slots: 1}, HostFault, func(*Scheduler) {}, false},
		"the app itself failed":   {Donor{ID: "sound", Slots: 1}, Exited, busy, false},
		"it failed here":          {Donor{ID: "here", Slots: 1, Local: true}, HostFault, busy, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := New(Config{Shape: gridlet.Shape{Units: 1, Cost: hint(1, 0)}})
			s.Join(0, c.first)
			c.others(s)
			decided := s.Decide(0)
			for len(decided) == 1 && decided[0].Kind == Assign {
				s.Failed(0, decided[0].Attempt, c.failure)
				decided = s.Decide(0)
			}
			if waits := len(decided) == 0; waits != c.waits {
				t.Fatalf("decided %v", decided)
			}
			if !c.waits {
				return
			}
			s.Join(time.Minute, Donor{ID: "busy", Slots: 1})
			if next := s.Decide(time.Minute); len(next) != 1 || next[0].Kind != Assign || next[0].Donor != "busy" {
				t.Errorf("once the busy peer was free, decided %v", next)
			}
		})
	}
}
