package schedule

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"zing/gridlet"
)

// Times here are simulated, so these tests give the same figures on any machine.

// film is an encode that takes one core so many seconds, whose hint is off by a seeded factor.
func film(t testing.TB, random *rand.Rand, seconds float64, maxPieces int) *world {
	const each = 0.016
	shape := gridlet.Shape{
		Units: int(seconds / each), Cost: hint(each*math.Exp(2*random.Float64()-1), 10_000),
		Startup: 0.1, MinUnits: 40, MaxPieces: maxPieces,
	}
	w := newWorld(t, shape, scenes(random, each, 0.25, 60))
	w.reportEvery, w.lag, w.settling = 0.25, float64(random.IntN(50)-40), 0.02
	w.config.Shape.Lead = max(4-int(w.lag), 0)
	return w
}

// encode is a film with few cuts to spare, and reports that run far ahead.
func encode(t testing.TB, random *rand.Rand, seconds float64) *world {
	const each = 0.031
	frames := int(seconds / each)
	shape := gridlet.Shape{
		Units: frames, Cost: hint(each*math.Exp(2*random.Float64()-1), 26_000),
		Startup: 0.1, Lead: 54, MinUnits: 24, MaxPieces: frames / 160,
	}
	w := newWorld(t, shape, scenes(random, each, 0.1, 60))
	w.reportEvery, w.lag, w.settling = 0.25, -50, 0.05
	return w
}

// streaming lets a video's input flow, and keeps the start of a stopped piece to within a second of film.
func (w *world) streaming() *world {
	w.config.Shape.Streamed, w.config.Shape.Salvageable, w.grain, w.unsent = true, true, 25, 10
	return w
}

// misremember has an earlier job leave all donors the same speed, which is far off.
func (w *world) misremember(random *rand.Rand) *world {
	speed := math.Exp(6*random.Float64() - 3)
	for _, h := range w.hosts {
		h.Speed = speed
	}
	return w
}

// leaveInTurn takes one donor away every 10 s, for 5 s.
func (w *world) leaveInTurn(first int) *world {
	for turn := range 20 {
		h := w.hosts[(first+turn)%len(w.hosts)]
		h.away = append(h.away, float64(10*turn+10), float64(10*turn+15))
	}
	return w
}

// render is a picture in which some band of rows costs five times as much as the cheapest.
func render(t testing.TB, random *rand.Rand, seconds float64) *world {
	const rows = 512
	shape := gridlet.Shape{Units: rows, Cost: hint(seconds/rows*math.Exp(2*random.Float64()-1), 0), Startup: 0.3}
	shift := random.Float64()
	w := newWorld(t, shape, func(row int) float64 {
		return seconds / rows * (1 + 4*math.Abs(math.Sin(math.Pi*(shift+float64(row)/rows)))) / 3.55
	})
	w.reportEvery = 0.5
	return w
}

// stillLife is a picture in a few strips, with a subject that costs up to eight times as much as the rest.
func stillLife(t testing.TB, random *rand.Rand, seconds float64) *world {
	const strips = 38
	middle, width, weight := 0.2+0.6*random.Float64(), 0.05+0.15*random.Float64(), 2+5*random.Float64()
	shape := gridlet.Shape{Units: strips, Cost: hint(seconds/strips*math.Exp(2*random.Float64()-1), 0), Startup: 0.2, Idle: 0.65, Uneven: true}
	w := newWorld(t, shape, func(strip int) float64 {
		away := (float64(strip)/strips - middle) / width
		return seconds / strips * (1 + weight*math.Exp(-away*away)) / (1 + weight*width*math.SqrtPi)
	})
	w.reportEvery = 0.5
	for _, h := range w.add(1, 1, 1).hosts {
		h.overlaps = true
	}
	return w
}

// batch is a minute of even units, with no reports of progress and a hint that may be four times off.
func batch(t testing.TB, random *rand.Rand, units int, startup float64) *world {
	each := 63 / float64(units)
	shape := gridlet.Shape{Units: units, Cost: hint(each*math.Pow(4, 2*random.Float64()-1), 0), Startup: startup}
	return newWorld(t, shape, scenes(random, each, 0.05, 1+units/20))
}

// overlapping adds one-core donors that start a piece while the last one ends, since both mostly sleep then.
func (w *world) overlapping(paces ...float64) *world {
	w.config.Shape.Startup, w.config.Shape.Idle = 0.5, 0.65
	for _, pace := range paces {
		w.add(1, pace).hosts[len(w.hosts)-1].overlaps = true
	}
	return w
}

func TestShareOfTheLimit(t *testing.T) {
	t.Parallel()
	unequal := []float64{1, 0.5, 0.25, 0.12}
	cases := []struct {
		name        string
		mean, worst float64
		build       func(*testing.T, *rand.Rand) *world
	}{
		{"short film in 4 pieces", 0.94, 0.90, func(t *testing.T, r *rand.Rand) *world { return film(t, r, 13, 4).add(1, 1, 1) }},
		{"short film in 5 pieces", 0.94, 0.90, func(t *testing.T, r *rand.Rand) *world { return film(t, r, 13, 5).add(1, 1, 1) }},
		{"long film", 0.98, 0.97, func(t *testing.T, r *rand.Rand) *world { return film(t, r, 300, 90).add(1, 1, 1) }},
		{"film on many slots", 0.92, 0.88, func(t *testing.T, r *rand.Rand) *world { return film(t, r, 600, 180).add(4, 1, 1, 0.5).add(8, 1.5) }},
		{"film on unequal donors", 0.93, 0.88, func(t *testing.T, r *rand.Rand) *world { return film(t, r, 60, 20).add(1, unequal...) }},
		{"render on unequal donors", 0.90, 0.87, func(t *testing.T, r *rand.Rand) *world { return render(t, r, 90).add(1, unequal...) }},
		{"film with no progress reports", 0.90, 0.80, func(t *testing.T, r *rand.Rand) *world {
			w := film(t, r, 60, 0).add(1, unequal...)
			w.reportEvery = 0
			return w
		}},
		{"film while donors leave in turn", 0.83, 0.70, func(t *testing.T, r *rand.Rand) *world {
			return film(t, r, 80, 27).add(1, unequal...).leaveInTurn(r.IntN(4))
		}},
		{"slow encode in 12 pieces on unequal donors", 0.94, 0.90, func(t *testing.T, r *rand.Rand) *world { return encode(t, r, 63).add(1, unequal...) }},
		{"slow encode with speeds misremembered", 0.94, 0.87, func(t *testing.T, r *rand.Rand) *world { return encode(t, r, 63).add(1, unequal...).misremember(r) }},
		{"slow encode on a pair", 0.95, 0.92, func(t *testing.T, r *rand.Rand) *world { return encode(t, r, 20).add(1, 1, 1).misremember(r) }},
		{"slow encode on slow links", 0.87, 0.84, func(t *testing.T, r *rand.Rand) *world {
			w := encode(t, r, 60).add(1, 1, 1).misremember(r)
			for _, h := range w.hosts {
				h.trueBandwidth = 1.1e6
			}
			return w
		}},
		{"streamed short film", 0.94, 0.90, func(t *testing.T, r *rand.Rand) *world { return film(t, r, 13, 4).add(1, 1, 1).streaming() }},
		{"streamed long film", 0.98, 0.97, func(t *testing.T, r *rand.Rand) *world { return film(t, r, 300, 90).add(1, 1, 1).streaming() }},
		{"streamed film on many slots", 0.92, 0.88, func(t *testing.T, r *rand.Rand) *world {
			return film(t, r, 600, 180).add(4, 1, 1, 0.5).add(8, 1.5).streaming()
		}},
		{"streamed encode on unequal donors", 0.94, 0.90, func(t *testing.T, r *rand.Rand) *world { return encode(t, r, 63).add(1, unequal...).streaming() }},
		{"streamed encode with speeds misremembered", 0.94, 0.90, func(t *testing.T, r *rand.Rand) *world {
			return encode(t, r, 63).add(1, unequal...).misremember(r).streaming()
		}},
		{"streamed encode, the fastest donor leaving first", 0.88, 0.80, func(t *testing.T, r *rand.Rand) *world {
			return encode(t, r, 63).add(1, unequal...).leaveInTurn(0).streaming()
		}},
		{"streamed encode of three minutes while donors leave in turn", 0.88, 0.80, func(t *testing.T, r *rand.Rand) *world {
			return encode(t, r, 290).add(1, unequal...).leaveInTurn(r.IntN(4)).streaming()
		}},
		{"streamed encode on slow links", 0.93, 0.90, func(t *testing.T, r *rand.Rand) *world {
			w := encode(t, r, 60).add(1, 1, 1).misremember(r).streaming()
			for _, h := range w.hosts {
				h.trueBandwidth = 1.1e6
			}
			return w
		}},
		{"streamed encode on a pair, one killed every 4 s", 0.80, 0.70, func(t *testing.T, r *rand.Rand) *world {
			w := encode(t, r, 24).add(1, 1, 1).streaming()
			for kill := range 30 {
				w.hosts[kill%2].away = append(w.hosts[kill%2].away, float64(4*kill+4), float64(4*kill)+4.2)
			}
			return w
		}},
		{"uneven frames that are kept, on unequal donors", 0.90, 0.80, func(t *testing.T, r *rand.Rand) *world {
			w := render(t, r, 90).add(1, unequal...)
			w.config.Shape.Salvageable, w.grain = true, 1
			return w
		}},
		{"overlapping render on unequal donors", 0.79, 0.75, func(t *testing.T, r *rand.Rand) *world { return render(t, r, 63).overlapping(unequal...) }},
		{"overlapping render while donors leave in turn", 0.69, 0.60, func(t *testing.T, r *rand.Rand) *world {
			return render(t, r, 63).overlapping(unequal...).leaveInTurn(0)
		}},
		{"slow encode in 8 pieces on unequal donors", 0.90, 0.85, func(t *testing.T, r *rand.Rand) *world { return encode(t, r, 42).add(1, unequal...) }},
		{"slow encode in 12 pieces, the fastest donor leaving first", 0.75, 0.55, func(t *testing.T, r *rand.Rand) *world {
			return encode(t, r, 63).add(1, unequal...).leaveInTurn(0)
		}},
		{"overlapping render on a pair", 0.88, 0.84, func(t *testing.T, r *rand.Rand) *world { return render(t, r, 63).overlapping(1, 1) }},
		{"still life on a pair", 0.91, 0.86, func(t *testing.T, r *rand.Rand) *world { return stillLife(t, r, 63) }},
		{"frames of a second, each piece slow to start", 0.91, 0.89, func(t *testing.T, r *rand.Rand) *world { return batch(t, r, 60, 0.83).add(1, 1, 1) }},
		{"strips, each piece slow to start", 0.91, 0.90, func(t *testing.T, r *rand.Rand) *world { return batch(t, r, 2000, 0.8).add(1, 1, 1) }},
		{"long pages, each piece quick to start", 0.97, 0.96, func(t *testing.T, r *rand.Rand) *world { return batch(t, r, 42, 0.11).add(1, 1, 1) }},
		{"long least pieces and no progress reports", 0.98, 0.96, func(t *testing.T, r *rand.Rand) *world {
			shape := gridlet.Shape{Units: 1000, MinUnits: 128, Cost: hint(0.03+0.1*r.Float64(), 65536), Startup: 0.01}
			return newWorld(t, shape, scenes(r, 0.063, 0.05, 50)).add(1, 1, 1)
		}},
		{"film on links that only just keep up", 0.88, 0.85, func(t *testing.T, r *rand.Rand) *world {
			w := film(t, r, 60, 20).add(1, 1, 1)
			w.config.Shape.Cost = hint(0.02, 30_000)
			for _, h := range w.hosts {
				h.trueBandwidth = 2.5e6
			}
			return w
		}},
		{"one-second tasks", 0.99, 0.99, func(t *testing.T, r *rand.Rand) *world {
			w := newWorld(t, bag(100), func(int) float64 { return 1 + 0.004*r.Float64() }).add(2, 1, 1, 1, 1, 1)
			for _, h := range w.hosts {
				h.joins = 0.05 * r.Float64()
			}
			return w
		}},
		{"no-op tasks behind a slow round trip", 0.93, 0.93, func(t *testing.T, _ *rand.Rand) *world {
			w := newWorld(t, bag(2000), constant(0.001)).add(1, 1, 1)
			w.latency, w.settling = 0.002, 0.015
			return w
		}},
		{"uneven tasks on unequal donors", 0.92, 0.85, func(t *testing.T, r *rand.Rand) *world {
			return newWorld(t, bag(300), func(int) float64 { return r.ExpFloat64() }).add(2, unequal...)
		}},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			const seeds = 30
			mean, worst, pieces := 0.0, 1.0, 0
			for seed := range seeds {
				w := c.build(t, seeded(seed))
				share := w.bound() / w.play()
				mean, worst, pieces = mean+share/seeds, min(worst, share), pieces+len(w.accepted)
				if most := w.config.Shape.MaxPieces; most > 0 && len(w.accepted)-w.lost > most {
					t.Errorf("seed %d: %d pieces, over the limit of %d", seed, len(w.accepted), most)
				}
			}
			t.Logf("%s: mean %.1f%%, worst %.1f%%, %d pieces", c.name, 100*mean, 100*worst, pieces/seeds)
			if mean < c.mean || worst < c.worst {
				t.Errorf("want a mean of %.0f%% and a worst of %.0f%%", 100*c.mean, 100*c.worst)
			}
		})
	}
}

// crowd adds donors whose speeds differ tenfold. Each stays for 10 minutes on average, then is away for 2.
func (w *world) crowd(random *rand.Rand, donors int) *world {
	for range donors {
		w.add(1+random.IntN(2), 0.2*math.Pow(10, random.Float64()))
		h := w.hosts[len(w.hosts)-1]
		h.joins = random.Float64()
		for at := h.joins; at < 20_000; {
			leaves := at + 600*random.ExpFloat64()
			at = leaves + 120*random.ExpFloat64()
			h.away = append(h.away, leaves, at)
		}
	}
	return w
}

// static is the makespan when chunks of so many units are dealt to slots in advance.
// A host that leaves starts its chunk again when it returns.
func (w *world) static(chunk int, distribute func(chunk, slots int) int) float64 {
	var slots []*host
	for _, h := range w.hosts {
		slots = append(slots, slices.Repeat([]*host{h}, h.Slots)...)
	}
	free, units := make([]float64, len(slots)), w.config.Shape.Units
	for from := 0; from < units; from += chunk {
		slot := distribute(from/chunk, len(slots))
		seconds := w.config.Shape.Startup + (w.work[min(from+chunk, units)]-w.work[from])/slots[slot].truePace
		slots[slot].presence(func(arrives, leaves float64) bool {
			end := max(arrives, free[slot]) + seconds
			if end <= leaves {
				free[slot] = end
			}
			return end > leaves
		})
	}
	return slices.Max(free)
}

func TestThousandChurningDonors(t *testing.T) {
	if testing.Short() {
		t.Skip("simulates 1,000 donors")
	}
	t.Parallel()
	random := seeded(1)
	long := gridlet.Shape{Units: 1_000_000, Cost: hint(0.1, 1000), Startup: 0.2, MinUnits: 10}
	for _, c := range []struct {
		name  string
		world *world
		// chunk is about 3 s of work.
		chunk int
	}{
		{"100,000 tasks", newWorld(t, bag(100_000), func(int) float64 { return 1 + 4*random.Float64() }), 1},
		{"one long job", newWorld(t, long, scenes(random, 0.3, 0.3, 50)), 10},
	} {
		w := c.world.crowd(random, 1000)
		if c.chunk > 1 {
			w.reportEvery = 4
		}
		ours, bound := w.play(), w.bound()
		// The equal split is in chunks too, or most of it would never outlast the churn.
		equal := w.static(c.chunk, func(chunk, slots int) int { return chunk % slots })
		chance := w.static(c.chunk, func(_, slots int) int { return random.IntN(slots) })
		t.Logf("%s: %.0f s; lower bound %.0f s (%.0f%%), equal split %.0f s (x%.1f), random placement %.0f s (x%.1f)",
			c.name, ours, bound, 100*bound/ours, equal, equal/ours, chance, chance/ours)
		if bound/ours < 0.88 || equal < 3*ours || chance < 3*ours {
			t.Errorf("%s: want 88%% of the bound, and a third of the others' time", c.name)
		}
	}
}

func BenchmarkTask(b *testing.B) {
	w := newWorld(b, bag(b.N), constant(1)).add(2, slices.Repeat([]float64{1}, 1000)...)
	b.ResetTimer()
	w.play()
}
