package network

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/zeroconf/v2"
	ma "github.com/multiformats/go-multiaddr"

	"zing/agent/circle"
	"zing/gridlet/wake"
)

const (
	lanService = "_zing._udp"
	lanDomain  = "local"
	// The TXT records are those of libp2p's mDNS.
	lanAddrPrefix = "dnsaddr="
	maxLANAddrs   = 6

	searchDelay  = time.Second
	searchLength = 2 * time.Second
	maxSearchGap = 5 * time.Minute
)

// lan answers mDNS questions, and asks its own only while members are missing. Every agent
// answers each question, so asking all the time would make idle traffic grow with the circle.
type lan struct {
	host    *stack
	links   *links
	server  *zeroconf.Server
	problem error

	ctx      context.Context
	stop     context.CancelFunc
	searches sync.WaitGroup
	needed   bool
	next     time.Time
	gap      time.Duration
}

func startLAN(host *stack, links *links, addrs []ma.Multiaddr) *lan {
	l := &lan{host: host, links: links}
	l.ctx, l.stop = context.WithCancel(host.tasks.ctx)
	l.server, l.problem = registerLAN(host, lanService, addrs)
	if l.problem != nil {
		l.host.log.Info("no mDNS on this network", "error", l.problem)
	}
	return l
}

// registerLAN answers for a service with this machine's addresses, under a name that tells nothing.
func registerLAN(host *stack, service string, addrs []ma.Multiaddr, more ...string) (*zeroconf.Server, error) {
	var ips, texts []string
	for _, addr := range addrs[:min(len(addrs), maxLANAddrs)] {
		ips = append(ips, addrPort(addr).Addr().String())
		texts = append(texts, lanAddrPrefix+addr.String()+"/p2p/"+host.ID().String())
	}
	name := strings.ToLower(rand.Text())
	return zeroconf.RegisterProxy(name, service, lanDomain, int(host.port()), name, ips[:min(len(ips), 1)], append(texts, more...), nil)
}

func (l *lan) close() {
	l.stop()
	if l.server != nil {
		l.server.Shutdown()
	}
	l.searches.Wait()
}

// missesMembers says whether anyone is missing from a small circle, or everyone from a large one.
// There a dial must have failed too, because a question to a crowd that is merely slow slows it more.
func (l *lan) missesMembers(circles map[string][]circle.Member) bool {
	failing := func(member circle.Member) bool { return l.links.get(member.ID).failures > 0 }
	for id, members := range circles {
		online := len(l.links.online(id))
		if online < len(members) && (len(members) <= meshSize || (online == 0 && slices.ContainsFunc(members, failing))) {
			return true
		}
	}
	return false
}

func (l *lan) update(circles map[string][]circle.Member) {
	needed := l.missesMembers(circles)
	if needed && !l.needed {
		// Remembered addresses mostly work, and spare the whole network the answering.
		l.gap, l.next = searchLength, time.Now().Add(searchDelay)
		time.AfterFunc(searchDelay, func() { wake.Nudge(l.host.wake) })
	}
	if l.needed = needed; !needed || l.problem != nil || time.Now().Before(l.next) {
		return
	}
	l.gap = min(2*l.gap, maxSearchGap)
	l.next = time.Now().Add(l.gap)
	l.searches.Go(l.search)
}

func (l *lan) search() {
	err := browseLAN(l.ctx, lanService, func(texts []string) {
		if other := parseLANAnswer(texts, l.host.subnets()); len(other.Addrs) > 0 {
			l.found(other)
		}
	})
	if err != nil {
		l.host.log.Debug("mDNS search failed", "error", err)
	}
}

// browseLAN asks once who has a service.
func browseLAN(ctx context.Context, service string, heard func(texts []string)) error {
	ctx, cancel := context.WithTimeout(ctx, searchLength)
	defer cancel()
	answers, over := make(chan *zeroconf.ServiceEntry, 64), make(chan error, 1)
	go func(answers chan<- *zeroconf.ServiceEntry) { over <- zeroconf.Browse(ctx, service, lanDomain, answers) }(answers)
	for {
		select {
		case answer, open := <-answers:
			if open {
				heard(answer.Text)
			} else {
				answers = nil
			}
		case err := <-over:
			return err
		}
	}
}

// parseLANAnswer keeps only addresses on this machine's own networks, since anyone can answer.
func parseLANAnswer(texts []string, own subnets) (other peer.AddrInfo) {
	for _, text := range texts[:min(len(texts), maxLANAddrs)] {
		info, err := peer.AddrInfoFromString(strings.TrimPrefix(text, lanAddrPrefix))
		if err == nil && (other.ID == "" || other.ID == info.ID) {
			other.ID = info.ID
			other.Addrs = append(other.Addrs, info.Addrs...)
		}
	}
	other.Addrs = slices.DeleteFunc(other.Addrs, func(addr ma.Multiaddr) bool {
		return relayed(addr) || addrPort(addr).Addr().IsLoopback() || !own.contain(addr)
	})
	return other
}

func (l *lan) found(other peer.AddrInfo) {
	if other.ID == l.host.ID() || !l.host.membership.Knows(other.ID) {
		return
	}
	l.host.addAddrs(other.ID, other.Addrs)
	l.links.with(other.ID, func(link *link) {
		// Only a member that upkeep has tried is wanted. The rest of a large circle is left alone.
		if !link.online && (link.dials() > 0 || link.failures > 0) {
			l.links.dial(other.ID, link)
		}
	})
}
