package dispatch

import (
	"context"
	"slices"

	"zing/agent/api"
	"zing/agent/pool"
)

// Forecast fills in what a request would do, and runs none of it.
func (d *Dispatcher) Forecast(ctx context.Context, request Request, forecast *api.Forecast) error {
	c, err := d.open(ctx, request)
	if err != nil {
		return err
	}
	defer c.close()
	decision, err := c.decide(ctx)
	if decision.Job == nil {
		forecast.Whole = decision.Why
	}
	outline := c.sizing.Outline
	if err != nil || outline.Cost == nil || c.peers == nil {
		return err
	}
	status, err := c.peers.Await(ctx, pool.ProbeWait)
	forecast.Unit, forecast.Units, forecast.PlainSeconds = outline.Unit, outline.Units, c.sizing.PlainTime(status).Seconds()
	for _, m := range status.Machines {
		forecast.Peers = append(forecast.Peers, api.JobPeer{ID: m.Known.ID, Name: m.Name, Local: m.Local, Slots: m.Slots, Offered: m.Offered, Why: m.Why})
	}
	if err != nil || decision.Job == nil {
		return err
	}
	for _, file := range outline.Shared {
		forecast.Shared = append(forecast.Shared, file.Path)
	}
	if c.view != nil && slices.ContainsFunc(status.Machines, func(m pool.Machine) bool { return m.InView }) {
		forecast.View = new(api.View(c.view.Summary()))
	}
	estimate := c.sizing.Forecast(status, c.mover)
	forecast.Seconds = estimate.Makespan.Seconds()
	const commandsShown = 16
	for i, cut := range estimate.Cuts {
		entry := api.ForecastCut{Span: cut.Span, Peer: cut.Donor}
		if i < commandsShown {
			m := status.Machines[slices.IndexFunc(status.Machines, func(m pool.Machine) bool { return m.Known.ID == cut.Donor })]
			piece, err := decision.Job.Cut(ctx, cut.Span, c.sizing.Threads(status, m))
			if c.viewer != nil && (m.InView || m.Local) {
				piece, err = c.viewer.CutForView(ctx, cut.Span, c.sizing.Threads(status, m))
			}
			if err == nil {
				entry.Command = piece.Command.Argv
			}
		}
		forecast.Gridlets = append(forecast.Gridlets, entry)
	}
	return nil
}
