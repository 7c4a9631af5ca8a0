package network

import (
	"math"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/event"
	p2p "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	"github.com/libp2p/go-libp2p/p2p/protocol/holepunch"
	ma "github.com/multiformats/go-multiaddr"

	"zing/agent/circle"
	"zing/gridlet/wake"
)

// natMemory is how long a NAT may let answers in after a packet has gone out.
const natMemory = 3 * time.Minute

// reach is how other machines get to this one. n.turn guards all but observed.
type reach struct {
	asked     []ma.Multiaddr
	listening bool
	// holds counts the reasons to listen other than being in a circle.
	holds int
	// looked is when the interfaces and the clocks were last looked at.
	looked time.Time
	// published holds the circles that have had a card since the start.
	published map[string]bool

	mapper  *mapper
	lan     *lan
	relay   *relay.Relay
	relays  map[peer.ID]*reservation
	puncher *holepunch.Service
	// observed holds this machine's public address as the far end of each connection sees it.
	observed sync.Map
}

func (n *Node) startReach() error {
	n.reach.published, n.reach.relays = map[string]bool{}, map[peer.ID]*reservation{}
	if n.local {
		return nil
	}
	for _, c := range n.membership.Circles() {
		card := n.membership.PeerRecord(n.membership.Self(), c.ID)
		interfaces := currentSubnets()
		unmoved := slices.ContainsFunc(cardAddrs(card), func(addr ma.Multiaddr) bool { return interfaces.own(addrPort(addr).Addr()) })
		n.reachable = n.reachable || (card.Reachable && unmoved)
	}
	identified, err := n.host.EventBus().Subscribe(new(event.EvtPeerIdentificationCompleted))
	if err != nil {
		return err
	}
	n.spawn(func() {
		defer identified.Close()
		for {
			select {
			case happened := <-identified.Out():
				if e := happened.(event.EvtPeerIdentificationCompleted); direct(e.Conn) && public(e.ObservedAddr) {
					n.reach.observed.Store(e.Conn, e.ObservedAddr)
					wake.Nudge(n.wake)
				}
			case <-n.ctx.Done():
				return
			}
		}
	})
	return n.startRelay()
}

func (r *reach) close() {
	r.leaveNetwork()
	if r.puncher != nil {
		_ = r.puncher.Close()
	}
	if r.relay != nil {
		_ = r.relay.Close()
	}
}

func (r *reach) leaveNetwork() {
	if r.mapper != nil {
		r.mapper.close()
		r.lan.close()
		r.mapper, r.lan = nil, nil
	}
}

// tendReach follows changes of network, and keeps this machine's cards true.
func (n *Node) tendReach(circles map[string][]circle.Member) {
	if n.reach.listening && len(circles) == 0 && n.reach.holds == 0 {
		n.closeSockets()
	}
	if !n.reach.listening {
		return
	}
	n.watchMachine()
	n.mu.Lock()
	interfaces, reachable := n.subnets, n.reachable
	n.mu.Unlock()
	addrs := n.interfaceAddrs(interfaces)
	if !n.local && len(circles) > 0 {
		if n.reach.mapper == nil {
			n.reach.mapper, n.reach.lan = n.startMapper(), n.startLAN(addrs)
		}
		n.reach.mapper.searchAgain(n.host.Network())
		n.reach.lan.searchIf(n.missesMembers(circles))
		n.startPuncher()
		addrs = append(n.outsideAddrs(), addrs...)
	} else {
		n.reach.leaveNetwork()
	}
	card := circle.PeerRecord{Reachable: reachable}
	for _, addr := range addrs {
		raw := addr.Bytes()
		if len(card.Addrs) < circle.MaxPeerAddrs && !slices.ContainsFunc(card.Addrs, func(other []byte) bool { return slices.Equal(raw, other) }) {
			card.Addrs = append(card.Addrs, raw)
		}
	}
	relays := n.tendRelays(circles)
	for id := range circles {
		card.Relays = relays[id]
		if err := n.membership.Publish(id, card, !n.reach.published[id]); err != nil {
			n.log.Warn("publish this machine's addresses", "error", err)
		}
		n.reach.published[id] = true
	}
}

// outsideAddrs lists where a machine beyond the router may get in: where the owner said, at
// mapped ports, and at our own ports on the address that members see, in case those are forwarded.
func (n *Node) outsideAddrs() []ma.Multiaddr {
	var addrs []ma.Multiaddr
	if at, err := netip.ParseAddrPort(n.membership.Endpoint().Outside); err == nil {
		addrs = overBoth(at)
	}
	addrs = append(addrs, n.reach.mapper.addrs()...)
	var seen netip.Addr
	for _, addr := range n.observedAddrs() {
		if ip := addrPort(addr).Addr(); ip.Is4() && (!seen.IsValid() || ip.Less(seen)) {
			seen = ip
		}
	}
	for _, listener := range n.listeners() {
		if at := addrPort(listener); seen.IsValid() && at.Addr().Is4() {
			addrs = append(addrs, movedTo(listener, netip.AddrPortFrom(seen, at.Port())))
		}
	}
	return addrs
}

// observedAddrs is safe without n.turn.
func (n *Node) observedAddrs() []ma.Multiaddr {
	var addrs []ma.Multiaddr
	for key, addr := range n.reach.observed.Range {
		if conn := key.(p2p.Conn); conn.IsClosed() {
			n.reach.observed.Delete(key)
		} else if n.membership.Knows(conn.RemotePeer()) {
			addrs = append(addrs, addr.(ma.Multiaddr))
		}
	}
	return ma.Unique(addrs)
}

// watchMachine starts afresh after the machine has slept or moved to another network.
func (n *Node) watchMachine() {
	now, last := time.Now(), n.reach.looked
	// The monotonic clock stops during sleep, and runs on while only this process is stopped.
	awake, passed := now.Sub(last), now.Round(0).Sub(last.Round(0))
	slept := !last.IsZero() && max(awake, passed) > 4*upkeepPeriod
	if !slept && awake < upkeepPeriod/2 {
		return
	}
	n.reach.looked = now
	var interfaces subnets
	if !n.local {
		interfaces = currentSubnets()
	}
	n.mu.Lock()
	moved := !last.IsZero() && !slices.Equal(interfaces, n.subnets)
	lost := slices.ContainsFunc(n.subnets, func(prefix netip.Prefix) bool {
		return prefix.Addr().Is4() && !interfaces.own(prefix.Addr())
	})
	n.subnets, n.reachable = interfaces, n.reachable && !lost
	if slept || moved {
		for _, l := range n.links {
			l.failures, l.retry = 0, time.Time{}
		}
	}
	n.mu.Unlock()
	if !slept && !moved {
		return
	}
	n.log.Info("reconnecting", "slept", slept, "moved", moved)
	n.reach.leaveNetwork()
	for _, conn := range n.host.Network().Conns() {
		// A QUIC socket is tied to no address, so there is no telling which of its connections were on a lost one.
		if ip := addrPort(conn.LocalMultiaddr()).Addr(); direct(conn) && !interfaces.own(ip) && (lost || !ip.IsUnspecified()) {
			_ = conn.Close()
		}
	}
	// A peer that gave a connection up meanwhile says so as soon as it is spoken to.
	for _, c := range n.membership.Circles() {
		n.tell(n.ctx, c.ID, math.MaxInt, true)
	}
}

// Reachability says how other machines can get to this one.
type Reachability struct {
	// Listening is empty while the Node has opened no socket.
	Listening []string
	Port      uint16
	// LoopbackOnly means that no other machine can.
	LoopbackOnly bool
	// Reachable means that a machine on another network has dialled this one.
	Reachable bool
	// Public means that this machine has an address on the internet: its own, or one forwarded to it.
	Public bool
	// Mapped lists the ports that the router has opened.
	Mapped []string
	// Mapping means that the router has only just been asked, and may yet open some.
	Mapping bool
	// Relays are the members that pass connections on to this machine.
	Relays []peer.ID
	// LANProblem says why mDNS does not work.
	LANProblem string
}

// Reachability reports the present state.
func (n *Node) Reachability() Reachability {
	n.turn.Lock()
	defer n.turn.Unlock()
	n.mu.Lock()
	report := Reachability{Port: n.port(), LoopbackOnly: n.local, Reachable: n.reachable, Listening: []string{}, Mapped: []string{}, Relays: []peer.ID{}}
	interfaces := n.subnets
	n.mu.Unlock()
	own, mapped := n.interfaceAddrs(interfaces), n.reach.mapper.addrs()
	report.Public = n.membership.Endpoint().Outside != "" || slices.ContainsFunc(slices.Concat(own, mapped), public)
	report.Mapping = len(mapped) == 0 && n.reach.mapper != nil && time.Since(n.reach.mapper.began) < mappingTime
	for _, addr := range own {
		report.Listening = append(report.Listening, addr.String())
	}
	for _, addr := range mapped {
		report.Mapped = append(report.Mapped, addr.String())
	}
	for id, r := range n.reach.relays {
		if r.granted.Load() {
			report.Relays = append(report.Relays, id)
		}
	}
	if n.reach.lan != nil && n.reach.lan.problem != nil {
		report.LANProblem = n.reach.lan.problem.Error()
	}
	return report
}
