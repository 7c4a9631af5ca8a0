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
	Cost int64
	DAG  [][]byte `cbor:"Outline"`
}

// entry is one copy on disk, whole or not.
type entry struct {
	root cid.Cid
	dir  string
	// writer is held by the one fetch that may write to it.
	writer chan struct{}
	// verified, which writer guards, stamps the files as they were when last hashed. It is never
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
	entries func() map[cid.Cid]*entry
}

func newCache(dir string, quota func() int64) *cache {
	c := &cache{dir: dir, quota: quota}
	c.entries = sync.OnceValue(c.scan)
	return c
}

func (c *cache) newEntry(root cid.Cid) *entry {
	return &entry{root: root, dir: filepath.Join(c.dir, root.String()), writer: make(chan struct{}, 1)}
}

func (c *cache) scan() map[cid.Cid]*entry {
	entries := map[cid.Cid]*entry{}
	folders, _ := os.ReadDir(c.dir)
	for _, folder := range folders {
		root, err := cid.Decode(folder.Name())
		if err != nil {
			continue
		}
		s := c.newEntry(root)
		stored, unreadable := readRecord[index](filepath.Join(s.dir, indexFile))
		info, err := os.Stat(filepath.Join(s.dir, indexFile))
		if unreadable != nil || err != nil {
			_ = os.RemoveAll(s.dir)
			continue
		}
		s.cost, s.used = stored.Cost, info.ModTime()
		entries[root] = s
	}
	return entries
}

// take keeps an entry from being dropped until put, and waits for the right to fill it.
func (c *cache) take(ctx context.Context, root cid.Cid) (*entry, error) {
	c.mu.Lock()
	s := c.entries()[root]
	if s == nil {
		s = c.newEntry(root)
		c.entries()[root] = s
	}
	s.users++
	c.mu.Unlock()
	select {
	case s.writer <- struct{}{}:
		return s, nil
	case <-ctx.Done():
		c.put(s)
		return nil, context.Cause(ctx)
	}
}

// takeNew is take for an entry that isn't there yet. It never waits, and returns nil if the entry is there.
func (c *cache) takeNew(root cid.Cid) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries()[root] != nil {
		return nil
	}
	s := c.newEntry(root)
	s.users, s.used, c.entries()[root] = 1, time.Now(), s
	s.writer <- struct{}{}
	return s
}

func (c *cache) put(s *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.users--
	s.used = time.Now()
	_ = os.Chtimes(filepath.Join(s.dir, indexFile), time.Time{}, s.used)
	if s.users == 0 && s.cost == 0 {
		delete(c.entries(), s.root)
	}
	c.makeRoom(0)
}

// reserve counts an entry's full size against the quota, and stores its index.
func (c *cache) reserve(s *entry, l *layout) error {
	stored := index{Cost: l.cost, DAG: l.dag.encode()}
	for _, node := range stored.DAG {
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

// makeRoom drops unused copies until so many more bytes fit. It drops none if they can't fit anyway. It needs c.mu.
func (c *cache) makeRoom(more int64) bool {
	excess, spare := more-c.quota(), int64(0)
	for _, s := range c.entries() {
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
			delete(c.entries(), s.root)
		}
	}
	return excess <= 0
}

func (c *cache) byRecency() []*entry {
	return slices.SortedFunc(maps.Values(c.entries()), func(a, b *entry) int { return b.used.Compare(a.used) })
}

// recent lists the other copies that are likeliest to have blocks in common with a new one.
func (c *cache) recent(except *entry) []*entry {
	const most = 8
	c.mu.Lock()
	defer c.mu.Unlock()
	entries := slices.DeleteFunc(c.byRecency(), func(s *entry) bool { return s == except || s.cost == 0 })
	return entries[:min(len(entries), most)]
}

// layout reads back what reserve stored.
func (s *entry) layout() (*layout, error) {
	stored, err := readRecord[index](filepath.Join(s.dir, indexFile))
	if err != nil {
		return nil, err
	}
	o := dag{}
	if err := o.addAll(stored.DAG); err != nil {
		return nil, err
	}
	return newLayout(s.root, o)
}
