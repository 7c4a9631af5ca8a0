package calls

import (
	"slices"
	"time"
)

const (
	// leastWorth is about what the cheapest move costs this machine, so no shorter call is tried.
	leastWorth = 5 * time.Millisecond
	// moveDelay is what moving adds to a call until its donor has been timed.
	moveDelay = 10 * time.Millisecond
	// A call that has been away for leastPatience, and patienceFactor times the usual, comes back.
	// It may be waiting for something that happens only here.
	leastPatience, patienceFactor = 30 * time.Second, 20
	// mostReturns is how many calls of a kind may come back in a row before the rest stay, and mostLessons how many for files that may be learnt.
	mostReturns, mostLessons = 3, 32
	// They stay for failurePause if they failed on the donor, and otherwise for obstaclePause.
	failurePause, obstaclePause = 10 * time.Second, 24 * time.Hour
	// While this machine is free, a call that takes longCall goes to a donor that is leastGain times as fast.
	longCall, leastGain = 2 * time.Second, 1.5
	// firstTrial is how many such calls run here before a donor is tried.
	firstTrial = 3
	// awaySamples is how many of a donor's calls it is judged by.
	awaySamples = 5
)

// kind is calls that are taken to be alike.
type kind struct{ program, dir string }

// samples are the latest times of something, oldest first.
type samples []time.Duration

func (s samples) with(sample time.Duration, most int) samples {
	return append(s[max(0, len(s)+1-most):], sample)
}

// median is the lower of two, as the earlier may have fetched the program.
func (s samples) median() time.Duration { return slices.Sorted(slices.Values(s))[(len(s)-1)/2] }

// history is what the calls of a kind have shown.
type history struct {
	// typical is the time of a call that has a slot to itself here, and away are those on each donor.
	typical time.Duration
	away    map[string]samples
	costs   moveCosts
	// ended counts those that ran here. The next trial of a donor is due at trialAt.
	ended, trialAt   int
	returns, lessons int
}

func newHistory(typical time.Duration) *history {
	return &history{typical: typical, away: map[string]samples{}, trialAt: firstTrial}
}

func smooth(mean, sample time.Duration) time.Duration {
	if mean == 0 {
		return sample
	}
	return (3*mean + sample) / 4
}

// tooShort reports whether running a call here is known to cost this machine less than moving it.
func (h *history) tooShort() bool {
	return h.typical > 0 && h.typical < max(leastWorth, h.costs.least())
}

// timeOn is how long a call that takes so long here may take on a donor. Calls differ in size, so a donor is slow only if all of its were.
func (h *history) timeOn(donor string, here time.Duration) time.Duration {
	if measured := h.away[donor]; measured != nil {
		return slices.Min(measured)
	}
	return here + moveDelay
}

// ranHere takes the time of a call that succeeded.
func (h *history) ranHere(took time.Duration) {
	h.typical, h.ended = smooth(h.typical, took), h.ended+1
	if h.ended%remeasureAfter == 0 {
		h.costs.lapse()
	}
	// A time that a cold cache spoilt fades, so that it doesn't keep calls from a donor for good.
	for _, times := range h.away {
		for i, measured := range times {
			if measured > h.typical+moveDelay {
				times[i] -= (measured - h.typical) / 8
			}
		}
	}
}

// ranAway takes the time of a call whose result counted.
func (h *history) ranAway(donor string, took time.Duration) {
	h.returns, h.lessons, h.away[donor] = 0, 0, h.away[donor].with(took, awaySamples)
}

// cameBack takes a call whose result didn't count. It returns how long all of its kind should now stay here, if at all.
func (h *history) cameBack(r *setback) time.Duration {
	pause := obstaclePause
	switch r.cause {
	case learnable:
		h.lessons++
	case failure:
		h.returns, pause = h.returns+1, failurePause
	case obstacle:
		h.returns++
	}
	if h.returns < mostReturns && h.lessons < mostLessons {
		return 0
	}
	h.returns, h.lessons = 0, 0
	return pause
}

// isFaster reports whether a donor has proved clearly faster than this machine.
func (h *history) isFaster(donor string) bool {
	return h.away[donor] != nil && leastGain*float64(h.away[donor].median()) < float64(h.typical)
}

// seeksFaster reports whether a call should look at the donors though this machine is free, and whether it may try a new one.
func (h *history) seeksFaster() (seeks, trial bool) {
	if h.typical < longCall {
		return false, false
	}
	for donor := range h.away {
		if h.isFaster(donor) {
			return true, false
		}
	}
	if h.ended < h.trialAt {
		return false, false
	}
	h.trialAt = 2 * h.ended
	return true, true
}

// cause is why a call comes back.
type cause int

const (
	// mishap means that another try on a donor may count.
	mishap cause = iota
	// learnable means that a watched run here may let a file travel that it lacked.
	learnable
	// failure means that it failed there, perhaps for the lack of something.
	failure
	// obstacle means that it needs this machine: its terminal, its network or its Private files.
	obstacle
)

// setback is an attempt that didn't count.
type setback struct {
	cause cause
	why   string
}
