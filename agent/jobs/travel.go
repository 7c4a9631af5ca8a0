package jobs

import (
	"sync"

	"zing/agent/api"
	"zing/agent/view"
)

// travel sums up the views of a caller's calls, for `zing job show`.
type travel struct {
	mu sync.Mutex
	// open are those that may have changed since their summaries were taken, by token.
	open      map[string]*view.View
	summaries map[string]view.Summary
}

// add takes nil for a call that had none.
func (t *travel) add(v *view.View) {
	const mostOpen = 16
	if v == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open == nil {
		t.open, t.summaries = map[string]*view.View{}, map[string]view.Summary{}
	}
	if t.open[v.Token()] == nil && len(t.open) >= mostOpen {
		t.summarise()
	}
	t.open[v.Token()] = v
}

// summarise lets go of the views. It needs the lock.
func (t *travel) summarise() {
	const mostKept = 256
	if len(t.summaries) > mostKept {
		t.summaries = map[string]view.Summary{"": t.sum()} // A view that is still in use then counts twice.
	}
	for token, v := range t.open {
		t.summaries[token] = v.Summary()
	}
	clear(t.open)
}

func (t *travel) sum() (all view.Summary) {
	for _, summary := range t.summaries {
		all = all.Plus(summary)
	}
	return all
}

// total is nil if nothing has travelled.
func (t *travel) total() *api.View {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.summarise()
	all := t.sum()
	if all.IsEmpty() {
		return nil
	}
	return new(api.View(all))
}
