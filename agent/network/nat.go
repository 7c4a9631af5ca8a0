package network

import (
	"bytes"
	"context"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/event"
	p2p "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/holepunch"
	ma "github.com/multiformats/go-multiaddr"

	"zing/agent/circle"
	"zing/gridlet/wake"
)

const (
	// natTimeout is how long a NAT may let answers in after a packet has gone out.
	natTimeout    = 3 * time.Minute
	maxPunchAddrs = 8
)

// nat finds the ways in which other machines can reach this one, and publishes them in its peer records.
type nat struct {
	host   *stack
	links  *links
	relays *relays
	// mapper and lan exist while the machine is in a circle and not kept to loopback.
	mapper  *portMapper
	lan     *lan
	puncher *holepunch.Service
	// checked is when the interfaces and the clocks were last looked at.
	checked time.Time
	// published holds the circles that have had a peer record since the start.
	published map[string]bool

	// reachable means that a machine on another network has dialled this one.
	reachable atomic.Bool
	// observed holds this machine's public address as the far end of each connection sees it.
	observed sync.Map
}

func (t *nat) start() error {
	if t.host.loopback {
		return nil
	}
	for _, c := range t.host.membership.Circles() {
		last, interfaces := t.host.membership.PeerRecord(t.host.ID(), c.ID), currentSubnets()
		if last.Reachable && slices.ContainsFunc(recordAddrs(last), func(addr ma.Multiaddr) bool { return interfaces.own(addrPort(addr).Addr()) }) {
			t.reachable.Store(true)
		}
	}
	identified, err := t.host.EventBus().Subscribe(new(event.EvtPeerIdentificationCompleted))
	if err != nil {
		return err
	}
	t.host.tasks.run(func(ctx context.Context) {
		context.AfterFunc(ctx, func() { _ = identified.Close() })
		for happened := range identified.Out() {
			if e := happened.(event.EvtPeerIdentificationCompleted); direct(e.Conn) && public(e.ObservedAddr) {
				t.observed.Store(e.Conn, e.ObservedAddr)
				wake.Nudge(t.host.wake)
			}
		}
	})
	return t.relays.serve()
}

func (t *nat) close() {
	t.leaveNetwork()
	if t.puncher != nil {
		_ = t.puncher.Close()
	}
	if t.relays.service != nil {
		_ = t.relays.service.Close()
	}
}

func (t *nat) leaveNetwork() {
	if t.mapper != nil {
		t.mapper.close()
		t.lan.close()
		t.mapper, t.lan = nil, nil
	}
}

func (t *nat) connOpened(_ p2p.Network, conn p2p.Conn) {
	t.links.with(conn.RemotePeer(), func(l *link) {
		// A dial of ours opens the NAT for the other side's, so only an unasked one proves anything.
		unasked := conn.Stat().Direction == p2p.DirInbound && time.Since(l.dialled) > natTimeout
		if unasked && direct(conn) && !t.host.subnets().contain(conn.RemoteMultiaddr()) {
			t.reachable.Store(true)
		}
	})
	t.links.noteProgress()
}

// update keeps the peer records true. It reports whether the machine has slept or changed network.
func (t *nat) update(circles map[string][]circle.Member) (resumed bool) {
	resumed = t.checkNetwork()
	addrs := t.host.interfaceAddrs()
	if !t.host.loopback && len(circles) > 0 {
		if t.mapper == nil {
			t.mapper, t.lan = startPortMapper(t.host), startLAN(t.host, t.links, addrs)
		}
		t.mapper.searchAgain(t.host.Network())
		t.lan.update(circles)
		t.startPuncher()
		addrs = append(t.externalAddrs(), addrs...)
	} else {
		t.leaveNetwork()
	}
	record := circle.PeerRecord{Reachable: t.reachable.Load()}
	for _, addr := range addrs {
		if len(record.Addrs) < circle.MaxPeerAddrs && !slices.ContainsFunc(record.Addrs, func(raw []byte) bool { return bytes.Equal(raw, addr.Bytes()) }) {
			record.Addrs = append(record.Addrs, addr.Bytes())
		}
	}
	relays := t.relays.update(circles)
	for id := range circles {
		record.Relays = relays[id]
		if err := t.host.membership.Publish(id, record, !t.published[id]); err != nil {
			t.host.log.Warn("publish this machine's addresses", "error", err)
		}
		t.published[id] = true
	}
	return resumed
}

// externalAddrs lists where a machine beyond the router may get in: where the owner said, at
// mapped ports, and at our own ports on the address that members see, in case those are forwarded.
func (t *nat) externalAddrs() []ma.Multiaddr {
	var addrs []ma.Multiaddr
	if at, err := netip.ParseAddrPort(t.host.membership.Endpoint().Outside); err == nil {
		addrs = tcpAndQUIC(at)
	}
	addrs = append(addrs, t.mapper.addrs()...)
	var seen netip.Addr
	for _, addr := range t.observedAddrs() {
		if ip := addrPort(addr).Addr(); ip.Is4() && (!seen.IsValid() || ip.Less(seen)) {
			seen = ip
		}
	}
	for _, listener := range t.host.listeners() {
		if at := addrPort(listener); seen.IsValid() && at.Addr().Is4() {
			addrs = append(addrs, movedTo(listener, netip.AddrPortFrom(seen, at.Port())))
		}
	}
	return addrs
}

// observedAddrs is safe for concurrent use.
func (t *nat) observedAddrs() []ma.Multiaddr {
	var addrs []ma.Multiaddr
	for key, addr := range t.observed.Range {
		if conn := key.(p2p.Conn); conn.IsClosed() {
			t.observed.Delete(key)
		} else if t.host.membership.Knows(conn.RemotePeer()) {
			addrs = append(addrs, addr.(ma.Multiaddr))
		}
	}
	addrs = ma.Unique(addrs)
	return addrs[:min(len(addrs), maxPunchAddrs)]
}

// startPuncher starts hole punching once there is a public address to punch from. libp2p
// would poll for one, and miss the relayed connections that come in meanwhile.
func (t *nat) startPuncher() {
	if t.puncher != nil || len(t.observedAddrs()) == 0 {
		return
	}
	var err error
	t.puncher, err = holepunch.NewService(membersHost{t.host, t.links}, t.host.IDService(), t.observedAddrs, holepunch.DirectDialTimeout(3*time.Second))
	if err != nil {
		t.host.log.Warn("start hole punching", "error", err)
	}
}

// checkNetwork starts afresh, and says so, if the machine has slept or moved to another network.
func (t *nat) checkNetwork() bool {
	now, last := time.Now(), t.checked
	// The monotonic clock stops during sleep, and runs on while only this process is stopped.
	awake, passed := now.Sub(last), now.Round(0).Sub(last.Round(0))
	slept := !last.IsZero() && max(awake, passed) > 4*upkeepPeriod
	if !slept && awake < upkeepPeriod/2 {
		return false
	}
	before, interfaces := t.host.subnets(), subnets(nil)
	if t.checked = now; !t.host.loopback {
		interfaces = currentSubnets()
	}
	t.host.interfaces.Store(&interfaces)
	moved := !last.IsZero() && !slices.Equal(interfaces, before)
	if !slept && !moved {
		return false
	}
	t.host.log.Info("reconnecting", "slept", slept, "moved", moved)
	lost := slices.ContainsFunc(before, func(prefix netip.Prefix) bool { return prefix.Addr().Is4() && !interfaces.own(prefix.Addr()) })
	if lost {
		t.reachable.Store(false)
	}
	t.links.resetBackoff()
	t.leaveNetwork()
	for _, conn := range t.host.Network().Conns() {
		// A QUIC socket is tied to no address, so there is no telling which of its connections were on a lost one.
		if ip := addrPort(conn.LocalMultiaddr()).Addr(); direct(conn) && !interfaces.own(ip) && (lost || !ip.IsUnspecified()) {
			_ = conn.Close()
		}
	}
	return true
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
	n.mu.Lock()
	defer n.mu.Unlock()
	t := n.nat
	own, mapped := t.host.interfaceAddrs(), t.mapper.addrs()
	report := Reachability{
		Port: t.host.port(), LoopbackOnly: t.host.loopback, Reachable: t.reachable.Load(),
		Public:  t.host.membership.Endpoint().Outside != "" || slices.ContainsFunc(slices.Concat(own, mapped), public),
		Mapping: len(mapped) == 0 && t.mapper != nil && time.Since(t.mapper.began) < mappingTime,
	}
	for _, addr := range own {
		report.Listening = append(report.Listening, addr.String())
	}
	for _, addr := range mapped {
		report.Mapped = append(report.Mapped, addr.String())
	}
	for id, r := range t.relays.held {
		if r.granted.Load() {
			report.Relays = append(report.Relays, id)
		}
	}
	if t.lan != nil && t.lan.problem != nil {
		report.LANProblem = t.lan.problem.Error()
	}
	return report
}
