package blobs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/network"
	"zing/agent/wire"
	"zing/gridlet/outputs"
)

// How long a source may send nothing. The submitter takes over from a donor, but nobody can from the submitter.
const (
	donorTimeout     = 20 * time.Second
	submitterTimeout = 90 * time.Second
)

// ErrTooLarge means that what was wanted is larger than its MaxSize.
var ErrTooLarge = errors.New("over the limit")

var errChanged = errors.New("the cached copy of the job's inputs was changed or removed while in use")

// Want names a bundle, and the submitter that has allowed this machine to fetch it.
type Want struct {
	Root string
	From peer.ID
	// MaxSize, if set, refuses a bundle of more bytes before any of its content is fetched.
	MaxSize int64
	// Pace and PaceOut, if set, wait until so many bytes may be fetched, or passed on to another donor.
	Pace, PaceOut func(ctx context.Context, bytes int) error
}

// Copy is a bundle's files on a donor. Until Release they stay, and are passed on to the job's other donors.
type Copy struct {
	store  *Store
	want   Want
	stream network.Stream
	entry  *entry
	files  *files
	// stamps are those of the files when Fetch returned.
	stamps []outputs.Stamp
	// ctx ends with the tracker stream, and its cause is why.
	ctx     context.Context
	stop    context.CancelCauseFunc
	release sync.Once
	// following counts the goroutines that may touch the files.
	following sync.WaitGroup

	mu      sync.Mutex
	serve   []peer.ID
	missing map[int]bool
	whole   chan struct{}
	// reporting keeps reports from interleaving.
	reporting sync.Mutex
}

// Fetch returns once a whole and checked copy is on disk. If it fails, what has arrived
// stays for the next attempt.
func (s *Store) Fetch(ctx context.Context, want Want) (*Copy, error) {
	root, err := cid.Decode(want.Root)
	if err != nil {
		return nil, fmt.Errorf("fetch shared inputs: %.100q is not a root: %w", want.Root, err)
	}
	c := &Copy{store: s, want: want, whole: make(chan struct{}), missing: map[int]bool{}}
	c.ctx, c.stop = context.WithCancelCause(s.ctx)
	defer context.AfterFunc(ctx, func() { c.stop(context.Cause(ctx)) })()
	if err := c.fetch(root); err != nil {
		c.Release()
		return nil, fmt.Errorf("fetch shared inputs: %w", err)
	}
	return c, nil
}

// Dir holds the files under their shared names. Nothing may write to it.
func (c *Copy) Dir() string { return filepath.Join(c.entry.dir, filesFolder) }

// Check fails if a file has been changed or removed since Fetch, as by a cleaner of caches.
// A result counts only if Check passes after its attempt has ended. The next Fetch repairs the copy.
func (c *Copy) Check() error {
	if !slices.Equal(c.files.stamps(), c.stamps) {
		return errChanged
	}
	return nil
}

// Release lets the cache drop the copy when it needs the room.
func (c *Copy) Release() {
	c.release.Do(func() {
		c.stop(errWithheld)
		c.following.Wait()
		if c.files != nil {
			c.store.exchange.drop(c)
			_ = c.files.dir.Close()
		}
		if c.entry != nil {
			c.store.cache.put(c.entry)
		}
	})
}

func (c *Copy) fetch(root cid.Cid) (err error) {
	if c.stream, err = c.store.node.Open(c.ctx, c.want.From, trackerProtocol); err != nil {
		return err
	}
	context.AfterFunc(c.ctx, func() { _ = c.stream.Reset() })
	if err := wire.Write(c.stream, hello{root.String()}); err != nil {
		return err
	}
	if _, err := c.readInstruction(); err != nil {
		return err
	}
	if c.entry, err = c.store.cache.take(c.ctx, root); err != nil {
		return err
	}
	defer func() { <-c.entry.writer }()
	if err := c.prepare(); err != nil {
		return err
	}
	held := c.files.heldChunks()
	for chunk := range c.files.chunks {
		if _, here := slices.BinarySearch(held, chunk); !here {
			c.missing[chunk] = true
		}
	}
	if len(c.missing) == 0 {
		close(c.whole)
	}
	c.store.exchange.hold(c)
	c.report(report{Held: held})
	c.following.Add(1)
	if !c.store.spawn(c.follow) {
		c.following.Done()
		return errClosed
	}
	select {
	case <-c.whole:
		if c.stamps == nil {
			c.stamps = c.files.stamps()
		}
		if !slices.EqualFunc(c.stamps, c.files.files, func(s outputs.Stamp, f file) bool { return s.Exists() && s.Size == f.size }) {
			return errChanged
		}
		c.entry.verified = c.stamps
		return nil
	case <-c.ctx.Done():
		c.following.Wait()
		return context.Cause(c.ctx)
	}
}

// prepare lays out the files, and finds what of them is on this machine already.
func (c *Copy) prepare() error {
	cache := c.store.cache
	l, err := c.entry.layout()
	known := err == nil
	if known {
		// Knowing a root is not enough to use a cached copy: the submitter shows that it has the bundle.
		err = c.store.exchange.get(c.ctx, c.want.From, []cid.Cid{l.root}, submitterTimeout, func(blocks.Block) error { return nil })
	} else if l, err = c.fetchLayout(); err == nil {
		err = cache.reserve(c.entry, l)
	}
	if err == nil {
		err = os.MkdirAll(c.Dir(), 0o755)
	}
	if err != nil {
		return err
	}
	opened, err := c.entry.open(l)
	if err != nil {
		return err
	}
	c.files = opened
	if err := c.files.removeStrays(); err != nil {
		return err
	}
	if c.entry.verified != nil && slices.Equal(c.files.stamps(), c.entry.verified) {
		c.stamps = c.entry.verified
		for i := range c.files.have {
			c.files.have[i].Store(true)
		}
		return nil
	}
	if err := c.files.create(); err != nil {
		return err
	}
	if known {
		return c.files.reuse(c.ctx, c.files)
	}
	c.store.awaitKeeping()
	for _, other := range cache.recent(c.entry) {
		if err := c.reuseFrom(other); err != nil {
			return err
		}
	}
	return nil
}

// reuseFrom passes over a copy that can't be read, since it may have been dropped just now.
func (c *Copy) reuseFrom(other *entry) error {
	if l, err := other.layout(); err == nil {
		if from, err := other.open(l); err == nil {
			defer from.dir.Close()
			return c.files.reuse(c.ctx, from)
		}
	}
	return nil
}

func (c *Copy) fetchLayout() (*layout, error) {
	o, size := dag{}, 0
	for level, depth := []cid.Cid{c.entry.root}, 0; len(level) > 0; depth++ {
		next := map[cid.Cid]bool{}
		for ids := range slices.Chunk(level, maxWindow*chunkBlocks) {
			err := c.store.exchange.get(c.ctx, c.want.From, ids, submitterTimeout, func(block blocks.Block) error {
				if size += len(block.RawData()); size > maxDAGSize || depth > maxDepth {
					return errTooLarge
				}
				node, err := o.add(block.RawData())
				if err != nil {
					return err
				}
				for _, link := range node.Links() {
					if link.Cid.Type() != cid.Raw && o[link.Cid] == nil {
						next[link.Cid] = true
					}
				}
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
		level = slices.Collect(maps.Keys(next))
	}
	l, err := newLayout(c.entry.root, o)
	if err == nil && c.want.MaxSize > 0 && l.size > c.want.MaxSize {
		return nil, fmt.Errorf("%d bytes are %w of %d", l.size, ErrTooLarge, c.want.MaxSize)
	}
	return l, err
}

func (c *Copy) readInstruction() (instruction, error) {
	next, err := wire.Read[instruction](c.stream, maxInstructionSize)
	switch {
	case c.ctx.Err() != nil:
		return next, context.Cause(c.ctx)
	case err != nil:
		return next, fmt.Errorf("lost the submitter: %w", err)
	case next.Refusal != "":
		return next, fmt.Errorf("the submitter says %.500q", next.Refusal)
	}
	return next, nil
}

func (c *Copy) report(r report) {
	c.reporting.Lock()
	defer c.reporting.Unlock()
	// The reader finds out too if the stream is broken, and may have been told why.
	_ = wire.Write(c.stream, r)
}

// follow carries out the submitter's instructions until the stream ends.
func (c *Copy) follow() {
	defer c.following.Done()
	var assignments sync.WaitGroup
	defer assignments.Wait()
	// Assignments to donors that have left stay open for a while, on top of both windows.
	room := make(chan struct{}, 8*maxWindow)
	for {
		next, err := c.readInstruction()
		if err != nil {
			c.stop(err)
			return
		}
		if next.Arrival != 0 {
			c.mu.Lock()
			c.serve = next.Serve
			c.mu.Unlock()
			c.report(report{Arrival: next.Arrival})
		}
		for _, o := range next.Assignments {
			if o.Chunk < 0 || o.Chunk >= len(c.files.chunks) {
				c.stop(errMalformed)
				return
			}
			room <- struct{}{}
			assignments.Go(func() {
				c.fetchChunk(o)
				<-room
			})
		}
	}
}

func (c *Copy) fetchChunk(o assignment) {
	var ids []cid.Cid
	size := 0
	for _, index := range c.files.missingLeaves(o.Chunk) {
		ids, size = append(ids, c.files.leaves[index].id), size+c.files.leaves[index].size
	}
	if c.want.Pace != nil {
		if err := c.want.Pace(c.ctx, size); err != nil {
			c.stop(err)
			return
		}
	}
	keep := func(block blocks.Block) error {
		err := c.files.write(c.files.leafAt[block.Cid()], block.RawData())
		if err != nil {
			c.stop(err)
		}
		return err
	}
	var err error
	if o.From == "" {
		err = c.store.exchange.get(c.ctx, c.want.From, ids, submitterTimeout, keep)
		if errors.Is(err, errWithheld) {
			c.awaitReason()
		}
		if err != nil {
			c.stop(err)
		}
	} else if err = c.store.node.Connect(c.ctx, o.From); err == nil {
		err = c.store.exchange.get(c.ctx, o.From, ids, donorTimeout, keep)
	}
	c.report(report{Done: &o, Failed: err != nil})
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && c.missing[o.Chunk] {
		if delete(c.missing, o.Chunk); len(c.missing) == 0 {
			close(c.whole)
		}
	}
}

// awaitReason lets the submitter's refusal, which is on its way, become the error.
func (c *Copy) awaitReason() {
	select {
	case <-c.ctx.Done():
	case <-time.After(5 * time.Second):
	}
}

func (c *Copy) serves(to peer.ID, id cid.Cid) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ctx.Err() == nil && slices.Contains(c.serve, to) && c.sizeOf(id) >= 0
}

func (c *Copy) sizeOf(id cid.Cid) int {
	if index, known := c.files.leafAt[id]; known && c.files.have[index].Load() {
		return c.files.leaves[index].size
	}
	return -1
}

func (c *Copy) read(id cid.Cid) ([]byte, error) {
	l := c.files.leaves[c.files.leafAt[id]]
	if c.want.PaceOut != nil {
		if err := c.want.PaceOut(c.ctx, l.size); err != nil {
			return nil, err
		}
	}
	data := make([]byte, l.size)
	return data, c.files.readAt(l.places[0], data)
}
