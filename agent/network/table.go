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
	// stale asks for provider records to be looked over.
	stale chan struct{}
	// layout is upkeep's own.
	layout layout
}

func (t *table) add(id peer.ID) {
	if added, _ := t.dht.RoutingTable().TryAddPeer(id, true, false); added {
		wake.Nudge(t.stale)
	}
}

// tendTables gives each circle a table and its goroutines, and ends those of circles that are left.
func (n *Node) tendTables(circles []circle.Info) {
	for _, c := range circles {
		t := n.table(c.ID)
		if t == nil {
			var err error
			if t, err = n.openTable(c); err != nil {
				n.log.Error("start the circle's DHT", "circle", c.Name, "error", err)
				continue
			}
		}
		for _, id := range t.dht.RoutingTable().ListPeers() {
			if !n.membership.Shares(id, c.ID) {
				t.dht.RoutingTable().RemovePeer(id)
			}
		}
		for _, id := range n.Connected(c.ID) {
			t.add(id)
		}
		if t.layout.digest != n.membership.Digest(c.ID) {
			t.layout = n.layOut(c.ID)
			wake.Nudge(t.stale)
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for id, t := range n.tables {
		if !slices.Contains(circles, t.circle) {
			t.stop()
			delete(n.tables, id)
		}
	}
}

func (n *Node) table(circleID string) *table {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.tables[circleID]
}

func (n *Node) openTable(c circle.Info) (*table, error) {
	t := &table{circle: c, stale: make(chan struct{}, 1)}
	var err error
	// Upkeep keeps the table full and its peers greeted, so the DHT's own refreshing and probing are off.
	t.dht, err = dht.New(tableHost{n.host, n, t}, dht.Mode(dht.ModeServer),
		dht.ProtocolPrefix("/zing"), dht.V1ProtocolOverride(lookupProtocol), dht.DisableValues(),
		dht.BucketSize(replicas), dht.Concurrency(replicas/2), dht.DisableAutoRefresh(), dht.LookupCheckConcurrency(0),
		dht.QueryFilter(func(_ any, other peer.AddrInfo) bool { return n.membership.Shares(other.ID, c.ID) }),
		dht.RoutingTableFilter(func(_ any, id peer.ID) bool { return n.membership.Shares(id, c.ID) }))
	if err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, t.stop = context.WithCancel(n.ctx)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		t.stop()
		return t, t.dht.Close()
	}
	n.tables[c.ID] = t
	t.offerLocally(ctx, n.offers)
	n.spawnLocked(func() { n.gossip(ctx, c.ID) })
	n.spawnLocked(func() {
		n.provide(ctx, t)
		_ = t.dht.Close()
	})
	return t, nil
}

func (n *Node) answerLookup(s Stream) {
	const maxTagSize = 64
	_ = s.SetReadDeadline(time.Now().Add(exchangeTimeout))
	circleID, err := wire.Read[string](s, maxTagSize)
	t := n.table(circleID)
	if err != nil || t == nil || !n.membership.Shares(s.Conn().RemotePeer(), circleID) {
		_ = s.Reset()
		return
	}
	_ = s.SetReadDeadline(time.Time{})
	(*t.serve.Load())(s)
}

// tableHost is the host as one circle's DHT sees it: other circles' members don't exist.
type tableHost struct {
	host.Host
	node  *Node
	table *table
}

func (h tableHost) SetStreamHandler(_ protocol.ID, handler p2p.StreamHandler) {
	h.table.serve.Store(&handler)
}

func (tableHost) RemoveStreamHandler(protocol.ID) {}

func (h tableHost) Addrs() []ma.Multiaddr { return h.Peerstore().Addrs(h.ID()) }

func (h tableHost) Peerstore() peerstore.Peerstore { return cardStore{h.Host.Peerstore(), h} }

// Connect does not make a lookup wait for a member that has just failed to answer.
func (h tableHost) Connect(ctx context.Context, other peer.AddrInfo) error {
	h.node.mu.Lock()
	l := h.node.links[other.ID]
	silent := l != nil && l.failures > 0 && time.Until(l.retry) > 0
	h.node.mu.Unlock()
	if silent || !h.node.membership.Shares(other.ID, h.table.circle.ID) {
		return fmt.Errorf("%s %w", other.ID, errOffline)
	}
	return h.node.Connect(ctx, other.ID)
}

func (h tableHost) NewStream(ctx context.Context, id peer.ID, _ ...protocol.ID) (Stream, error) {
	if err := h.Connect(ctx, peer.AddrInfo{ID: id}); err != nil {
		return nil, err
	}
	s, err := h.node.newStream(ctx, id, lookupProtocol)
	if err != nil {
		return nil, err
	}
	if err := wire.Write(s, h.table.circle.ID); err != nil {
		_ = s.Reset()
		return nil, err
	}
	return s, nil
}

// cardStore takes addresses from the circle's signed cards, and from nowhere else.
type cardStore struct {
	peerstore.Peerstore
	host tableHost
}

func (cardStore) AddAddrs(peer.ID, []ma.Multiaddr, time.Duration) {}

func (s cardStore) Addrs(id peer.ID) []ma.Multiaddr {
	// The DHT drops a peer that has no address. One will do, as everyone has the cards.
	addrs := cardAddrs(s.host.node.membership.PeerRecord(id, s.host.table.circle.ID))
	return addrs[:min(len(addrs), 1)]
}

func (s cardStore) PeerInfo(id peer.ID) peer.AddrInfo {
	return peer.AddrInfo{ID: id, Addrs: s.Addrs(id)}
}
