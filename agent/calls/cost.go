package calls

import (
	"slices"
	"time"
)

const (
	// costSamples is how many moves are measured before their cost counts, and remeasureAfter how many calls here make one sample lapse.
	costSamples, remeasureAfter = 8, 32
)

// costMeter divides the agent's processor time among the calls that are away. The Balancer's lock guards it.
type costMeter struct {
	away int
	// clock advances by the share of each, and used is the agent's whole time when it last did.
	clock, used time.Duration
}

// add counts calls in or out, and returns the clock.
func (m *costMeter) add(calls int, used time.Duration) time.Duration {
	if m.away > 0 {
		m.clock += (used - m.used) / time.Duration(m.away)
	}
	m.away, m.used = m.away+calls, used
	return m.clock
}

// moveCosts are what the latest moves of a kind took of this machine's processor.
type moveCosts samples

func (c *moveCosts) add(cost time.Duration) { *c = moveCosts(samples(*c).with(cost, costSamples)) }

// lapse lets one more call move, in case that has become cheaper.
func (c *moveCosts) lapse() {
	if len(*c) == costSamples {
		*c = (*c)[1:]
	}
}

// least passes over the moves that sent the program, and the agent's other work.
func (c moveCosts) least() time.Duration {
	if len(c) < costSamples {
		return 0
	}
	return slices.Min(c)
}
