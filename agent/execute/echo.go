package execute

import (
	"sync"

	"zing/agent/lease"
	"zing/agent/progress"
	"zing/gridlet"
)

// echo is the start of what a running task has printed on one stream. It is safe for concurrent use.
type echo struct {
	mu   sync.Mutex
	text []byte
}

func (e *echo) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.text = append(e.text, p[:min(len(p), progress.MaxDraft-len(e.text))]...)
	return len(p), nil
}

func (e *echo) soFar() []byte {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.text
}

func (a *attempt) Printed(stream lease.Stream, data []byte) {
	to := &a.stdout
	if stream == lease.Stderr {
		to = &a.stderr
	}
	_, _ = to.Write(data) // It never fails.
}

// mergeOrder finds the first unit that has not been merged.
type mergeOrder struct {
	next int
	// later holds the end of each span beyond it, by its start.
	later map[int]int
}

func (o *mergeOrder) add(span gridlet.Span) {
	o.later[span.From] = span.To
	for end, found := o.later[o.next]; found; end, found = o.later[o.next] {
		delete(o.later, o.next)
		o.next = end
	}
}

// publishDrafts shows what the task that is next to be printed has printed so far, by its oldest attempt.
func (r *run) publishDrafts() {
	var first *attempt
	for _, a := range r.attempts {
		if a.span.From == r.order.next && a.rivals == nil && (first == nil || a.id < first.id) {
			first = a
		}
	}
	var stdout, stderr []byte
	if first != nil {
		stdout, stderr = first.stdout.soFar(), first.stderr.soFar()
	}
	r.config.Tracker.Stdout.SetDraft(stdout)
	r.config.Tracker.Stderr.SetDraft(stderr)
}
