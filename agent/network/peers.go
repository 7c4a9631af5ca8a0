package network

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
)

// Peer is another member of one of this machine's circles.
type Peer struct {
	ID     peer.ID
	Name   string
	Online bool
	// Address is the far end of the connection, or the relay that carries it.
	Address string
	Relayed bool
	// Version is set if its Zing can't work with this one.
	Version *VersionError
}

// Peers lists the other members by name. In a large circle, call Survey first to learn who is online.
func (n *Node) Peers() []Peer {
	found := map[peer.ID]Peer{}
	for _, c := range n.host.membership.Circles() {
		for _, id := range memberIDs(n.host.membership.Members(c.ID)) {
			l := n.links.get(id)
			p := Peer{ID: id, Name: n.host.membership.Name(id), Online: l.online}
			if conns := n.host.Network().ConnsToPeer(id); p.Online && len(conns) > 0 {
				best := conns[max(0, slices.IndexFunc(conns, direct))]
				p.Address, p.Relayed = best.RemoteMultiaddr().String(), !direct(best)
				l.problem = n.host.compareVersions(id, slices.Concat(n.protocols, n.host.Mux().Protocols())...)
			}
			p.Version, _ = errors.AsType[*VersionError](l.problem)
			found[id] = p
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Peer) int { return cmp.Compare(a.Name, b.Name) })
}

// Survey waits a moment to learn who is online: for the first dials after a start, and for
// dials to the members of large circles that are not kept connected.
func (n *Node) Survey(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	n.Settled(ctx)
	var ids []peer.ID
	for _, c := range n.host.membership.Circles() {
		if members := n.host.membership.Members(c.ID); len(members) > meshSize {
			ids = append(ids, memberIDs(members)...)
		}
	}
	inParallel(ids, func(id peer.ID) error { return n.Connect(ctx, id) })
}

// Connect returns once a member is online, or a fresh attempt to reach it has failed.
func (n *Node) Connect(ctx context.Context, id peer.ID) error { return n.links.connect(ctx, id) }

// Connected lists the members of a circle that are online now and need no dial.
func (n *Node) Connected(circleID string) []peer.ID { return n.links.online(circleID) }

// Settled returns once the dials made at the start have ended, or ctx has. When one has
// succeeded, it gives the rest as long again, since those of offline members take seconds.
func (n *Node) Settled(ctx context.Context) { n.links.settled(ctx) }

// Arrivals streams the members that come online from now on, and closes when ctx ends.
// A slow reader misses none and holds nothing up.
func (n *Node) Arrivals(ctx context.Context) <-chan peer.ID { return n.links.watchArrivals(ctx) }

// Acquainted says whether two members are in a circle together, and so may be told of each other.
func (n *Node) Acquainted(a, b peer.ID) bool { return len(n.host.membership.Common(a, b)) > 0 }
