package submit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"zing/agent/api"
	"zing/agent/sandbox"
	"zing/gridlet"
	"zing/gridlet/plain"
	"zing/gridlet/plan"
	"zing/gridlet/schedule"
)

// shortWhole is the time below which a whole command is not worth moving to a peer.
const shortWhole = 5 * time.Second

// wholeJob is the error that turns a job into its plain command.
type wholeJob struct{ api.Plain }

func (w *wholeJob) Error() string { return w.Why }

// whole gives up on pieces, for the reason given. Under --remote-only that ends the job.
func (r *run) whole(why string) error {
	if r.unfitHere != nil {
		return fmt.Errorf("%s; it can run whole only on this machine, and %w", why, unfit{r.unfitHere})
	}
	if r.RemoteOnly {
		return fmt.Errorf("%s; leave out --remote-only to run it whole on this machine", why)
	}
	return &wholeJob{api.Plain{Why: why, Protect: plan.Outputs(r.Library, r.Argv, r.site)}}
}

// unsplit deals with a command that the planner would not cut.
func (r *run) unsplit(whole plan.Decision) (gridlet.Job, error) {
	switch {
	case whole.Action == plan.Split:
		return whole.Job, nil
	case whole.Action == plan.Ask:
		return nil, &wholeJob{api.Plain{Why: whole.Why, Exists: whole.Exists}}
	case whole.Action == plan.Refuse:
		return nil, errors.New(whole.Why)
	case whole.Job != nil && !r.mustShare() && whole.Job.Outline().Cost(gridlet.Span{To: 1}).CPU >= shortWhole.Seconds():
		r.uncut = whole.Why
		return whole.Job, nil
	case !r.RemoteOnly || whole.Fails:
		if whole.Job != nil {
			r.warn("clear up after a job", whole.Job.Close())
		}
		return nil, &wholeJob{api.Plain{Why: whole.Why, Protect: whole.Outputs}}
	case whole.Job == nil:
		return nil, r.whole(whole.Why)
	}
	r.job.note("running whole on a peer: %s", whole.Why)
	return whole.Job, nil
}

// runWhole has the job's owner run the plain command, at its own terminal. With no owner it runs here.
func (r *run) runWhole(ctx context.Context, whole api.Plain) ending {
	if r.job.isStored() {
		if err := r.progress.bases.Put(r.job.id, basis{Changing: true}); err != nil {
			return ending{err: err}
		}
	}
	r.job.update(func() {
		info := &r.job.info
		info.Whole, info.Fraction, info.SecondsLeft, info.Gridlets, info.Preview, info.Peers = whole.Why, 0, 0, 0, "", nil
		info.PlainSeconds = 0
	})
	r.job.clearTrail()
	r.split = nil
	if !r.job.isOwned() {
		return r.runPlain(ctx, whole)
	}
	r.job.update(func() { r.job.plain = &whole })
	select {
	case exit := <-r.job.settled:
		return ending{exit: exit, forget: exit == api.Resubmitting}
	case <-ctx.Done():
		return ending{err: ctx.Err()}
	}
}

func (r *run) runPlain(ctx context.Context, whole api.Plain) ending {
	r.job.note("running whole: %s", whole.Why)
	path, err := sandbox.LookPath(r.program(), r.Env)
	if err != nil {
		return ending{err: notInstalled{plain.NotInstalled(r.Argv[0])}}
	}
	if r.Origin != nil && r.Origin.Confined {
		exit, err := r.runConfined(ctx)
		return ending{exit: exit, err: errors.Join(err, ctx.Err())}
	}
	exit, err := plain.Command{
		Path: path, Argv: r.Argv, Dir: r.Dir, Env: r.Env,
		Stdout: r.job.stdout, Stderr: r.job.stderr, Protect: whole.Protect,
	}.Run(ctx)
	return ending{exit: exit, err: errors.Join(err, ctx.Err())}
}

// fallBack answers a failure of the pieces. The plain command takes over if nothing has reached the user yet.
func (r *run) fallBack(err error) error {
	untouched := r.job.stdout.size() == 0 && stamp(r.outline.Sources) == r.split.basis.Sources
	if r.Each != nil || r.ctx.Err() != nil || diskFull(err) || !untouched {
		return err
	}
	return r.whole(err.Error())
}

// whyNotShare returns why the plain command would finish as soon, or nothing if it wouldn't.
func (r *run) whyNotShare() string {
	if r.uncut != "" {
		if r.mover = r.fasterPeer(); r.mover == nil {
			return r.uncut
		}
		r.job.note("running whole on %s, which is faster: %s", r.mover.Name, r.uncut)
		return ""
	}
	// A peer that is still proving its app gets the benefit of the doubt in a long job.
	const longJob = 30 * time.Second
	if r.pending() > 0 && r.plainTime() > longJob {
		return ""
	}
	donors := r.donors(r.width())
	if len(donors) == 0 {
		return "no machine can run its pieces: " + r.refusals()
	}
	if r.outline.Threaded && len(donors) == 1 && donors[0].Local {
		return "no peer can help now, and it uses every core here by itself"
	}
	// The estimate leaves out merging, so it has to win by a margin.
	const margin = 0.9
	switch {
	case r.estimate(donors).Makespan.Seconds() <= margin*r.plainTime().Seconds():
		return ""
	case r.mostPieces() < 2:
		return "it is too short to cut well"
	}
	return "sharing it would not finish sooner"
}

// fasterPeer returns the peer that would clearly finish the whole command sooner than this machine, if there is one.
func (r *run) fasterPeer() (fastest *member) {
	// The hint is rough, and a peer whose owner returns loses all of the work.
	const leastGain = 2
	soonest := r.plainTime() / leastGain
	for _, donor := range r.donors(r.width()) {
		if forecast := r.estimate([]schedule.Donor{donor}); !donor.Local && len(forecast.Cuts) > 0 && forecast.Makespan < soonest {
			fastest, soonest = r.crew.byID[donor.ID], forecast.Makespan
		}
	}
	return fastest
}

// passedOver reports whether a machine is left out of a whole command that another was chosen for.
// It gets none of the inputs. This machine stands by.
func (r *run) passedOver(m *member) bool {
	return r.mover != nil && m != r.mover && (!m.Local || !r.standingIn)
}

// watchMover lets this machine take a whole command back, once its peer has failed or stopped.
func (r *run) watchMover() {
	m := r.mover
	if m == nil || r.standingIn || m.link != nil && !m.frozen && m.offered.Pool > 0 && len(r.split.failures) == 0 {
		return
	}
	r.standingIn = true
	if here := r.crew.byID[r.Membership.Self().String()]; here != nil && here.link != nil {
		r.enlist(here, true)
	} else {
		r.fail(fmt.Errorf("%s has stopped working on it", m.Name))
	}
}
