package jobs

import (
	"context"
	"sync"

	"early.zing/call"

	"zing/agent/api"
)

// question is what a job asks of the client that submitted it, one at a time.
type question[Q, A any] struct {
	mu sync.Mutex
	// unsent is nil once the client's follower has taken it.
	unsent  *Q
	answers chan A
}

func (q *question[Q, A]) ask(ctx context.Context, j *job, what Q) (answer A, err error) {
	answers := make(chan A, 1)
	q.mu.Lock()
	q.unsent, q.answers = &what, answers
	q.mu.Unlock()
	j.Update(func(*api.Job) {}) // This wakes the follower.
	select {
	case answer = <-answers:
		return answer, nil
	case <-ctx.Done():
		q.take()
		return answer, ctx.Err()
	}
}

func (q *question[Q, A]) take() (what *Q) {
	q.mu.Lock()
	defer q.mu.Unlock()
	what, q.unsent = q.unsent, nil
	return what
}

func (q *question[Q, A]) answer(answer A) {
	q.mu.Lock()
	defer q.mu.Unlock()
	select {
	case q.answers <- answer:
	default:
	}
}

// runWhole has the job's owner, if it has one, run the plain command at its own terminal.
func (j *job) runWhole(ctx context.Context, whole api.Plain, here func() (int, error)) (int, error) {
	if !j.isOwned() {
		return here()
	}
	if input := j.spooled(); input != nil {
		whole.Input = input.Seal()
	}
	return j.plain.ask(ctx, j, whole)
}

// hasRoom reports whether output would be written at once. With no owner, it goes only to the log.
func (j *job) hasRoom(ctx context.Context, stdout, stderr int64) bool {
	if !j.isOwned() {
		return true
	}
	fits, _ := j.room.ask(ctx, j, call.Sizes{int(stdout), int(stderr)}) // A job that was stopped has none.
	return fits
}

func (m *Manager) withJob(id string, act func(*job)) error {
	j, err := m.find(id)
	if err == nil {
		act(j)
	}
	return err
}

// Settle takes the exit code of a plain command that the job's owner ran.
func (m *Manager) Settle(settlement api.Settlement) error {
	return m.withJob(settlement.ID, func(j *job) { j.plain.answer(settlement.Exit) })
}

// AnswerRoom takes the owner's word on whether output fits.
func (m *Manager) AnswerRoom(answer api.RoomAnswer) error {
	return m.withJob(answer.ID, func(j *job) { j.room.answer(answer.Fits) })
}

// Delivered drops the long output that the job's owner has written.
func (m *Manager) Delivered(id string) error {
	return m.withJob(id, func(j *job) {
		j.locked(func() { j.delivered = true })
		m.warn("close a job's output", j.follow(0))
	})
}
