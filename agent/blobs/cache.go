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

	"github.com/dustin/go-humanize"
	"github.com/ipfs/go-cid"

	"zing/gridlet/outputs"
)

// A copy's folder is named by its root, and holds these.
const (
	filesFolder = "files"
	// The index's modification time is when the copy was last used.
	indexFile = "index"
)

// index is the stored description of a copy.
type index struct {
	Cost    int64
	Outline [][]byte
}

// shelf is one copy on disk, whole or not.
type shelf struct {
	root cid.Cid
	dir  string
	// filling is held by the one fetch that may write to it.
	filling chan struct{}
	// verified, which filling guards, stamps the files as they were when last hashed. It is never
	// stored, so a copy that a crash has damaged is repaired at its first use after a restart.
	verified []outputs.Stamp

	// The cache's mutex guards the rest.
	cost  int64
	used  time.Time
	users int
}

// cache keeps copies within the quota, dropping the least recently used first.
type cache struct {
	dir   string
	quota func() int64

	mu      sync.Mutex
	shelves func() map[cid.Cid]*shelf
}

func newCache(dir string, quota func() int64) *cache {
	c := &cache{dir: dir, quota: quota}
	c.shelves = sync.OnceValue(c.scan)
	return c
}

func (c *cache) newShelf(root cid.Cid) *shelf {
	return &shelf{root: root, dir: filepath.Join(c.dir, root.String()), filling: make(chan struct{}, 1)}
}

func (c *cache) scan() map[cid.Cid]*shelf {
	shelves := map[cid.Cid]*shelf{}
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		root, err := cid.Decode(entry.Name())
		if err != nil {
			continue
		}
		s := c.newShelf(root)
		stored, unreadable := readRecord[index](filepath.Join(s.dir, indexFile))
		info, err := os.Stat(filepath.Join(s.dir, indexFile))
		if unreadable != nil || err != nil {
			_ = os.RemoveAll(s.dir)
			continue
		}
		s.cost, s.used = stored.Cost, info.ModTime()
		shelves[root] = s
	}
	return shelves
}

// take keeps a shelf from being dropped until put, and waits for the right to fill it.
func (c *cache) take(ctx context.Context, root cid.Cid) (*shelf, error) {
	c.mu.Lock()
	s := c.shelves()[root]
	if s == nil {
		s = c.newShelf(root)
		c.shelves()[root] = s
	}
	s.users++
	c.mu.Unlock()
	select {
	case s.filling <- struct{}{}:
		return s, nil
	case <-ctx.Done():
		c.put(s)
		return nil, context.Cause(ctx)
	}
}

// takeNew is take for a shelf that isn't there yet. It never waits, and returns nil if the shelf is there.
func (c *cache) takeNew(root cid.Cid) *shelf {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shelves()[root] != nil {
		return nil
	}
	s := c.newShelf(root)
	s.users, s.used, c.shelves()[root] = 1, time.Now(), s
	s.filling <- struct{}{}
	return s
}

func (c *cache) put(s *shelf) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.users--
	s.used = time.Now()
	_ = os.Chtimes(filepath.Join(s.dir, indexFile), time.Time{}, s.used)
	if s.users == 0 && s.cost == 0 {
		delete(c.shelves(), s.root)
	}
	c.makeRoom(0)
}

// reserve counts a shelf's full size against the quota, and stores its index.
func (c *cache) reserve(s *shelf, l *layout) error {
	stored := index{Cost: l.cost, Outline: l.outline.encode()}
	for _, node := range stored.Outline {
		stored.Cost += int64(len(node))
	}
	c.mu.Lock()
	fits := c.makeRoom(stored.Cost - s.cost)
	if fits {
		s.cost = stored.Cost
	}
	c.mu.Unlock()
	if !fits {
		return fmt.Errorf("the job's shared inputs need %s, and don't fit the donor's disk quota of %s beside those in use",
			humanize.Bytes(uint64(stored.Cost)), humanize.Bytes(uint64(max(0, c.quota()))))
	}
	// A cleaner may have removed the cache's own folders, which must stay private.
	if err := errors.Join(os.MkdirAll(c.dir, 0o700), os.MkdirAll(filepath.Join(s.dir, filesFolder), 0o755)); err != nil {
		return err
	}
	return writeRecord(filepath.Join(s.dir, indexFile), stored)
}

// makeRoom drops unused copies until so many more bytes fit. It drops none in vain. It needs c.mu.
func (c *cache) makeRoom(more int64) bool {
	excess, spare := more-c.quota(), int64(0)
	for _, s := range c.shelves() {
		if excess += s.cost; s.users == 0 {
			spare += s.cost
		}
	}
	if more > 0 && excess > spare {
		return false
	}
	for _, s := range slices.Backward(c.byRecency()) {
		if excess > 0 && s.users == 0 && os.RemoveAll(s.dir) == nil {
			excess -= s.cost
			delete(c.shelves(), s.root)
		}
	}
	return excess <= 0
}

func (c *cache) byRecency() []*shelf {
	return slices.SortedFunc(maps.Values(c.shelves()), func(a, b *shelf) int { return b.used.Compare(a.used) })
}

// recent lists the other copies that are likeliest to have blocks in common with a new one.
func (c *cache) recent(except *shelf) []*shelf {
	const most = 8
	c.mu.Lock()
	defer c.mu.Unlock()
	shelves := slices.DeleteFunc(c.byRecency(), func(s *shelf) bool { return s == except || s.cost == 0 })
	return shelves[:min(len(shelves), most)]
}

// layout reads back what reserve stored.
func (s *shelf) layout() (*layout, error) {
	stored, err := readRecord[index](filepath.Join(s.dir, indexFile))
	if err != nil {
		return nil, err
	}
	o := outline{}
	if err := o.addAll(stored.Outline); err != nil {
		return nil, err
	}
	return newLayout(s.root, o)
}
