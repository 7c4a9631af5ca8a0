package network

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	p2p "github.com/libp2p/go-libp2p/core/network"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"zing/agent/circle"
)

func relayed(addr ma.Multiaddr) bool { return has(addr, ma.P_CIRCUIT) }

func direct(conn p2p.Conn) bool { return !relayed(conn.RemoteMultiaddr()) }

// public says whether an address lies outside the ranges kept for private networks.
func public(addr ma.Multiaddr) bool { return addrPort(addr).IsValid() && !manet.IsPrivateAddr(addr) }

func has(addr ma.Multiaddr, code int) bool {
	return slices.ContainsFunc(addr, func(part ma.Component) bool { return part.Code() == code })
}

// addrPort is not valid unless addr starts with an IP address and a port.
func addrPort(addr ma.Multiaddr) netip.AddrPort {
	if len(addr) < 2 || (addr[0].Code() != ma.P_IP4 && addr[0].Code() != ma.P_IP6) {
		return netip.AddrPort{}
	}
	ip, _ := netip.AddrFromSlice(addr[0].RawValue())
	port, err := strconv.ParseUint(addr[1].Value(), 10, 16)
	if err != nil {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(ip, uint16(port))
}

// movedTo is the address of the same transport at another IP address and port.
func movedTo(addr ma.Multiaddr, at netip.AddrPort) ma.Multiaddr {
	if has(addr, ma.P_TCP) {
		return tcpAndQUIC(at)[0]
	}
	return tcpAndQUIC(at)[1]
}

// tcpAndQUIC returns the TCP and the QUIC address of one port.
func tcpAndQUIC(at netip.AddrPort) []ma.Multiaddr {
	family := "ip6"
	if at.Addr().Is4() {
		family = "ip4"
	}
	ip := at.Addr().WithZone("")
	if !ip.IsValid() {
		ip = netip.IPv6Unspecified()
	}
	return []ma.Multiaddr{
		ma.StringCast(fmt.Sprintf("/%s/%s/tcp/%d", family, ip, at.Port())),
		ma.StringCast(fmt.Sprintf("/%s/%s/udp/%d/quic-v1", family, ip, at.Port())),
	}
}

func recordAddrs(record circle.PeerRecord) (addrs []ma.Multiaddr) {
	for _, raw := range record.Addrs {
		if addr, err := ma.NewMultiaddrBytes(raw); err == nil && addrPort(addr).IsValid() && !relayed(addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// subnets holds this machine's addresses, each with the length of its network's prefix.
type subnets []netip.Prefix

// currentSubnets asks the system, since libp2p's own answer can be a minute old.
func currentSubnets() subnets {
	addrs, _ := net.InterfaceAddrs()
	var found subnets
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil && !prefix.Addr().IsLinkLocalUnicast() {
			found = append(found, prefix)
		}
	}
	return found
}

func (s subnets) contain(addr ma.Multiaddr) bool {
	ip := addrPort(addr).Addr()
	return ip.IsLoopback() || slices.ContainsFunc(s, func(prefix netip.Prefix) bool { return prefix.Contains(ip) })
}

func (s subnets) own(ip netip.Addr) bool {
	return ip.IsLoopback() || slices.ContainsFunc(s, func(prefix netip.Prefix) bool { return prefix.Addr() == ip })
}

// rankDials prefers TCP nearby, where it costs a third of QUIC's CPU; QUIC far away, where it
// copes better with loss and NATs; and a relay only when neither answers.
func (s subnets) rankDials(addrs []ma.Multiaddr) []p2p.AddrDelay {
	const step = 150 * time.Millisecond
	ranked := make([]p2p.AddrDelay, len(addrs))
	anyNear := slices.ContainsFunc(addrs, s.contain)
	for i, addr := range addrs {
		near, steps := s.contain(addr) || !public(addr), 0
		switch {
		case relayed(addr):
			steps = 3
		case near != has(addr, ma.P_TCP):
			steps = 2
		case !near && anyNear:
			steps = 1
		}
		ranked[i] = p2p.AddrDelay{Addr: addr, Delay: time.Duration(steps) * step}
	}
	return ranked
}
