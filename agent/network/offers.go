package network

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ipfs/go-cid"
	kbucket "github.com/libp2p/go-libp2p-kbucket"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/multiformats/go-multihash"
)

const (
	republishPeriod = 20 * time.Minute
	lookupTimeout   = 20 * time.Second
	// appPrefix starts the keys of described apps, which are all that an open circle is offered.
	appPrefix = "app/"
)

// Advertise replaces the set of things that this machine offers, such as "app/NAME".
// Provider records can't be withdrawn, so Find may name a machine that no longer offers one.
func (n *Node) Advertise(keys []string) { n.AdvertiseSet("", keys) }

// AdvertiseSet is Advertise for a further set, which leaves the others as they are.
func (n *Node) AdvertiseSet(set string, keys []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.offerSets == nil {
		n.offerSets = map[string][]string{}
	}
	n.offerSets[set] = slices.Clone(keys)
	n.offers = slices.Concat(slices.Collect(maps.Values(n.offerSets))...)
	for _, t := range n.tables {
		t.offerLocally(n.ctx, keys)
		t.stale.send()
	}
}

// Find streams the other members of a circle that offer something, each once, and closes when the lookup ends.
func (n *Node) Find(ctx context.Context, circleID, key string) <-chan peer.ID {
	return n.stream(ctx, func(ctx context.Context, emit func(peer.ID)) {
		t := n.table(circleID)
		if t == nil {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		seen := map[peer.ID]bool{n.book.Self(): true}
		for provider := range t.dht.FindProvidersAsync(ctx, t.keyID(key), 0) {
			if !seen[provider.ID] && n.book.Shares(provider.ID, circleID) {
				seen[provider.ID] = true
				emit(provider.ID)
			}
		}
	})
}

func (t *table) keyID(key string) cid.Cid {
	hash, _ := multihash.Sum([]byte(t.circle.ID+"/"+key), multihash.SHA2_256, -1)
	return cid.NewCidV1(cid.Raw, hash)
}

func (t *table) offered(keys []string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return t.circle.Open && !strings.HasPrefix(key, appPrefix) })
}

// offerLocally lets a lookup that reaches this machine find it before its records have spread.
func (t *table) offerLocally(ctx context.Context, keys []string) {
	for _, key := range t.offered(keys) {
		_ = t.dht.Provide(ctx, t.keyID(key), false)
	}
}

// provide keeps a circle's provider records published until ctx ends. A record goes out
// again whenever the members that should hold it change or restart.
func (n *Node) provide(ctx context.Context, t *table) {
	republish := time.NewTicker(republishPeriod)
	defer republish.Stop()
	published := map[string]string{}
	for {
		select {
		case <-t.stale:
		case <-republish.C:
			clear(published)
		case <-ctx.Done():
			return
		}
		n.mu.Lock()
		keys := t.offered(n.offers)
		n.mu.Unlock()
		if len(keys) == 0 || t.dht.RoutingTable().Size() == 0 {
			continue
		}
		holders, size := n.holders(t)
		var round sync.WaitGroup
		failed := make([]bool, len(keys))
		for i, key := range keys {
			if now := holders(key); published[key] != now {
				published[key] = now
				round.Go(func() {
					ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
					defer cancel()
					failed[i] = t.dht.Provide(ctx, t.keyID(key), true) != nil
				})
			}
		}
		round.Wait()
		for i, key := range keys {
			if failed[i] {
				delete(published, key)
			}
		}
		// A growing circle moves the holders again and again, so gather the moves.
		sleep(ctx, min(time.Duration(size*size)*200*time.Microsecond, 3*time.Second))
	}
}

// holders returns a function that sums up who should hold a key's record, and the size of the circle.
func (n *Node) holders(t *table) (func(key string) string, int) {
	members := n.book.Members(t.circle.ID)
	serials := map[peer.ID]uint64{}
	for _, member := range members {
		serials[member.ID] = member.Serial
	}
	ids := memberIDs(members)
	if len(ids) <= meshSize {
		ids = n.Connected(t.circle.ID)
	}
	buckets := t.dht.RoutingTable().Size() / replicas
	return func(key string) string {
		// A record published from a table that had only begun to fill may have gone astray.
		summary := fmt.Append(nil, min(buckets, 1))
		closest := kbucket.SortClosestPeers(ids, kbucket.ConvertKey(string(t.keyID(key).Hash())))
		for _, id := range closest[:min(len(closest), replicas)] {
			summary = fmt.Append(summary, []byte(id), serials[id])
		}
		return string(summary)
	}, len(members)
}
