package network

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"zing/gridlet/wake"
)

// DefaultPort is tried first, for TCP and UDP, so that a firewall or router can be told of it.
const DefaultPort = 27464

// chooseListeners settles where the Node will listen. Addresses that were asked for stay in
// force, so an agent kept to loopback does not spread out when it is next started for one job.
func (n *Node) chooseListeners(asked []string) error {
	endpoint := n.membership.Endpoint()
	texts := endpoint.Listen
	if slices.Equal(asked, []string{ListenEverywhere}) {
		texts = nil
	} else if len(asked) > 0 {
		texts = asked
	}
	for _, text := range texts {
		addr, err := ma.NewMultiaddr(strings.TrimSpace(text))
		if at := addrPort(addr); err != nil || !at.IsValid() || !addr.Equal(movedTo(addr, at)) {
			return fmt.Errorf("can't listen on %q: give an address such as /ip4/0.0.0.0/tcp/%d or /ip4/0.0.0.0/udp/%[2]d/quic-v1, or %q",
				text, DefaultPort, ListenEverywhere)
		}
		n.reach.asked = append(n.reach.asked, addr)
	}
	n.local = len(texts) > 0 && !slices.ContainsFunc(n.reach.asked, func(addr ma.Multiaddr) bool { return !manet.IsIPLoopback(addr) })
	if slices.Equal(texts, endpoint.Listen) {
		return nil
	}
	endpoint.Listen = texts
	return n.membership.SetEndpoint(endpoint)
}

// listen keeps the Node's sockets open until release is called, and after that while it is in a circle.
func (n *Node) listen() (release func(), err error) {
	n.turn.Lock()
	defer n.turn.Unlock()
	if !n.reach.listening {
		if err := n.openSockets(); err != nil {
			n.closeSockets()
			return nil, err
		}
	}
	n.reach.holds++
	return func() {
		n.turn.Lock()
		defer n.turn.Unlock()
		n.reach.holds--
		wake.Nudge(n.wake)
	}, nil
}

func (n *Node) closeSockets() {
	n.reach.leaveNetwork()
	n.host.swarm.ListenClose(n.listeners()...)
	n.reach.listening = false
}

func (n *Node) openSockets() error {
	endpoint := n.membership.Endpoint()
	addrs, usual := n.reach.asked, endpoint.Port
	if len(addrs) == 0 {
		addrs = append(overBoth(netip.AddrPortFrom(netip.IPv4Unspecified(), 0)), overBoth(netip.AddrPortFrom(netip.IPv6Unspecified(), 0))...)
		usual = cmp.Or(usual, DefaultPort)
	}
	// Where any port will do, the last one is best: members remember it.
	port := uint16(usual)
	var failures []error
	for _, addr := range addrs {
		at := addrPort(addr)
		anyPort := at.Port() == 0
		if anyPort && vacant(movedTo(addr, netip.AddrPortFrom(at.Addr(), port))) == nil {
			addr = movedTo(addr, netip.AddrPortFrom(at.Addr(), port))
		}
		if err := vacant(addr); err != nil {
			failures = append(failures, err)
		} else if err := n.host.swarm.AddListenAddr(addr); err != nil {
			failures = append(failures, err)
		} else if anyPort && len(n.listeners()) == 1 {
			port = n.port()
		}
	}
	if len(failures) == len(addrs) || (len(failures) > 0 && len(n.reach.asked) > 0) {
		return fmt.Errorf("%w; choose another address with `zing agent --listen`, or the default with `--listen %s`", failures[0], ListenEverywhere)
	}
	n.log.Debug("listening", "addresses", n.listeners(), "failures", errors.Join(failures...))
	n.reach.listening = true
	if endpoint.Port == int(port) {
		return nil
	}
	endpoint.Port = int(port)
	return n.membership.SetEndpoint(endpoint)
}

// vacant checks that nobody listens on an address. libp2p's own sockets share their ports, and would not say.
func vacant(addr ma.Multiaddr) error {
	kind, at, err := manet.DialArgs(addr[:2])
	if err != nil {
		return err
	}
	if has(addr, ma.P_TCP) {
		listener, err := net.Listen(kind, at)
		if err != nil {
			return err
		}
		return listener.Close()
	}
	socket, err := net.ListenPacket(kind, at)
	if err != nil {
		return err
	}
	return socket.Close()
}

// listeners lists the open sockets, TCP and IPv4 first.
func (n *Node) listeners() []ma.Multiaddr {
	addrs := slices.DeleteFunc(n.host.swarm.ListenAddresses(), relayed)
	slices.SortFunc(addrs, ma.Multiaddr.Compare)
	return addrs
}

func (n *Node) port() uint16 {
	if addrs := n.listeners(); len(addrs) > 0 {
		return addrPort(addrs[0]).Port()
	}
	return 0
}

// interfaceAddrs spells out the listeners on each interface, with loopback only if there is nothing else.
func (n *Node) interfaceAddrs(interfaces subnets) []ma.Multiaddr {
	var addrs []ma.Multiaddr
	for _, listener := range n.listeners() {
		at := addrPort(listener)
		if !at.Addr().IsUnspecified() {
			addrs = append(addrs, listener)
			continue
		}
		for _, prefix := range interfaces {
			if prefix.Addr().Is4() == at.Addr().Is4() {
				addrs = append(addrs, movedTo(listener, netip.AddrPortFrom(prefix.Addr(), at.Port())))
			}
		}
	}
	if outward := slices.DeleteFunc(slices.Clone(addrs), manet.IsIPLoopback); len(outward) > 0 {
		return outward
	}
	return addrs
}
