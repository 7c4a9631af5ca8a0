package schedule

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"zing/gridlet"
)

// world is a simulated job and its donors, which know the truth that the scheduler must guess.
type world struct {
	t      testing.TB
	config Config
	// work is the true cost of the units before each index, in seconds of a core of speed 1.
	work []float64
	// reportEvery is the seconds between reports of progress, or 0 for none,
	// and lag the units by which they trail, or lead if it is negative.
	reportEvery, lag float64
	// latency is one way, and settling is the time to check and store a result.
	latency, settling float64
	// If the job is salvageable, a stopped run keeps a multiple of grain units, less the last unsent that it made.
	grain, unsent int
	// uplink, if set, is the bytes a second that all hosts' links share.
	uplink, uplinkFree float64
	// Where all hosts share a processor, they start one run at a time: a slot's first in firstLaunch seconds, and others in launch.
	firstLaunch, launch, launcherFree float64
	// counted means that progress is that of the whole units in the output.
	counted bool
	// endsSlowly means that a piece's start-up time is spent after its last unit.
	endsSlowly bool
	hosts      []*host
	// outcome decides how a run ends. nil means well.
	outcome func(*host, gridlet.Span) outcome

	*Scheduler
	clock     time.Duration
	pending   priorityQueue[*simEvent]
	scheduled int
	runs      map[int]*run
	accepted  []Cut
	gaveUp    []Decision
	assigned  int
	// lost counts the pieces that a departure has cut short.
	lost int
}

type outcome int

const (
	works outcome = iota
	exits
	faults
	hangs
)

type host struct {
	hasInputs bool
	Donor
	truePace, trueBandwidth float64
	joins                   float64
	// overlaps means that it runs two pieces at once on its one core.
	overlaps bool
	// away lists the times at which it leaves and returns, in turn.
	away []float64

	stopped, sending bool
	// busy counts the slots in use, and computing those past their start.
	busy, computing, given, launched int
	queue                            []*run
}

type run struct {
	Decision
	input
	host                             *host
	ready, running, computing, ended bool
	// turn is when its input last had the link.
	turn float64
	// made is the units that it had finished at its last report.
	made int
}

func newWorld(t testing.TB, shape gridlet.Shape, cost func(unit int) float64) *world {
	w := &world{t: t, config: Config{Shape: shape}, work: []float64{0}, latency: 0.001, settling: 0.005}
	for unit := range shape.Units {
		w.work = append(w.work, w.work[unit]+cost(unit))
	}
	return w
}

// hint makes a Cost that knows nothing of how units differ.
func hint(cpu float64, up int64) func(gridlet.Span) gridlet.Cost {
	return func(span gridlet.Span) gridlet.Cost {
		return gridlet.Cost{CPU: cpu * float64(span.Len()), Up: up * int64(span.Len())}
	}
}

func bag(tasks int) gridlet.Shape { return gridlet.Shape{Units: tasks, MaxUnits: 1, Cost: hint(1, 0)} }

func constant(seconds float64) func(int) float64 { return func(int) float64 { return seconds } }

// scenes gives costs that average about each, and hold for stretches as those of a film do.
func scenes(random *rand.Rand, each, spread float64, length int) func(int) float64 {
	level := 1.0
	return func(unit int) float64 {
		if unit%length == 0 {
			level = 1 + spread*(2*random.Float64()-1)
		}
		return each * level
	}
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 1)) }

func (w *world) add(slots int, paces ...float64) *world {
	for _, pace := range paces {
		id := fmt.Sprint("d", len(w.hosts))
		w.hosts = append(w.hosts, &host{Donor: Donor{ID: id, Slots: slots}, truePace: pace, trueBandwidth: 300e6})
	}
	return w
}

func (w *world) after(seconds float64, do func()) {
	w.scheduled++
	w.pending.put(&simEvent{at: w.clock + duration(seconds), order: w.scheduled, do: do})
}

// play runs the job to its end, checks that each unit was settled once, and returns the seconds taken.
func (w *world) play() float64 {
	w.t.Helper()
	if w.config.Shape.Salvageable {
		w.config.Salvage = w.keepStart
	}
	w.Scheduler, w.runs = New(w.config), map[int]*run{}
	asked := len(w.hosts)
	w.Expect(0, asked)
	for _, h := range w.hosts {
		w.after(h.joins, func() {
			w.arrive(h)
			asked--
			w.Expect(w.clock, asked)
		})
		for i, at := range h.away {
			w.after(at, func() {
				if i%2 == 0 {
					w.depart(h)
				} else {
					w.arrive(h)
				}
			})
		}
	}
	for !w.Done() {
		if w.clock > 5*time.Hour {
			w.t.Fatalf("the job never ended: %+v", w.Status(w.clock))
		}
		if wake := w.NextWake(); len(w.pending) == 0 || wake < w.pending[0].at {
			w.clock = wake
		} else {
			next := w.pending[0]
			w.pending.drop(next)
			w.clock = next.at
			next.do()
		}
		for _, decision := range w.Decide(w.clock) {
			w.apply(decision)
		}
	}
	spans := slices.Clone(w.config.Done)
	for _, cut := range w.accepted {
		spans = append(spans, cut.Span)
	}
	for _, decision := range w.gaveUp {
		spans = append(spans, decision.Span)
	}
	if err := tiles(spans, w.config.Shape.Units); err != nil {
		w.t.Fatal(err)
	}
	return w.clock.Seconds()
}

func (w *world) keepStart(attempt int) (units int) {
	r := w.runs[attempt]
	if units = max(r.made-w.unsent, 0) / w.grain * w.grain; units > 0 {
		w.accepted = append(w.accepted, Cut{Span: gridlet.Span{From: r.Span.From, To: r.Span.From + units}, Donor: r.Donor, End: w.clock})
		if r.ended {
			w.lost++
		}
	}
	return units
}

func tiles(spans []gridlet.Span, units int) error {
	slices.SortFunc(spans, func(a, b gridlet.Span) int { return a.From - b.From })
	next := 0
	for _, span := range append(spans, gridlet.Span{From: units, To: units + 1}) {
		if span.From != next || span.Len() < 1 {
			return fmt.Errorf("settled span %v follows unit %d", span, next)
		}
		next = span.To
	}
	return nil
}

func (w *world) arrive(h *host) {
	w.Join(w.clock, h.Donor)
	if h.hasInputs {
		w.Ready(w.clock, h.ID)
	} else if w.config.SharedBytes > 0 {
		w.after(float64(w.config.SharedBytes)/h.trueBandwidth, func() { w.Ready(w.clock, h.ID) })
	}
}

func (w *world) depart(h *host) {
	for _, r := range h.queue {
		r.ended = true
	}
	h.busy, h.computing, h.queue = 0, 0, nil
	w.Leave(w.clock, h.ID)
}

func (w *world) apply(decision Decision) {
	switch decision.Kind {
	case GiveUp:
		w.gaveUp = append(w.gaveUp, decision)
	case Revoke:
		r := w.runs[decision.Attempt]
		w.after(w.latency, func() { w.end(r) })
	case Assign:
		h := w.hosts[w.board.donors[decision.Donor].index()]
		r := &run{Decision: decision, host: h}
		w.runs[r.Attempt] = r
		w.assigned++
		h.given++
		h.queue = append(h.queue, r)
		if r.size = w.cost(r.Span).Up; w.config.Shape.Streamed {
			r.ready = true
			w.after(w.latency, func() { w.startNext(h) })
		}
		w.acknowledge(r)
		w.send(h)
	}
}

func (d *donor) index() (i int) {
	for _, digit := range d.ID[1:] {
		i = 10*i + int(digit-'0')
	}
	return i
}

func (w *world) end(r *run) {
	if r.ended {
		return
	}
	if r.ended = true; r.running {
		r.host.busy--
	}
	if r.computing {
		r.host.computing--
	}
	r.host.queue = without(r.host.queue, r)
	w.startNext(r.host)
	w.send(r.host)
}

func (w *world) startNext(h *host) {
	for _, r := range h.queue {
		if (h.busy < h.Slots || h.overlaps && h.busy < 2) && !h.stopped && !r.running && r.ready {
			h.busy++
			r.running = true
			w.launchRun(r)
		}
	}
}

func (w *world) launchRun(r *run) {
	seconds := w.launch
	if r.host.launched++; r.host.launched <= r.host.Slots {
		seconds = w.firstLaunch
	}
	w.launcherFree = max(w.launcherFree, w.clock.Seconds()) + seconds
	w.after(w.launcherFree-w.clock.Seconds(), func() { w.start(r) })
}

func (w *world) start(r *run) {
	h, began := r.host, w.clock
	alive := func() bool { return !r.ended && !h.stopped }
	w.after(w.latency, func() { w.Started(w.clock, r.Attempt) })
	fate := works
	if w.outcome != nil {
		fate = w.outcome(h, r.Span)
	}
	if fate == hangs {
		return
	}
	// The app's start is work too, which comes before the first unit.
	at, goal := w.work[r.Span.From]-w.config.Shape.Startup, w.work[r.Span.To]
	if w.endsSlowly {
		at, goal = at+w.config.Shape.Startup, goal+w.config.Shape.Startup
	}
	finish := func() {
		if !alive() {
			return
		}
		elapsed := w.clock - began
		w.end(r)
		w.after(w.latency+w.settling, func() {
			switch {
			case fate == exits:
				w.Failed(w.clock, r.Attempt, Exited)
			case fate == faults:
				w.Failed(w.clock, r.Attempt, HostFault)
			case w.Finished(w.clock, r.Attempt, Usage{Elapsed: elapsed}):
				w.accepted = append(w.accepted, Cut{Span: r.Span, Donor: h.ID, Start: began, End: w.clock})
			}
		})
	}
	// Work advances in steps, at the end of each of which a report is due.
	var step func()
	step = func() {
		pace := h.truePace
		if h.overlaps {
			pace /= float64(max(h.computing, 1))
		}
		seconds := (goal - at) / pace
		last := w.reportEvery == 0 || seconds <= w.reportEvery
		if !last {
			seconds = w.reportEvery
		}
		if w.consume(r); r.arrived < r.size && at+seconds*pace > w.feedable(r) {
			const awaitInput = 0.02
			last, seconds = false, max((w.feedable(r)-at)/pace, awaitInput)
			pace = max(w.feedable(r)-at, 0) / seconds
		}
		w.after(seconds, func() {
			switch at += seconds * pace; {
			case !alive():
			case last:
				r.computing = false
				h.computing--
				w.after(w.config.Shape.Idle/2, finish)
			case at <= w.work[r.Span.From], at >= w.work[r.Span.To]:
				step()
			default:
				reached, _ := slices.BinarySearch(w.work, at)
				partial := float64(reached) - (w.work[reached]-at)/(w.work[reached]-w.work[reached-1])
				done := partial - float64(r.Span.From)
				if r.made = int(done + 1e-6); w.counted {
					done = float64(r.made)
				}
				// A lead builds up as an encoder's look-ahead fills: quickly, but not at once.
				w.Progress(w.clock, r.Attempt, min(done-w.lag, 8*done)/float64(r.Span.Len()))
				step()
			}
		})
	}
	if fate != works {
		goal = w.work[r.Span.From] + 0.01
	}
	w.after(w.config.Shape.Idle/2, func() {
		if alive() {
			r.computing = true
			h.computing++
			step()
		}
	})
}

// presence calls visit for each stretch in which a host is there, until it returns false.
func (h *host) presence(visit func(from, to float64) bool) {
	times := slices.Concat([]float64{h.joins}, h.away, []float64{math.Inf(1)})
	for i := 0; i+1 < len(times) && visit(times[i], times[i+1]); i += 2 {
	}
}

// bound is the time that the capacity present needs for the work, with nothing lost or idle.
func (w *world) bound() float64 {
	low, high := 0.0, 1e6
	for range 50 {
		middle, capacity := (low+high)/2, 0.0
		for _, h := range w.hosts {
			h.presence(func(from, to float64) bool {
				capacity += max(min(to, middle)-from, 0) * h.truePace * float64(h.Slots)
				return to < middle
			})
		}
		if capacity < w.work[len(w.work)-1] {
			low = middle
		} else {
			high = middle
		}
	}
	return high
}

func (w *world) donorsUsed() int {
	used := map[string]bool{}
	for _, cut := range w.accepted {
		used[cut.Donor] = true
	}
	return len(used)
}
