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
	buffer := chunkBuffers.Get().(*bufio.Writer)
	defer chunkBuffers.Put(buffer)
	buffer.Reset(chunks)
	err := write(buffer)
	if err == nil {
		err = buffer.Flush()
	}
	return chunks.size, err
}

// PostGrowth queues a chunk of a running attempt's output.
func (c Channel) PostGrowth(ctx context.Context, attempt int, growth Growth, chunk []byte) error {
	if err := c.AwaitRoom(ctx); err != nil {
		return err
	}
	c.conn.post(Message{Job: c.job, Attempt: attempt, Growth: &growth, Data: len(chunk)}, chunk)
	return nil
}

var chunkBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, ChunkSize) }}

type chunkWriter struct {
	ctx     context.Context
	channel Channel
	attempt int
	size    int64
}

func (w *chunkWriter) Write(p []byte) (int, error) {
	for done := 0; done < len(p); {
		if err := w.channel.AwaitRoom(w.ctx); err != nil {
			return done, err
		}
		n := min(len(p)-done, ChunkSize)
		w.channel.conn.post(Message{Job: w.channel.job, Attempt: w.attempt, Data: n}, p[done:done+n])
		done += n
		w.size += int64(n)
	}
	return len(p), nil
}
