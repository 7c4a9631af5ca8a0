package network

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	p2p "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	"github.com/libp2p/go-libp2p/p2p/protocol/holepunch"
	ma "github.com/multiformats/go-multiaddr"

	"zing/agent/circle"
	"zing/gridlet/wake"
)

const (
	// A relay limits how many it serves, but neither the time nor the bytes: jobs need hours and gigabytes.
	maxRelayClients  = 1024
	maxRelayCircuits = 128
	// A reservation ends with its connection. An expiry date would trip over a wrong clock.
	reservationLifetime = 100 * 365 * 24 * time.Hour
	// punchPatience is how long a new stream waits for a direct connection to replace a fresh relayed one.
	punchPatience = 2 * time.Second
	maxPunchAddrs = 8
)

// reservation is this machine's place at a relay.
type reservation struct {
	conn    p2p.Conn
	asked   time.Time
	granted atomic.Bool
}

func (n *Node) startRelay() (err error) {
	n.reach.relay, err = relay.New(n.Host(), relay.WithACL(relayRule{n}), relay.WithResources(relay.Resources{
		ReservationTTL: reservationLifetime, MaxCircuits: maxRelayCircuits, BufferSize: 32 << 10,
		MaxReservations: maxRelayClients, MaxReservationsPerIP: maxRelayClients, MaxReservationsPerASN: maxRelayClients,
	}))
	return err
}

// relayRule relays within a circle, and never from one to another.
type relayRule struct{ *Node }

func (r relayRule) AllowReserve(id peer.ID, _ ma.Multiaddr) bool { return r.membership.Knows(id) }

func (r relayRule) AllowConnect(from peer.ID, _ ma.Multiaddr, to peer.ID) bool {
	return r.Acquainted(from, to)
}

// mayRelay says whether a member is directly connected and open to dials from other networks.
func (n *Node) mayRelay(id peer.ID, circleID string) bool {
	return n.membership.PeerRecord(id, circleID).Reachable && slices.ContainsFunc(n.host.Network().ConnsToPeer(id), direct)
}

// tendRelays keeps reservations with a few members of each circle, and returns those granted.
func (n *Node) tendRelays(circles map[string][]circle.Member) map[string][]peer.ID {
	held, granted := n.reach.relays, map[string][]peer.ID{}
	n.reach.relays = map[peer.ID]*reservation{}
	for circleID := range circles {
		candidates := slices.DeleteFunc(n.Connected(circleID), func(id peer.ID) bool { return !n.mayRelay(id, circleID) })
		// One on the internet serves more members than one inside a campus. Otherwise, don't change.
		rank := func(id peer.ID) (rank int) {
			if !slices.ContainsFunc(n.host.Network().ConnsToPeer(id), func(conn p2p.Conn) bool { return direct(conn) && public(conn.RemoteMultiaddr()) }) {
				rank += 2
			}
			if held[id] == nil || !held[id].granted.Load() {
				rank++
			}
			return rank
		}
		slices.SortStableFunc(candidates, func(a, b peer.ID) int { return cmp.Compare(rank(a), rank(b)) })
		for _, id := range candidates[:min(len(candidates), circle.MaxPeerRelays)] {
			r := cmp.Or(n.reach.relays[id], held[id])
			if r == nil || r.conn.IsClosed() || (!r.granted.Load() && time.Since(r.asked) > dialTimeout) {
				r = n.reserve(id)
			}
			if r == nil {
				continue
			}
			if n.reach.relays[id] = r; r.granted.Load() {
				granted[circleID] = append(granted[circleID], id)
			}
		}
		slices.Sort(granted[circleID])
	}
	return granted
}

func (n *Node) reserve(id peer.ID) *reservation {
	conns := n.host.Network().ConnsToPeer(id)
	at := slices.IndexFunc(conns, direct)
	if at < 0 {
		return nil
	}
	r := &reservation{conn: conns[at], asked: time.Now()}
	n.spawn(func() {
		ctx, cancel := context.WithTimeout(n.ctx, dialTimeout)
		defer cancel()
		if _, err := client.Reserve(ctx, n.host, peer.AddrInfo{ID: id}); err != nil {
			n.log.Debug("no place at the relay", "peer", id, "error", err)
			return
		}
		r.granted.Store(true)
		wake.Nudge(n.wake)
	})
	return r
}

// startPuncher starts hole punching once there is a public address to punch from. libp2p
// would poll for one, and miss the relayed connections that come in meanwhile.
func (n *Node) startPuncher() {
	if n.reach.puncher != nil || len(n.observedAddrs()) == 0 {
		return
	}
	addrs := func() []ma.Multiaddr {
		observed := n.observedAddrs()
		return observed[:min(len(observed), maxPunchAddrs)]
	}
	var err error
	n.reach.puncher, err = holepunch.NewService(n.Host(), n.host.IDService(), addrs, holepunch.DirectDialTimeout(3*time.Second))
	if err != nil {
		n.log.Warn("start hole punching", "error", err)
	}
}

// awaitPunch gives a hole punch a moment, because a stream stays on the connection that it starts on.
func (n *Node) awaitPunch(ctx context.Context, id peer.ID) {
	for {
		progress := n.progress.Next()
		conns := n.host.Network().ConnsToPeer(id)
		if len(conns) == 0 || slices.ContainsFunc(conns, direct) {
			return
		}
		select {
		case <-progress:
		case <-time.After(punchPatience - time.Since(conns[0].Stat().Opened)):
			return
		case <-ctx.Done():
			return
		}
	}
}
