package network

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ipfs/go-cid"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/multiformats/go-multihash"

	"zing/gridlet/wake"
)

const (
	lookupTimeout = 20 * time.Second
	// appPrefix starts the keys of described apps, which are all that an open circle is offered.
	appPrefix = "app/"
)

// Providers publishes and finds provider records, in a DHT for each circle.
type Providers struct {
	host  *stack
	links *links

	mu sync.Mutex
	// offers holds the advertised keys, by set.
	offers map[string][]string
	tables map[string]*table
}

// Advertise replaces the set of things that this machine offers, such as "app/NAME".
// Provider records can't be withdrawn, so Find may name a machine that no longer offers one.
func (p *Providers) Advertise(keys []string) { p.AdvertiseSet("", keys) }

// AdvertiseSet is Advertise for a further set, which leaves the others as they are.
func (p *Providers) AdvertiseSet(set string, keys []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.offers[set] = slices.Clone(keys)
	for _, t := range p.tables {
		t.offerLocally(p.host.tasks.ctx, p.offered(t))
		wake.Nudge(t.dirty)
	}
}

// Find streams the other members of a circle that offer something, each once, and closes when the lookup ends.
func (p *Providers) Find(ctx context.Context, circleID, key string) <-chan peer.ID {
	return p.host.tasks.stream(ctx, func(ctx context.Context, emit func(peer.ID)) {
		t := p.table(circleID)
		if t == nil {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		seen := map[peer.ID]bool{p.host.membership.Self(): true}
		for provider := range t.dht.FindProvidersAsync(ctx, t.keyID(key), 0) {
			if !seen[provider.ID] && p.host.membership.Shares(provider.ID, circleID) {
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

// offered needs p.mu.
func (p *Providers) offered(t *table) []string {
	keys := slices.Concat(slices.Collect(maps.Values(p.offers))...)
	return slices.DeleteFunc(keys, func(key string) bool { return t.circle.Open && !strings.HasPrefix(key, appPrefix) })
}

// offerLocally lets a lookup that reaches this machine find it before its records have spread.
func (t *table) offerLocally(ctx context.Context, keys []string) {
	for _, key := range keys {
		_ = t.dht.Provide(ctx, t.keyID(key), false)
	}
}
