package agent

import (
	"context"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"zing/agent/api"
	"zing/agent/forms"
	"zing/agent/lease"
)

func (a *agent) desktopRoutes(mux *http.ServeMux) {
	desk := forms.Service{Library: a.library, Env: os.Environ()}
	api.Apps.Handle(mux, func(_ context.Context, paths []string) ([]api.App, error) { return desk.Apps(paths) })
	api.Compose.Handle(mux, func(_ context.Context, order api.Order) ([]api.Submission, error) {
		return desk.Compose(order, a.jobs.Claimed())
	})
	var placing sync.Mutex // Two orders must not claim one name.
	place := func(ctx context.Context, order api.Order) (ids []string, err error) {
		placing.Lock()
		defer placing.Unlock()
		submissions, err := desk.Compose(order, a.jobs.Claimed())
		for i := 0; err == nil && i < len(submissions); i++ {
			err = a.jobs.Submit(ctx, submissions[i], func(event api.Event) error {
				ids = append(ids, event.Job.ID)
				return nil
			})
		}
		return ids, err
	}
	api.Place.Handle(mux, place)
	api.Retry.Handle(mux, func(ctx context.Context, wish api.Repeat) (api.Repeated, error) {
		job, err := a.jobs.Show(wish.ID)
		if err != nil || job.Origin == nil || !job.State.Ended() {
			return a.jobs.Retry(ctx, wish)
		}
		ids, err := place(ctx, job.Origin.Order)
		return api.Repeated{IDs: ids}, err
	})
	api.Result.Handle(mux, a.jobs.Result)
	api.Gridlets.Handle(mux, func(_ context.Context, mark api.TrailMark) (api.Trail, error) { return a.jobs.Trail(mark) })
	api.Thumbnail.Handle(mux, a.jobs.Thumbnail)
	api.Guests.Handle(mux, func(context.Context, api.Nothing) ([]api.Guest, error) { return a.donor.Guests(), nil })
	api.FavourDays.Handle(mux, a.favourDays)
	api.Abilities.Handle(mux, a.abilities)
}

func (a *agent) favourDays(_ context.Context, count int) (days []api.FavourDay, _ error) {
	const mostDays = 3660
	year, month, today := time.Now().Date()
	for ago := min(count, mostDays) - 1; ago >= 0; ago-- {
		day := time.Date(year, month, today-ago, 12, 0, 0, 0, time.Local)
		given, received := a.favours.On(day)
		days = append(days, api.FavourDay{Day: day, Given: given, Received: received})
	}
	return days, nil
}

func (a *agent) abilities(ctx context.Context, _ api.Nothing) (map[string][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var lookups sync.WaitGroup
	var mu sync.Mutex
	apps := map[string][]string{}
	for _, c := range a.membership.Circles() {
		for _, app := range a.library.Apps() {
			lookups.Go(func() {
				for id := range a.node.Providers.Find(ctx, c.ID, lease.Request{App: app.Name, Program: app.Programs[0]}.Key()) {
					mu.Lock()
					apps[id.String()] = slices.Compact(slices.Sorted(slices.Values(append(apps[id.String()], app.Name))))
					mu.Unlock()
				}
			})
		}
	}
	lookups.Wait()
	return apps, nil
}
