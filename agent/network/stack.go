package network

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/core/transport"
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
	"github.com/quic-go/quic-go"
)

// stack is the libp2p host. It is put together by hand because libp2p.New links in
// WebRTC, WebSocket and an injection framework, which every zing command would pay to start.
type stack struct {
	*basichost.BasicHost
	swarm *swarm.Swarm
	udp   *quicreuse.ConnManager
}

func (s *stack) Close() error { return errors.Join(s.BasicHost.Close(), s.udp.Close()) }

func (n *Node) buildStack() (_ *stack, err error) {
	var undo []func() error
	defer func() {
		if err != nil {
			for _, release := range undo {
				_ = release()
			}
			err = fmt.Errorf("set up the network: %w", err)
		}
	}()
	self, key, gate, bus := n.membership.Self(), n.membership.Key(), gater{n}, eventbus.NewBus()

	peers, err := pstoremem.NewPeerstore()
	if err != nil {
		return nil, err
	}
	undo = append(undo, peers.Close)
	if err := errors.Join(peers.AddPrivKey(self, key), peers.AddPubKey(self, key.GetPublic())); err != nil {
		return nil, err
	}
	// Whole labs sit behind one address, so the limits are per peer and not per subnet.
	resources, err := rcmgr.NewResourceManager(rcmgr.NewFixedLimiter(resourceLimits()), rcmgr.WithMetricsDisabled(),
		rcmgr.WithLimitPerSubnet([]rcmgr.ConnLimitPerSubnet{}, []rcmgr.ConnLimitPerSubnet{}),
		rcmgr.WithConnRateLimiters(&rate.Limiter{}))
	if err != nil {
		return nil, err
	}
	undo = append(undo, resources.Close)

	s := &stack{}
	s.swarm, err = swarm.NewSwarm(self, peers, bus, swarm.WithConnectionGater(gate), swarm.WithResourceManager(resources),
		swarm.WithDialRanker(n.rankDials), swarm.WithDialTimeout(dialTimeout),
		swarm.WithUDPBlackHoleSuccessCounter(nil), swarm.WithIPv6BlackHoleSuccessCounter(nil))
	if err != nil {
		return nil, err
	}
	undo = append(undo, s.swarm.Close)

	muxers := []upgrader.StreamMuxer{{ID: yamux.ID, Muxer: multiplexer()}}
	// TLS is cheaper per byte, but over TCP its certificates would fail between machines whose clocks differ.
	security, err := noise.New(noise.ID, key, muxers)
	if err != nil {
		return nil, err
	}
	upgrade, err := upgrader.New([]sec.SecureTransport{security}, muxers, nil, resources, gate)
	if err != nil {
		return nil, err
	}
	var tcpOptions []tcp.Option
	if n.local {
		tcpOptions = append(tcpOptions, tcp.DisableReuseport())
	}
	overTCP, err := tcp.NewTCPTransport(upgrade, resources, nil, tcpOptions...)
	if err != nil {
		return nil, err
	}
	var resetKey quic.StatelessResetKey
	var tokenKey quic.TokenGeneratorKey
	rand.Read(resetKey[:])
	rand.Read(tokenKey[:])
	if s.udp, err = quicreuse.NewConnManager(resetKey, tokenKey); err != nil {
		return nil, err
	}
	undo = append(undo, s.udp.Close)
	overQUIC, err := libp2pquic.NewTransport(key, s.udp, nil, gate, resources,
		libp2pquic.WithTLSIdentityOption(libp2ptls.WithCertTemplate(timelessCertificate())))
	if err != nil {
		return nil, err
	}
	transports := []transport.Transport{overTCP}
	// With no socket of its own to dial from, QUIC would open one on every interface.
	if !n.local || slices.ContainsFunc(n.reach.asked, func(addr ma.Multiaddr) bool { return has(addr, ma.P_UDP) }) {
		transports = append(transports, overQUIC)
	}
	for _, t := range transports {
		if err := s.swarm.AddTransport(t); err != nil {
			return nil, err
		}
	}

	// Identify answers anyone, so it names no address. Members read those from cards.
	s.BasicHost, err = basichost.NewHost(s.swarm, &basichost.HostOpts{
		EventBus: bus, UserAgent: "zing", DisableSignedPeerRecord: true,
		AddrsFactory: func([]ma.Multiaddr) []ma.Multiaddr { return nil },
	})
	if err != nil {
		return nil, err
	}
	undo = append(undo, s.BasicHost.Close)
	if err := client.AddTransport(s, upgrade); err != nil {
		return nil, err
	}
	s.Start()
	return s, nil
}

// timelessCertificate is valid by any clock. It only carries the machine's key, which the circle's records vouch for.
func timelessCertificate() *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{SerialNumber: rand.Text()},
		NotBefore: time.Date(1950, time.January, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:  time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC),
	}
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
