package agent

import (
	"context"
	"net/http"

	"zing/agent/api"
)

func (a *agent) donatingRoutes(mux *http.ServeMux) {
	api.Reload.Handle(mux, action(a.owner.Reload))
	api.Favours.Handle(mux, func(context.Context, api.Nothing) (favours []api.Favour, _ error) {
		for _, account := range a.favours.List() {
			favours = append(favours, api.Favour{
				Peer: account.Peer, Name: a.nameOf(account.Peer),
				Given: account.Given, Received: account.Received, Balance: account.Balance, Rank: account.Rank(),
			})
		}
		return favours, nil
	})
}
