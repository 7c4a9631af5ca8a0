package lease

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"zing/agent/wire"
	"zing/gridlet/wake"
)

const (
	// maxMessage is above the longest command line that Linux starts.
	maxMessage = 4 << 20
	// ChunkSize is the most data that one message has.
	ChunkSize  = 128 << 10
	bufferSize = 32 << 10
	// maxBacklog is the unsent bytes that end a lease. Only a peer that doesn't read causes so many.
	maxBacklog = 4 * maxMessage
	// lazyFlush is how long a posted message waits for another to share its packet.
	lazyFlush = 3 * time.Millisecond
)

// ErrClosed means that this side ended the lease.
var ErrClosed = errors.New("the lease is closed")

// Conn is one end of a lease. One goroutine receives. Any may send, and none waits for the
// network unless it asks to, so a job can end while a frozen peer holds the stream up.
type Conn struct {
	stream io.Writer
	abort  func()
	opened time.Time
	// heard and spoke are the times since opened of the last read and write.
	heard, spoke atomic.Int64
	reader       *bufio.Reader
	chunk        []byte
	// drained fires when the backlog has shrunk, or the lease has broken.
	drained wake.Broadcast
	// turn is held by the sender whose chunk is next.
	turn chan struct{}

	mu sync.Mutex
	// backlog is being filled while spare is being written.
	backlog, spare  *bytes.Buffer
	flusher         *time.Timer
	posted, writing bool
	err             error
}

// NewConn speaks the protocol on a stream. abort must break the stream in both directions.
func NewConn(stream io.ReadWriter, abort func()) *Conn {
	c := &Conn{stream: stream, abort: abort, opened: time.Now(), turn: make(chan struct{}, 1), backlog: &bytes.Buffer{}, spare: &bytes.Buffer{}}
	c.reader = bufio.NewReaderSize(readerFunc(func(p []byte) (int, error) {
		n, err := stream.Read(p)
		c.heard.Store(int64(time.Since(c.opened)))
		return n, err
	}), bufferSize)
	c.flusher = time.AfterFunc(lazyFlush, c.Flush)
	c.flusher.Stop()
	return c
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// Close ends the lease at once, and fails every call that is under way.
func (c *Conn) Close() { c.fail(ErrClosed) }

func (c *Conn) fail(err error) {
	c.mu.Lock()
	first := c.err == nil
	if first {
		c.err = err
	}
	c.mu.Unlock()
	if first {
		c.abort()
		c.drained.Fire()
	}
}

// Silence is the time since the other side last sent a byte.
func (c *Conn) Silence() time.Duration {
	return time.Since(c.opened) - time.Duration(c.heard.Load())
}

// Receive returns the next message and its data, which is valid until the next call.
// It is also where a failure to send shows, as that breaks the stream.
func (c *Conn) Receive() (Message, []byte, error) {
	message, err := wire.Read[Message](c.reader, maxMessage)
	if err != nil || message.Data == 0 {
		return message, nil, err
	}
	if message.Data < 0 || message.Data > ChunkSize {
		return Message{}, nil, fmt.Errorf("a chunk of %d bytes is outside the limit of %d", message.Data, ChunkSize)
	}
	if len(c.chunk) < message.Data {
		c.chunk = make([]byte, min(ChunkSize, 2*message.Data))
	}
	_, err = io.ReadFull(c.reader, c.chunk[:message.Data])
	return message, c.chunk[:message.Data], err
}

// post adds a message to the backlog, which goes out in a moment or as soon as it fills a packet.
func (c *Conn) post(message Message, data []byte) {
	c.mu.Lock()
	err := c.err
	if err == nil {
		err = wire.Write(c.backlog, message)
		c.backlog.Write(data)
	}
	switch size := c.backlog.Len(); {
	case err != nil:
	case size > maxBacklog:
		err = errors.New("the other side has stopped reading")
	case size >= bufferSize:
		c.startWriting()
	case !c.posted && !c.writing:
		c.posted = true
		c.flusher.Reset(lazyFlush)
	}
	c.mu.Unlock()
	if err != nil {
		c.fail(err)
	}
}

// Flush starts to send all that was posted.
func (c *Conn) Flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.startWriting()
}

// startWriting needs the lock.
func (c *Conn) startWriting() {
	if c.posted {
		c.posted = false
		c.flusher.Stop()
	}
	if !c.writing && c.backlog.Len() > 0 {
		c.writing = true
		go c.write()
	}
}

// write ends when the backlog is empty or the stream is broken.
func (c *Conn) write() {
	for {
		c.mu.Lock()
		c.spare.Reset()
		c.backlog, c.spare = c.spare, c.backlog
		c.writing = c.spare.Len() > 0 && c.err == nil
		data, writing := c.spare.Bytes(), c.writing
		c.mu.Unlock()
		if c.drained.Fire(); !writing {
			return
		}
		c.spoke.Store(int64(time.Since(c.opened)))
		if _, err := c.stream.Write(data); err != nil {
			c.fail(err)
		}
	}
}

// await waits until holds does, under the lock.
func (c *Conn) await(ctx context.Context, holds func() bool) error {
	for ctx.Err() == nil {
		c.mu.Lock()
		if err := c.err; err != nil || holds() {
			c.mu.Unlock()
			return err
		}
		drained := c.drained.Next()
		c.mu.Unlock()
		select {
		case <-drained:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Drain waits until the stream has taken all that was posted.
func (c *Conn) Drain(ctx context.Context) error {
	c.Flush()
	return c.await(ctx, func() bool { return !c.writing })
}

// KeepAlive sends a heartbeat whenever nothing has gone for so long, until ctx ends. It closes the lease then, or when the other side is lost.
func (c *Conn) KeepAlive(ctx context.Context, every time.Duration) {
	defer c.Close()
	for pause := every; wake.Sleep(ctx, pause) && c.Silence() < LostAfter; {
		if pause = every - (time.Since(c.opened) - time.Duration(c.spoke.Load())); pause <= 0 {
			c.Channel(0).Send(Message{})
			pause = every
		}
	}
}
