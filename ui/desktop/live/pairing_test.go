//go:build live

package live

import (
	"image"
	"os"
	"sync/atomic"
	"testing"

	"zing/agent/api"
	"zing/agent/network/lab"
)

func TestFirstRunPairsWithAMachineNearby(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the machines announce themselves, so they need network namespaces, and those need root")
	}
	s, ctx, network := newSession(t), t.Context(), lab.New()
	t.Cleanup(network.Close)
	wire, agents := network.Switch(), map[string]*api.Client{}
	for name, address := range map[string]string{"studio": "10.1.0.1/24", "laptop": "10.1.0.2/24"} {
		host := network.Host().Plug(wire, address)
		must(0, network.Err())
		command := s.command(host.Command(program("zing"), "agent").Args...)
		command.Env = append(command.Environ(), "ZING_HOME="+s.home(name).Data)
		s.start(command)
		agents[name] = api.NewClient(s.home(name).Socket())
		s.await("the agent "+name, func() bool { return agents[name].Reach(ctx) == nil })
		must(api.Rename.Call(ctx, agents[name], name))
	}
	var there atomic.Pointer[api.Pairing]
	there.Store(&api.Pairing{})
	go api.Pair.Call(ctx, agents["laptop"], "", func(state api.Pairing) error { there.Store(&state); return nil }) //nolint:errcheck // Its states show how it went.

	s.start(s.command(program("zing-desktop")))
	s.window = s.arrange(windowTitle, 10)
	inWindow := func(x0, y0, x1, y1 int) image.Rectangle { return image.Rect(x0, y0, x1, y1).Add(s.window.Min) }
	click := func(what string, area image.Rectangle) {
		var at image.Point
		s.await(what, func() (found bool) { at, found = s.find(area, accent, 2); return found })
		s.shoot(what, s.window)
		s.xdo("mousemove", at.X+4, at.Y+8, "sleep", 0.5, "click", 1, "sleep", 0.5, "mousemove", screenWidth-10, 400)
	}
	click("first-run", inWindow(280, 480, 300, 560))
	click("pair-list", inWindow(780, 200, 810, 500))
	s.await("the code", func() bool { return there.Load().Code != "" })
	click("pair-code", inWindow(560, 340, 580, 480))
	must(api.ConfirmPair.Call(ctx, agents["laptop"], api.PairAnswer{Code: there.Load().Code, Same: true}))
	s.await("the circle", func() bool { return there.Load().Joined != nil })
	s.shoot("paired", s.window)
	if peers := must(api.Peers.Call(ctx, agents["studio"], api.Nothing{})); len(peers) != 1 || peers[0].Name != "laptop" {
		t.Errorf("the peers are %+v", peers)
	}
}
