package owner

import (
	"context"
	"time"

	"zing/gridlet/wake"
)

const (
	awakeInterval = 5 * time.Second
	// awakeLinger bridges the gaps between pieces, in which a machine that is long idle would sleep at once.
	awakeLinger = 30 * time.Second
	// renewAwake finds a desktop that has started, or started again, since the hold was taken.
	renewAwake = time.Minute

	holderName, holdReason = "Zing", "A job is running"
)

// sleepHold keeps the machine from sleeping for lack of input. The screen may still go dark.
type sleepHold struct {
	take          func(context.Context) (release func())
	release       func()
	taken, needed time.Time
}

func (h *sleepHold) update(ctx context.Context, working, onBattery bool, now time.Time) {
	if working {
		h.needed = now
	}
	switch {
	case onBattery || now.Sub(h.needed) > awakeLinger:
		h.drop()
	case h.release == nil || now.Sub(h.taken) >= renewAwake:
		next := h.take(ctx)
		h.drop()
		h.release, h.taken = next, now
	}
}

func (h *sleepHold) drop() {
	if h.release != nil {
		h.release()
	}
	h.release = nil
}

// KeepAwake holds off sleep while the machine works on mains power, until ctx ends.
func (o *Owner) KeepAwake(ctx context.Context, working func() bool) {
	hold := sleepHold{take: holdOffSleep}
	defer hold.drop()
	for wake.Sleep(ctx, awakeInterval) {
		if busy := working(); busy || hold.release != nil {
			hold.update(ctx, busy, o.sensors.onBattery(), time.Now())
		}
	}
}
