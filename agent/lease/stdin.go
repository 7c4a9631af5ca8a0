package lease

import (
	"context"
	"io"
	"sync/atomic"

	"zing/gridlet/wake"
)

// Window is how far a gridlet's standard input may run ahead of its app.
const Window = 2 << 20

// Credit is how much of one attempt's standard input its donor has asked for. It is safe for concurrent use.
type Credit struct {
	limit  atomic.Int64
	raised wake.Broadcast
}

// Raise takes the Credit of a message, and reports whether it is the first.
func (c *Credit) Raise(limit int64) (first bool) {
	defer c.raised.Fire()
	return c.limit.Swap(limit) == 0
}

// await returns how many bytes may follow the first so many, once any may.
func (c *Credit) await(ctx context.Context, sent int64) (int64, error) {
	for {
		raised := c.raised.Next()
		if limit := c.limit.Load(); limit > sent {
			return limit - sent, nil
		}
		select {
		case <-raised:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// SendStdin sends a Streamed task's standard input as its credit allows, and ends it only if all was sent.
// sent hears of each chunk before it goes.
func (c Channel) SendStdin(ctx context.Context, attempt int, credit *Credit, write func(io.Writer) error, sent func(bytes int)) error {
	chunks := &chunkWriter{ctx: ctx, channel: c, attempt: attempt, credit: credit, sent: sent}
	if err := chunks.writeAll(write); err != nil {
		return err
	}
	c.Send(Message{Attempt: attempt, Stdin: true, End: true})
	return nil
}
