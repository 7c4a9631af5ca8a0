// Package network connects the members of a machine's circles, over go-libp2p.
package network

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	p2p "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"zing/agent/circle"
	"zing/gridlet/wake"
)

// Stream is a two-way channel to a member.
type Stream = p2p.Stream

// ListenEverywhere, as the only entry of Config.Listen, brings back the default addresses.
const ListenEverywhere = "all"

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
	Providers Providers
	Invites   Invites

	membership *circle.Membership
	log        *slog.Logger
	host       *stack
	protocols  []protocol.ID
	// local means that the Node keeps to loopback.
	local bool

	ctx   context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup
	// wake asks for a round of upkeep.
	wake chan struct{}

	// turn is held through a round of upkeep, and guards reach.
	turn  sync.Mutex
	reach reach

	mu     sync.Mutex
	closed bool
	links  map[peer.ID]*link
	tables map[string]*table
	offers []string
	// offerSets are the parts of offers, by name.
	offerSets map[string][]string
	arrivals  map[*arrivals]struct{}
	subnets   subnets
	// reachable is what this machine's cards say in PeerRecord.Reachable.
	reachable bool
	// progress fires whenever a dial ends, a connection opens or a member comes online.
	progress wake.Broadcast
	started  time.Time
}

// Start connects to the circles' members in the background. With no circle and no
// Listen, it opens no socket until Invite or Join. The Node runs until Close.
func Start(ctx context.Context, config Config) (*Node, error) {
	n := &Node{
		membership: config.Membership, log: config.Log, protocols: protocol.ConvertFromStrings(config.Protocols), wake: make(chan struct{}, 1), started: time.Now(),
		links: map[peer.ID]*link{}, tables: map[string]*table{}, arrivals: map[*arrivals]struct{}{},
	}
	n.Providers, n.Invites = Providers{n}, Invites{n}
	if n.log == nil {
		n.log = slog.New(slog.DiscardHandler)
	}
	if err := n.chooseListeners(config.Listen); err != nil {
		return nil, err
	}
	var err error
	if n.host, err = n.buildStack(); err != nil {
		return nil, err
	}
	n.ctx, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	if err := n.serve(config); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) serve(config Config) error {
	n.host.Network().Notify(&p2p.NotifyBundle{ConnectedF: n.connOpened, DisconnectedF: n.connClosed})
	n.handleAnyone(joinProtocol, n.answerJoin)
	n.handleAnyone(circleProtocol, n.answerExchange)
	n.Handle(lookupProtocol, n.answerLookup)
	if err := n.startReach(); err != nil {
		return err
	}
	if listenAnyway := len(config.Listen) > 0; listenAnyway || len(n.membership.Circles()) > 0 {
		release, err := n.listen()
		if err != nil && !config.Transient {
			return err
		}
		if err == nil && !listenAnyway {
			release()
		}
	}
	changed := n.membership.Changed()
	pause := n.upkeep()
	n.spawn(func() { n.keepUp(changed, pause) })
	return nil
}

// Close hangs up on everyone and waits for the Node's own goroutines.
func (n *Node) Close() error {
	n.mu.Lock()
	n.closed = true
	n.mu.Unlock()
	n.stop()
	n.turn.Lock()
	n.reach.close()
	n.turn.Unlock()
	err := n.host.Close()
	n.tasks.Wait()
	return err
}

// spawn runs a task that Close waits for, unless Close has begun. The caller does not hold n.mu.
func (n *Node) spawn(task func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.spawnLocked(task)
}

func (n *Node) spawnLocked(task func()) {
	if !n.closed {
		n.tasks.Go(task)
	}
}
