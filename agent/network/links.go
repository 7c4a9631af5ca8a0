package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	p2p "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	ma "github.com/multiformats/go-multiaddr"

	"zing/agent/circle"
	"zing/gridlet/wake"
)

const (
	dialTimeout = 8 * time.Second
	firstRetry  = 100 * time.Millisecond
	lastRetry   = 30 * time.Second
)

var errOffline = errors.New("is offline or out of reach")

// link is what the Node knows of its contact with one peer. n.mu guards it.
type link struct {
	// online means connected, and greeted: each side has shown the other that it is a member.
	online bool
	// circles are those shared with the peer when it was last online.
	circles []circle.Info
	// agreed holds, for each circle, the digest of records that the peer is known to hold.
	agreed map[string]circle.Digest
	// telling holds the circles of which an exchange is under way, and whether another is due.
	telling map[string]bool

	// attempts counts the dials begun, and ended those that are over.
	attempts, ended int
	failures        int
	problem         error
	retry           time.Time
	// tried sums up the cards behind the last dial. A new card is worth a dial at once.
	tried uint64
	// dialled is when any packet last went out to open a connection.
	dialled time.Time
	// used is when a stream was last asked for, by either side.
	used time.Time
}

func (l *link) dials() int { return l.attempts - l.ended }

// link needs n.mu.
func (n *Node) link(id peer.ID) *link {
	if n.links[id] == nil {
		n.links[id] = &link{agreed: map[string]circle.Digest{}, telling: map[string]bool{}}
	}
	return n.links[id]
}

// Connect returns once a member is online, or a fresh attempt to reach it has failed.
func (n *Node) Connect(ctx context.Context, id peer.ID) error {
	if id == n.membership.Self() || !n.membership.Knows(id) {
		return fmt.Errorf("%s is not another member of this machine's circles", n.membership.Name(id))
	}
	n.mu.Lock()
	l := n.link(id)
	l.used = time.Now()
	if !l.online {
		n.dial(id, l)
	}
	for attempt := l.attempts; !l.online; {
		problem, progress, over := l.problem, n.progress.Next(), l.ended >= attempt
		n.mu.Unlock()
		if over {
			return cmp.Or(problem, fmt.Errorf("%s %w", n.membership.Name(id), errOffline))
		}
		select {
		case <-progress:
		case <-ctx.Done():
			return fmt.Errorf("%s %w: %w", n.membership.Name(id), errOffline, ctx.Err())
		}
		n.mu.Lock()
	}
	n.mu.Unlock()
	return nil
}

// dial starts an attempt to bring a member online. Attempts may overlap: the swarm merges them. It needs n.mu.
func (n *Node) dial(id peer.ID, l *link) {
	if n.closed || l.dials() > 2 {
		return
	}
	l.attempts++
	n.spawnLocked(func() {
		err := n.greet(id)
		n.mu.Lock()
		defer n.mu.Unlock()
		l.ended++
		if err != nil && !l.online {
			n.log.Debug("dial failed", "peer", id, "error", err)
			l.problem = err
			l.failures++
			pause := min(firstRetry<<min(l.failures, 16), lastRetry)
			l.retry = time.Now().Add(pause/2 + rand.N(pause/2))
		}
		n.noteProgress()
	})
}

func (n *Node) greet(id peer.ID) error {
	ctx, cancel := context.WithTimeout(n.ctx, 2*dialTimeout)
	defer cancel()
	if err := n.dialAt(ctx, id, n.routesTo(id)); err != nil {
		n.log.Debug("no connection", "peer", id, "error", err)
		return fmt.Errorf("%s %w", n.membership.Name(id), errOffline)
	}
	err := fmt.Errorf("%s is no longer a member", n.membership.Name(id))
	for _, shared := range n.membership.Common(id) {
		err = n.exchange(ctx, id, shared.ID)
	}
	return err
}

// dialAt opens a connection. The Node paces its own retries, so the swarm's pauses are lifted.
func (n *Node) dialAt(ctx context.Context, id peer.ID, addrs []ma.Multiaddr) error {
	n.expectAt(id, addrs)
	return n.host.Connect(ctx, peer.AddrInfo{ID: id})
}

func (n *Node) expectAt(id peer.ID, addrs []ma.Multiaddr) {
	n.host.Peerstore().AddAddrs(id, addrs, peerstore.TempAddrTTL)
	n.host.swarm.Backoff().Clear(id)
}

// routesTo lists the addresses on a member's cards, and the ways through its relays.
func (n *Node) routesTo(id peer.ID) []ma.Multiaddr {
	var routes []ma.Multiaddr
	for _, shared := range n.membership.Common(id) {
		card := n.membership.PeerRecord(id, shared.ID)
		routes = append(routes, cardAddrs(card)...)
		for _, relay := range card.Relays {
			route, err := ma.NewMultiaddr("/p2p/" + relay.String() + "/p2p-circuit")
			if err == nil && relay != n.membership.Self() && n.membership.Shares(relay, shared.ID) {
				n.expectAt(relay, cardAddrs(n.membership.PeerRecord(relay, shared.ID)))
				routes = append(routes, route)
			}
		}
	}
	return routes
}

func cardAddrs(card circle.PeerRecord) []ma.Multiaddr {
	var addrs []ma.Multiaddr
	for _, raw := range card.Addrs {
		if addr, err := ma.NewMultiaddrBytes(raw); err == nil && addrPort(addr).IsValid() && !relayed(addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// greeted records an exchange that found both sides to be members.
func (n *Node) greeted(id peer.ID, circleID string, held circle.Digest) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.link(id)
	l.agreed[circleID] = held
	if n.host.Network().Connectedness(id) != p2p.Connected {
		return
	}
	if t := n.tables[circleID]; t != nil {
		t.add(id)
	}
	known := slices.ContainsFunc(l.circles, func(c circle.Info) bool { return c.ID == circleID })
	if l.online && known {
		return
	}
	l.online, l.circles, l.failures, l.problem = true, n.membership.Common(id), 0, nil
	n.reviewRecords(l)
	for listener := range n.arrivals {
		listener.add(id)
	}
	n.noteProgress()
}

func (n *Node) noteProgress() {
	n.progress.Fire()
	wake.Nudge(n.wake)
}

func (n *Node) connOpened(_ p2p.Network, conn p2p.Conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	// A dial of ours opens the NAT for the other side's, so only an unasked one proves anything.
	unasked := conn.Stat().Direction == p2p.DirInbound && time.Since(n.link(conn.RemotePeer()).dialled) > natMemory
	if unasked && !relayed(conn.RemoteMultiaddr()) && !n.subnets.contain(conn.RemoteMultiaddr()) {
		n.reachable = true
	}
	n.noteProgress()
}

func (n *Node) connClosed(_ p2p.Network, conn p2p.Conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	id := conn.RemotePeer()
	if l := n.links[id]; l != nil && l.online && n.host.Network().Connectedness(id) != p2p.Connected {
		l.online = false
		l.retry = time.Now().Add(firstRetry/2 + rand.N(firstRetry))
		clear(l.agreed)
		n.reviewRecords(l)
	}
	wake.Nudge(n.wake)
}

// reviewRecords follows a member's coming or going, which moves provider records in a small circle. It needs n.mu.
func (n *Node) reviewRecords(l *link) {
	for _, c := range l.circles {
		if t := n.tables[c.ID]; t != nil {
			wake.Nudge(t.stale)
		}
	}
}

// Settled returns once the dials made at the start have ended, or ctx has. When one has
// succeeded, it gives the rest as long again, since those of offline members take seconds.
func (n *Node) Settled(ctx context.Context) {
	const leastGrace = 50 * time.Millisecond
	var grace <-chan time.Time
	for {
		var dialling, online bool
		n.mu.Lock()
		for _, l := range n.links {
			dialling = dialling || (l.dials() > 0 && l.failures == 0 && !l.online)
			online = online || l.online
		}
		progress := n.progress.Next()
		n.mu.Unlock()
		age := time.Since(n.started)
		if !dialling || age > dialTimeout {
			return
		}
		if online && grace == nil {
			grace = time.After(min(max(leastGrace, age), time.Second))
		}
		select {
		case <-progress:
		case <-grace:
			return
		case <-ctx.Done():
			return
		}
	}
}
