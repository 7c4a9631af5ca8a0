package network

import (
	"context"
	"maps"
	"slices"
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
// Every member has the whole member list, so it needs no lookup to know who should hold a record.
// When the holders change, only the new ones are sent it, and a join costs each donor one connection at most.
func (p *Providers) provide(ctx context.Context, t *table) {
	republish := time.NewTicker(republishPeriod)
	defer republish.Stop()
	var placed map[placement]bool
	var retry <-chan time.Time
	for {
		select {
		case <-t.dirty:
		case <-retry:
		case <-republish.C:
			placed = nil
		case <-ctx.Done():
			return
		}
		wanted := p.placements(t)
		due := map[peer.ID][]cid.Cid{}
		for at := range wanted {
			if !placed[at] {
				due[at.holder] = append(due[at.holder], at.key)
			}
		}
		failed := t.place(ctx, due)
		placed = maps.Clone(wanted)
		maps.DeleteFunc(placed, func(at placement, _ bool) bool { return failed[at.key] })
		if len(placed) < len(wanted) {
			retry = time.After(upkeepPeriod)
		}
		// A growing circle moves the holders again and again, so batch the moves.
		size := len(p.host.membership.Members(t.circle.ID))
		wake.Sleep(ctx, min(time.Duration(size*size)*200*time.Microsecond, 3*time.Second))
	}
}

// placements says where this machine's records belong: with the members whose ids are nearest to each key.
func (p *Providers) placements(t *table) map[placement]bool {
	p.mu.Lock()
	keys := p.offered(t)
	p.mu.Unlock()
	if len(keys) == 0 || t.dht.RoutingTable().Size() == 0 {
		return nil
	}
	members := p.host.membership.Members(t.circle.ID)
	serials := map[peer.ID]uint64{}
	for _, member := range members {
		serials[member.ID] = member.Serial
	}
	ids := memberIDs(members)
	if len(ids) <= meshSize {
		ids = p.links.online(t.circle.ID)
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
func (t *table) place(ctx context.Context, due map[peer.ID][]cid.Cid) map[cid.Cid]bool {
	reached := inParallel(slices.Collect(maps.Keys(due)), func(holder peer.ID) error { return t.send(ctx, holder, due[holder]) })
	failed := map[cid.Cid]bool{}
	for holder, keys := range due {
		for _, key := range keys {
			failed[key] = failed[key] || !slices.Contains(reached, holder)
		}
	}
	maps.DeleteFunc(failed, func(_ cid.Cid, failed bool) bool { return !failed })
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	for _, key := range inParallel(slices.Collect(maps.Keys(failed)), func(key cid.Cid) error { return t.dht.Provide(ctx, key, true) }) {
		delete(failed, key)
	}
	return failed
}

func (t *table) send(ctx context.Context, holder peer.ID, keys []cid.Cid) error {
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
