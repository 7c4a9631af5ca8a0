package network

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/circle"
	"zing/agent/wire"
)

// An exchange is the handshake between members. It leaves both sides with the same records of one circle:
// a hello, its answer and, if they differ, a batch each way.
const circleProtocol = "/zing/circle/1"

const (
	exchangeTimeout = 30 * time.Second
	maxHelloSize    = 256 << 10
	maxBatchSize    = 32 << 20
	// gossipFanout members hear of a change in a large circle, and pass it on. Once it is quiet, all neighbours do.
	gossipFanout  = 2
	maxBatchDelay = 5 * time.Second
	// auditPeriod is how often records are compared with a neighbour's in case an exchange failed.
	auditPeriod = time.Minute
)

var errRefused = errors.New("does not count this machine as a member")

// list refuses more items than a circle can hold before it makes room for them:
// an item can take one byte to send and fifty to keep.
type list[T any] []T

func (l *list[T]) UnmarshalCBOR(data []byte) error {
	bounded, err := cbor.DecOptions{MaxArrayElements: 2 * circle.MaxRecords}.DecMode()
	if err != nil {
		return err
	}
	return bounded.Unmarshal(data, (*[]T)(l))
}

type hello struct {
	Circle string
	Proof  list[circle.Signed]
	Digest circle.Digest
	// Alone means that the sender has no other connection to this machine.
	Alone bool
}

type helloAnswer struct {
	Welcome bool
	// Removal shows that one of the two has been removed.
	Removal list[circle.Signed] `cbor:"Farewell"`
	Differs bool
	Digest  circle.Digest `cbor:",omitzero"`
	Held    list[circle.Hash]
}

type batch struct {
	Records list[circle.Signed]
	Wanted  list[circle.Hash]
}

// gossip keeps the members' records of each circle the same.
type gossip struct {
	host       *stack
	links      *links
	membership *circle.Membership
	loops      map[string]context.CancelFunc

	mu sync.Mutex
	// due holds the exchanges under way, and whether another must follow.
	due map[recipient]bool
}

type recipient struct {
	id     peer.ID
	circle string
}

func (g *gossip) exchange(ctx context.Context, id peer.ID, circleID string) error {
	s, err := g.host.openStream(ctx, id, circleProtocol)
	if err != nil {
		return err
	}
	welcome, offered := false, g.membership.Digest(circleID)
	err = converse(ctx, s, func() error {
		alone := len(g.host.Network().ConnsToPeer(id)) == 1
		if err := wire.Write(s, hello{circleID, g.membership.Proof(circleID, g.membership.Self()), offered, alone}); err != nil {
			return err
		}
		answer, err := wire.Read[helloAnswer](s, maxBatchSize)
		if welcome = answer.Welcome; err != nil {
			return err
		} else if !answer.Differs {
			return g.membership.Merge(circleID, id, answer.Removal)
		}
		held := make(map[circle.Hash]bool, len(answer.Held))
		for _, hash := range answer.Held {
			held[hash] = true
		}
		news := slices.DeleteFunc(g.membership.Differing(circleID, answer.Digest), func(hash circle.Hash) bool { return held[hash] })
		if err := wire.Write(s, batch{g.membership.Records(circleID, news), g.membership.Missing(circleID, answer.Held)}); err != nil {
			return err
		}
		reply, err := wire.Read[batch](s, maxBatchSize)
		if err != nil {
			return err
		}
		return g.membership.Merge(circleID, id, reply.Records)
	})
	if err != nil {
		return fmt.Errorf("handshake with %s: %w", g.membership.Name(id), err)
	}
	if !welcome || !g.membership.Shares(id, circleID) {
		return fmt.Errorf("%s %w", g.membership.Name(id), errRefused)
	}
	g.links.verified(id, circleID, offered)
	return nil
}

func (g *gossip) answer(s Stream) {
	id := s.Conn().RemotePeer()
	err := converse(g.host.tasks.ctx, s, func() error {
		request, err := wire.Read[hello](s, maxHelloSize)
		if err != nil {
			return err
		}
		circleID := request.Circle
		// An unknown circle and a bad proof get the same answer as a stranger does.
		_ = g.membership.Merge(circleID, id, request.Proof)
		if !g.membership.Shares(id, circleID) {
			return wire.Write(s, helloAnswer{Removal: g.membership.RemovalProof(circleID, id)})
		}
		if request.Alone {
			g.links.dropDeadConns(s.Conn())
		}
		answer := helloAnswer{Welcome: true}
		if mine := g.membership.Digest(circleID); mine != request.Digest {
			answer.Differs, answer.Digest, answer.Held = true, mine, g.membership.Differing(circleID, request.Digest)
		} else {
			g.links.verified(id, circleID, request.Digest)
		}
		if err := wire.Write(s, answer); err != nil || !answer.Differs {
			return err
		}
		theirs, err := wire.Read[batch](s, maxBatchSize)
		if err != nil {
			return err
		}
		if err := g.membership.Merge(circleID, id, theirs.Records); err != nil {
			return err
		}
		if g.membership.Shares(id, circleID) {
			g.links.verified(id, circleID, request.Digest)
		}
		return wire.Write(s, batch{Records: g.membership.Records(circleID, theirs.Wanted)})
	})
	if err != nil {
		g.host.log.Debug("exchange failed", "peer", id, "error", err)
	}
}

// update runs a loop for each circle, and ends those of circles that were left. Only upkeep calls it.
func (g *gossip) update(circles map[string][]circle.Member) {
	for id := range circles {
		if g.loops[id] == nil {
			var ctx context.Context
			ctx, g.loops[id] = context.WithCancel(g.host.tasks.ctx)
			g.host.tasks.run(func(context.Context) { g.loop(ctx, id) })
		}
	}
	for id, stop := range g.loops {
		if _, member := circles[id]; !member {
			stop()
			delete(g.loops, id)
		}
	}
}

// loop passes on changes to a circle's records until ctx ends.
//
// A lone change goes out at once. Those that follow it are batched for longer the larger the
// circle is, since every member handles each round. Only a removal never waits.
func (g *gossip) loop(ctx context.Context, circleID string) {
	audit := time.NewTicker(auditPeriod)
	defer audit.Stop()
	var pushed circle.Digest
	var batching, quiet <-chan time.Time
	removals := g.membership.RemovalCount(circleID)
	for {
		changed, now := g.membership.Changed(), g.membership.RemovalCount(circleID)
		if now != removals || (batching == nil && g.membership.Digest(circleID) != pushed) {
			size, fanout := len(g.membership.Members(circleID)), gossipFanout
			if size <= meshSize || now != removals {
				fanout = math.MaxInt
			}
			pushed, removals = g.membership.Digest(circleID), now
			g.push(circleID, fanout, false)
			pause := min(time.Duration(size*size)*time.Millisecond/2, maxBatchDelay)
			batching, quiet = time.After(pause), time.After(2*pause+time.Second)
		}
		select {
		case <-changed:
		case <-batching:
			batching = nil
		case <-quiet:
			g.push(circleID, math.MaxInt, false)
		case <-audit.C:
			g.push(circleID, 1, true)
		case <-ctx.Done():
			return
		}
	}
}

// push starts exchanges with so many random online members: any, or those that may lack something.
func (g *gossip) push(circleID string, fanout int, evenIfSynced bool) {
	digest := g.membership.Digest(circleID)
	ids := g.links.where(func(id peer.ID, l *link) bool {
		return l.online && g.membership.Shares(id, circleID) && (evenIfSynced || l.synced[circleID] != digest)
	})
	rand.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, id := range ids[:min(len(ids), fanout)] {
		to := recipient{id, circleID}
		_, busy := g.due[to]
		if g.due[to] = true; !busy {
			g.host.tasks.run(func(ctx context.Context) { g.drain(ctx, to) })
		}
	}
}

// drain runs exchanges with one member until none is due.
func (g *gossip) drain(ctx context.Context, to recipient) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.due[to] {
		g.due[to] = false
		g.mu.Unlock()
		if err := g.exchange(ctx, to.id, to.circle); err != nil {
			g.host.log.Debug("exchange failed", "peer", to.id, "error", err)
		}
		g.mu.Lock()
	}
	delete(g.due, to)
}

// pushNow exchanges records with the members, and returns those that took part in time.
func (g *gossip) pushNow(ctx context.Context, circleID string, members []peer.ID) []peer.ID {
	ctx, cancel := context.WithTimeout(ctx, 4*time.Second)
	defer cancel()
	return inParallel(members, func(id peer.ID) error { return g.exchange(ctx, id, circleID) })
}
