package schedule

import (
	"math"
	"slices"
	"testing"
	"time"

	"zing/gridlet"
)

func TestPiecesReachEveryDonor(t *testing.T) {
	for seed := range 200 {
		random := seeded(seed)
		w := film(t, random, 0.2+3*random.Float64(), 1+random.IntN(3))
		if seed%3 == 0 {
			w = newWorld(t, bag(5+random.IntN(4)), constant(0.1))
		}
		w.config.Pieces, w.config.SharedBytes = 1+random.IntN(5), int64(random.IntN(2))*100e6
		for range 1 + random.IntN(4) {
			w.add(1+random.IntN(4), 0.1+random.Float64())
			w.hosts[len(w.hosts)-1].joins = random.Float64()
		}
		if w.play(); len(w.accepted) < w.config.Pieces || w.donorsUsed() != len(w.hosts) {
			t.Errorf("seed %d: %d of %d pieces, on %d of %d donors", seed, len(w.accepted), w.config.Pieces, w.donorsUsed(), len(w.hosts))
		}
	}
}

func TestShortGrantGetsShortPieces(t *testing.T) {
	w := film(t, seeded(2), 120, 0).add(1, 1, 1)
	w.hosts[0].Grant = 3 * time.Second
	w.play()
	for _, cut := range w.accepted {
		if cut.Donor == "d0" && cut.End-cut.Start > 3*time.Second {
			t.Errorf("%+v outlasts the grant", cut)
		}
	}
	if w.donorsUsed() != 2 {
		t.Error("the donor with a short grant was left out")
	}
}

func TestWorkStaysHereWhenThatIsSooner(t *testing.T) {
	for _, maxUnits := range []int{0, 1} {
		shape := gridlet.Shape{Units: 20, MaxUnits: maxUnits, Cost: hint(0.1, 10e6)}
		w := newWorld(t, shape, constant(0.1)).add(1, 1, 1)
		w.hosts[0].Local, w.hosts[0].trueBandwidth = true, 1e10
		w.hosts[1].Bandwidth, w.hosts[1].trueBandwidth = 1e6, 1e6
		took := w.play()
		if why := w.Status(w.clock).Donors[1].Why; took > 2.2 || why != skipLate {
			t.Errorf("MaxUnits %d: took %.1f s, and the far donor's status is %q", maxUnits, took, why)
		}
	}
}

func TestNobodyWaitsForADonorThatLacksTheInputs(t *testing.T) {
	w := film(t, seeded(1), 20, 8).add(1, 1, 1)
	w.config.SharedBytes, w.hosts[0].hasInputs, w.hosts[1].trueBandwidth = 100e6, true, 1e6
	if took, alone := w.play(), w.work[len(w.work)-1]; took > 1.07*alone {
		t.Errorf("took %.1f s, and %.1f s alone", took, alone)
	}
}

func TestCutsSnapAndKeepTheirLeastLength(t *testing.T) {
	w := film(t, seeded(1), 200, 0).add(2, 1, 0.5)
	w.config.Shape.Snap = func(at, slack int) int {
		if near := (at + 5) / 10 * 10; max(near-at, at-near) <= slack {
			return near
		}
		return at
	}
	w.play()
	for _, cut := range w.accepted {
		if cut.Span.Len() < 40 || cut.Span.Len() > 200 && cut.Span.To%10 != 0 {
			t.Errorf("piece %v", cut.Span)
		}
	}
}

func TestRestartRepeatsNothing(t *testing.T) {
	w := film(t, seeded(1), 16, 0).add(1, 1, 1)
	w.config.Done = []gridlet.Span{{From: 500, To: 990}, {From: 0, To: 300}}
	if took := w.play(); took > 2.6 {
		t.Errorf("took %.1f s: %v", took, w.accepted)
	}
}

func TestStatusAndWorthFollowMeasurements(t *testing.T) {
	w := newWorld(t, bag(30), constant(2)).add(1, 1, 2)
	w.hosts[0].Local = true
	w.after(10.1, func() {
		status := w.Status(w.clock)
		if fast := status.Donors[1]; status.Fraction != 0.5 || math.Abs(status.Left.Seconds()-10) > 1 ||
			fast.Running != 1 || fast.Done != 10 || math.Abs(fast.Speed-1) > 0.01 || fast.Why != "working" {
			t.Errorf("halfway: %+v", status)
		}
	})
	w.play()
	if worth := w.Worth(gridlet.Span{From: 0, To: 3}); math.Abs(worth-6) > 0.01 {
		t.Errorf("three tasks of 2 s are worth %.2f", worth)
	}
}

func TestEstimate(t *testing.T) {
	config := Config{Shape: gridlet.Shape{Units: 6000, Cost: hint(0.01, 1000), Startup: 0.1, MaxPieces: 12}}
	forecast := Estimate(config, []Donor{{ID: "a", Slots: 2, Local: true}, {ID: "b", Slots: 1, Speed: 1}, {ID: "c"}})
	var spans []gridlet.Span
	for _, cut := range forecast.Cuts {
		spans = append(spans, cut.Span)
	}
	if err := tiles(slices.Clone(spans), 6000); err != nil || len(spans) > 12 || math.Abs(forecast.Makespan.Seconds()-20.7) > 0.7 {
		t.Errorf("%v: %v in %v", err, spans, forecast.Makespan)
	}
	if nobody := Estimate(config, nil); len(nobody.Cuts) > 0 {
		t.Errorf("with no donors: %v", nobody)
	}
}

func TestDonorsThatTendToStayArePreferred(t *testing.T) {
	flighty := Attendance{Seconds: 2000, Losses: 100}

	scarce := film(t, seeded(1), 60, 2).add(1, 1, 1, 1)
	scarce.hosts[0].Attendance = flighty
	if scarce.play(); scarce.runs[1].Donor == "d0" || scarce.runs[2].Donor == "d0" {
		t.Errorf("one of only two pieces went to the donor that keeps leaving: %+v", scarce.accepted)
	}

	ample := film(t, seeded(1), 120, 0).add(1, 1, 1)
	ample.hosts[0].Attendance = flighty
	ample.play()
	longest := map[string]time.Duration{}
	for _, cut := range ample.accepted {
		longest[cut.Donor] = max(longest[cut.Donor], cut.End-cut.Start)
	}
	if 2*longest["d0"] > longest["d1"] {
		t.Errorf("the longest pieces took %v, where d0 keeps leaving", longest)
	}
}
