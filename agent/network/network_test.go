package network_test

import (
	"context"
	"errors"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	ma "github.com/multiformats/go-multiaddr"

	"zing/agent/circle"
	"zing/agent/network"
	nt "zing/agent/network/networktest"
	"zing/agent/store"
)

const echoProtocol = "/zing/echo/1"

func serveEcho(m *nt.Machine) {
	m.Handle(echoProtocol, func(s network.Stream) {
		_, _ = io.Copy(s, s)
		_ = s.Close()
	})
}

func roundTrip(s network.Stream) error {
	if _, err := s.Write([]byte("hi")); err != nil {
		return err
	}
	_, err := io.ReadFull(s, make([]byte, 2))
	return err
}

func echo(t testing.TB, from, to *nt.Machine) network.Stream {
	t.Helper()
	serveEcho(to)
	s, err := from.Open(t.Context(), to.ID, echoProtocol)
	nt.Must(t, err)
	nt.Must(t, roundTrip(s))
	return s
}

func find(t testing.TB, m *nt.Machine, circleID, key string) []peer.ID {
	var ids []peer.ID
	for id := range m.Providers.Find(t.Context(), circleID, key) {
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return ids
}

// intrude speaks a protocol as any libp2p program could, without the checks of Open.
func intrude(t *testing.T, from, to *nt.Machine, name string) (network.Stream, error) {
	addr := ma.StringCast(to.Reachability().Listening[0])
	nt.Must(t, from.Host().Connect(t.Context(), peer.AddrInfo{ID: to.ID, Addrs: []ma.Multiaddr{addr}}))
	return from.Host().NewStream(t.Context(), to.ID, protocol.ID(name))
}

func TestInviteWorksOnce(t *testing.T) {
	t.Parallel()
	founder, friend, stranger := nt.Start(t), nt.Start(t), nt.Start(t)
	code, err := founder.Invites.Create(t.Context(), network.InviteOptions{})
	nt.Must(t, err)
	if err := founder.Join(t.Context(), code); err == nil || !strings.Contains(err.Error(), "made on this machine") {
		t.Errorf("own invite: %v", err)
	}
	nt.Must(t, friend.Join(t.Context(), " "+strings.ToUpper(code[:30])+"\r\n"+code[30:]+"\n"))
	if err := stranger.Join(t.Context(), code); !errors.Is(err, circle.ErrUsedInvite) {
		t.Errorf("second use: %v", err)
	}
	if peers := founder.Peers(); len(peers) != 1 || peers[0].ID != friend.ID || !peers[0].Online {
		t.Errorf("peers after a join: %+v", peers)
	}
	echo(t, founder, friend)
}

func TestStrangersGetNothing(t *testing.T) {
	t.Parallel()
	machines, _ := nt.Circle(t, 2)
	stranger := nt.Start(t)
	serveEcho(machines[0])
	if s, err := intrude(t, stranger, machines[0], echoProtocol); err == nil && roundTrip(s) == nil {
		t.Error("a stranger was served")
	}
	if _, err := machines[0].Open(t.Context(), stranger.ID, echoProtocol); err == nil {
		t.Error("opened a stream to a stranger")
	}
}

func TestCircleWorksWithoutItsFounder(t *testing.T) {
	t.Parallel()
	machines, id := nt.Circle(t, 3)
	code, err := machines[0].Invites.Create(t.Context(), network.InviteOptions{})
	nt.Must(t, err)
	machines[0].Stop()
	echo(t, machines[1], machines[2])
	byFounder, byMember := nt.Start(t), nt.Start(t)
	nt.Must(t, byFounder.Join(t.Context(), code))
	machines[2].Admit(t, byMember)
	echo(t, byMember, machines[1])

	machines[0].Resume(t)
	nt.Eventually(t, "founder caught up", func() bool { return len(machines[0].Connected(id)) == 4 })
}

func TestRemovalReachesOfflineMembersAndCutsStreams(t *testing.T) {
	t.Parallel()
	machines, id := nt.Circle(t, 4)
	remover, outcast, witness, sleeper := machines[0], machines[1], machines[2], machines[3]
	sleeper.Stop()
	s := echo(t, outcast, witness)
	nt.Must(t, remover.Membership.Remove(id, outcast.ID))
	nt.Eventually(t, "end to the stream", func() bool { return roundTrip(s) != nil })
	nt.Eventually(t, "word to the outcast", func() bool { return len(outcast.Membership.RemovedFrom()) == 1 })

	remover.Stop()
	sleeper.Resume(t)
	nt.Eventually(t, "word to the sleeper", func() bool { return !sleeper.Membership.Knows(outcast.ID) })

	witness.Admit(t, outcast)
	nt.Eventually(t, "return by a new invite", func() bool { return slices.Contains(sleeper.Connected(id), outcast.ID) })
}

func TestLeaving(t *testing.T) {
	t.Parallel()
	machines, id := nt.Circle(t, 3)
	_, err := machines[0].Remove(t.Context(), id, machines[0].ID)
	nt.Must(t, err)
	for _, m := range machines[1:] {
		nt.Eventually(t, "word of the leaving", func() bool { return len(m.Peers()) == 1 })
	}
	if left := machines[0]; len(left.Peers())+len(left.Membership.Circles())+len(left.Membership.RemovedFrom()) > 0 {
		t.Error("the leaver still lists the circle")
	}
}

func TestRestartOnANewPort(t *testing.T) {
	t.Parallel()
	machines, id := nt.Circle(t, 2)
	arrivals := machines[0].Arrivals(t.Context())
	machines[1].Stop()
	squatter, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(machines[1].Membership.Endpoint().Port))
	if err == nil {
		defer squatter.Close()
	}
	nt.Eventually(t, "departure", func() bool { return len(machines[0].Connected(id)) == 0 })
	machines[1].Resume(t)
	machines[1].Settled(t.Context())
	if got := machines[1].Connected(id); len(got) != 1 {
		t.Errorf("connected once settled: %v", got)
	}
	if got := <-arrivals; got != machines[1].ID {
		t.Errorf("arrival of %s", got)
	}
}

func TestFindsProviders(t *testing.T) {
	t.Parallel()
	for _, size := range []int{4, 24} {
		if size > 4 && testing.Short() {
			break
		}
		machines, id := nt.Circle(t, size)
		var want []peer.ID
		for _, m := range machines[1 : size/2+1] {
			m.Providers.Advertise([]string{"app/paint"})
			want = append(want, m.ID)
		}
		slices.Sort(want)
		seeker := machines[size-1]
		nt.Eventually(t, "full set of providers", func() bool { return slices.Equal(find(t, seeker, id, "app/paint"), want) })
		if got := find(t, seeker, id, "app/other"); len(got) > 0 {
			t.Errorf("providers of what nobody offers: %v", got)
		}
		for _, m := range machines[1 : size/2+1] {
			echo(t, seeker, m)
		}
	}
}

func TestCirclesLearnNothingOfEachOther(t *testing.T) {
	t.Parallel()
	home, homeID := nt.Circle(t, 2)
	both, neighbour := home[0], nt.Start(t)
	club, err := both.Membership.Create("club", true)
	nt.Must(t, err)
	if _, err := both.Invites.Create(t.Context(), network.InviteOptions{}); err == nil {
		t.Error("an invite chose between two circles by itself")
	}
	code, err := both.Invites.Create(t.Context(), network.InviteOptions{Circle: "Club"})
	nt.Must(t, err)
	nt.Must(t, neighbour.Join(t.Context(), code))
	nt.Must(t, nt.Start(t).Join(t.Context(), code))
	for _, m := range home {
		m.Providers.Advertise([]string{"app/paint", "program/sh"})
	}
	nt.Eventually(t, "provider at home", func() bool { return len(find(t, both, homeID, "app/paint")) == 1 })
	if got := find(t, neighbour, club.ID, "app/paint"); !slices.Equal(got, []peer.ID{both.ID}) {
		t.Errorf("providers in the club: %v", got)
	}
	if got := find(t, neighbour, club.ID, "program/sh"); len(got) > 0 {
		t.Errorf("an open circle was offered a bare program by %v", got)
	}
	if slices.Contains(neighbour.Host().Peerstore().Peers(), home[1].ID) || len(home[1].Peers()) != 1 {
		t.Error("a member of one circle heard of a member of the other")
	}
	protocols, _ := neighbour.Host().Peerstore().GetProtocols(both.ID)
	if slices.ContainsFunc(protocols, func(name protocol.ID) bool { return strings.Contains(string(name), homeID) }) {
		t.Errorf("protocols name the other circle: %v", protocols)
	}
}

func TestVersionMismatchIsNamed(t *testing.T) {
	t.Parallel()
	machines, _ := nt.Circle(t, 2)
	serveEcho(machines[0])
	machines[1].Handle("/zing/echo/2", func(s network.Stream) { _ = s.Close() })
	for i, m := range machines {
		nt.Eventually(t, "mismatch in the list of peers", func() bool { return m.Peers()[0].Version != nil })
		if other := m.Peers()[0]; !other.Online || other.Version.Older != (i == 1) {
			t.Errorf("machine %d sees %+v: %v", i, other, other.Version)
		}
	}
	if _, err := machines[1].Open(t.Context(), machines[0].ID, "/zing/echo/2"); !errors.As(err, new(*network.VersionError)) || !strings.Contains(err.Error(), "needs an upgrade") {
		t.Errorf("got %v", err)
	}
}

func TestOfflineMemberAndDeadInvite(t *testing.T) {
	t.Parallel()
	machines, _ := nt.Circle(t, 2)
	code, err := machines[0].Invites.Create(t.Context(), network.InviteOptions{})
	nt.Must(t, err)
	machines[1].Stop()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	nt.Eventually(t, "error for an offline member", func() bool {
		_, err := machines[0].Open(ctx, machines[1].ID, echoProtocol)
		return err != nil && strings.Contains(err.Error(), "offline")
	})
	machines[0].Stop()
	if err := nt.Start(t).Join(ctx, code); err == nil || !strings.Contains(err.Error(), "no member answered") {
		t.Errorf("got %v", err)
	}
}

func TestABriefNodeGoesOnWhenItsAddressIsTaken(t *testing.T) {
	holder := nt.Start(t)
	db, err := store.Open(filepath.Join(t.TempDir(), "state"))
	nt.Must(t, err)
	defer db.Close()
	membership, err := circle.Open(db)
	nt.Must(t, err)
	config := network.Config{Membership: membership, Listen: holder.Reachability().Listening[:1]}
	if _, err := network.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), "choose another address") {
		t.Errorf("a lasting node gave %v", err)
	}
	config.Transient = true
	brief, err := network.Start(t.Context(), config)
	nt.Must(t, err)
	nt.Must(t, brief.Close())
}

func TestMembersSpeakTLS(t *testing.T) {
	machines, _ := nt.Circle(t, 2)
	conn := echo(t, machines[0], machines[1]).Conn()
	if state := conn.ConnState(); state.Security != "/tls/1.0.0" || !state.UsedEarlyMuxerNegotiation || conn.RemotePeer() != machines[1].ID {
		t.Errorf("reached %s by %+v", conn.RemotePeer(), state)
	}
}
