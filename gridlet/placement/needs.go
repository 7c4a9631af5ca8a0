package placement

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// mostCores is the most slots that a lease can have.
const mostCores = 1024

// Needs are what a job asks of the machines that run it.
type Needs struct {
	// Require must all hold. Machines that meet more clauses of Prefer are used first.
	Require, Prefer []string
	// Cores is the slots that each task gets on one machine. 0 means 1.
	Cores int
	// Together means that all tasks start at once, or none does.
	Together bool
}

// Conditions are Require, with what Cores implies.
func (n Needs) Conditions() []string {
	if n.Cores <= 1 {
		return n.Require
	}
	return append(slices.Clone(n.Require), fmt.Sprint("slots >= ", n.Cores))
}

// Any reports whether the job needs to know more of a machine than that it is willing.
func (n Needs) Any() bool { return len(n.Require)+len(n.Prefer) > 0 || n.Cores > 1 || n.Together }

// Check says what is wrong with the needs.
func (n Needs) Check() error {
	if n.Cores < 0 || n.Cores > mostCores {
		return fmt.Errorf("cores is from 1 to %d, not %d", mostCores, n.Cores)
	}
	if !n.Any() {
		return nil
	}
	if _, err := New(n.Require); err != nil {
		return fmt.Errorf("require: %w", err)
	}
	if _, err := New(n.Prefer); err != nil {
		return fmt.Errorf("prefer: %w", err)
	}
	return nil
}

// ParseDeadline reads a length of time, the next time that the clock shows an hour, or a date and time.
func ParseDeadline(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	tight := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	for _, unit := range []string{"", "s"} {
		if length, err := time.ParseDuration(tight + unit); err == nil {
			return ahead(now.Add(length), now)
		}
	}
	for _, layout := range []string{"15:04", "15:04:05", "3pm", "3:04pm"} {
		if clock, err := time.Parse(layout, tight); err == nil {
			at := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, now.Location())
			if !at.After(now) {
				at = at.AddDate(0, 0, 1)
			}
			return at, nil
		}
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return ahead(at, now)
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time such as 90m, 17:30 or \"%s 09:00\"", text, now.AddDate(0, 0, 1).Format(time.DateOnly))
}

func ahead(at, now time.Time) (time.Time, error) {
	if !at.After(now) {
		return time.Time{}, errors.New("that time has passed")
	}
	return at, nil
}
