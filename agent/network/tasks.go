package network

import (
	"context"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"
)

// taskGroup owns the Node's goroutines.
type taskGroup struct {
	ctx     context.Context
	stop    context.CancelFunc
	mu      sync.Mutex
	running sync.WaitGroup
}

// run starts a task, unless the group has been cancelled.
func (g *taskGroup) run(task func(context.Context)) (started bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if started = g.ctx.Err() == nil; started {
		g.running.Go(func() { task(g.ctx) })
	}
	return started
}

func (g *taskGroup) cancel() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stop()
}

// stream runs produce until it returns, or ctx or the group ends.
func (g *taskGroup) stream(ctx context.Context, produce func(context.Context, func(peer.ID))) <-chan peer.ID {
	ids := make(chan peer.ID)
	if !g.run(func(group context.Context) {
		defer close(ids)
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(group, cancel)()
		produce(ctx, func(id peer.ID) {
			select {
			case ids <- id:
			case <-ctx.Done():
			}
		})
	}) {
		close(ids)
	}
	return ids
}

// inParallel returns the items for which the call succeeded, in their order.
func inParallel[T any](items []T, call func(T) error) (succeeded []T) {
	errs := make([]error, len(items))
	var calls sync.WaitGroup
	for i, item := range items {
		calls.Go(func() { errs[i] = call(item) })
	}
	calls.Wait()
	for i, item := range items {
		if errs[i] == nil {
			succeeded = append(succeeded, item)
		}
	}
	return succeeded
}
