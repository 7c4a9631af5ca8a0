package mirror

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"zing/agent/view"
	"zing/agent/wire"
)

// conn matches replies to requests.
type conn struct {
	stream io.ReadWriteCloser
	// open ends, with the reason, when the stream does.
	open    context.Context
	end     context.CancelCauseFunc
	writing sync.Mutex

	mu      sync.Mutex
	last    uint64
	waiting map[uint64]chan view.Reply
}

func newConn(stream io.ReadWriteCloser, token string) *conn {
	c := &conn{stream: stream, waiting: map[uint64]chan view.Reply{}}
	c.open, c.end = context.WithCancelCause(context.Background())
	if err := wire.Write(stream, token); err != nil {
		c.fail(err)
	}
	return c
}

func (c *conn) fail(err error) {
	c.end(fmt.Errorf("lost the submitter's files: %w", err))
	c.stream.Close()
}

func (c *conn) receive() {
	for reader := bufio.NewReader(c.stream); ; {
		reply, err := wire.Read[view.Reply](reader, view.MaxReply)
		if err != nil {
			c.fail(err)
			return
		}
		c.mu.Lock()
		waiter := c.waiting[reply.ID]
		delete(c.waiting, reply.ID)
		c.mu.Unlock()
		if waiter != nil {
			waiter <- reply
		}
	}
}

func (c *conn) send(request view.Request) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if err := wire.Write(c.stream, request); err != nil {
		c.fail(err)
	}
}

func (c *conn) ask(ctx context.Context, request view.Request) (view.Reply, error) {
	waiter := make(chan view.Reply, 1)
	c.mu.Lock()
	c.last++
	request.ID, c.waiting[c.last] = c.last, waiter
	c.mu.Unlock()
	c.send(request)
	select {
	case reply := <-waiter:
		return reply, nil
	case <-ctx.Done():
		return view.Reply{}, ctx.Err()
	case <-c.open.Done():
		return view.Reply{}, context.Cause(c.open)
	}
}

// isNear reports whether asking for the parts of libraries costs less than fetching them whole.
// It tries many round trips, since only the quickest is the link's and not the load's.
func (c *conn) isNear() bool {
	const slowLink, tries = 10 * time.Millisecond, 15
	for range tries {
		ctx, cancel := context.WithTimeout(c.open, slowLink)
		_, err := c.ask(ctx, view.Request{Op: view.OpLookup, Path: "/"})
		if cancel(); err == nil {
			return true
		}
	}
	return false
}
