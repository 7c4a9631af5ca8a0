package donate

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"zing/agent/lease"
)

// maxChunks is far more than an honest window has, and keeps one of single bytes from filling the memory.
const maxChunks = 1024

var chunkPool = sync.Pool{New: func() any { return new([lease.ChunkSize]byte) }}

// inflow is the standard input of a Streamed task, between its arrival and the app's reading it. It never
// touches the disk, and holds at most a window, so a slow app holds up no other message of the lease.
type inflow struct {
	conn    lease.Channel
	attempt int
	chunks  *lease.Queue[[]byte]
	credit  atomic.Int64
	ended   atomic.Bool

	// These belong to the goroutine that receives.
	received int64
	acked    bool
}

func newInflow(conn lease.Channel, attempt int) *inflow {
	return &inflow{conn: conn, attempt: attempt, chunks: lease.NewQueue[[]byte]()}
}

// invite asks for the first window, unless that has been done.
func (f *inflow) invite() {
	if f != nil && f.credit.CompareAndSwap(0, lease.Window) {
		f.conn.Send(lease.Message{Attempt: f.attempt, Credit: lease.Window})
	}
}

func (f *inflow) take(data []byte, end bool) error {
	if f == nil || f.ended.Load() || f.received+int64(len(data)) > f.credit.Load() || f.chunks.Len() > maxChunks {
		return errors.New("standard input came that was not asked for")
	}
	if f.received += int64(len(data)); len(data) > lease.ChunkSize/2 {
		f.chunks.Push(append(chunkPool.Get().(*[lease.ChunkSize]byte)[:0], data...))
	} else if len(data) > 0 {
		f.chunks.Push(append([]byte(nil), data...))
	}
	if f.ended.Store(end); end {
		f.chunks.Close()
	}
	if !f.acked && (end || f.received >= lease.Window) {
		f.acked = true
		f.conn.Post(lease.Message{Attempt: f.attempt, Received: true})
	}
	return nil
}

// open returns the app's end of a pipe, and what to call once the app has ended. Input that
// breaks off is never closed before that, or the app would take its start for the whole.
func (f *inflow) open(ctx context.Context) (reader *os.File, stop func(), err error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var feeding sync.WaitGroup
	feeding.Go(func() {
		if f.feed(ctx, newPacedPipe(writer)) {
			writer.Close()
		}
	})
	return reader, func() {
		cancel()
		writer.Close()
		feeding.Wait()
	}, nil
}

// feed reports whether it has written all of the input.
func (f *inflow) feed(ctx context.Context, pipe *pacedPipe) (whole bool) {
	var fed int64
	for chunks := f.chunks.Take(ctx); len(chunks) > 0; chunks = f.chunks.Take(ctx) {
		for _, chunk := range chunks {
			if pipe.write(ctx, chunk) != nil {
				return false // The app need not read it all.
			}
			if fed += int64(len(chunk)); fed+lease.Window-f.credit.Load() >= lease.Window/4 {
				f.credit.Store(fed + lease.Window)
				f.conn.Send(lease.Message{Attempt: f.attempt, Credit: fed + lease.Window})
			}
			if cap(chunk) == lease.ChunkSize {
				chunkPool.Put((*[lease.ChunkSize]byte)(chunk[:lease.ChunkSize]))
			}
		}
	}
	return ctx.Err() == nil
}
