package donate

import (
	"cmp"
	"context"
	"sync"
	"time"

	"zing/gridlet/wake"
)

// jobClock stands still while a job is frozen. It is safe for concurrent use.
type jobClock struct {
	mu sync.Mutex
	// stoppedAt is zero while it runs.
	stoppedAt  time.Time
	stoppedFor time.Duration
}

func (c *jobClock) setStopped(stopped bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stopped {
		c.stoppedAt = time.Now()
	} else {
		c.stoppedAt, c.stoppedFor = time.Time{}, c.stoppedFor+time.Since(c.stoppedAt)
	}
}

func (c *jobClock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return cmp.Or(c.stoppedAt, time.Now()).Add(-c.stoppedFor)
}

// sleepUntil reports whether the clock has reached a deadline before ctx ended.
func (c *jobClock) sleepUntil(ctx context.Context, deadline time.Time) bool {
	const recheck = 10 * time.Millisecond // Keeps a job frozen just short of the deadline from spinning.
	for left := deadline.Sub(c.now()); left > 0; left = deadline.Sub(c.now()) {
		if !wake.Sleep(ctx, max(left, recheck)) {
			return false
		}
	}
	return true
}
