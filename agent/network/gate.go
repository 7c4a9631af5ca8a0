package network

import (
	"time"

	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/host"
	p2p "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// A stranger may hold an invite, or be a member that this machine has yet to hear of.
// A few at a time get a moment to show it, and can open no other protocol.
const (
	maxStrangers  = 64
	strangerGrace = 30 * time.Second
)

type gater struct{ *Node }

func (gater) InterceptPeerDial(peer.ID) bool          { return true }
func (gater) InterceptAccept(p2p.ConnMultiaddrs) bool { return true }

func (gater) InterceptUpgraded(p2p.Conn) (bool, control.DisconnectReason) { return true, 0 }

func (g gater) InterceptAddrDial(id peer.ID, addr ma.Multiaddr) bool {
	if g.local {
		return manet.IsIPLoopback(addr)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.link(id).dialled = time.Now()
	return true
}

func (g gater) InterceptSecured(direction p2p.Direction, id peer.ID, _ p2p.ConnMultiaddrs) bool {
	if direction == p2p.DirOutbound || g.membership.Knows(id) {
		return true
	}
	strangers := 0
	for _, other := range g.host.Network().Peers() {
		if !g.membership.Knows(other) {
			strangers++
		}
	}
	return strangers < maxStrangers
}

// handleAnyone serves a protocol to members, and to a few strangers at a time.
func (n *Node) handleAnyone(name protocol.ID, handler p2p.StreamHandler) {
	turns := make(chan struct{}, maxStrangers)
	n.host.SetStreamHandler(name, func(s Stream) {
		if !n.membership.Knows(s.Conn().RemotePeer()) {
			select {
			case turns <- struct{}{}:
				defer func() { <-turns }()
			default:
				_ = s.Reset()
				return
			}
		}
		handler(s)
	})
}

// Host is the libp2p host for libraries that need one. Their handlers hear from members only.
func (n *Node) Host() host.Host { return membersHost{n.host, n} }

type membersHost struct {
	host.Host
	node *Node
}

func (h membersHost) SetStreamHandler(name protocol.ID, handler p2p.StreamHandler) {
	h.node.Handle(string(name), handler)
}
