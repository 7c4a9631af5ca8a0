package blobs

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ipfs/go-cid"
	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/network"
	"zing/agent/wire"
	"zing/gridlet"
	"zing/gridlet/wake"
)

// On a tracker stream a donor names a bundle and gets a first instruction, then sends reports and gets more.
const trackerProtocol = "/zing/blobs/1"

const (
	maxInstructionSize = 256 << 10
	maxHeldSize        = 2 << 20
	helloTimeout       = 30 * time.Second
)

type hello struct{ Root string }

type instruction struct {
	// Refusal, if set, ends the stream.
	Refusal string `cbor:",omitempty"`
	// Serve replaces the set of donors to serve when Arrival is not 0. The next report echoes Arrival.
	Serve       []peer.ID    `cbor:",omitempty"`
	Arrival     int          `cbor:",omitempty"`
	Assignments []assignment `cbor:"Orders,omitempty"`
}

type report struct {
	// Held, in the first report only, lists the chunks that the donor had already.
	Held    []int `cbor:",omitempty"`
	Arrival int   `cbor:",omitempty"`
	// Done is an assignment that has been carried out, or that has Failed.
	Done   *assignment `cbor:",omitempty"`
	Failed bool        `cbor:",omitempty"`
}

// Bundle is a job's shared inputs, on offer from the submitter until Release.
type Bundle struct {
	store   *Store
	layout  *layout
	sources []source
	sent    atomic.Int64
	// ctx ends with the offer, and its cause is what donors are told.
	ctx  context.Context
	stop context.CancelCauseFunc

	mu      sync.Mutex
	allowed map[peer.ID]bool
	tracker tracker
	// wakeups wakes the writer of each downloader's stream.
	wakeups map[*downloader]chan struct{}
}

// Share offers files as they are now, without copying them. They must not change until Release.
func (s *Store) Share(ctx context.Context, files []gridlet.Shared) (*Bundle, error) {
	l, sources, err := s.importFiles(ctx, files)
	if err != nil {
		return nil, err
	}
	b := &Bundle{
		store: s, layout: l, sources: sources, allowed: map[peer.ID]bool{}, wakeups: map[*downloader]chan struct{}{},
		tracker: tracker{chunks: len(l.chunks), acquainted: s.node.Acquainted},
	}
	b.ctx, b.stop = context.WithCancelCause(s.ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, errClosed
	}
	s.bundles[b] = struct{}{}
	s.exchange.hold(b)
	return b, nil
}

// Root names the bundle by its content.
func (b *Bundle) Root() string { return b.layout.root.String() }

// Sent is how many bytes of the bundle this machine has sent.
func (b *Bundle) Sent() int64 { return b.sent.Load() }

// Allow lets a donor fetch the bundle. Call it before the donor is given the Root.
func (b *Bundle) Allow(donor peer.ID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.allowed[donor] = true
}

// Release ends the offer, here and on the donors that pass the bundle on.
func (b *Bundle) Release() {
	b.stop(errWithheld)
	b.store.exchange.drop(b)
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	delete(b.store.bundles, b)
}

func (b *Bundle) allows(donor peer.ID) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.allowed[donor] && b.ctx.Err() == nil
}

func (b *Bundle) serves(to peer.ID, id cid.Cid) bool { return b.sizeOf(id) >= 0 && b.allows(to) }

func (b *Bundle) sizeOf(id cid.Cid) int {
	if node := b.layout.dag[id]; node != nil {
		return len(node.RawData())
	}
	if at, held := b.layout.leafAt[id]; held {
		return b.layout.leaves[at].size
	}
	return -1
}

func (b *Bundle) read(id cid.Cid) (data []byte, err error) {
	if node := b.layout.dag[id]; node != nil {
		data = node.RawData()
	} else if data, err = b.readLeaf(b.layout.leaves[b.layout.leafAt[id]]); err != nil {
		b.stop(err)
	}
	b.sent.Add(int64(len(data)))
	return data, err
}

func (b *Bundle) readLeaf(l leaf) ([]byte, error) {
	from := b.sources[l.places[0].file]
	content, err := os.Open(from.path)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data := make([]byte, l.size)
	_, err = content.ReadAt(data, l.places[0].offset)
	if changed := from.unchanged(content); changed != nil {
		return nil, changed
	}
	return data, err
}

// track directs one donor through its fetch, and then lets it serve the others.
func (s *Store) track(stream network.Stream) {
	defer stream.Close()
	_ = stream.SetDeadline(time.Now().Add(helloTimeout))
	request, err := wire.Read[hello](stream, 1<<10)
	if err != nil {
		return
	}
	b, err := s.offered(request.Root, stream.Conn().RemotePeer())
	if err != nil {
		_ = wire.Write(stream, instruction{Refusal: err.Error()})
		return
	}
	if wire.Write(stream, instruction{}) != nil {
		return
	}
	_ = stream.SetDeadline(time.Time{})
	ctx, cancel := context.WithCancel(b.ctx)
	defer cancel()
	// This ends the reading, and leaves a moment to say why.
	defer context.AfterFunc(ctx, func() {
		_ = stream.SetReadDeadline(time.Now())
		_ = stream.SetWriteDeadline(time.Now().Add(time.Second))
	})()
	if first, err := wire.Read[report](stream, maxHeldSize); err == nil {
		d, wakeups := b.join(stream.Conn().RemotePeer(), first.Held)
		var writer sync.WaitGroup
		writer.Go(func() { b.instruct(ctx, stream, d, wakeups) })
		b.listen(stream, d)
		cancel()
		writer.Wait()
	}
	if b.ctx.Err() != nil {
		_ = wire.Write(stream, instruction{Refusal: context.Cause(b.ctx).Error()})
	}
}

func (s *Store) offered(root string, donor peer.ID) (*Bundle, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	refusal := errors.New("the submitter does not offer these shared inputs to this machine")
	for b := range s.bundles {
		b.mu.Lock()
		meant := b.allowed[donor] && b.Root() == root
		b.mu.Unlock()
		if meant && b.ctx.Err() == nil {
			return b, nil
		} else if meant {
			refusal = context.Cause(b.ctx)
		}
	}
	return nil, refusal
}

func (b *Bundle) join(donor peer.ID, held []int) (d *downloader, wakeups chan struct{}) {
	wakeups = make(chan struct{}, 1)
	b.update(true, func() {
		d = b.tracker.join(donor, held)
		b.wakeups[d] = wakeups
	})
	return d, wakeups
}

// update changes the tracker, and wakes the writers that then have something to send.
func (b *Bundle) update(wakeAll bool, change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	b.tracker.assign(time.Now())
	for d, wakeups := range b.wakeups {
		if wakeAll || len(d.unsent) > 0 {
			wake.Nudge(wakeups)
		}
	}
}

func (b *Bundle) listen(stream network.Stream, d *downloader) {
	defer b.update(true, func() {
		b.tracker.leave(d)
		delete(b.wakeups, d)
	})
	for {
		r, err := wire.Read[report](stream, 1<<10)
		if err != nil {
			return
		}
		b.update(false, func() {
			d.knows = max(d.knows, r.Arrival)
			if r.Done != nil {
				b.tracker.settle(d, *r.Done, !r.Failed, time.Now())
			}
		})
	}
}

func (b *Bundle) instruct(ctx context.Context, stream network.Stream, d *downloader, wakeups <-chan struct{}) {
	review := time.NewTicker(reviewPeriod)
	defer review.Stop()
	var told instruction
	for {
		select {
		case <-wakeups:
		case <-review.C:
			b.update(false, func() { d.review(time.Now()) })
		case <-ctx.Done():
			return
		}
		b.mu.Lock()
		next := instruction{Assignments: d.unsent}
		if partners := d.partners(); b.tracker.arrivals != told.Arrival || !slices.Equal(partners, told.Serve) {
			next.Serve, next.Arrival = partners, b.tracker.arrivals
			told = next
		}
		if d.unsent = nil; d.done() {
			review.Stop()
		}
		b.mu.Unlock()
		if (len(next.Assignments) > 0 || next.Arrival != 0) && wire.Write(stream, next) != nil {
			return
		}
	}
}
