package donate

import (
	"context"
	"io"
	"sync/atomic"

	"golang.org/x/time/rate"
)

// paceChunk is small enough for heartbeats to get through at the lowest bandwidth.
const paceChunk = 8 << 10

// bandwidth is the owner's cap on guests' traffic, in each direction.
type bandwidth struct {
	limit   atomic.Int64
	in, out *rate.Limiter
}

func newBandwidth() *bandwidth {
	return &bandwidth{in: rate.NewLimiter(rate.Inf, paceChunk), out: rate.NewLimiter(rate.Inf, paceChunk)}
}

func (b *bandwidth) set(bytesPerSecond int64) {
	if b.limit.Swap(bytesPerSecond) == bytesPerSecond || bytesPerSecond == 0 {
		return
	}
	for _, limiter := range []*rate.Limiter{b.in, b.out} {
		limiter.SetLimit(rate.Limit(bytesPerSecond))
		limiter.SetBurst(max(paceChunk, int(bytesPerSecond/20))) // Timers are too coarse for less.
	}
}

func (b *bandwidth) pace(ctx context.Context, limiter *rate.Limiter, size int) error {
	for ; size > 0 && b.limit.Load() > 0; size -= paceChunk {
		if err := limiter.WaitN(ctx, min(size, paceChunk)); err != nil {
			return err
		}
	}
	return nil
}

func (b *bandwidth) paceIn(ctx context.Context, size int) error { return b.pace(ctx, b.in, size) }

func (b *bandwidth) paceOut(ctx context.Context, size int) error { return b.pace(ctx, b.out, size) }

// paced is a guest's stream, held to the bandwidth.
type paced struct {
	*bandwidth
	ctx    context.Context
	stream io.ReadWriter
}

func (p paced) portion(data []byte) []byte {
	if p.limit.Load() == 0 {
		return data
	}
	return data[:min(len(data), paceChunk)]
}

func (p paced) Read(data []byte) (int, error) {
	n, err := p.stream.Read(p.portion(data))
	if err != nil {
		return n, err
	}
	return n, p.paceIn(p.ctx, n)
}

func (p paced) Write(data []byte) (done int, err error) {
	for done < len(data) && err == nil {
		var n int
		if n, err = p.stream.Write(p.portion(data[done:])); err == nil {
			err = p.paceOut(p.ctx, n)
		}
		done += n
	}
	return done, err
}
