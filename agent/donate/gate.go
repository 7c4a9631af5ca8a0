package donate

import "sync"

// tolerance absorbs the rounding in sums of fractions of slots.
const tolerance = 1e-6

// gate keeps running gridlets within a number of slots, whatever their jobs were told.
type gate struct {
	mu          sync.Mutex
	slots, busy float64
	// refused says that somebody waits for slots to come free.
	refused bool
}

func (g *gate) take(slots float64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.busy+slots > g.slots+tolerance {
		g.refused = true
		return false
	}
	g.busy += slots
	return true
}

func (g *gate) release(slots float64) (awaited bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.busy -= slots
	return g.refused
}

func (g *gate) reset(slots int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.slots, g.refused = float64(slots), false
}
