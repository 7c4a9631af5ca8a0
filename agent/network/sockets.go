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

	"zing/agent/circle"
)

const (
	// ListenEverywhere, as the only entry of Config.Listen, brings back the default addresses.
	ListenEverywhere = "all"
	// defaultPort is tried first, for TCP and UDP, so that a firewall or router can be told of it.
	defaultPort = 27464
)

// listenAddrs settles where the Node will listen. Addresses that were asked for stay in
// force, so an agent kept to loopback does not spread out when it is next started for one job.
func listenAddrs(membership *circle.Membership, asked []string) (addrs []ma.Multiaddr, err error) {
	endpoint := membership.Endpoint()
	texts := endpoint.Listen
	if slices.Equal(asked, []string{ListenEverywhere}) {
		texts = nil
	} else if len(asked) > 0 {
		texts = asked
	}
	for _, text := range texts {
		addr, err := ma.NewMultiaddr(strings.TrimSpace(text))
		if at := addrPort(addr); err != nil || !at.IsValid() || !addr.Equal(movedTo(addr, at)) {
			return nil, fmt.Errorf("can't listen on %q: give an address such as /ip4/0.0.0.0/tcp/%d or /ip4/0.0.0.0/udp/%[2]d/quic-v1, or %q",
				text, defaultPort, ListenEverywhere)
		}
		addrs = append(addrs, addr)
	}
	if !slices.Equal(texts, endpoint.Listen) {
		endpoint.Listen = texts
		err = membership.SetEndpoint(endpoint)
	}
	return addrs, err
}

// sockets opens and closes the listeners.
type sockets struct {
	host *stack
	// addrs is empty for the default ones.
	addrs []ma.Multiaddr
	open  bool
	// holds counts the reasons to listen other than being in a circle.
	holds int
}

func (s *sockets) hold() error {
	if !s.open {
		if err := s.listen(); err != nil {
			s.close()
			return err
		}
	}
	s.holds++
	return nil
}

func (s *sockets) close() {
	s.host.swarm.ListenClose(s.host.listeners()...)
	s.open = false
}

func (s *sockets) listen() error {
	endpoint := s.host.membership.Endpoint()
	addrs, usual := s.addrs, endpoint.Port
	if len(addrs) == 0 {
		addrs = append(tcpAndQUIC(netip.AddrPortFrom(netip.IPv4Unspecified(), 0)), tcpAndQUIC(netip.AddrPortFrom(netip.IPv6Unspecified(), 0))...)
		usual = cmp.Or(usual, defaultPort)
	}
	// Where any port will do, the last one is best: members remember it.
	port := uint16(usual)
	var failures []error
	for _, addr := range addrs {
		at := addrPort(addr)
		anyPort := at.Port() == 0
		if anyPort && checkFree(movedTo(addr, netip.AddrPortFrom(at.Addr(), port))) == nil {
			addr = movedTo(addr, netip.AddrPortFrom(at.Addr(), port))
		}
		if err := checkFree(addr); err != nil {
			failures = append(failures, err)
		} else if err := s.host.swarm.AddListenAddr(addr); err != nil {
			failures = append(failures, err)
		} else if anyPort && len(s.host.listeners()) == 1 {
			port = s.host.port()
		}
	}
	if len(failures) == len(addrs) || (len(failures) > 0 && len(s.addrs) > 0) {
		return fmt.Errorf("%w; choose another address with `zing agent --listen`, or the default with `--listen %s`", failures[0], ListenEverywhere)
	}
	s.host.log.Debug("listening", "addresses", s.host.listeners(), "failures", errors.Join(failures...))
	s.open = true
	if endpoint.Port == int(port) {
		return nil
	}
	endpoint.Port = int(port)
	return s.host.membership.SetEndpoint(endpoint)
}

// checkFree checks that nobody listens on an address. libp2p's own sockets share their ports, and would not say.
func checkFree(addr ma.Multiaddr) error {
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
func (s *stack) listeners() []ma.Multiaddr {
	addrs := slices.DeleteFunc(s.swarm.ListenAddresses(), relayed)
	slices.SortFunc(addrs, ma.Multiaddr.Compare)
	return addrs
}

func (s *stack) port() uint16 {
	if addrs := s.listeners(); len(addrs) > 0 {
		return addrPort(addrs[0]).Port()
	}
	return 0
}

// interfaceAddrs spells out the listeners on each interface, with loopback only if there is nothing else.
func (s *stack) interfaceAddrs() []ma.Multiaddr {
	var addrs []ma.Multiaddr
	for _, listener := range s.listeners() {
		at := addrPort(listener)
		if !at.Addr().IsUnspecified() {
			addrs = append(addrs, listener)
			continue
		}
		for _, prefix := range s.subnets() {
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
