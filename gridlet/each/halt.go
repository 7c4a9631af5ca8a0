package each

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"zing/gridlet"
	"zing/gridlet/wake"
)

// Halt says when to stop early. The zero value is never.
type Halt struct {
	// On is what counts: "fail", "success" or "done".
	On string
	// Limit is a number of tasks, or with Percent a percentage of all.
	Limit   float64
	Percent bool
	// Soon lets the tasks before the deciding one finish.
	Soon bool
}

func parseHalt(text string) (Halt, error) {
	switch text {
	case "", "never", "0":
		return Halt{}, nil
	case "1":
		text = "soon,fail=1"
	case "2":
		text = "now,fail=1"
	}
	when, rule, _ := strings.Cut(text, ",")
	on, count, _ := strings.Cut(rule, "=")
	count, percent := strings.CutSuffix(count, "%")
	limit, err := strconv.ParseFloat(count, 64)
	if when != "now" && when != "soon" || on != "fail" && on != "success" && on != "done" || err != nil || !(limit > 0 && limit <= mostTasks) {
		return Halt{}, fmt.Errorf("--halt %q is not a rule; give now or soon, then fail, success or done, as in now,fail=1 or soon,fail=10%%", text)
	}
	return Halt{On: on, Limit: limit, Percent: percent, Soon: when == "soon"}, nil
}

// tally counts finished tasks, and knows the exit code that GNU parallel would give.
type tally struct {
	Halt
	done, failed int
	lastFailure  int
	halted       bool
	// decider is the task that reached the limit, and exit the code that follows from it.
	decider, exit int
}

// count takes one task's exit code, and reports whether it is the one that halts the job.
func (t *tally) count(index, exit, total int, open bool) bool {
	if t.done++; exit != 0 {
		t.failed, t.lastFailure = t.failed+1, exit
	}
	counted := float64(t.done)
	switch t.On {
	case "fail":
		counted = float64(t.failed)
	case "success":
		counted = float64(t.done - t.failed)
	}
	if t.Percent {
		counted *= 100 / float64(total)
	}
	if t.On == "" || t.halted || t.Percent && open || counted+1e-9 < t.Limit {
		return false
	}
	t.halted, t.decider = true, index
	switch {
	case t.On == "success":
	case t.Percent:
		t.exit = (100*t.failed + total - 1) / total
	case t.Limit <= 1:
		t.exit = exit
	default:
		t.exit = min(t.failed, manyFailures)
	}
	return true
}

// manyFailures is the exit code for more than a hundred.
const manyFailures = 101

func (t *tally) exitCode() int {
	if t.halted {
		return t.exit
	}
	return min(t.failed, manyFailures)
}

// haltGate keeps a task from starting here while one that has just ended is about to halt the job.
type haltGate struct {
	changed wake.Broadcast

	mutex sync.Mutex
	tally tally
	// unmerged holds the exit codes of the tasks that have ended here, and that the tally lacks.
	unmerged map[int]int
}

func (g *haltGate) ended(index int, result gridlet.Result) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.tally.On == "" {
		return
	}
	if g.unmerged[index] = result.Exit; result.TimedOut {
		g.unmerged[index] = max(result.Exit, 1)
	}
}

func (g *haltGate) merged(index int, now tally) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	delete(g.unmerged, index)
	g.tally = now
	g.changed.Fire()
}

// admit returns once a task may start. For one that comes too late, that is when ctx ends with the job.
func (g *haltGate) admit(ctx context.Context, index, total int, open bool) error {
	for {
		changed := g.changed.Next()
		g.mutex.Lock()
		projected := g.tally
		for other, exit := range g.unmerged {
			projected.count(other, exit, total, open)
		}
		g.mutex.Unlock()
		if !projected.halted || projected.Soon && index < projected.decider {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
