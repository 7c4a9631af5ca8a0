package network

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/gridlet/wake"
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
	for _, c := range n.membership.Circles() {
		for _, member := range n.membership.Members(c.ID) {
			found[member.ID] = n.describe(member.ID)
		}
	}
	peers := slices.AppendSeq([]Peer{}, maps.Values(found))
	slices.SortFunc(peers, func(a, b Peer) int { return cmp.Compare(a.Name, b.Name) })
	return peers
}

func (n *Node) describe(id peer.ID) Peer {
	p := Peer{ID: id, Name: n.membership.Name(id)}
	n.mu.Lock()
	if l := n.links[id]; l != nil {
		p.Online = l.online
		p.Version, _ = errors.AsType[*VersionError](l.problem)
	}
	n.mu.Unlock()
	if conns := n.host.Network().ConnsToPeer(id); p.Online && len(conns) > 0 {
		best := conns[max(0, slices.IndexFunc(conns, direct))]
		p.Address, p.Relayed = best.RemoteMultiaddr().String(), !direct(best)
		p.Version, _ = errors.AsType[*VersionError](n.CheckVersion(id))
	}
	return p
}

// Survey waits a moment to learn who is online: for the first dials after a start, and for
// dials to the members of large circles that are not kept connected.
func (n *Node) Survey(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	n.Settled(ctx)
	var ids []peer.ID
	for _, c := range n.membership.Circles() {
		if members := n.membership.Members(c.ID); len(members) > meshSize {
			ids = append(ids, memberIDs(members)...)
		}
	}
	eachAtOnce(ids, func(id peer.ID) error { return n.Connect(ctx, id) })
}

// eachAtOnce returns the peers for which the call succeeded, in their order.
func eachAtOnce(ids []peer.ID, call func(peer.ID) error) []peer.ID {
	done := make([]peer.ID, len(ids))
	var calls sync.WaitGroup
	for i, id := range ids {
		calls.Go(func() {
			if call(id) == nil {
				done[i] = id
			}
		})
	}
	calls.Wait()
	return slices.DeleteFunc(done, func(id peer.ID) bool { return id == "" })
}

// Connected lists the members of a circle that are online now and need no dial.
func (n *Node) Connected(circleID string) []peer.ID {
	n.mu.Lock()
	defer n.mu.Unlock()
	var ids []peer.ID
	for id, l := range n.links {
		if l.online && n.membership.Shares(id, circleID) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// Acquainted says whether two members are in a circle together, and so may be told of each other.
func (n *Node) Acquainted(a, b peer.ID) bool { return len(n.membership.Common(a, b)) > 0 }

// arrivals holds the members that one listener has yet to hear of. n.mu guards it.
type arrivals struct {
	unheard []peer.ID
	more    chan struct{}
}

func (a *arrivals) add(id peer.ID) {
	if !slices.Contains(a.unheard, id) {
		a.unheard = append(a.unheard, id)
	}
	wake.Nudge(a.more)
}

// Arrivals streams the members that come online from now on, and closes when ctx ends.
// A slow reader misses none and holds nothing up.
func (n *Node) Arrivals(ctx context.Context) <-chan peer.ID {
	listener := &arrivals{more: make(chan struct{}, 1)}
	n.mu.Lock()
	n.arrivals[listener] = struct{}{}
	n.mu.Unlock()
	return n.stream(ctx, func(ctx context.Context, emit func(peer.ID)) {
		for ctx.Err() == nil {
			n.mu.Lock()
			unheard := listener.unheard
			listener.unheard = nil
			n.mu.Unlock()
			for _, id := range unheard {
				emit(id)
			}
			select {
			case <-listener.more:
			case <-ctx.Done():
			}
		}
		n.mu.Lock()
		delete(n.arrivals, listener)
		n.mu.Unlock()
	})
}

// stream runs produce until it returns, ctx ends or the Node closes.
func (n *Node) stream(ctx context.Context, produce func(context.Context, func(peer.ID))) <-chan peer.ID {
	ids := make(chan peer.ID)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		close(ids)
	}
	n.spawnLocked(func() {
		defer close(ids)
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(n.ctx, cancel)()
		produce(ctx, func(id peer.ID) {
			select {
			case ids <- id:
			case <-ctx.Done():
			}
		})
	})
	return ids
}
