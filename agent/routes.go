package agent

import (
	"context"
	"net/http"
	"slices"

	"zing/agent/api"
)

func (a *agent) routes() *http.ServeMux {
	mux := http.NewServeMux()
	api.Status.Handle(mux, func(context.Context, api.Nothing) (api.AgentStatus, error) { return a.status(), nil })
	a.jobRoutes(mux)
	a.circleRoutes(mux)
	a.pairingRoutes(mux)
	a.donatingRoutes(mux)
	a.descriptorRoutes(mux)
	a.desktopRoutes(mux)
	return mux
}

func (a *agent) jobRoutes(mux *http.ServeMux) {
	jobs := a.jobs
	api.Submit.Handle(mux, jobs.Submit)
	api.Follow.Handle(mux, jobs.Follow)
	api.Watch.Handle(mux, func(ctx context.Context, _ api.Nothing, send func(api.Job) error) error { return jobs.Watch(ctx, send) })
	api.Plan.Handle(mux, jobs.Plan)
	api.Jobs.Handle(mux, func(context.Context, api.Nothing) ([]api.Job, error) { return jobs.List(), nil })
	api.Show.Handle(mux, func(_ context.Context, id string) (api.Job, error) { return a.show(id) })
	api.Interrupt.Handle(mux, func(_ context.Context, id string) (api.Job, error) { return jobs.Interrupt(id) })
	api.Input.Handle(mux, jobs.Input)
	api.Feed.Handle(mux, action(jobs.Feed))
	api.Settle.Handle(mux, action(jobs.Settle))
	api.Room.Handle(mux, action(jobs.AnswerRoom))
	api.Delivered.Handle(mux, action(jobs.Delivered))
	api.Pause.Handle(mux, action(jobs.Pause))
	api.Resume.Handle(mux, action(jobs.Resume))
	api.Cancel.Handle(mux, action(jobs.Cancel))
}

// show adds to a job that is under way the members that it couldn't ask.
func (a *agent) show(id string) (api.Job, error) {
	job, err := a.jobs.Show(id)
	if err != nil || job.State != api.Running || job.Whole != "" {
		return job, err
	}
	job.Peers = slices.Clone(job.Peers)
	for _, m := range a.pool.Absent(a.membership.Circles()) {
		if !slices.ContainsFunc(job.Peers, func(asked api.JobPeer) bool { return asked.ID == m.Known.ID }) {
			job.Peers = append(job.Peers, api.JobPeer{ID: m.Known.ID, Name: m.Name, Why: m.Why})
		}
	}
	return job, nil
}

// action makes a handler of something that is only done, or fails.
func action[Request any](do func(Request) error) func(context.Context, Request) (api.Nothing, error) {
	return func(_ context.Context, request Request) (api.Nothing, error) { return api.Nothing{}, do(request) }
}

func (a *agent) status() api.AgentStatus {
	self := a.membership.Self()
	status := api.AgentStatus{ID: self.String(), Name: a.membership.Name(self), Circles: len(a.membership.Circles()), Donating: a.donor.Status()}
	for _, peer := range a.node.Peers() {
		status.Peers++
		if peer.Online {
			status.PeersOnline++
		}
	}
	status.Jobs = a.jobs.UnderWay()
	offers, _ := a.catalogue.Offers() // Asking for the offers themselves reports the error.
	status.Offers = len(offers)
	return status
}
