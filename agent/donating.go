package agent

import (
	"context"
	"net/http"
	"slices"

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

// working reports whether anything runs here or for this machine. A job that only waits for donors doesn't count.
func (a *agent) working() bool {
	return slices.ContainsFunc(a.donor.Guests(), func(guest api.Guest) bool { return guest.Running > 0 && !guest.Frozen }) ||
		a.jobs.UnderWay() > 0 && slices.ContainsFunc(a.jobs.List(), func(job api.Job) bool {
			waits := job.Whole == "" && len(job.Steps) == 0 && !slices.ContainsFunc(job.Peers, func(peer api.JobPeer) bool { return peer.Slots > 0 })
			return job.State == api.Running && !waits
		})
}
