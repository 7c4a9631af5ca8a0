package dispatch

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"

	"zing/agent/circle"
	"zing/agent/donate"
	"zing/agent/execute"
	"zing/agent/lease"
	"zing/agent/pool"
	"zing/agent/view"
	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/each"
	"zing/gridlet/plan"
	"zing/gridlet/schedule"
)

// command is one pass of a request, from planning until it ends or is stopped.
type command struct {
	dispatcher *Dispatcher
	request    Request
	// library has the descriptors as they were when the job was submitted.
	library      *descriptors.Library
	site         gridlet.Site
	circles      []circle.Info
	requirements *pool.Requirements
	checkpoint   *execute.Checkpoint
	sizing       execute.Sizing

	// peers is nil until machines are asked. fingerprint is that of the program here, which the user would have run.
	peers       *pool.PeerSet
	fingerprint func() (string, error)
	stopAsking  context.CancelFunc
	// view is nil unless they are offered one.
	view *view.View
	// viewer is set for a job that runs in the user's own folder.
	viewer gridlet.Viewer
	// bag is set for tasks, and mover for a whole command that goes to a faster peer.
	bag   *each.Bag
	mover string
	// bundled means that its tasks are separate commands of one app.
	bundled bool
	// mayMove means that it doesn't split, and may run whole on a donor.
	mayMove bool
	// input is nil unless the command has begun to take standard input.
	input *pipedInput
	// jobs are all that were planned and not yet closed.
	jobs []gridlet.Job
}

func (c *command) run(ctx context.Context) (outcome Outcome) {
	if s := &c.request.Submission; s.Each == nil {
		switch rest := plan.Remainder(c.site, s.Argv); {
		case rest == nil:
			return Outcome{} // Earlier passes have placed every output.
		case len(rest) < len(s.Argv):
			c.request.Tracker.Note("going on with the files that are left")
			s.Argv = rest
			if err := c.checkpoint.Reset(); err != nil {
				return Outcome{Err: err}
			}
		}
	}
	decision, err := c.decide(ctx)
	if err == nil && decision.Job != nil {
		outcome, decision = c.execute(ctx, decision.Job)
	} else {
		outcome.Err = err
	}
	c.close()
	if outcome.Err == nil && decision.Job == nil {
		outcome = c.runWhole(ctx, decision)
	}
	if outcome.Sources = c.sizing.Outline.Sources; c.bag != nil {
		outcome.Sources, outcome.Looked = c.bag.Read(), c.bag.Looked()
	}
	return outcome
}

// close ends the job on every machine, and removes whatever isn't a finished output.
func (c *command) close() {
	c.dismiss()
	for _, job := range slices.Backward(c.jobs) {
		if err := job.Close(); err != nil {
			c.dispatcher.Log.Warn("could not clear up after a job", "error", err)
		}
	}
	c.jobs = nil
}

// dismiss undoes recruit.
func (c *command) dismiss() {
	if c.peers != nil {
		c.stopAsking()
		c.peers.Close()
		c.peers = nil
	}
	c.closeView()
}

// execute runs a job in pieces. If they fail and the plain command can take over, the decision has no Job.
func (c *command) execute(ctx context.Context, job gridlet.Job) (outcome Outcome, next plan.Decision) {
	next.Job = job
	config, err := c.configure(ctx, job)
	if err != nil {
		return Outcome{Err: err}, next
	}
	running := ctx
	if c.bag != nil {
		running, config.Pause = c.request.Kill, ctx.Done()
	}
	summary, err := execute.Run(running, config)
	outcome = Outcome{
		Exit: summary.Exit, Err: err, Gridlets: summary.Gridlets, WorkTime: summary.WorkTime,
		Cheapened: summary.Late && config.Deadline.Cheaper != nil,
	}
	if c.bag != nil {
		outcome.Wrote, outcome.Unfinished, outcome.Footprints = c.bag.Wrote(), c.bag.Unfinished(), c.bag.Footprints()
		if c.view != nil {
			outcome.Listed = c.view.Listed()
		}
		return outcome, next
	}
	failure, appFailed := errors.AsType[*execute.AppFailure](err)
	switch {
	case appFailed && (c.site.RemoteOnly || c.streams()):
		outcome.Exit, outcome.Err = failure.Result.Exit, c.showErrors(job, failure)
	case err == nil, ctx.Err() != nil, errors.Is(err, execute.ErrUnverified), diskFull(err):
	case !summary.InputsChanged:
		if rest := c.remainder(job); rest != nil {
			c.request.Submission.Argv = rest
			next, outcome.Err = c.whole(err.Error())
		}
	}
	return outcome, next
}

func (c *command) showErrors(job gridlet.Job, failure *execute.AppFailure) error {
	if translator, ok := job.(gridlet.Translator); ok {
		return translator.ShowErrors(failure.Span, failure.Result)
	}
	_, err := failure.Result.Stderr.WriteTo(c.site.Stderr)
	return err
}

// remainder is the plain command that does what a failed job has not delivered, or nil if none would.
func (c *command) remainder(job gridlet.Job) []string {
	if partial, ok := job.(gridlet.Deliverer); ok {
		return partial.Remainder()
	}
	if c.request.Tracker.Stdout.Size() > 0 {
		return nil
	}
	return c.request.Submission.Argv
}

func (c *command) configure(ctx context.Context, job gridlet.Job) (config execute.Config, err error) {
	request := &c.request
	config = execute.Config{
		Sizing: c.sizing, Job: job, Pool: c.peers, Checkpoint: c.checkpoint, Only: c.mover, View: c.view, RemoteOnly: c.site.RemoteOnly,
		Dir: filepath.Join(request.Dir, "results"), Tracker: request.Tracker, Log: c.dispatcher.Log.With("job", request.ID),
		Deadline: execute.Deadline{At: request.Submission.Deadline, After: request.Step.After},
		Keep:     request.Step.Keep, Holders: request.Step.Holders, Report: request.Submission.Report != "" || c.mover != "",
	}
	if config.Deadline.Cheaper, err = c.planFallback(ctx, job); err != nil {
		return config, err
	}
	if c.bag != nil {
		config.Incremental, config.Lone = true, request.Submission.Each.Once
		if config.Outline.Open {
			if config.Feed, err = c.refeed(ctx, &config.Outline); err != nil {
				return config, err
			}
		}
	}
	if c.streams() {
		config.Feed = c.feedPipe
	}
	if feeder, ok := job.(gridlet.Feeder); ok {
		config.Outline.Units, config.Feed = 0, feeder.Feed
	}
	config.Fingerprint, err = c.fingerprint()
	return config, err
}

// refeed gives an open bag the values that are stored for it, and returns what feeds it the rest.
func (c *command) refeed(ctx context.Context, outline *gridlet.Outline) (func(context.Context, func(int, bool)) error, error) {
	fed := 0
	feed := func(ctx context.Context, wait bool, grown func(units int, open bool)) error {
		for {
			batch, found, err := c.request.Values(ctx, fed, wait)
			if !found || err != nil {
				return err
			}
			fed += len(batch.Values)
			if grown(c.bag.Add(batch.Values, batch.More), batch.More); !batch.More {
				return nil
			}
		}
	}
	err := feed(ctx, false, func(units int, open bool) { outline.Units, outline.Open = units, open })
	return func(ctx context.Context, grown func(int, bool)) error { return feed(ctx, true, grown) }, err
}

// recruit starts asking machines, unless that has begun.
func (c *command) recruit(ctx context.Context, outline gridlet.Outline) {
	if c.peers != nil {
		return
	}
	c.openView()
	d, s := c.dispatcher, &c.request.Submission
	request := pool.Request{
		Lease:   lease.Request{Job: c.request.ID, App: outline.App, Program: outline.Program},
		Circles: c.circles, Here: !c.site.RemoteOnly, Own: donate.Own{Env: s.Env, Library: c.library},
		Requirements: c.requirements, Allocation: c.request.Step.Allocation,
		Urgency: schedule.Urgency{Priority: s.Priority, Deadline: s.Deadline},
	}
	if request.View, request.OnlyView = c.view, c.whyOnlyInView(outline); c.whyOnlyHere(outline) != "" {
		request.Circles = nil
	}
	if source, err := c.library.Find(descriptors.KindApp, outline.App); err == nil && !source.Shipped {
		request.Lease.Published = d.Published(source.Hash())
	}
	if _, request.InPlace = c.viewer.(gridlet.InPlace); c.bag != nil {
		ctx = c.request.Kill
	}
	request.InPlace = request.InPlace || c.bundled
	ctx, c.stopAsking = context.WithCancel(ctx)
	c.fingerprint = sync.OnceValues(func() (string, error) {
		if outline.App == "" {
			return outline.Fingerprint, nil
		}
		return d.Donor.Fingerprint(ctx, request.Lease, request.Own)
	})
	request.Fingerprint = c.fingerprint
	c.peers = d.Pool.Recruit(ctx, request)
	if len(c.circles) == 1 && c.circles[0].Open {
		c.request.Tracker.Note("%s is an open circle: strangers will see this job's input", c.circles[0].Name)
	}
}

// keepAway holds a command to other machines if this one is unfit, since it might else run here as the plain command.
func (c *command) keepAway(ctx context.Context) {
	s := &c.request.Submission
	if c.requirements == nil || s.RemoteOnly {
		return
	}
	var request lease.Request
	if app, err := c.library.AppFor(filepath.Base(s.Argv[0])); err == nil && s.Each == nil {
		request = lease.Request{App: app.Name, Program: filepath.Base(s.Argv[0])}
	}
	if unfit, ok := errors.AsType[pool.Unfit](c.requirements.Check(c.dispatcher.Donor.Advert(ctx, request, s.Env))); ok {
		c.site.RemoteOnly, c.requirements.Here = true, unfit
	}
}
