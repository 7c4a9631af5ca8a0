package network

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ipfs/go-cid"
	dhtpb "github.com/libp2p/go-libp2p-kad-dht/pb"
	kbucket "github.com/libp2p/go-libp2p-kbucket"
	"github.com/libp2p/go-libp2p/core/peer"

	"zing/gridlet/wake"
)

const republishPeriod = 20 * time.Minute

// placement is a provider record at one holder. A restart, which loses the record, changes the serial.
type placement struct {
	key    cid.Cid
	holder peer.ID
	serial uint64
}

// provide keeps a circle's provider records published until ctx ends.
//
// Every member has the whole roster, so it needs no lookup to know who should hold a record.
// When the holders change, only the new ones are sent it, and a join costs each donor one connection at most.
func (n *Node) provide(ctx context.Context, t *table) {
	republish := time.NewTicker(republishPeriod)
	defer republish.Stop()
	var placed map[placement]bool
	var retry <-chan time.Time
	for {
		select {
		case <-t.stale:
		case <-retry:
		case <-republish.C:
			placed = nil
		case <-ctx.Done():
			return
		}
		wanted := n.placements(t)
		due := map[peer.ID][]cid.Cid{}
		for p := range wanted {
			if !placed[p] {
				due[p.holder] = append(due[p.holder], p.key)
			}
		}
		failed := n.place(ctx, t, due)
		placed = maps.Clone(wanted)
		maps.DeleteFunc(placed, func(p placement, _ bool) bool { return failed[p.key] })
		if len(placed) < len(wanted) {
			retry = time.After(upkeepPeriod)
		}
		// A growing circle moves the holders again and again, so gather the moves.
		size := len(n.membership.Members(t.circle.ID))
		wake.Sleep(ctx, min(time.Duration(size*size)*200*time.Microsecond, 3*time.Second))
	}
}

// placements says where this machine's records belong: with the members whose ids are nearest to each key.
func (n *Node) placements(t *table) map[placement]bool {
	n.mu.Lock()
	keys := t.offered(n.offers)
	n.mu.Unlock()
	if len(keys) == 0 || t.dht.RoutingTable().Size() == 0 {
		return nil
	}
	members := n.membership.Members(t.circle.ID)
	serials := map[peer.ID]uint64{}
	for _, member := range members {
		serials[member.ID] = member.Serial
	}
	ids := memberIDs(members)
	if len(ids) <= meshSize {
		ids = n.Connected(t.circle.ID)
	}
	ids = slices.DeleteFunc(ids, func(id peer.ID) bool { return serials[id] == 0 })
	wanted := map[placement]bool{}
	for _, name := range keys {
		key := t.keyID(name)
		nearest := kbucket.SortClosestPeers(ids, kbucket.ConvertKey(string(key.Hash())))
		for _, id := range nearest[:min(len(nearest), replicas)] {
			wanted[placement{key, id, serials[id]}] = true
		}
	}
	return wanted
}

// place sends records to their holders. For one whose holder is away, a lookup finds the nearest
// members that are not. It returns the keys for which that failed too.
func (n *Node) place(ctx context.Context, t *table, due map[peer.ID][]cid.Cid) map[cid.Cid]bool {
	reached := eachAtOnce(slices.Collect(maps.Keys(due)), func(holder peer.ID) error { return t.hand(ctx, holder, due[holder]) })
	astray := map[cid.Cid]bool{}
	for holder, keys := range due {
		if !slices.Contains(reached, holder) {
			for _, key := range keys {
				astray[key] = true
			}
		}
	}
	var lookups sync.WaitGroup
	var mu sync.Mutex
	for _, key := range slices.Collect(maps.Keys(astray)) {
		lookups.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
			defer cancel()
			err := t.dht.Provide(ctx, key, true)
			mu.Lock()
			defer mu.Unlock()
			astray[key] = err != nil
		})
	}
	lookups.Wait()
	return astray
}

func (t *table) hand(ctx context.Context, holder peer.ID, keys []cid.Cid) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	messenger, err := dhtpb.NewProtocolMessenger(t.dht.MessageSender())
	if err != nil {
		return err
	}
	self := peer.AddrInfo{ID: t.dht.PeerID(), Addrs: t.dht.Host().Addrs()}
	for _, key := range keys {
		if err := messenger.PutProviderAddrs(ctx, holder, key.Hash(), self); err != nil {
			return err
		}
	}
	// A record gets no answer, so this shows that the holder was listening.
	return messenger.Ping(ctx, holder)
}
