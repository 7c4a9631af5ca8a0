package agent

import (
	"context"
	"net/http"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/api"
)

func (a *agent) donatingRoutes(mux *http.ServeMux) {
	api.Reload.Handle(mux, action(a.owner.Reload))
	api.Favours.Handle(mux, func(context.Context, api.Nothing) (favours []api.Favour, _ error) {
		for _, account := range a.favours.List() {
			id, _ := peer.Decode(account.Peer) // An id that doesn't decode has no name.
			favours = append(favours, api.Favour{
				Peer: account.Peer, Name: a.book.Name(id),
				Given: account.Given, Received: account.Received, Balance: account.Balance, Rank: account.Rank(),
			})
		}
		return favours, nil
	})
}
