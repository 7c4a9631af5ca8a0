package pool

import (
	"context"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/lease"
	"zing/gridlet/wake"
)

const (
	// lookUpLead is how long the DHT has before connected members are asked whatever it says.
	lookUpLead = 5 * time.Millisecond
	// searchEvery is how often a running job looks for new donors.
	searchEvery = 5 * time.Second
)

// searches remembers what recent look-ups in the DHT found, for as long as leases outlive their jobs.
type searches struct {
	mu     sync.Mutex
	recent map[searchKey]searchResult
}

type searchKey struct{ circle, key string }

type searchResult struct {
	at    time.Time
	found []peer.ID
}

func (s *searches) recall(key searchKey) (found []peer.ID, fresh bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	result := s.recent[key]
	return result.found, time.Since(result.at) < linger
}

func (s *searches) remember(key searchKey, found []peer.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	recent := map[searchKey]searchResult{key: {time.Now(), found}}
	for other, result := range s.recent {
		if other != key && time.Since(result.at) < linger {
			recent[other] = result
		}
	}
	s.recent = recent
}

// search finds donors for as long as the job lasts.
func (s *PeerSet) search(ctx context.Context) {
	arrivals := s.pool.config.Node.Arrivals(ctx)
	for first := true; ; first = false {
		var lookups sync.WaitGroup
		for _, c := range s.request.Circles {
			lookups.Go(func() { s.lookUp(ctx, c.ID, first) })
		}
		lookups.Wait()
		s.change(func() { s.searching = false })
		for next := time.After(searchEvery); next != nil; {
			select {
			case id := <-arrivals:
				s.welcome(id)
			case <-next:
				next = nil
			case <-ctx.Done():
				return
			}
		}
	}
}

func (s *PeerSet) lookUp(ctx context.Context, circle string, mayRecall bool) {
	node, key := s.pool.config.Node, searchKey{circle, s.request.Lease.Key()}
	// Members that are connected anyway are asked too: their answer tells the user why they
	// can't help, and one that has only just come to offer the app has no record yet.
	askConnected := func() { s.ask(circle, node.Connected(circle)...) }
	defer askConnected()
	if found, fresh := s.pool.searches.recall(key); fresh && mayRecall {
		s.ask(circle, found...)
		return
	}
	// One silent member can hold a look-up open for seconds.
	defer time.AfterFunc(lookUpLead, askConnected).Stop()
	s.pool.settle(ctx)
	var found []peer.ID
	if s.request.View != nil {
		s.helpers.Go(func() {
			for id := range node.Providers.Find(ctx, circle, lease.AnyKey) {
				s.ask(circle, id)
			}
		})
	}
	for id := range node.Providers.Find(ctx, circle, key.key) {
		found = append(found, id)
		s.ask(circle, id)
	}
	if ctx.Err() == nil {
		s.pool.searches.remember(key, found)
	}
}

// welcome asks a member that has just come online.
func (s *PeerSet) welcome(id peer.ID) {
	s.mu.Lock()
	m := s.byID[id.String()]
	s.mu.Unlock()
	if m != nil {
		wake.Nudge(m.again)
		return
	}
	for _, c := range s.request.Circles {
		s.ask(c.ID, id)
	}
}

// ask adds peers to the set, unless they are in it.
func (s *PeerSet) ask(circle string, peers ...peer.ID) {
	membership := s.pool.config.Membership
	for _, id := range peers {
		if id != membership.Self() && membership.Shares(id, circle) {
			s.add(id, circle)
		}
	}
}
