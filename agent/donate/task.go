package donate

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"zing/agent/lease"
	"zing/agent/sandbox"
	"zing/gridlet"
)

// maxHeld bounds the gridlets that one job may have here, running, queued or on their way.
const maxHeld = 4096

// task is one attempt, from its first message to its last.
type task struct {
	lease.Task
	id     int
	ctx    context.Context
	revoke context.CancelFunc
	saver  *saver
	// box is set while its command runs in a view. The queue's lock guards it.
	box *sandbox.Box
	// receiver takes its inputs, and is nil once they are all here.
	receiver *lease.FileReceiver
	inputs   []gridlet.File
	// dir is its own folder, out of every guest's sight. Its files wait there before and after the run.
	dir string
	// slots is how much of the machine it is admitted for once it runs, and filled how much it keeps busy.
	slots, filled float64

	// stdin is set if it is Streamed.
	stdin *inflow
	// growth is set if its output goes back while it runs.
	growth *growth

	outcome    lease.Outcome
	outputs    []lease.File
	outputSize int64
	// contents are those of the outputs of a run in a view.
	contents       map[string]gridlet.Output
	stdout, stderr gridlet.Output
}

func (t *task) filesDir() string { return filepath.Join(t.dir, "files") }

// taskTable holds a job's tasks by their ids. It is safe for concurrent use.
type taskTable struct {
	mu   sync.Mutex
	byID map[int]*task
}

func (all *taskTable) add(t *task) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID[t.id] != nil || len(all.byID) >= maxHeld {
		return fmt.Errorf("gridlet %d comes twice, or is past the limit of %d at once", t.id, maxHeld)
	}
	all.byID[t.id] = t
	return nil
}

func (all *taskTable) find(id int) *task {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byID[id]
}

func (all *taskTable) remove(t *task) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byID, t.id)
}

func (all *taskTable) count() int {
	all.mu.Lock()
	defer all.mu.Unlock()
	return len(all.byID)
}
