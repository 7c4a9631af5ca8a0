package placement_test

import (
	"testing"
	"time"

	"zing/gridlet/placement"
)

// A condition that was accepted must judge any advert alike each time.
func FuzzCondition(f *testing.F) {
	f.Add(`memory >= 4*GiB and ("gpu" in tags or major > 5)`, "5.1.9", 4)
	f.Add(`name matches "a and b" && tags[0] != os`, "", -1)
	f.Fuzz(func(t *testing.T, condition, text string, number int) {
		matcher, err := placement.New([]string{condition})
		if err != nil {
			return
		}
		advert := &placement.Advert{Name: text, Version: text, Cores: number, Memory: int64(number), Tags: []string{text}}
		if first, again := len(matcher.Unmet(nil, advert)), len(matcher.Unmet(nil, advert)); first != again {
			t.Errorf("it fails %d clauses, and then %d", first, again)
		}
	})
}

func FuzzDeadline(f *testing.F) {
	for _, text := range []string{"1h 30m", "90", "5:30 PM", "2031-02-03 04:05"} {
		f.Add(text)
	}
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		if at, err := placement.ParseDeadline(text, now); err == nil && !at.After(now) {
			t.Errorf("the deadline %v has passed", at)
		}
	})
}
