package schedule

import (
	"cmp"
	"math"
	"slices"
)

const (
	// minSampleBytes is the smallest transfer, in bytes, that shows a link's speed.
	minSampleBytes = 32 << 10
	// defaultBandwidth, in bytes a second, stands for a link not yet measured.
	defaultBandwidth = 20e6
	// streamWindow is the bytes of a streamed input that a donor takes ahead of its app.
	streamWindow = 2 << 20
	// roundTrip is a generous time for a message and its answer, in seconds.
	roundTrip = 0.01
	// firstSpeedError counts as one sample of paceError, and minSpeedError allows for a job that changes after an even start.
	firstSpeedError, minSpeedError = 0.2, 0.06
)

// estimator measures donors, and says how long their work should take.
type estimator struct {
	*job
	history history
	// quickest is the best speed of one slot, whatever its link.
	quickest float64
	// scale turns a remembered speed into one for this job. defaultPrior stands for a missing one.
	scale, defaultPrior float64
	// informed means that some speed has been measured, so that times are more than the hint.
	informed bool
	scratch  []float64
}

// history is what the job as a whole has shown.
type history struct {
	// pace covers every finished attempt, and localPace those on this machine.
	pace, localPace meter
	longest         float64
	// paceError is how far the pace of finished pieces was from their donors' pace until then.
	paceError meter
	// attendance is that of all donors together.
	attendance Attendance
	// provenLeft is when a donor on which the program works last left.
	provenLeft float64
}

func (e *estimator) measure(a *attempt, usage Usage) {
	d, work, elapsed := a.donor, a.piece.cost.CPU, usage.Elapsed.Seconds()
	// The donor's figure includes any time spent frozen, and can't be checked.
	if seen := e.now - a.startedAt; a.started && elapsed > seen+roundTrip {
		elapsed = seen + roundTrip
	}
	busy := e.lessStartup(d, elapsed)
	memory := 0.7
	if e.isBag() {
		memory = 0.95 // tasks differ in ways that no hint shows
	}
	if d.accepted > 0 && d.pace.known() {
		e.history.paceError.add(math.Abs(math.Log(work/busy/d.pace.rate())), 1, 0.7)
	}
	d.pace.add(work, busy, math.Pow(memory, 1/float64(max(d.Slots, 1))))
	e.history.pace.add(work, busy, 1)
	if d.Local {
		e.history.localPace.add(work, busy, 1)
	}
	e.history.longest = max(e.history.longest, elapsed)
	e.updateSpeed(d)
}

// speedError is the relative error to expect in the length of a piece on a measured donor.
func (e *estimator) speedError() float64 {
	seen := e.history.paceError
	return max((firstSpeedError+seen.amount)/(1+seen.seconds), minSpeedError)
}

// startup is how long a piece takes to begin on a donor. That is work too, so a slow one takes longer.
func (e *estimator) startup(d *donor) float64 {
	return e.shape.Startup * max(e.quickest/d.speed, 1)
}

func (e *estimator) lessStartup(d *donor, elapsed float64) float64 {
	return max(elapsed-e.shape.Idle-e.startup(d), elapsed/4)
}

func (e *estimator) updateSpeeds(donors []*donor) {
	var remembered, shown meter
	for _, d := range donors {
		if d.Speed > 0 {
			remembered.add(d.Speed, 1, 1)
		}
	}
	if remembered.known() {
		e.defaultPrior = remembered.rate()
	}
	for _, d := range donors {
		if e.updateSpeed(d); d.measured {
			shown.add(d.speed, e.prior(d), 1)
		}
	}
	if e.informed = shown.known(); e.informed {
		e.scale = shown.rate()
	}
	e.quickest = 0
	for _, d := range donors {
		if !d.measured {
			e.updateSpeed(d)
		}
		e.quickest = max(e.quickest, d.speed)
	}
}

// updateSpeed updates a donor's speed from its finished and running attempts. One that has shown
// nothing is taken to differ from its remembered speed as the others do from theirs.
func (e *estimator) updateSpeed(d *donor) {
	pace := d.pace
	for _, a := range d.queue {
		e.addProgress(&pace, a)
	}
	if d.measured = pace.known(); d.measured {
		d.speed = pace.rate()
		return
	}
	d.speed = e.prior(d) * e.scale
}

// addProgress counts what an unfinished attempt has shown of its donor's pace.
func (e *estimator) addProgress(pace *meter, a *attempt) {
	if rate, ok := e.progressRate(a); ok && !e.isBag() {
		took := a.latest.at - a.startedAt
		pace.add(rate*took*a.piece.cost.CPU, took, 1)
	}
}

func (e *estimator) prior(d *donor) float64 {
	if d.Speed > 0 {
		return d.Speed
	}
	return e.defaultPrior
}

// progressRate is the fraction of an attempt done per second, if its reports show that yet.
// It leaves out the start, where an app may be loading, or racing to fill an encoder's look-ahead.
func (e *estimator) progressRate(a *attempt) (float64, bool) {
	elapsed := a.latest.at - a.startedAt
	rate := cmp.Or(a.slope(elapsed/2), a.slope(elapsed/6))
	if pace := a.donor.pace; pace.known() {
		// Ignore an early rate that is far above the donor's usual one.
		usual := pace.rate() / a.piece.cost.CPU
		if rate > 1.3*usual && elapsed*usual < 0.5 {
			return 0, false
		}
	}
	return rate, rate > 0
}

// slope is an attempt's progress per second over at least so many of its last seconds, or 0.
func (a *attempt) slope(seconds float64) float64 {
	for _, mark := range slices.Backward(a.marks) {
		if took := a.latest.at - mark.at; took > 0 && took >= seconds {
			return (a.latest.fraction - mark.fraction) / took
		}
	}
	return 0
}

func (d *donor) bandwidth() float64 {
	switch {
	case d.link.known():
		return d.link.rate()
	case d.Bandwidth > 0:
		return d.Bandwidth
	case d.Local:
		return math.Inf(1)
	}
	return defaultBandwidth
}

func (d *donor) transferTime(bytes int64) float64 { return float64(bytes) / d.bandwidth() }

// startBytes is how much of its input a piece needs before it is under way: all, or if that is streamed, its look-ahead.
func (e *estimator) startBytes(p *piece) int64 {
	if !e.shape.Streamed {
		return p.cost.Up
	}
	return min(p.cost.Up, p.cost.Up*int64(e.shape.Lead)/int64(p.span.Len()))
}

// uploadTime is how long a piece's input holds up its start.
func (e *estimator) uploadTime(p *piece, d *donor) float64 { return d.transferTime(e.startBytes(p)) }

// downloadTime is how long a piece's result takes to arrive after its end. One that can be salvaged flows while it is made.
func (e *estimator) downloadTime(p *piece, d *donor) float64 {
	if e.shape.Salvageable {
		return 0
	}
	return d.transferTime(p.cost.Down)
}

// prefetchTime is how long a donor's link works ahead of a piece. The piece before leaves it idle for as long.
func (e *estimator) prefetchTime(p *piece, d *donor) float64 {
	return d.transferTime(min(p.cost.Up, e.startBytes(p)+streamWindow))
}

func (e *estimator) runTime(p *piece, d *donor) float64 {
	seconds := p.cost.CPU / d.speed
	if e.shape.Streamed && !d.measured {
		seconds = max(seconds, d.transferTime(p.cost.Up))
	}
	return e.startup(d) + seconds
}

// turnaround is how long a donor with a free slot would take to return a piece.
func (e *estimator) turnaround(p *piece, d *donor) float64 {
	return roundTrip + e.uploadTime(p, d) + e.downloadTime(p, d) + e.runTime(p, d)
}

// timeLeft is how much longer a started attempt should run. Whatever is overdue
// or frozen is expected to stay so for as long again.
func (e *estimator) timeLeft(a *attempt) float64 {
	d := a.donor
	end := a.startedAt + e.runTime(a.piece, d)
	if rate, ok := e.progressRate(a); ok {
		ahead := float64(e.shape.Lead) / float64(a.piece.span.Len())
		end = a.latest.at + (1-a.latest.fraction+ahead)/rate
	}
	if d.frozen {
		return max(end-d.frozenAt, 0) + 2*(e.now-d.frozenAt)
	}
	return math.Abs(end - e.now)
}

// forecast plays a donor's queue forward. It returns when each slot falls free,
// valid until the next call, and tells visit when each attempt should end.
func (e *estimator) forecast(d *donor, visit func(a *attempt, end float64)) []float64 {
	start := e.now
	if !d.ready {
		start += math.Abs(d.joinedAt + d.transferTime(e.sharedBytes+d.ColdBytes) - e.now)
	}
	free := e.scratch[:0]
	for range max(d.Slots, 1) {
		free = append(free, start)
	}
	e.scratch = free
	linkFree := d.linkFree
	for _, a := range d.queue {
		slot := earliest(free)
		if a.started {
			// With more started than it has slots, one has ended and its result is on the way.
			free[slot] = e.now + e.timeLeft(a)
		} else {
			arrival := e.now
			if !a.sent {
				linkFree = max(linkFree, a.assignedAt) + e.uploadTime(a.piece, d)
				arrival += math.Abs(linkFree - e.now)
			} else if free[slot] == start {
				// It has its inputs and a slot, yet has not begun.
				arrival += e.now - max(d.linkFree, d.lastEnd, a.assignedAt)
			}
			free[slot] = max(free[slot], arrival) + e.runTime(a.piece, d)
		}
		if visit != nil {
			visit(a, free[slot])
		}
	}
	return free
}

func earliest(times []float64) int {
	best := 0
	for i, t := range times {
		if t < times[best] {
			best = i
		}
	}
	return best
}
