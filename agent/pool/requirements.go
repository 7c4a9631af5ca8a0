package pool

import (
	"errors"
	"strings"
	"sync"

	"zing/agent/lease"
	"zing/gridlet/placement"
)

// Requirements apply a job's needs to what machines say of themselves. Nil takes any machine.
type Requirements struct {
	all placement.Needs
	// Here are the clauses that this machine fails, if it was ruled out before it was asked.
	Here Unfit

	mu              sync.Mutex
	require, prefer *placement.Matcher
}

// NewRequirements returns nil for a job with no needs.
func NewRequirements(needs placement.Needs) (*Requirements, error) {
	if !needs.Any() {
		return nil, nil
	}
	require, requireErr := placement.New(needs.Conditions())
	prefer, preferErr := placement.New(needs.Prefer)
	return &Requirements{all: needs, require: require, prefer: prefer}, errors.Join(requireErr, preferErr)
}

// Unfit is the requirements that a machine fails.
type Unfit []string

func (u Unfit) Error() string { return "it doesn't meet `" + strings.Join(u, "` or `") + "`" }

// Unwrap makes it a refusal, so that the machine is asked again in time.
func (u Unfit) Unwrap() error { return &lease.Refusal{Why: u.Error()} }

// Check returns Unfit for a machine that the job can't use.
func (r *Requirements) Check(advert *placement.Advert) error {
	if r == nil {
		return nil
	}
	if advert == nil {
		return &lease.Refusal{Why: "it says nothing of itself"}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if clauses := r.require.Unmet(nil, advert); len(clauses) > 0 {
		return Unfit(clauses)
	}
	return nil
}

// unwished counts the preferences that a checked advert doesn't meet.
func (r *Requirements) unwished(advert *placement.Advert) int {
	if r == nil {
		return 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.prefer.Unmet(nil, advert))
}

func (r *Requirements) needs() placement.Needs {
	if r == nil {
		return placement.Needs{}
	}
	return r.all
}

func (r *Requirements) unfitHere() Unfit {
	if r == nil {
		return nil
	}
	return r.Here
}
