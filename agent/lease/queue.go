package lease

import (
	"context"
	"sync"
)

// Queue hands items to one goroutine in batches. Push never waits, so a slow peer or disk stalls nobody else.
type Queue[T any] struct {
	mu     sync.Mutex
	items  []T
	closed bool
	ready  chan struct{}
}

// NewQueue returns an empty queue.
func NewQueue[T any]() *Queue[T] { return &Queue[T]{ready: make(chan struct{}, 1)} }

// Push adds an item.
func (q *Queue[T]) Push(item T) { q.change(func() { q.items = append(q.items, item) }) }

// Close says that nothing more will be pushed.
func (q *Queue[T]) Close() { q.change(func() { q.closed = true }) }

func (q *Queue[T]) change(apply func()) {
	q.mu.Lock()
	apply()
	q.mu.Unlock()
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// Take waits for items and returns all that there are. It returns none once the queue is closed and empty, or ctx has ended.
func (q *Queue[T]) Take(ctx context.Context) []T {
	for ctx.Err() == nil {
		q.mu.Lock()
		items, closed := q.items, q.closed
		q.items = nil
		q.mu.Unlock()
		if len(items) > 0 || closed {
			return items
		}
		select {
		case <-q.ready:
		case <-ctx.Done():
		}
	}
	return nil
}
