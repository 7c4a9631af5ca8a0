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
)

// reservation is this machine's slot at a relay.
type reservation struct {
	conn    p2p.Conn
	asked   time.Time
	granted atomic.Bool
}

// relays is this machine's relay for others, and its reservations at theirs.
type relays struct {
	host    *stack
	links   *links
	service *relay.Relay
	held    map[peer.ID]*reservation
}

func (rs *relays) serve() (err error) {
	rs.service, err = relay.New(membersHost{rs.host, rs.links}, relay.WithACL(rs), relay.WithResources(relay.Resources{
		ReservationTTL: reservationLifetime, MaxCircuits: maxRelayCircuits, BufferSize: 32 << 10,
		MaxReservations: maxRelayClients, MaxReservationsPerIP: maxRelayClients, MaxReservationsPerASN: maxRelayClients,
	}))
	return err
}

func (rs *relays) AllowReserve(id peer.ID, _ ma.Multiaddr) bool { return rs.host.membership.Knows(id) }

// AllowConnect relays within a circle, and never from one to another.
func (rs *relays) AllowConnect(from peer.ID, _ ma.Multiaddr, to peer.ID) bool {
	return len(rs.host.membership.Common(from, to)) > 0
}

// relayCandidates lists the members that are directly connected and open to dials from other networks.
func (ls *links) relayCandidates(circleID string) []peer.ID {
	return slices.DeleteFunc(ls.online(circleID), func(id peer.ID) bool {
		return !ls.host.membership.PeerRecord(id, circleID).Reachable || !slices.ContainsFunc(ls.host.Network().ConnsToPeer(id), direct)
	})
}

// update keeps reservations with a few members of each circle, and returns those granted.
func (rs *relays) update(circles map[string][]circle.Member) map[string][]peer.ID {
	held, granted := rs.held, map[string][]peer.ID{}
	rs.held = map[peer.ID]*reservation{}
	for circleID := range circles {
		candidates := rs.links.relayCandidates(circleID)
		// One on the internet serves more members than one inside a campus. Otherwise, don't change.
		rank := func(id peer.ID) (rank int) {
			if !slices.ContainsFunc(rs.host.Network().ConnsToPeer(id), func(conn p2p.Conn) bool { return direct(conn) && public(conn.RemoteMultiaddr()) }) {
				rank += 2
			}
			if held[id] == nil || !held[id].granted.Load() {
				rank++
			}
			return rank
		}
		slices.SortStableFunc(candidates, func(a, b peer.ID) int { return cmp.Compare(rank(a), rank(b)) })
		for _, id := range candidates[:min(len(candidates), circle.MaxPeerRelays)] {
			r := cmp.Or(rs.held[id], held[id])
			if r == nil || r.conn.IsClosed() || (!r.granted.Load() && time.Since(r.asked) > dialTimeout) {
				r = rs.reserve(id)
			}
			if r == nil {
				continue
			}
			if rs.held[id] = r; r.granted.Load() {
				granted[circleID] = append(granted[circleID], id)
			}
		}
		slices.Sort(granted[circleID])
	}
	return granted
}

func (rs *relays) reserve(id peer.ID) *reservation {
	conns := rs.host.Network().ConnsToPeer(id)
	at := slices.IndexFunc(conns, direct)
	if at < 0 {
		return nil
	}
	r := &reservation{conn: conns[at], asked: time.Now()}
	rs.host.tasks.run(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		if _, err := client.Reserve(ctx, rs.host, peer.AddrInfo{ID: id}); err != nil {
			rs.host.log.Debug("no reservation at the relay", "peer", id, "error", err)
			return
		}
		r.granted.Store(true)
		wake.Nudge(rs.host.wake)
	})
	return r
}
