package each

import (
	"maps"
	"slices"
	"sync"

	"zing/gridlet"
)

const (
	// mostReruns bounds a task's runs on donors that didn't count, while no other task's did.
	mostReruns = 4
	// mostWasted is how many tasks in a row may come back to run here before all the rest stay.
	mostWasted = 16
)

// attempt is what a task's run on a donor started from.
type attempt struct {
	task  *task
	files *selection
	// sent holds the names that travelled with it, and size their bytes.
	sent map[string]bool
	size int64
	// respelled means that some path is not spelled as it is here.
	respelled bool
	// commits is how many results the job had committed by then.
	commits int
}

// attempts follows the tasks that are under way. It is safe for concurrent use.
type attempts struct {
	// starting is held for writing while a result is put in place.
	starting sync.RWMutex

	mutex sync.Mutex
	// first holds each task's earliest attempt. Any later one saw no less, or else the earliest is out of date.
	first  map[int]*attempt
	here   map[int]*task
	reruns map[int]int
	// voidAt holds the commits at each task's last void result.
	voidAt map[int]int
	// suspects holds, for a task that is to run here, the file that a donor's result would have replaced.
	suspects map[int]string
	commits  int
	// wasted counts the results in a row that were sent back to run here, and why is the last one's reason.
	wasted int
	why    string
}

func newAttempts() *attempts {
	return &attempts{first: map[int]*attempt{}, here: map[int]*task{}, reruns: map[int]int{}, voidAt: map[int]int{}, suspects: map[int]string{}}
}

func (a *attempts) begin(next *attempt) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if next.commits = a.commits; a.first[next.task.index] == nil {
		a.first[next.task.index] = next
	}
}

// take returns nil if the task has not been cut since the agent started.
func (a *attempts) take(index int) *attempt {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	defer delete(a.first, index)
	return a.first[index]
}

func (a *attempts) commitsAtLastVoid(index int) int {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.voidAt[index]
}

// whyAllStay is empty while donors' results still count.
func (a *attempts) whyAllStay() string {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.wasted < mostWasted {
		return ""
	}
	return a.why
}

// void returns how a rejected task runs again, or nil if it can't.
func (a *attempts) void(last *attempt, r *rejection, remoteOnly bool) *gridlet.Void {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	index := last.task.index
	a.voidAt[index] = a.commits
	// Under --remote-only, tasks that write one file must take turns. Each commit is a turn that has ended.
	if !r.contended || !remoteOnly || last.commits == a.commits {
		a.reruns[index]++
	}
	switch {
	case r.retry && a.reruns[index] <= mostReruns && (remoteOnly || !r.contended):
		return &gridlet.Void{Why: r.why}
	case remoteOnly:
		return nil
	}
	a.wasted, a.why, a.suspects[index] = a.wasted+1, r.why, r.suspect
	return &gridlet.Void{Why: r.why, Here: true, Passing: r.contended}
}

// retry reports whether a task that failed has tries left.
func (a *attempts) retry(index, tries int) bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.reruns[index]++
	return a.reruns[index] < tries
}

func (a *attempts) end(index int, committed bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	delete(a.reruns, index)
	delete(a.voidAt, index)
	if committed {
		a.commits, a.wasted = a.commits+1, 0
	}
}

// enter notes a task that starts here, and returns its suspect file, if any.
func (a *attempts) enter(t *task) (suspect string) {
	a.starting.RLock()
	defer a.starting.RUnlock()
	a.mutex.Lock()
	defer a.mutex.Unlock()
	defer delete(a.suspects, t.index)
	a.here[t.index] = t
	return a.suspects[t.index]
}

// leave is told whether the run has taught the job something that lets donors' results count again.
func (a *attempts) leave(t *task, taught bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if delete(a.here, t.index); taught {
		a.wasted = 0
	}
}

func (a *attempts) runningHere() []*task {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return slices.Collect(maps.Values(a.here))
}
