package donate

import (
	"slices"
	"sync"
	"syscall"
	"time"

	"zing/agent/lease"
	"zing/gridlet/wake"
)

// runQueue starts a job's tasks on lanes, as far as its terms allow.
type runQueue struct {
	session *session

	mu    sync.Mutex
	terms terms
	// ready means that the job has what its tasks share, and is not being stopped.
	ready   bool
	waiting []*task
	// running is in order of start.
	running []*task
	idle    []*lane
	lanes   []*lane
	// fullAt is when it last used all its slots; starvedAt, since when others have kept it from one.
	fullAt, starvedAt time.Time
}

// locked reads or changes what the lock guards.
func (q *runQueue) locked(do func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	do()
}

// update makes a change under the lock, and then starts what may run.
func (q *runQueue) update(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	q.dispatch()
}

func (q *runQueue) add(t *task) {
	q.update(func() { q.waiting = append(q.waiting, t) })
}

// withdraw reports whether the task was still waiting.
func (q *runQueue) withdraw(t *task) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	at := slices.Index(q.waiting, t)
	if at >= 0 {
		q.waiting = slices.Delete(q.waiting, at, at+1)
	}
	return at >= 0
}

// signal reports whether a task's command runs, and has got the signal.
func (q *runQueue) signal(t *task, signal syscall.Signal) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return t.box != nil && !q.terms.Frozen && t.box.Signal(signal)
}

// dispatch starts queued tasks on free lanes. The caller holds the lock.
func (q *runQueue) dispatch() {
	s := q.session
	for {
		t := q.next()
		if t == nil {
			return
		}
		if len(q.idle) == 0 {
			l := s.lessee.lanes.take(s)
			q.lanes, q.idle = append(q.lanes, l), append(q.idle, l)
		}
		l := q.idle[len(q.idle)-1]
		q.idle = q.idle[:len(q.idle)-1]
		s.helpers.Go(func() { q.work(l, t) })
	}
}

// next takes the first queued task if it may run now. The caller holds the lock.
func (q *runQueue) next() *task {
	s := q.session
	defer q.inviteNext()
	q.noteFull()
	lanes, threads := q.terms.capacity()
	if !q.ready || q.terms.Frozen || len(q.waiting) == 0 || len(q.running) >= lanes || s.ctx.Err() != nil {
		q.starvedAt = time.Time{}
		return nil
	}
	t := q.waiting[0]
	t.slots = float64(threads) / float64(max(1, q.terms.Overlap))
	if t.filled = t.slots; q.terms.staggered {
		t.filled = float64(threads)
	}
	if s.own == nil && !s.lessee.gate.take(t.slots) {
		return nil
	}
	if s.own == nil && !s.donor.gate.take(t.slots) {
		s.lessee.gate.release(t.slots)
		if q.starvedAt.IsZero() {
			q.starvedAt = time.Now()
		}
		return nil
	}
	q.waiting, q.running, q.starvedAt = q.waiting[1:], append(q.running, t), time.Time{}
	return t
}

// work runs tasks on one lane for as long as there are any for it.
func (q *runQueue) work(l *lane, t *task) {
	s := q.session
	for t != nil {
		if err := l.run(t); err != nil {
			t.outcome, t.outputs = lease.Outcome{Fault: err.Error(), Elapsed: t.outcome.Elapsed}, nil
		}
		awaited := false
		if s.own == nil {
			s.donor.Favours.Gave(s.peer.String(), t.outcome.Elapsed.Seconds()*t.filled)
		}
		s.results.finished.Push(t)
		t.saver.finish()
		q.mu.Lock()
		if s.own == nil {
			awaited = s.lessee.gate.release(t.slots)
			awaited = s.donor.gate.release(t.slots) || awaited
		}
		q.running = slices.DeleteFunc(q.running, func(other *task) bool { return other == t })
		if t = q.next(); t == nil {
			q.idle = append(q.idle, l)
		}
		q.mu.Unlock()
		if awaited && t == nil {
			wake.Nudge(s.donor.wake)
		}
	}
}

// inviteNext asks for the input of the tasks that run, and of one that waits for each that has all of its own.
// So a slow link is never idle, and never keeps a running app waiting for a later one. The caller holds the lock.
func (q *runQueue) inviteNext() {
	waiting := q.waiting
	for _, t := range q.running {
		if t.stdin.invite(); len(waiting) > 0 && (t.stdin == nil || t.stdin.ended.Load()) {
			waiting[0].stdin.invite()
			waiting = waiting[1:]
		}
	}
}

// busy is the slots that the running gridlets take. The caller holds the lock.
func (q *runQueue) busy() (slots float64) {
	s := q.session
	if s.inPlace() {
		slots = float64(s.own.InPlace())
	}
	for _, t := range q.running {
		slots += t.filled
	}
	return slots
}

// noteFull records when the job last had a gridlet for every lane. The caller holds the lock.
func (q *runQueue) noteFull() {
	s := q.session
	lanes, threads := q.terms.capacity()
	if q.terms.staggered {
		lanes /= max(1, q.terms.Overlap)
	}
	if s.inPlace() {
		lanes -= s.own.InPlace() / threads
	}
	if len(q.running)+len(q.waiting) >= lanes {
		q.fullAt = time.Now()
	}
}

// grant passes on the lease's slots and its longest time. Gridlets beyond the slots go on.
func (q *runQueue) grant(slots int, longest time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.terms.renewAdvert(q.session.donor)
	q.setSlots(slots, longest)
	q.dispatch()
}

// setSlots gives back the waiting tasks if there is none, as the submitter may as well run them elsewhere. The caller holds the lock.
func (q *runQueue) setSlots(slots int, longest time.Duration) {
	if q.terms.set(slots, longest); slots == 0 {
		for _, t := range q.waiting {
			t.evict()
			q.session.results.finished.Push(t)
		}
		q.waiting, q.starvedAt = nil, time.Time{}
	}
}

// setFrozen tells the submitter and stops or restarts the guests. The caller holds the lock.
func (q *runQueue) setFrozen(frozen bool) {
	if frozen == q.terms.Frozen {
		return
	}
	q.terms.Frozen = frozen
	q.terms.tell()
	if q.session.clock.setStopped(frozen); !frozen {
		q.fullAt = time.Now()
	}
	for _, l := range q.lanes {
		l.setFrozen(frozen)
	}
}

// takeBack drops the gridlets that run beyond so many slots, newest first, as those have least to lose. It returns the slots left.
func (q *runQueue) takeBack(room float64) float64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, t := range q.running {
		if room -= t.filled; room < -tolerance {
			t.revoke()
		}
	}
	return room
}

// shed drops the newest gridlet, through no fault of its own, and lets one fewer run at once from now on.
func (q *runQueue) shed() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.running) == 0 {
		return
	}
	newest := q.running[len(q.running)-1]
	newest.revoke()
	q.terms.fitting = max(1, int(q.busy()-newest.slots+tolerance))
	q.setSlots(q.terms.Slots, q.terms.Grant)
}
