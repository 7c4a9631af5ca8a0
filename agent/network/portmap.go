package network

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	natpmp "github.com/jackpal/go-nat-pmp"
	p2p "github.com/libp2p/go-libp2p/core/network"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	"github.com/libp2p/go-netroute"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"zing/gridlet/wake"
)

const (
	// mappingTime is how long it can take to find a UPnP router and have it open a port.
	mappingTime = 15 * time.Second
	// A router that speaks NAT-PMP answers within pmpTime. It closes a port that is not asked for again in pmpLifetime.
	pmpTime     = 300 * time.Millisecond
	pmpLifetime = 20 * time.Minute
	// routerSearchGap is how often a router that opens no port is asked again.
	routerSearchGap = pmpLifetime / 2
)

// portMapper has the router open this machine's ports.
//
// libp2p does so by UPnP. Its NAT-PMP never finds the gateway on Linux, because it asks
// for the route to 0.0.0.0, so that protocol is spoken here.
type portMapper struct {
	upnp      basichost.NATManager
	listeners []ma.Multiaddr
	began     time.Time
	searched  time.Time
	stop      context.CancelFunc
	byPMP     atomic.Pointer[[]ma.Multiaddr]
	// asked ends once NAT-PMP has had its first chance.
	asked context.Context
}

func startPortMapper(host *stack) *portMapper {
	m := &portMapper{upnp: basichost.NewNATManager(host.Network()), began: time.Now(), searched: time.Now()}
	m.listeners = slices.DeleteFunc(host.listeners(), func(addr ma.Multiaddr) bool { return !addrPort(addr).Addr().Is4() || manet.IsIPLoopback(addr) })
	m.byPMP.Store(new([]ma.Multiaddr))
	var ctx context.Context
	var answered context.CancelFunc
	ctx, m.stop = context.WithCancel(host.tasks.ctx)
	m.asked, answered = context.WithTimeout(ctx, pmpTime)
	// Close does not wait for this, since the client can't be interrupted. Its calls time out by themselves.
	go func() {
		for {
			mapped, err := mapByPMP(m.listeners)
			host.log.Debug("asked the router by NAT-PMP", "mapped", mapped, "error", err)
			m.byPMP.Store(&mapped)
			answered()
			wake.Nudge(host.wake)
			if !wake.Sleep(ctx, routerSearchGap) {
				return
			}
		}
	}()
	return m
}

func mapByPMP(listeners []ma.Multiaddr) (mapped []ma.Multiaddr, err error) {
	routes, err := netroute.New()
	if err != nil {
		return nil, err
	}
	// This only reads the routing table, for an address that no local network has.
	_, gateway, _, err := routes.Route(net.IPv4(192, 0, 2, 1))
	if err != nil || gateway == nil {
		return nil, err
	}
	router := natpmp.NewClientWithTimeout(gateway, 2*time.Second)
	outside, err := router.GetExternalAddress()
	if err != nil {
		return nil, err
	}
	for _, listener := range listeners {
		port := int(addrPort(listener).Port())
		granted, err := router.AddPortMappingWithDuration(listener[1].Protocol().Name, port, port, pmpLifetime)
		if err != nil {
			return mapped, err
		}
		mapped = append(mapped, movedTo(listener, netip.AddrPortFrom(netip.AddrFrom4(outside.ExternalIPAddress), granted.MappedExternalPort)))
	}
	return mapped, nil
}

// searchAgain finds a router that was still starting, or has since had UPnP turned on. libp2p looks only once.
func (m *portMapper) searchAgain(network p2p.Network) {
	if !m.upnp.HasDiscoveredNAT() && time.Since(m.searched) > routerSearchGap {
		_ = m.upnp.Close()
		m.upnp, m.searched = basichost.NewNATManager(network), time.Now()
	}
}

func (m *portMapper) close() {
	m.stop()
	_ = m.upnp.Close()
}

// addrs lists the outside addresses that lead here. A nil portMapper has none.
func (m *portMapper) addrs() []ma.Multiaddr {
	if m == nil {
		return nil
	}
	addrs := slices.Clone(*m.byPMP.Load())
	for _, listener := range m.listeners {
		addrs = append(addrs, m.upnp.GetMapping(listener))
	}
	return slices.DeleteFunc(addrs, func(addr ma.Multiaddr) bool { return !addrPort(addr).IsValid() || manet.IsIPUnspecified(addr) })
}

// awaitMapping gives a quick router the moment that it needs, so that a first invite names the open port.
func (n *Node) awaitMapping() {
	n.upkeep()
	n.mu.Lock()
	m := n.nat.mapper
	n.mu.Unlock()
	if m != nil {
		<-m.asked.Done()
		n.upkeep()
	}
}
