package lease

import (
	"context"
	"sync"

	"zing/gridlet/wake"
)

// Queue hands items to one goroutine in batches. Push never waits, so a slow peer or disk stalls nobody else.
type Queue[T any] struct {
	ready, closed chan struct{}
	closing       sync.Once

	mu    sync.Mutex
	items []T
}

// NewQueue returns an empty queue.
func NewQueue[T any]() *Queue[T] {
	return &Queue[T]{ready: make(chan struct{}, 1), closed: make(chan struct{})}
}

// Push adds an item.
func (q *Queue[T]) Push(item T) {
	q.mu.Lock()
	q.items = append(q.items, item)
	q.mu.Unlock()
	wake.Nudge(q.ready)
}

// Len counts the items that wait.
func (q *Queue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items)
}

// Close says that nothing more will be pushed.
func (q *Queue[T]) Close() { q.closing.Do(func() { close(q.closed) }) }

// Take waits for items and returns all that there are. It returns none once the queue is closed and empty, or ctx has ended.
func (q *Queue[T]) Take(ctx context.Context) []T {
	for ctx.Err() == nil {
		if items := q.drain(); len(items) > 0 {
			return items
		}
		select {
		case <-q.ready:
		case <-q.closed:
			return q.drain()
		case <-ctx.Done():
		}
	}
	return nil
}

func (q *Queue[T]) drain() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	items := q.items
	q.items = nil
	return items
}
