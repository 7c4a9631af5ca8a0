package network

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	dht "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/host"
	p2p "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/core/protocol"
	ma "github.com/multiformats/go-multiaddr"

	"zing/agent/circle"
	"zing/agent/wire"
	"zing/gridlet/wake"
)

// Every circle has a DHT of its own. They share one protocol, since a host announces its
// protocols to all, and a stream starts with the id of the circle that it is for.
const lookupProtocol = "/zing/kad/1"

// replicas is how many members hold each provider record: Kademlia's k.
const replicas = 8

// table is one circle's DHT.
type table struct {
	circle circle.Info
	dht    *dht.IpfsDHT
	serve  atomic.Pointer[p2p.StreamHandler]
	stop   context.CancelFunc
	// dirty asks for the provider records to be placed again.
	dirty chan struct{}
	// digest is that of the circle's records at the last upkeep.
	digest circle.Digest
}

func (t *table) add(id peer.ID) {
	if added, _ := t.dht.RoutingTable().TryAddPeer(id, true, false); added {
		wake.Nudge(t.dirty)
	}
}

// update gives each circle a table, and ends those of circles that are left.
func (p *Providers) update(circles []circle.Info) {
	for _, c := range circles {
		t := p.table(c.ID)
		if t == nil {
			var err error
			if t, err = p.openTable(c); err != nil {
				p.host.log.Error("start the circle's DHT", "circle", c.Name, "error", err)
				continue
			}
		}
		for _, id := range t.dht.RoutingTable().ListPeers() {
			if !p.host.membership.Shares(id, c.ID) {
				t.dht.RoutingTable().RemovePeer(id)
			}
		}
		for _, id := range p.links.online(c.ID) {
			t.add(id)
		}
		if digest := p.host.membership.Digest(c.ID); t.digest != digest {
			t.digest = digest
			wake.Nudge(t.dirty)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, t := range p.tables {
		if !slices.Contains(circles, t.circle) {
			t.stop()
			delete(p.tables, id)
		}
	}
}

func (p *Providers) table(circleID string) *table {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tables[circleID]
}

func (p *Providers) openTable(c circle.Info) (*table, error) {
	t := &table{circle: c, dirty: make(chan struct{}, 1)}
	var err error
	// Upkeep keeps the table full and its peers verified, so the DHT's own refreshing and probing are off.
	t.dht, err = dht.New(tableHost{p.host, p.links, t}, dht.Mode(dht.ModeServer),
		dht.ProtocolPrefix("/zing"), dht.V1ProtocolOverride(lookupProtocol), dht.DisableValues(),
		dht.BucketSize(replicas), dht.Concurrency(replicas/2), dht.DisableAutoRefresh(), dht.LookupCheckConcurrency(0),
		dht.QueryFilter(func(_ any, other peer.AddrInfo) bool { return p.host.membership.Shares(other.ID, c.ID) }),
		dht.RoutingTableFilter(func(_ any, id peer.ID) bool { return p.host.membership.Shares(id, c.ID) }))
	if err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, t.stop = context.WithCancel(p.host.tasks.ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.host.tasks.run(func(context.Context) {
		p.provide(ctx, t)
		_ = t.dht.Close()
	}) {
		return t, t.dht.Close()
	}
	p.tables[c.ID] = t
	t.offerLocally(ctx, p.offered(t))
	return t, nil
}

// linkChanged follows a member's coming or going, which moves provider records in a small circle.
func (p *Providers) linkChanged(id peer.ID, circles []circle.Info, online bool) {
	for _, c := range circles {
		if t := p.table(c.ID); t != nil {
			if online {
				t.add(id)
			}
			wake.Nudge(t.dirty)
		}
	}
}

func (p *Providers) answer(s Stream) {
	const maxTagSize = 64
	_ = s.SetReadDeadline(time.Now().Add(exchangeTimeout))
	circleID, err := wire.Read[string](s, maxTagSize)
	t := p.table(circleID)
	if err != nil || t == nil || !p.host.membership.Shares(s.Conn().RemotePeer(), circleID) {
		_ = s.Reset()
		return
	}
	_ = s.SetReadDeadline(time.Time{})
	(*t.serve.Load())(s)
}

// tableHost is the host as one circle's DHT sees it: other circles' members don't exist.
type tableHost struct {
	host.Host
	links *links
	table *table
}

func (h tableHost) SetStreamHandler(_ protocol.ID, handler p2p.StreamHandler) {
	h.table.serve.Store(&handler)
}

func (tableHost) RemoveStreamHandler(protocol.ID) {}

func (h tableHost) Addrs() []ma.Multiaddr { return h.Peerstore().Addrs(h.ID()) }

func (h tableHost) Peerstore() peerstore.Peerstore { return recordStore{h.Host.Peerstore(), h} }

// Connect does not make a lookup wait for a member that has just failed to answer.
func (h tableHost) Connect(ctx context.Context, other peer.AddrInfo) error {
	l := h.links.get(other.ID)
	if l.failures > 0 && time.Until(l.retry) > 0 || !h.links.host.membership.Shares(other.ID, h.table.circle.ID) {
		return fmt.Errorf("%s %w", other.ID, errOffline)
	}
	return h.links.connect(ctx, other.ID)
}

func (h tableHost) NewStream(ctx context.Context, id peer.ID, _ ...protocol.ID) (Stream, error) {
	if err := h.Connect(ctx, peer.AddrInfo{ID: id}); err != nil {
		return nil, err
	}
	s, err := h.links.host.openStream(ctx, id, lookupProtocol)
	if err != nil {
		return nil, err
	}
	if err := wire.Write(s, h.table.circle.ID); err != nil {
		_ = s.Reset()
		return nil, err
	}
	return s, nil
}

// recordStore takes addresses from the circle's signed peer records, and from nowhere else.
type recordStore struct {
	peerstore.Peerstore
	host tableHost
}

func (recordStore) AddAddrs(peer.ID, []ma.Multiaddr, time.Duration) {}

func (s recordStore) Addrs(id peer.ID) []ma.Multiaddr {
	// The DHT drops a peer that has no address. One will do, as everyone has the records.
	addrs := recordAddrs(s.host.links.host.membership.PeerRecord(id, s.host.table.circle.ID))
	return addrs[:min(len(addrs), 1)]
}

func (s recordStore) PeerInfo(id peer.ID) peer.AddrInfo {
	return peer.AddrInfo{ID: id, Addrs: s.Addrs(id)}
}
