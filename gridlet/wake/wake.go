// Package wake holds the ways in which goroutines wait and wake each other. It imports nothing of Zing.
package wake

import (
	"context"
	"sync"
	"time"
)

// Nudge wakes the goroutine that waits on a channel of capacity one, unless it has a wake-up pending.
func Nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// IsClosed asks without waiting. Nothing may be sent on the channel.
func IsClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// Sleep returns false if ctx ends first.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}

// Broadcast wakes everyone who waits for a change. Its zero value is ready to use.
type Broadcast struct {
	mu      sync.Mutex
	waiting chan struct{}
}

// Next is closed at the first Fire after this call. Take it before reading what may change.
func (b *Broadcast) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = make(chan struct{})
	}
	return b.waiting
}

// Fire announces a change.
func (b *Broadcast) Fire() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting != nil {
		close(b.waiting)
		b.waiting = nil
	}
}
