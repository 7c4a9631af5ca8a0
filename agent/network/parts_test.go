package network

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"zing/agent/circle"
	"zing/agent/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newMembership(t *testing.T) *circle.Membership {
	db, err := store.Open(filepath.Join(t.TempDir(), "state"))
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	membership, err := circle.Open(db)
	must(t, err)
	return membership
}

func startOnLoopback(t *testing.T) *Node {
	n, err := Start(t.Context(), Config{Membership: newMembership(t), Listen: []string{"/ip4/127.0.0.1/tcp/0"}})
	must(t, err)
	t.Cleanup(func() { _ = n.Close() })
	return n
}

func TestTopologyKeepsFewLinksAndReplacesFailingOnes(t *testing.T) {
	var members []circle.Member
	for i := range 1000 {
		members = append(members, circle.Member{ID: peer.ID(fmt.Sprint(i)), PeerRecord: circle.PeerRecord{Reachable: i == 7}})
	}
	top, none := &topology{self: "self"}, func(peer.ID) bool { return false }
	top.update(map[string][]circle.Member{"c": members[:meshSize]}, nil)
	if got := top.neighbours(none); len(got) != meshSize {
		t.Errorf("%d neighbours in a small circle", len(got))
	}
	top.update(map[string][]circle.Member{"c": members}, map[string]circle.Digest{"c": {{1}}})
	first := top.neighbours(none)
	if len(first) < 10 || len(first) > 30 || !first["7"] {
		t.Errorf("the neighbours are %q", slices.Sorted(maps.Keys(first)))
	}
	second := top.neighbours(func(id peer.ID) bool { return first[id] })
	for id := range first {
		if !second[id] {
			t.Errorf("%q is not retried", string(id))
		}
	}
	if len(second) < len(first)+10 {
		t.Errorf("%d neighbours once the first %d fail", len(second), len(first))
	}
	if top.update(nil, nil); len(top.neighbours(none)) > 0 {
		t.Error("a circle that was left still has neighbours")
	}
}

func TestLinksBackOffUntilReset(t *testing.T) {
	n, absent := startOnLoopback(t), newMembership(t).Self()
	created, err := n.host.membership.Create("home", false)
	must(t, err)
	secret, err := n.host.membership.Invite(created.ID, time.Hour)
	must(t, err)
	_, err = n.host.membership.Admit(secret, absent)
	must(t, err)
	for attempt := 1; attempt <= 4; attempt++ {
		began := time.Now()
		err := n.links.connect(t.Context(), absent)
		if l := n.links.get(absent); !errors.Is(err, errOffline) || l.failures != attempt || l.retry.Sub(began) < firstRetry<<attempt/2 {
			t.Fatalf("attempt %d gave %v and left %+v", attempt, err, l)
		}
	}
	if n.links.resetBackoff(); n.links.get(absent).failures > 0 {
		t.Error("the backoff outlasts a reset")
	}
}

func TestSocketsStayOpenOnlyWhileHeld(t *testing.T) {
	membership := newMembership(t)
	must(t, membership.SetEndpoint(circle.Endpoint{Listen: []string{"/ip4/127.0.0.1/tcp/0"}}))
	n, err := Start(t.Context(), Config{Membership: membership})
	must(t, err)
	defer n.Close()
	if len(n.host.listeners()) > 0 {
		t.Error("a machine in no circle listens")
	}
	release, err := n.listen()
	must(t, err)
	if n.upkeep(); len(n.host.listeners()) != 1 || int(n.host.port()) != membership.Endpoint().Port {
		t.Errorf("listening on %v, and remembering %+v", n.host.listeners(), membership.Endpoint())
	}
	release()
	if n.upkeep(); len(n.host.listeners()) > 0 {
		t.Error("the sockets outlast their hold")
	}
}

func TestGossipAndProvidersFollowTheCircles(t *testing.T) {
	n := startOnLoopback(t)
	created, err := n.host.membership.Create("club", true)
	must(t, err)
	n.Providers.Advertise([]string{"app/paint", "program/sh"})
	n.Providers.AdvertiseSet("more", []string{"app/draw"})
	n.upkeep()
	table := n.Providers.table(created.ID)
	n.Providers.mu.Lock()
	offered := n.Providers.offered(table)
	n.Providers.mu.Unlock()
	if slices.Sort(offered); !slices.Equal(offered, []string{"app/draw", "app/paint"}) {
		t.Errorf("an open circle is offered %q", offered)
	}
	_, err = n.Remove(t.Context(), created.ID, n.host.ID())
	must(t, err)
	n.upkeep()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.Providers.table(created.ID) != nil || len(n.gossip.loops) > 0 {
		t.Error("a circle that was left is still served")
	}
}

func TestNATNoticesSleepAndForgetsALostAddress(t *testing.T) {
	n := startOnLoopback(t)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.nat.checked = time.Now().Add(-upkeepPeriod); n.nat.checkNetwork() {
		t.Error("an ordinary round counts as a change")
	}
	n.nat.reachable.Store(true)
	if n.nat.checked = time.Now().Add(-time.Hour); !n.nat.checkNetwork() || !n.nat.reachable.Load() {
		t.Error("sleep went unnoticed, or ended reachability")
	}
	n.host.interfaces.Store(&subnets{netip.MustParsePrefix("192.0.2.7/24")})
	if n.nat.checked = time.Now().Add(-upkeepPeriod); !n.nat.checkNetwork() || n.nat.reachable.Load() {
		t.Error("the machine counts as reachable at an address that it has lost")
	}
}

func TestLANAnswersAndDialOrder(t *testing.T) {
	own, id := subnets{netip.MustParsePrefix("192.168.1.7/24")}, newMembership(t).Self()
	var texts []string
	for _, ip := range []string{"192.168.1.9", "198.51.100.1", "127.0.0.1"} {
		texts = append(texts, fmt.Sprintf("%s/ip4/%s/tcp/1/p2p/%s", lanAddrPrefix, ip, id))
	}
	if got := parseLANAnswer(append(texts, "junk"), own); got.ID != id || fmt.Sprint(got.Addrs) != "[/ip4/192.168.1.9/tcp/1]" {
		t.Errorf("the answer is read as %v", got)
	}
	var best []ma.Multiaddr
	for _, text := range []string{"/ip4/192.168.1.9/tcp/1", "/ip4/198.51.100.1/udp/1/quic-v1", "/ip4/198.51.100.1/tcp/1", "/p2p/" + id.String() + "/p2p-circuit"} {
		best = append(best, ma.StringCast(text))
	}
	ranked := own.rankDials(best)
	for i := range ranked[1:] {
		if ranked[i].Delay >= ranked[i+1].Delay {
			t.Errorf("%v is not tried before %v", ranked[i], ranked[i+1])
		}
	}
}

func TestTaskGroupEndsItsStreams(t *testing.T) {
	var g taskGroup
	g.ctx, g.stop = context.WithCancel(t.Context())
	endless := func(ctx context.Context, emit func(peer.ID)) {
		for ctx.Err() == nil {
			emit("a")
		}
	}
	before := g.stream(t.Context(), endless)
	<-before
	g.cancel()
	g.running.Wait()
	for _, ids := range []<-chan peer.ID{before, g.stream(t.Context(), endless)} {
		if _, open := <-ids; open {
			t.Error("a stream outlasts the group")
		}
	}
}
