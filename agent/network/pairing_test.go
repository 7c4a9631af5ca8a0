package network

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/circle"
	"zing/agent/store"
	"zing/agent/wire"
)

func succeed[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// pairable is a machine on loopback that announces nothing.
func pairable(t *testing.T, name string, inCircle bool) *Pairing {
	db := succeed(store.Open(filepath.Join(t.TempDir(), "state.db")))
	membership := succeed(circle.Open(db))
	if succeed(0, membership.SetName(name)); inCircle {
		succeed(membership.Create("of "+name, false))
	}
	node := succeed(Start(t.Context(), Config{Membership: membership, Listen: []string{"/ip4/127.0.0.1/tcp/0"}}))
	p := succeed(node.openPairing(""))
	t.Cleanup(func() { p.Close(); node.Close(); db.Close() })
	return p
}

func awaitState(t *testing.T, p *Pairing, holds func(PairingState) bool) PairingState {
	t.Helper()
	for {
		state, changed := p.State()
		if holds(state) {
			return state
		}
		select {
		case <-changed:
		case <-time.After(time.Minute):
			t.Fatalf("the pairing stays at %+v", state)
		}
	}
}

func pick(t *testing.T, caller, called *Pairing) (code string) {
	t.Helper()
	host := called.node.host
	caller.list(Nearby{AddrInfo: peer.AddrInfo{ID: host.ID(), Addrs: host.listeners()}})
	succeed(0, caller.Pick(host.ID().String()))
	shown := func(state PairingState) bool { return state.Code != "" }
	here, there := awaitState(t, caller, shown), awaitState(t, called, shown)
	if here.Code != there.Code || here.With != "called" || there.With != "caller" {
		t.Fatalf("the machines show %+v and %+v", here, there)
	}
	return here.Code
}

func TestPairingNeedsBothOwners(t *testing.T) {
	for _, c := range []struct {
		callerHas, calledHas bool
		want                 string
	}{{false, false, ""}, {false, true, "of called"}, {true, true, "of caller"}} {
		caller, called := pairable(t, "caller", c.callerHas), pairable(t, "called", c.calledHas)
		both := []*Pairing{caller, called}
		first := pick(t, caller, called)
		caller.Confirm(first, true)
		called.Confirm(first, false)
		for _, p := range both {
			awaitState(t, p, func(state PairingState) bool { return state.Problem != "" })
		}
		if caller.knows(called.node.host.ID()) {
			t.Fatal("one owner's word was enough")
		}
		second := pick(t, caller, called)
		if called.Confirm("x"+first, true); awaitState(t, called, func(PairingState) bool { return true }).Agreed {
			t.Fatal("an answer to another code counted")
		}
		caller.Confirm(second, true)
		called.Confirm(second, true)
		for i, p := range both {
			joined := awaitState(t, p, func(state PairingState) bool { return state.Joined != nil }).Joined
			if !strings.HasPrefix(joined.Name, c.want) || !p.knows(both[1-i].node.host.ID()) {
				t.Errorf("%+v ended in %+v", c, joined)
			}
		}
	}
}

func TestPairingShowsNoCodeForAnotherNonce(t *testing.T) {
	caller, called := pairable(t, "caller", false), pairable(t, "called", false)
	from, to := caller.node.host, called.node.host
	succeed(0, from.dial(t.Context(), to.ID(), to.listeners()))
	s := succeed(from.openStream(t.Context(), to.ID(), pairProtocol))
	defer s.Close()
	succeed(0, wire.Write(s, pairMessage{}))
	succeed(wire.Read[pairMessage](s, maxPairSize))
	succeed(0, wire.Write(s, pairMessage{Nonce: [32]byte{1}}))
	if state := awaitState(t, called, func(state PairingState) bool { return state.Problem+state.Code != "" }); state.Code != "" {
		t.Errorf("it shows %+v", state)
	}
	if _, err := caller.node.Pair(""); err == nil || !strings.Contains(err.Error(), "loopback") {
		t.Errorf("an agent on loopback gave %v", err)
	}
}
