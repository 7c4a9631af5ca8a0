package owner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"zing/descriptors/expression"
)

const minutesPerDay = 24 * 60

// Hours are the times of the week at which the machine works for others. Empty means always.
type Hours []Window

// Window is a time of day on some days, in local time. One that passes midnight belongs to the day it starts on.
type Window struct {
	days     [7]bool
	from, to int // Minutes after midnight.
}

const clockRange expression.Regex = `(\d{1,2})(?::(\d\d))? *- *(\d{1,2})(?::(\d\d))?$`

// UnmarshalText reads days, a time of day, or both: "sat,sun", "22-6", "mon-fri 18:00-08:00".
func (w *Window) UnmarshalText(text []byte) error {
	fault := fmt.Errorf(`%q is not days and a time of day, such as "mon-fri 18:00-08:00" or "sat,sun"`, text)
	days := strings.ToLower(strings.TrimSpace(string(text)))
	*w = Window{to: minutesPerDay}
	if clock := clockRange.Compiled().FindStringSubmatch(days); clock != nil {
		days = strings.TrimSuffix(days, clock[0])
		w.from, w.to = minuteOfDay(clock[1], clock[2]), minuteOfDay(clock[3], clock[4])
		if w.from < 0 || w.to < 0 || w.from == w.to {
			return fault
		}
		if days == "" {
			days = "sun-sat"
		}
	}
	for part := range strings.SplitSeq(days, ",") {
		firstName, lastName, isRange := strings.Cut(part, "-")
		if !isRange {
			lastName = firstName
		}
		first, last := weekday(firstName), weekday(lastName)
		if first < 0 || last < 0 {
			return fault
		}
		for offset := range (last-first+7)%7 + 1 {
			w.days[(first+offset)%7] = true
		}
	}
	return nil
}

// minuteOfDay is -1 for a time that no clock shows.
func minuteOfDay(hour, minute string) int {
	var h, m int
	_, _ = fmt.Sscanf(hour+" "+minute, "%d %d", &h, &m) // They are digits, and minute may be empty.
	if m > 59 || h*60+m > minutesPerDay {
		return -1
	}
	return h*60 + m
}

// weekday is -1 for anything but a day's name, cut to three letters or more.
func weekday(name string) int {
	name = strings.TrimSpace(name)
	for day := range 7 {
		if len(name) >= 3 && strings.HasPrefix(strings.ToLower(time.Weekday(day).String()), name) {
			return day
		}
	}
	return -1
}

func (h Hours) contain(t time.Time) bool {
	day, minute := int(t.Weekday()), t.Hour()*60+t.Minute()
	return len(h) == 0 || slices.ContainsFunc(h, func(w Window) bool {
		if w.from < w.to {
			return w.days[day] && minute >= w.from && minute < w.to
		}
		return w.days[day] && minute >= w.from || w.days[(day+6)%7] && minute < w.to
	})
}

// left is the time until the hours end, or most if that is sooner.
func (h Hours) left(now time.Time, most time.Duration) time.Duration {
	const week = 7 * 24 * time.Hour
	for t := now.Truncate(time.Minute); len(h) > 0 && t.Sub(now) < min(most, week); t = t.Add(time.Minute) {
		if !h.contain(t) {
			return max(0, t.Sub(now))
		}
	}
	return most
}
