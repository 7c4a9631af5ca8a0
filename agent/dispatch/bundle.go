package dispatch

import (
	"context"
	"path/filepath"
	"time"

	"zing/agent/api"
	"zing/agent/execute"
	"zing/agent/pool"
	"zing/gridlet"
	"zing/gridlet/schedule"
)

// bundleWait is how long a bundle waits to learn the size of the pool. Machines that answer later still get work.
const bundleWait = 300 * time.Millisecond

// Bundle is a job whose tasks are separate commands of one described app. It keeps its own record of what is done.
type Bundle interface {
	gridlet.Job
	gridlet.InPlace
	// Arrange is called first, with the slots that are on offer. Until then, only the outline's App and Program count.
	Arrange(ctx context.Context, site gridlet.Site, slots int)
	// Feed is as in execute.Config.
	Feed(ctx context.Context, grown func(units int, open bool)) error
}

// RunBundle takes a bundle as far as it can go. The request's Argv is any one of its commands.
func (d *Dispatcher) RunBundle(ctx context.Context, request Request, bundle Bundle) Outcome {
	c, err := d.open(ctx, request)
	if err != nil {
		return Outcome{Err: err}
	}
	defer c.close()
	c.bundled = true
	c.checkpoint.Disable()
	if _, err := programPath(&c.request.Submission); err != nil {
		return Outcome{Err: err}
	}
	c.recruit(ctx, bundle.Outline())
	if _, err := c.fingerprint(); err != nil {
		if err := c.permitHere(err.Error()); err != nil {
			return Outcome{Err: err}
		}
		request.Tracker.Note("running on this machine only: %v", err)
		c.close()
		c.circles = nil
		c.recruit(ctx, gridlet.Outline{Program: bundle.Outline().Program})
	}
	status, err := c.peers.Await(ctx, bundleWait)
	if err != nil {
		return Outcome{Err: err}
	}
	slots := status.Pending
	for _, m := range status.Machines {
		slots += m.Offered
	}
	c.jobs = append(c.jobs, bundle)
	bundle.Arrange(ctx, c.site, max(1, slots))
	c.sizing.Outline = bundle.Outline()
	summary, err := execute.Run(ctx, execute.Config{
		Sizing: c.sizing, Job: bundle, Pool: unrecorded{c.peers}, Checkpoint: c.checkpoint, View: c.view, RemoteOnly: c.site.RemoteOnly,
		Dir: filepath.Join(request.Dir, "results"), Tracker: request.Tracker, Log: d.Log.With("job", request.ID),
		Incremental: true, Feed: bundle.Feed, Report: request.Submission.Report != "", Deadline: execute.Deadline{At: request.Submission.Deadline},
	})
	return Outcome{Err: err, Gridlets: summary.Gridlets}
}

// unrecorded keeps a bundle's speeds from later jobs, as they are not relative to the app's cost hint.
type unrecorded struct{ *pool.PeerSet }

func (u unrecorded) Remember(donors []schedule.DonorStatus) {
	for i := range donors {
		donors[i].Speed = 0
	}
	u.PeerSet.Remember(donors)
}

// RunPlain runs one of a bundle's commands on this machine.
func (d *Dispatcher) RunPlain(ctx context.Context, submission api.Submission, site gridlet.Site) (int, error) {
	c := &command{dispatcher: d, request: Request{Submission: submission}, site: site}
	return c.runPlain(ctx, api.Plain{})
}
