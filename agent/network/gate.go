package network

import (
	"slices"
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

type gater struct{ links *links }

func (gater) InterceptPeerDial(peer.ID) bool          { return true }
func (gater) InterceptAccept(p2p.ConnMultiaddrs) bool { return true }

func (gater) InterceptUpgraded(p2p.Conn) (bool, control.DisconnectReason) { return true, 0 }

func (g gater) InterceptAddrDial(id peer.ID, addr ma.Multiaddr) bool {
	if g.links.host.loopback {
		return manet.IsIPLoopback(addr)
	}
	g.links.with(id, func(l *link) { l.dialled = time.Now() })
	return true
}

func (g gater) InterceptSecured(direction p2p.Direction, id peer.ID, _ p2p.ConnMultiaddrs) bool {
	host := g.links.host
	return direction == p2p.DirOutbound || host.membership.Knows(id) || len(slices.DeleteFunc(host.Network().Peers(), host.membership.Knows)) < maxStrangers
}

// handleAnyone serves a protocol to members, and to a few strangers at a time.
func (s *stack) handleAnyone(name protocol.ID, handler p2p.StreamHandler) {
	slots := make(chan struct{}, maxStrangers)
	s.SetStreamHandler(name, func(stream Stream) {
		if !s.membership.Knows(stream.Conn().RemotePeer()) {
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
			default:
				_ = stream.Reset()
				return
			}
		}
		handler(stream)
	})
}

// Host is the libp2p host for libraries that need one. Their handlers hear from members only.
func (n *Node) Host() host.Host { return membersHost{n.host, n.links} }

type membersHost struct {
	host.Host
	links *links
}

func (h membersHost) SetStreamHandler(name protocol.ID, handler p2p.StreamHandler) {
	h.Host.SetStreamHandler(name, func(s Stream) {
		if !h.links.host.membership.Knows(s.Conn().RemotePeer()) {
			_ = s.Reset()
			return
		}
		h.links.with(s.Conn().RemotePeer(), func(l *link) { l.used = time.Now() })
		handler(s)
	})
}
