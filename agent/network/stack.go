package network

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	p2p "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/core/sec"
	basichost "github.com/libp2p/go-libp2p/p2p/host/basic"
	"github.com/libp2p/go-libp2p/p2p/host/eventbus"
	"github.com/libp2p/go-libp2p/p2p/host/peerstore/pstoremem"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	libp2pquic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/libp2p/go-libp2p/x/rate"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/quic-go/quic-go"

	"zing/agent/circle"
)

// stack is the libp2p host, with what all of the Node's parts share. It is put together by hand because
// libp2p.New links in WebRTC, WebSocket and an injection framework, which every zing command would pay to start.
type stack struct {
	*basichost.BasicHost
	swarm *swarm.Swarm
	udp   *quicreuse.ConnManager

	membership *circle.Membership
	log        *slog.Logger
	tasks      taskGroup
	// wake asks for a round of upkeep.
	wake chan struct{}
	// loopback means that no other address is listened on or dialled.
	loopback   bool
	interfaces atomic.Pointer[subnets]
}

func (s *stack) subnets() subnets { return *cmp.Or(s.interfaces.Load(), new(subnets)) }

func (s *stack) close() error {
	defer s.tasks.running.Wait()
	return errors.Join(s.Close(), s.udp.Close())
}

func (s *stack) start(ctx context.Context, listen []ma.Multiaddr, gate gater) (err error) {
	s.loopback = len(listen) > 0 && !slices.ContainsFunc(listen, func(addr ma.Multiaddr) bool { return !manet.IsIPLoopback(addr) })
	var undo []func() error
	defer func() {
		if err != nil {
			for _, release := range undo {
				_ = release()
			}
			err = fmt.Errorf("set up the network: %w", err)
		}
	}()
	self, key, bus := s.membership.Self(), s.membership.Key(), eventbus.NewBus()

	peers, err := pstoremem.NewPeerstore()
	if err != nil {
		return err
	}
	undo = append(undo, peers.Close)
	if err := errors.Join(peers.AddPrivKey(self, key), peers.AddPubKey(self, key.GetPublic())); err != nil {
		return err
	}
	// Whole labs sit behind one address, so the limits are per peer and not per subnet.
	resources, err := rcmgr.NewResourceManager(rcmgr.NewFixedLimiter(resourceLimits()), rcmgr.WithMetricsDisabled(),
		rcmgr.WithLimitPerSubnet([]rcmgr.ConnLimitPerSubnet{}, []rcmgr.ConnLimitPerSubnet{}),
		rcmgr.WithConnRateLimiters(&rate.Limiter{}))
	if err != nil {
		return err
	}
	undo = append(undo, resources.Close)

	rank := func(addrs []ma.Multiaddr) []p2p.AddrDelay { return s.subnets().rankDials(addrs) }
	s.swarm, err = swarm.NewSwarm(self, peers, bus, swarm.WithConnectionGater(gate), swarm.WithResourceManager(resources),
		swarm.WithDialRanker(rank), swarm.WithDialTimeout(dialTimeout),
		swarm.WithUDPBlackHoleSuccessCounter(nil), swarm.WithIPv6BlackHoleSuccessCounter(nil))
	if err != nil {
		return err
	}
	undo = append(undo, s.swarm.Close)

	muxers := []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: multiplexer()}}
	identity, err := libp2ptls.NewIdentity(key, timelessCertificate())
	if err != nil {
		return err
	}
	// TLS is cheaper per byte. Noise lets a peer that has no TLS learn which of the two needs an upgrade.
	fallback, err := noise.New(noise.ID, key, muxers)
	if err != nil {
		return err
	}
	upgrade, err := upgrader.New([]sec.SecureTransport{tlsTransport{self, identity}, fallback}, muxers, nil, resources, gate)
	if err != nil {
		return err
	}
	var tcpOptions []tcp.Option
	if s.loopback {
		tcpOptions = append(tcpOptions, tcp.DisableReuseport())
	}
	overTCP, err := tcp.NewTCPTransport(upgrade, resources, nil, tcpOptions...)
	if err != nil {
		return err
	}
	var resetKey quic.StatelessResetKey
	var tokenKey quic.TokenGeneratorKey
	rand.Read(resetKey[:])
	rand.Read(tokenKey[:])
	if s.udp, err = quicreuse.NewConnManager(resetKey, tokenKey); err != nil {
		return err
	}
	undo = append(undo, s.udp.Close)
	overQUIC, err := libp2pquic.NewTransport(key, s.udp, nil, gate, resources,
		libp2pquic.WithTLSIdentityOption(timelessCertificate()))
	if err != nil {
		return err
	}
	err = s.swarm.AddTransport(overTCP)
	// With no socket of its own to dial from, QUIC would open one on every interface.
	if !s.loopback || slices.ContainsFunc(listen, func(addr ma.Multiaddr) bool { return has(addr, ma.P_UDP) }) {
		err = errors.Join(err, s.swarm.AddTransport(overQUIC))
	}
	if err != nil {
		return err
	}

	// Identify answers anyone, so it names no address. Members read those from peer records.
	s.BasicHost, err = basichost.NewHost(s.swarm, &basichost.HostOpts{
		EventBus: bus, UserAgent: "zing", DisableSignedPeerRecord: true,
		AddrsFactory: func([]ma.Multiaddr) []ma.Multiaddr { return nil },
	})
	if err != nil {
		return err
	}
	undo = append(undo, s.Close)
	if err := client.AddTransport(s, upgrade); err != nil {
		return err
	}
	s.tasks.ctx, s.tasks.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.Start()
	return nil
}

// dial opens a connection.
func (s *stack) dial(ctx context.Context, id peer.ID, addrs []ma.Multiaddr) error {
	s.addAddrs(id, addrs)
	return s.Connect(ctx, peer.AddrInfo{ID: id})
}

// addAddrs also lifts the swarm's backoff, since links has its own.
func (s *stack) addAddrs(id peer.ID, addrs []ma.Multiaddr) {
	s.Peerstore().AddAddrs(id, addrs, peerstore.TempAddrTTL)
	s.swarm.Backoff().Clear(id)
}

// routesTo lists the addresses in a member's peer records, and the ways through its relays.
func (s *stack) routesTo(id peer.ID) (routes []ma.Multiaddr) {
	for _, shared := range s.membership.Common(id) {
		record := s.membership.PeerRecord(id, shared.ID)
		routes = append(routes, recordAddrs(record)...)
		for _, relay := range record.Relays {
			route, err := ma.NewMultiaddr("/p2p/" + relay.String() + "/p2p-circuit")
			if err == nil && relay != s.ID() && s.membership.Shares(relay, shared.ID) {
				s.addAddrs(relay, recordAddrs(s.membership.PeerRecord(relay, shared.ID)))
				routes = append(routes, route)
			}
		}
	}
	return routes
}

// openStream needs a connection, but not a member.
func (s *stack) openStream(ctx context.Context, id peer.ID, name protocol.ID) (Stream, error) {
	stream, err := s.NewStream(p2p.WithNoDial(ctx, "dialled already"), id, name)
	if err != nil {
		return nil, cmp.Or(s.compareVersions(id, name), fmt.Errorf("open %s on %s: %w", name, s.membership.Name(id), err))
	}
	return stream, nil
}

// converse runs one bounded conversation on a stream, then closes it.
func converse(ctx context.Context, s Stream, talk func() error) error {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = s.Reset() })()
	if err := talk(); err != nil {
		_ = s.Reset()
		return err
	}
	_ = s.Close()
	return nil
}

func multiplexer() *yamux.Transport {
	config := *yamux.DefaultTransport
	// The window is fixed, because yamux 5.1 forgets to announce some of it each time that it grows,
	// until both ends wait for each other. This size fills a gigabit link with a round trip of 15 ms.
	config.InitialStreamWindowSize, config.MaxStreamWindowSize = 4<<20, 4<<20
	config.KeepAliveInterval = 15 * time.Second
	config.ConnectionWriteTimeout = 20 * time.Second
	return &config
}

func resourceLimits() rcmgr.ConcreteLimitConfig {
	return rcmgr.PartialLimitConfig{
		System:      rcmgr.ResourceLimits{Conns: 4096},
		Transient:   rcmgr.ResourceLimits{ConnsInbound: 512, StreamsInbound: 2048},
		PeerDefault: rcmgr.ResourceLimits{ConnsInbound: 16, StreamsInbound: 1024, Memory: 512 << 20},
	}.Build(rcmgr.InfiniteLimits)
}
