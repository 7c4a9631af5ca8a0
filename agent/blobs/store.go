// Package blobs moves a job's shared inputs to its donors, as UnixFS over Bitswap.
//
// The submitter sends each block about once. It tells every donor which other donor to ask
// for the rest, and whom to serve, so no want is ever broadcast and only the job's lease
// holders can fetch its blocks. Donors keep what they fetched, by content, within a quota.
package blobs

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"zing/agent/network"
)

// formatFolder holds everything stored, under the version of its format.
const formatFolder = "v1"

var errClosed = errors.New("the agent is shutting down")

// Config says how to open a Store.
type Config struct {
	// Dir is a folder of the Store's own.
	Dir  string
	Node *network.Node
	// Quota is the most bytes that copies may take up. It is asked anew each time.
	Quota func() int64
}

// Store shares this machine's inputs and fetches those of others. It is safe for concurrent use.
type Store struct {
	keeping  sync.Mutex
	node     *network.Node
	exchange *exchange
	cache    *cache
	digests  string

	sweptDigests sync.Once

	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup

	mu      sync.Mutex
	bundles map[*Bundle]struct{}
}

// Open starts a Store, which runs until Close.
func Open(ctx context.Context, config Config) (*Store, error) {
	dir := filepath.Join(config.Dir, formatFolder)
	s := &Store{node: config.Node, digests: filepath.Join(dir, "digests"), bundles: map[*Bundle]struct{}{}}
	s.cache = newCache(filepath.Join(dir, "copies"), config.Quota)
	if err := os.MkdirAll(s.cache.dir, 0o700); err != nil {
		return nil, err
	}
	s.ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.exchange = newExchange(config.Node)
	s.node.Handle(trackerProtocol, s.track)
	return s, nil
}

// Close ends all transfers. Copies stay on disk.
func (s *Store) Close() error {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.tasks.Wait()
	s.exchange.close()
	return nil
}

// Trim drops unused copies until the rest fit a quota that has shrunk.
func (s *Store) Trim() {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	s.cache.makeRoom(0)
}

// spawn runs a task that Close waits for, and returns false if Close has begun.
func (s *Store) spawn(task func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.tasks.Go(task)
	return true
}
