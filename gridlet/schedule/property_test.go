package schedule

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"zing/gridlet"
)

// model is what a caller can know of a Scheduler, fed with events in any order.
type model struct {
	*Scheduler
	t     *rapid.T
	clock time.Duration
	// settled counts the results for each unit.
	settled  []int
	accepted []gridlet.Span
	all      []Decision
	held     map[int]Decision
	absent   map[string]bool
	banned   map[string]bool
}

func (m *model) settle(span gridlet.Span) {
	for unit := span.From; unit < span.To; unit++ {
		if m.settled[unit]++; m.settled[unit] > 1 {
			m.t.Fatalf("unit %d was settled twice", unit)
		}
	}
}

// salvage keeps any start of an attempt.
func (m *model) salvage(attempt int) int {
	span := m.all[slices.IndexFunc(m.all, func(d Decision) bool { return d.Attempt == attempt })].Span
	span.To = rapid.IntRange(span.From, span.To).Draw(m.t, "kept")
	m.settle(span)
	return span.Len()
}

func (m *model) decide() {
	for _, d := range m.Decide(m.clock) {
		switch d.Kind {
		case Assign:
			if most := m.shape.MaxUnits; d.Span.Len() < 1 || most > 0 && d.Span.Len() > most || m.absent[d.Donor] || m.banned[d.Donor] {
				m.t.Fatalf("assigned %+v", d)
			}
			m.all, m.held[d.Attempt] = append(m.all, d), d
		case Revoke:
			delete(m.held, d.Attempt)
		case GiveUp:
			if !d.Verify {
				m.settle(d.Span)
			}
		}
	}
	if m.NextWake() <= m.clock {
		m.t.Fatalf("asked at %v to be woken at %v", m.clock, m.NextWake())
	}
	if status := m.Status(m.clock); !(status.Fraction >= 0 && status.Fraction <= 1) || status.Left < 0 {
		m.t.Fatalf("status %+v", status)
	}
}

func (m *model) finish(d Decision, elapsed time.Duration) {
	delete(m.held, d.Attempt)
	if m.Finished(m.clock, d.Attempt, Usage{Elapsed: elapsed}) {
		m.settle(d.Span)
		m.accepted = append(m.accepted, d.Span)
	}
}

func (m *model) leave(id string) {
	m.absent[id] = true
	m.Leave(m.clock, id)
	maps.DeleteFunc(m.held, func(_ int, d Decision) bool { return d.Donor == id })
}

func (m *model) donorEvent(t *rapid.T) {
	switch id := rapid.SampledFrom([]string{"a", "b", "c", "d"}).Draw(t, "donor"); rapid.IntRange(0, 9).Draw(t, "event") {
	case 0:
		m.leave(id)
	case 1:
		m.Freeze(m.clock, id)
	case 2:
		m.Thaw(m.clock, id)
	case 3:
		m.Ready(m.clock, id)
	case 4:
		m.banned[id] = m.board.donors[id] != nil
		m.Ban(m.clock, id)
	case 5:
		m.Expect(m.clock, rapid.IntRange(0, 2).Draw(t, "expected"))
	default:
		m.absent[id] = false
		m.Join(m.clock, Donor{
			ID: id, Slots: rapid.IntRange(0, 3).Draw(t, "slots"), Local: id == "a",
			Speed: rapid.SampledFrom([]float64{0, 0.01, 50}).Draw(t, "speed"),
			Grant: rapid.SampledFrom([]time.Duration{0, time.Millisecond, time.Minute}).Draw(t, "grant"),
		})
		if id == "b" {
			m.Ready(m.clock, id)
		}
	}
}

// attemptEvent picks from every attempt so far, since news of one may come at any time after it.
func (m *model) attemptEvent(t *rapid.T) {
	if len(m.all) == 0 {
		return
	}
	d := m.all[len(m.all)-1-rapid.IntRange(0, len(m.all)-1).Draw(t, "age")]
	switch event := rapid.IntRange(0, 7).Draw(t, "event"); event {
	case 0, 1, 2:
		delete(m.held, d.Attempt)
		m.Failed(m.clock, d.Attempt, rapid.SampledFrom([]Failure{Interrupted, HostFault, Exited, Final}).Draw(t, "failure"))
	case 3:
		m.Sent(m.clock, d.Attempt, rapid.Int64Range(0, 1e9).Draw(t, "bytes"))
	case 4:
		m.Started(m.clock, d.Attempt)
	case 5:
		m.Progress(m.clock, d.Attempt, rapid.Float64Range(-1, 2).Draw(t, "fraction"))
	default:
		m.finish(d, time.Duration(rapid.Int64Range(-1e9, 1e11).Draw(t, "elapsed")))
	}
}

func (m *model) jobEvent(t *rapid.T) {
	if m.shape.Open {
		m.settled = append(m.settled, make([]int, rapid.IntRange(0, 5).Draw(t, "more"))...)
		m.Grow(m.clock, len(m.settled), rapid.Bool().Draw(t, "open"))
	} else if last := len(m.accepted) - 1; last >= 0 && rapid.Bool().Draw(t, "redo") {
		span := m.accepted[last]
		m.accepted = m.accepted[:last]
		clear(m.settled[span.From:span.To])
		m.Redo(m.clock, span)
	} else if last >= 0 {
		m.Verify(m.clock, m.accepted[last], "b")
	}
}

// Whatever has happened, no unit is settled twice, and one willing donor is enough to settle them all.
func TestEveryUnitIsSettledOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		small := rapid.IntRange(0, 6)
		config := Config{Pieces: small.Draw(t, "pieces"), SharedBytes: int64(small.Draw(t, "shared")) * 1e8, Shape: gridlet.Shape{
			Units: rapid.IntRange(0, 80).Draw(t, "units"), Open: rapid.Bool().Draw(t, "open"),
			Cost:     hint(rapid.SampledFrom([]float64{0, 0.01, 10}).Draw(t, "cpu"), int64(small.Draw(t, "up"))*1e6),
			Startup:  float64(small.Draw(t, "startup")) / 10,
			MinUnits: small.Draw(t, "min"), MaxUnits: small.Draw(t, "max"), MaxPieces: small.Draw(t, "maxPieces"),
			Snap: func(at, slack int) int { return at + slack },
		}}
		m := &model{
			t: t, settled: make([]int, config.Shape.Units),
			held: map[int]Decision{}, absent: map[string]bool{}, banned: map[string]bool{},
		}
		if config.Shape.Streamed = rapid.Bool().Draw(t, "streamed"); rapid.Bool().Draw(t, "salvageable") {
			config.Salvage = m.salvage
		}
		m.Scheduler = New(config)
		events := []func(*rapid.T){m.donorEvent, m.attemptEvent, m.attemptEvent, m.jobEvent}
		for range rapid.IntRange(0, 200).Draw(t, "events") {
			m.clock += rapid.SampledFrom([]time.Duration{0, time.Millisecond, time.Second, time.Minute}).Draw(t, "pause")
			if events[rapid.IntRange(0, len(events)-1).Draw(t, "kind")](t); rapid.Bool().Draw(t, "decide") {
				m.decide()
			}
		}

		// From here on the others, even those that stay, never answer again.
		m.decide()
		for _, id := range []string{"a", "b", "c", "d"} {
			if rapid.Bool().Draw(t, "leaves") || m.board.donors[id] != nil && !m.board.donors[id].ready {
				m.leave(id)
			}
		}
		m.Expect(m.clock, 0)
		m.Grow(m.clock, len(m.settled), false)
		m.Join(m.clock, Donor{ID: "last", Slots: 1})
		m.Ready(m.clock, "last")
		for round := 0; !m.Done(); round++ {
			if round > 500 {
				t.Fatalf("no progress: %+v", m.Status(m.clock))
			}
			m.clock += m.clock/50 + time.Second
			m.decide()
			for _, attempt := range slices.Sorted(maps.Keys(m.held)) {
				if d := m.held[attempt]; d.Donor == "last" {
					m.finish(d, time.Second)
				}
			}
		}
		if unit := slices.Index(m.settled, 0); unit >= 0 {
			t.Fatalf("done, but unit %d is not settled", unit)
		}
	})
}
