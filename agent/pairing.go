package agent

import (
	"context"
	"net/http"
	"reflect"

	manet "github.com/multiformats/go-multiaddr/net"

	"zing/agent/api"
)

func (a *agent) pairingRoutes(mux *http.ServeMux) {
	api.Pair.Handle(mux, a.pair)
	api.PairWith.Handle(mux, action(func(id string) error {
		pairing, err := a.node.Pairing()
		if err != nil {
			return err
		}
		return pairing.Pick(id)
	}))
	api.ConfirmPair.Handle(mux, action(func(answer api.PairAnswer) error {
		pairing, err := a.node.Pairing()
		if err == nil {
			pairing.Confirm(answer.Code, answer.Same)
		}
		return err
	}))
}

func (a *agent) pair(ctx context.Context, circle string, send func(api.Pairing) error) error {
	if a.spare {
		return errSpare
	}
	pairing, err := a.node.Pair(circle)
	if err != nil {
		return err
	}
	defer pairing.Close()
	for last := (*api.Pairing)(nil); ; {
		state, changed := pairing.State()
		event := api.Pairing{With: state.With, Code: state.Code, Agreed: state.Agreed, Problem: state.Problem}
		for _, other := range state.Nearby {
			ip, _ := manet.ToIP(other.Addrs[0]) // It was found on one of this machine's networks.
			event.Nearby = append(event.Nearby, api.Nearby{ID: other.ID.String(), Name: other.Name, Address: ip.String()})
		}
		if state.Joined != nil {
			event.Joined = new(a.describeCircle(*state.Joined))
		}
		if !reflect.DeepEqual(last, &event) {
			if err := send(event); err != nil || event.Joined != nil {
				return err
			}
		}
		last = &event
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
