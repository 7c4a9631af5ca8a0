package lease

import (
	"bufio"
	"context"
	"io"
	"sync"
)

// Channel sends the messages of one job.
type Channel struct {
	conn *Conn
	job  int
}

// Channel addresses messages to the job with that number.
func (c *Conn) Channel(job int) Channel { return Channel{c, job} }

// Post queues a message that can wait a moment. A packet costs as much as a small task does.
func (c Channel) Post(message Message) {
	message.Job = c.job
	c.conn.post(message, nil)
}

// Send queues a message, and starts to send all that is queued.
func (c Channel) Send(message Message) {
	c.Post(message)
	c.Flush()
}

// Flush starts to send all that is queued.
func (c Channel) Flush() { c.conn.Flush() }

// AwaitRoom waits until little is queued. Call it before a message that may be large, or one of very many.
func (c Channel) AwaitRoom(ctx context.Context) error {
	return c.conn.await(ctx, func() bool { return c.conn.backlog.Len() < ChunkSize })
}

// PostFile queues one file of an attempt, stopping early if ctx ends, and returns its size.
// write is nil for a folder.
func (c Channel) PostFile(ctx context.Context, attempt int, file File, write func(io.Writer) error) (int64, error) {
	if err := c.AwaitRoom(ctx); err != nil {
		return 0, err
	}
	if c.Post(Message{Attempt: attempt, File: &file}); write == nil {
		return 0, nil
	}
	chunks := &chunkWriter{ctx: ctx, channel: c, attempt: attempt}
	err := chunks.writeAll(write)
	return chunks.size, err
}

// PostGrowth queues a chunk of a running attempt's output.
func (c Channel) PostGrowth(ctx context.Context, attempt int, growth Growth, chunk []byte) error {
	return c.postChunk(ctx, Message{Attempt: attempt, Growth: &growth}, chunk)
}

// postChunk lets senders take turns, so that many attempts share the link evenly and don't all fill the same room.
func (c Channel) postChunk(ctx context.Context, message Message, chunk []byte) error {
	select {
	case c.conn.turn <- struct{}{}:
		defer func() { <-c.conn.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := c.AwaitRoom(ctx); err != nil {
		return err
	}
	message.Job, message.Data = c.job, len(chunk)
	c.conn.post(message, chunk)
	return nil
}

var chunkBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, ChunkSize) }}

type chunkWriter struct {
	ctx     context.Context
	channel Channel
	attempt int
	size    int64
	// credit and sent are set for standard input.
	credit *Credit
	sent   func(bytes int)
}

func (w *chunkWriter) writeAll(write func(io.Writer) error) error {
	buffer := chunkBuffers.Get().(*bufio.Writer)
	defer chunkBuffers.Put(buffer)
	buffer.Reset(w)
	if err := write(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

func (w *chunkWriter) Write(p []byte) (int, error) {
	for done := 0; done < len(p); {
		n := min(len(p)-done, ChunkSize)
		if w.credit != nil {
			allowed, err := w.credit.await(w.ctx, w.size)
			if err != nil {
				return done, err
			}
			n = int(min(int64(n), allowed))
			w.sent(n)
		}
		if err := w.channel.postChunk(w.ctx, Message{Attempt: w.attempt, Stdin: w.credit != nil}, p[done:done+n]); err != nil {
			return done, err
		}
		done += n
		w.size += int64(n)
	}
	return len(p), nil
}
