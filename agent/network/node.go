// Package network connects the members of a machine's circles, over go-libp2p.
package network

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	p2p "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"zing/agent/circle"
	"zing/gridlet/wake"
)

// Stream is a two-way channel to a member.
type Stream = p2p.Stream

const upkeepPeriod = 5 * time.Second

// Config says how to start a Node.
type Config struct {
	Membership *circle.Membership
	// Listen holds multiaddrs. Empty means those last given, and at first every interface.
	Listen []string
	// Transient marks a node that lasts for one command. If it can't listen, it only dials.
	Transient bool
	// Protocols are those that the machine speaks to others, whether or not it serves them too.
	Protocols []string
	Log       *slog.Logger
}

// Node is this machine's end of the network. It is safe for concurrent use.
type Node struct {
	Providers *Providers
	Invites   *Invites

	host      *stack
	links     *links
	gossip    *gossip
	protocols []protocol.ID
	pairing   atomic.Pointer[Pairing]

	// mu is held through a round of upkeep, and guards the parts below it.
	mu       sync.Mutex
	sockets  *sockets
	nat      *nat
	topology *topology
}

// Start connects to the circles' members in the background. With no circle and no
// Listen, it opens no socket until an invite is made or used. The Node runs until Close.
func Start(ctx context.Context, config Config) (*Node, error) {
	addrs, err := listenAddrs(config.Membership, config.Listen)
	if err != nil {
		return nil, err
	}
	host := &stack{membership: config.Membership, log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)), wake: make(chan struct{}, 1)}
	links := &links{host: host, started: time.Now(), byPeer: map[peer.ID]*link{}}
	if err := host.start(ctx, addrs, gater{links}); err != nil {
		return nil, err
	}
	n := &Node{
		host: host, links: links,
		Providers: &Providers{host: host, links: links, offers: map[string][]string{}, tables: map[string]*table{}},
		gossip:    &gossip{host: host, links: links, membership: host.membership, loops: map[string]context.CancelFunc{}, due: map[recipient]bool{}},
		sockets:   &sockets{host: host, addrs: addrs}, topology: &topology{self: host.ID()},
		nat:       &nat{host: host, links: links, relays: &relays{host: host, links: links}, published: map[string]bool{}},
		protocols: protocol.ConvertFromStrings(config.Protocols),
	}
	n.Invites = &Invites{n, host}
	if err := n.serve(config); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) serve(config Config) error {
	n.links.handshake, n.links.onChange = n.gossip.exchange, n.Providers.linkChanged
	n.host.Network().Notify(&p2p.NotifyBundle{ConnectedF: n.nat.connOpened, DisconnectedF: n.links.connClosed})
	n.host.handleAnyone(joinProtocol, n.Invites.answer)
	n.host.handleAnyone(circleProtocol, n.gossip.answer)
	n.Handle(lookupProtocol, n.Providers.answer)
	if err := n.nat.start(); err != nil {
		return err
	}
	if listenAnyway := len(config.Listen) > 0; listenAnyway || len(n.host.membership.Circles()) > 0 {
		release, err := n.listen()
		if err != nil && !config.Transient {
			return err
		}
		if err == nil && !listenAnyway {
			release()
		}
	}
	changed := n.host.membership.Changed()
	timer := time.NewTimer(n.upkeep())
	n.host.tasks.run(func(ctx context.Context) {
		for {
			select {
			case <-changed:
			case <-n.host.wake:
			case <-timer.C:
			case <-ctx.Done():
				return
			}
			changed = n.host.membership.Changed()
			began := time.Now()
			timer.Reset(n.upkeep())
			// However fast events come, upkeep takes a small share of the time.
			wake.Sleep(ctx, min(10*time.Since(began), 100*time.Millisecond))
		}
	})
	return nil
}

// upkeep brings every part in line with the membership, and says when it is next due.
func (n *Node) upkeep() time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.host.tasks.ctx.Err() != nil {
		return upkeepPeriod
	}
	circles := n.host.membership.Circles()
	members, digests := map[string][]circle.Member{}, map[string]circle.Digest{}
	for _, c := range circles {
		digests[c.ID], members[c.ID] = n.host.membership.Digest(c.ID), n.host.membership.Members(c.ID)
	}
	// A new peer record draws provider records, so the DHT for them comes first.
	n.Providers.update(circles)
	n.gossip.update(members)
	if n.sockets.open && len(circles) == 0 && n.sockets.holds == 0 {
		n.nat.leaveNetwork()
		n.sockets.close()
	}
	if n.sockets.open && n.nat.update(members) {
		// A peer that gave a connection up meanwhile says so as soon as it is spoken to.
		for _, c := range circles {
			n.gossip.push(c.ID, math.MaxInt, true)
		}
	}
	n.topology.update(members, digests)
	wanted, pause := n.links.dialNeighbours(members, n.topology)
	n.links.prune(func(id peer.ID) bool { return wanted[id] || n.nat.relays.held[id] != nil })
	return pause
}

// listen keeps the sockets open until release is called, and after that while the machine is in a circle.
func (n *Node) listen() (release func(), err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.sockets.holds--
		wake.Nudge(n.host.wake)
	}, n.sockets.hold()
}

// Close closes all connections and waits for the Node's own goroutines.
func (n *Node) Close() error {
	n.host.tasks.cancel()
	n.mu.Lock()
	n.nat.close()
	n.mu.Unlock()
	return n.host.close()
}

// Handle serves a protocol, such as "/zing/blobs/1", to members only. The last element of
// its name is its version. The handler closes the stream, which is reset if the member is removed.
func (n *Node) Handle(name string, handler func(Stream)) {
	n.Host().SetStreamHandler(protocol.ID(name), handler)
}

// Open starts a stream to a member, and dials it if need be. ctx bounds only the opening.
func (n *Node) Open(ctx context.Context, id peer.ID, name string) (Stream, error) {
	if err := n.links.connect(ctx, id); err != nil {
		return nil, err
	}
	n.links.awaitDirect(ctx, id)
	return n.host.openStream(ctx, id, protocol.ID(name))
}

// Remove takes a member, or this machine, out of a circle, and says how many others were
// online to be told. The rest hear of it from those.
func (n *Node) Remove(ctx context.Context, circleID string, member peer.ID) (int, error) {
	n.Settled(ctx)
	if member == n.host.ID() {
		// Upkeep would close every connection before the others are told.
		n.mu.Lock()
		defer n.mu.Unlock()
	}
	others := slices.DeleteFunc(n.Connected(circleID), func(id peer.ID) bool { return id == member })
	if err := n.host.membership.Remove(circleID, member); err != nil {
		return 0, err
	}
	n.gossip.pushNow(ctx, circleID, others)
	return len(others), nil
}
