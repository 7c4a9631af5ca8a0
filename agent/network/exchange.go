package network

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fxamacker/cbor/v2"
	p2p "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/circle"
	"zing/agent/wire"
)

// An exchange greets a member and leaves both sides with the same records of one circle:
// a hello, its answer and, if they differ, a batch each way.
const circleProtocol = "/zing/circle/1"

const (
	exchangeTimeout = 30 * time.Second
	maxHelloSize    = 256 << 10
	maxBatchSize    = 32 << 20
	// gossipFanout members hear of a change in a large circle, and pass it on. After a lull, all neighbours do.
	gossipFanout     = 2
	longestGathering = 5 * time.Second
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
	// Farewell shows that one of the two has been removed.
	Farewell list[circle.Signed]
	Differs  bool
	Digest   circle.Digest `cbor:",omitzero"`
	Held     list[circle.Hash]
}

type batch struct {
	Records list[circle.Signed]
	Wanted  list[circle.Hash]
}

func (n *Node) exchange(ctx context.Context, id peer.ID, circleID string) error {
	s, err := n.newStream(ctx, id, circleProtocol)
	if err != nil {
		return err
	}
	welcome, offered := false, n.membership.Digest(circleID)
	err = converse(ctx, s, exchangeTimeout, func() error {
		alone := len(n.host.Network().ConnsToPeer(id)) == 1
		if err := wire.Write(s, hello{circleID, n.membership.Proof(circleID, n.membership.Self()), offered, alone}); err != nil {
			return err
		}
		answer, err := wire.Read[helloAnswer](s, maxBatchSize)
		if welcome = answer.Welcome; err != nil {
			return err
		} else if !answer.Differs {
			return n.membership.Merge(circleID, id, answer.Farewell)
		}
		held := make(map[circle.Hash]bool, len(answer.Held))
		for _, hash := range answer.Held {
			held[hash] = true
		}
		news := slices.DeleteFunc(n.membership.Differing(circleID, answer.Digest), func(hash circle.Hash) bool { return held[hash] })
		if err := wire.Write(s, batch{n.membership.Records(circleID, news), n.membership.Missing(circleID, answer.Held)}); err != nil {
			return err
		}
		reply, err := wire.Read[batch](s, maxBatchSize)
		if err != nil {
			return err
		}
		return n.membership.Merge(circleID, id, reply.Records)
	})
	if err != nil {
		return fmt.Errorf("greet %s: %w", n.membership.Name(id), err)
	}
	if !welcome || !n.membership.Shares(id, circleID) {
		return fmt.Errorf("%s %w", n.membership.Name(id), errRefused)
	}
	n.greeted(id, circleID, offered)
	return nil
}

func (n *Node) answerExchange(s Stream) {
	id := s.Conn().RemotePeer()
	err := converse(n.ctx, s, exchangeTimeout, func() error {
		greeting, err := wire.Read[hello](s, maxHelloSize)
		if err != nil {
			return err
		}
		circleID := greeting.Circle
		// An unknown circle and a bad proof get the same answer as a stranger does.
		_ = n.membership.Merge(circleID, id, greeting.Proof)
		if !n.membership.Shares(id, circleID) {
			return wire.Write(s, helloAnswer{Farewell: n.membership.RemovalProof(circleID, id)})
		}
		if greeting.Alone {
			n.dropDeadConns(s.Conn())
		}
		answer := helloAnswer{Welcome: true}
		if mine := n.membership.Digest(circleID); mine != greeting.Digest {
			answer.Differs, answer.Digest, answer.Held = true, mine, n.membership.Differing(circleID, greeting.Digest)
		} else {
			n.greeted(id, circleID, greeting.Digest)
		}
		if err := wire.Write(s, answer); err != nil || !answer.Differs {
			return err
		}
		request, err := wire.Read[batch](s, maxBatchSize)
		if err != nil {
			return err
		}
		if err := n.membership.Merge(circleID, id, request.Records); err != nil {
			return err
		}
		if n.membership.Shares(id, circleID) {
			n.greeted(id, circleID, greeting.Digest)
		}
		return wire.Write(s, batch{Records: n.membership.Records(circleID, request.Wanted)})
	})
	if err != nil {
		n.log.Debug("exchange failed", "peer", id, "error", err)
	}
}

// dropDeadConns closes the connections that a peer lost without a word, by sleeping,
// crashing or moving to another network. New streams would otherwise go down them.
func (n *Node) dropDeadConns(live p2p.Conn) {
	const crossing = 2 * time.Second
	for _, conn := range n.host.Network().ConnsToPeer(live.RemotePeer()) {
		if live.Stat().Opened.Sub(conn.Stat().Opened) > crossing {
			_ = conn.Close()
			n.mu.Lock()
			// It arrives anew, for the sake of those whose streams were just cut.
			n.link(live.RemotePeer()).circles = nil
			n.mu.Unlock()
		}
	}
}

// gossip passes on changes to a circle's records until ctx ends.
//
// A lone change goes out at once. Those that follow it are gathered for longer the larger the
// circle is, since every member handles each round. Only a removal never waits.
func (n *Node) gossip(ctx context.Context, circleID string) {
	audit := time.NewTicker(auditPeriod)
	defer audit.Stop()
	var told circle.Digest
	var gathering, lull <-chan time.Time
	departures := n.membership.RemovalCount(circleID)
	for {
		changed, gone := n.membership.Changed(), n.membership.RemovalCount(circleID)
		if gone != departures || (gathering == nil && n.membership.Digest(circleID) != told) {
			size, fanout := len(n.membership.Members(circleID)), gossipFanout
			if size <= meshSize || gone != departures {
				fanout = math.MaxInt
			}
			told, departures = n.membership.Digest(circleID), gone
			n.tell(ctx, circleID, fanout, false)
			pause := min(time.Duration(size*size)*time.Millisecond/2, longestGathering)
			gathering, lull = time.After(pause), time.After(2*pause+time.Second)
		}
		select {
		case <-changed:
		case <-gathering:
			gathering = nil
		case <-lull:
			n.tell(ctx, circleID, math.MaxInt, false)
		case <-audit.C:
			n.tell(ctx, circleID, 1, true)
		case <-ctx.Done():
			return
		}
	}
}

// tell starts exchanges with so many random online members: any, or those that may lack something.
func (n *Node) tell(ctx context.Context, circleID string, fanout int, regardless bool) {
	online := n.Connected(circleID)
	rand.Shuffle(len(online), func(i, j int) { online[i], online[j] = online[j], online[i] })
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, id := range online {
		l := n.link(id)
		if fanout == 0 || (!regardless && l.agreed[circleID] == n.membership.Digest(circleID)) {
			continue
		}
		fanout--
		_, busy := l.telling[circleID]
		if l.telling[circleID] = true; !busy {
			n.spawnLocked(func() { n.keepTelling(ctx, id, l, circleID) })
		}
	}
}

// keepTelling runs exchanges with one member until none is due.
func (n *Node) keepTelling(ctx context.Context, id peer.ID, l *link, circleID string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for l.telling[circleID] {
		l.telling[circleID] = false
		n.mu.Unlock()
		if err := n.exchange(ctx, id, circleID); err != nil {
			n.log.Debug("exchange failed", "peer", id, "error", err)
		}
		n.mu.Lock()
	}
	delete(l.telling, circleID)
}

// tellNow exchanges records with the members, and returns those that took part in time.
func (n *Node) tellNow(ctx context.Context, circleID string, members []peer.ID) []peer.ID {
	ctx, cancel := context.WithTimeout(ctx, 4*time.Second)
	defer cancel()
	return eachAtOnce(members, func(id peer.ID) error { return n.exchange(ctx, id, circleID) })
}
