package lease

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"zing/agent/wire"
)

const (
	// maxMessage is above the longest command line that Linux starts.
	maxMessage = 4 << 20
	chunkSize  = 128 << 10
	bufferSize = 32 << 10
	// lazyFlush is how long a posted message waits for another to share its packet.
	lazyFlush = 3 * time.Millisecond
)

// Conn is one end of a lease. Any goroutine may send; one receives.
type Conn struct {
	abort  func()
	opened time.Time
	heard  atomic.Int64
	reader *bufio.Reader
	chunk  []byte

	mu      sync.Mutex
	writer  *bufio.Writer
	flusher *time.Timer
	posted  bool
}

// NewConn speaks the protocol on a stream. abort must break the stream in both directions.
func NewConn(stream io.ReadWriter, abort func()) *Conn {
	c := &Conn{abort: abort, opened: time.Now(), writer: bufio.NewWriterSize(stream, bufferSize)}
	c.reader = bufio.NewReaderSize(readerFunc(func(p []byte) (int, error) {
		n, err := stream.Read(p)
		c.heard.Store(int64(time.Since(c.opened)))
		return n, err
	}), bufferSize)
	// A failed flush shows in the next Send or Receive.
	c.flusher = time.AfterFunc(lazyFlush, func() { _ = c.Send() })
	c.flusher.Stop()
	return c
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// Close ends the lease at once, and fails every call that is under way.
func (c *Conn) Close() { c.abort() }

// Silence is the time since the other side last sent a byte.
func (c *Conn) Silence() time.Duration {
	return time.Since(c.opened) - time.Duration(c.heard.Load())
}

// Receive returns the next message and its data, which is valid until the next call.
func (c *Conn) Receive() (Message, []byte, error) {
	message, err := wire.Read[Message](c.reader, maxMessage)
	if err != nil || message.Data == 0 {
		return message, nil, err
	}
	if message.Data < 0 || message.Data > chunkSize {
		return Message{}, nil, fmt.Errorf("a chunk of %d bytes is outside the limit of %d", message.Data, chunkSize)
	}
	if len(c.chunk) < message.Data {
		c.chunk = make([]byte, min(chunkSize, 2*message.Data))
	}
	_, err = io.ReadFull(c.reader, c.chunk[:message.Data])
	return message, c.chunk[:message.Data], err
}

// Send writes messages now, after all that were posted.
func (c *Conn) Send(messages ...Message) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, message := range messages {
		if err := wire.Write(c.writer, message); err != nil {
			return err
		}
	}
	if c.posted {
		c.posted = false
		c.flusher.Stop()
	}
	return c.writer.Flush()
}

// Post writes a message that can wait a moment. A packet costs as much as a small task does.
func (c *Conn) Post(message Message) error { return c.post(message, nil) }

func (c *Conn) post(message Message, data []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.posted {
		c.posted = true
		c.flusher.Reset(lazyFlush)
	}
	if err := wire.Write(c.writer, message); err != nil {
		return err
	}
	_, err := c.writer.Write(data)
	return err
}

// PostFile writes one file of an attempt, stopping early if ctx ends, and returns its size.
// write is nil for a folder.
func (c *Conn) PostFile(ctx context.Context, attempt int, file File, write func(io.Writer) error) (int64, error) {
	if err := c.Post(Message{Attempt: attempt, File: &file}); err != nil || write == nil {
		return 0, err
	}
	chunks := &chunkWriter{ctx: ctx, conn: c, attempt: attempt}
	buffer := chunkBuffers.Get().(*bufio.Writer)
	defer chunkBuffers.Put(buffer)
	buffer.Reset(chunks)
	err := write(buffer)
	if err == nil {
		err = buffer.Flush()
	}
	return chunks.size, err
}

var chunkBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, chunkSize) }}

type chunkWriter struct {
	ctx     context.Context
	conn    *Conn
	attempt int
	size    int64
}

func (w *chunkWriter) Write(p []byte) (int, error) {
	for done := 0; done < len(p); {
		if err := w.ctx.Err(); err != nil {
			return done, err
		}
		n := min(len(p)-done, chunkSize)
		if err := w.conn.post(Message{Attempt: w.attempt, Data: n}, p[done:done+n]); err != nil {
			return done, err
		}
		done += n
		w.size += int64(n)
	}
	return len(p), nil
}

// KeepAlive sends heartbeats until ctx ends, and closes the lease then or when the other side is lost.
func (c *Conn) KeepAlive(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	defer beating.Wait()
	defer c.Close()
	defer cancel()
	// Beats have their own goroutine because a write to a frozen peer blocks.
	beating.Go(func() {
		every(ctx, BeatEvery, func() bool { return c.Send(Message{}) == nil })
	})
	every(ctx, time.Second, func() bool { return c.Silence() < LostAfter })
}

func every(ctx context.Context, period time.Duration, goOn func() bool) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if !goOn() {
				return
			}
		}
	}
}
