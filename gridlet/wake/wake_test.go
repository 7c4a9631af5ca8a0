package wake

import (
	"context"
	"testing"
	"time"
)

func TestNudgesCountAsOne(t *testing.T) {
	signal := make(chan struct{}, 1)
	Nudge(signal)
	Nudge(signal)
	if len(signal) != 1 {
		t.Errorf("%d wake-ups are pending", len(signal))
	}
}

func TestBroadcastWakesThoseWhoAskedBefore(t *testing.T) {
	var b Broadcast
	b.Fire()
	first, second := b.Next(), b.Next()
	if IsClosed(first) {
		t.Error("woken by an earlier change")
	}
	b.Fire()
	if !IsClosed(first) || !IsClosed(second) || IsClosed(b.Next()) {
		t.Errorf("woken: first %v, second %v, latecomer %v", IsClosed(first), IsClosed(second), IsClosed(b.Next()))
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if !Sleep(ctx, time.Nanosecond) {
		t.Error("cut short for no reason")
	}
	cancel()
	if Sleep(ctx, time.Hour) {
		t.Error("slept on after the end")
	}
}
