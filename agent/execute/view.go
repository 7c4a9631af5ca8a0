package execute

import (
	"context"
	"errors"
	"slices"

	"zing/agent/view"
	"zing/gridlet"
	"zing/gridlet/schedule"
)

// mostStale bounds a span's attempts that saw files change. Under --remote-only, only those count during which no other span ended.
const mostStale = 4

// staleError ends an attempt that saw a file as it no longer is.
type staleError struct{ why string }

func (e *staleError) Error() string { return e.why }

// staleCount is how often a span's attempts were stale, and how many gridlets were done at the last.
type staleCount struct{ times, gridlets int }

// cut makes the attempt's gridlet, and lets its donor read what that names for as long as the attempt lasts.
func (a *attempt) cut(ctx context.Context) (piece gridlet.Gridlet, err error) {
	viewer, isViewer := a.job().(gridlet.Viewer)
	if a.inView && isViewer {
		piece, err = viewer.CutForView(ctx, a.span, a.threads)
	} else {
		piece, err = a.job().Cut(ctx, a.span, a.threads)
	}
	if err != nil || !a.inView {
		return piece, err
	}
	files := a.run.config.View
	task := files.Grant(piece.Naming)
	context.AfterFunc(a.ctx, func() { files.Release(task.Ticket.Grant) })
	if task.Obstacle != "" {
		return piece, a.run.needsHere(task.Obstacle)
	}
	files.Brief(&task.Ticket, a.donor)
	if a.ticket, piece.Ticket = task.Ticket, &task.Ticket; isViewer {
		piece.Command.Env = slices.Concat(task.Env, piece.Command.Env)
		a.variables.Store(int64(len(task.Env)))
	}
	a.verifyCheckpoints(&piece)
	return piece, nil
}

func (r *run) needsHere(why string) error {
	return &gridlet.Void{Why: why, Here: !r.config.RemoteOnly}
}

// verifyView says why a result from a view doesn't count, whatever its exit code.
func (a *attempt) verifyView(result *gridlet.Result) error {
	if result.Report == nil {
		return errors.New("it did not report what the gridlet saw")
	}
	r, made := a.run, a.run.config.View.MadeBy(result.Files)
	delete(result.Report.Seen, a.checkpoint)
	var void *view.Void
	result.Seen, void = r.config.View.Verify(a.ticket, *result.Report, made)
	switch result.Report = nil; {
	case void == nil:
		return nil
	case void.Software && !r.config.Incremental:
		err := errors.New(void.Why + ", and one job never mixes versions")
		r.report(err)
		return err
	case void.Here:
		return r.needsHere(void.Why)
	}
	return &staleError{void.Why}
}

// trustedSoFar reports whether what an attempt has sent counts, though it has not said what it saw.
func (a *attempt) trustedSoFar() bool { return !a.inView || a.run.config.View.Faithful() }

// retryStale decides how a span goes on after a stale attempt.
func (r *run) retryStale(a *attempt) schedule.Failure {
	count := r.stale[a.span]
	if !r.config.RemoteOnly || count.gridlets == r.gridlets {
		count.times++
	}
	if r.stale[a.span] = (staleCount{count.times, r.gridlets}); count.times <= mostStale {
		return schedule.Stale
	}
	if r.config.RemoteOnly {
		return schedule.Final
	}
	r.noteHere(&gridlet.Void{Why: a.fault.Error()})
	return schedule.NeedsHere
}

// moreVariables is signalled when a task has opened a file that names another of the user's variables.
func (r *run) moreVariables() <-chan struct{} {
	if r.config.View == nil {
		return nil
	}
	return r.config.View.MoreVariables()
}

// restartLacking stops the attempts that lack such a variable now, since they would be void at their end.
func (r *run) restartLacking() {
	now := int64(r.config.View.Variables())
	for _, a := range r.attempts {
		if had := a.variables.Load(); had > 0 && had < now {
			a.outdated = true
			r.forget(a)
			r.scheduler.Failed(r.now(), a.id, schedule.Stale)
		}
	}
}

// taught is signalled when a run here has shown that a file which donors lacked may travel.
func (r *run) taught() <-chan struct{} {
	if r.config.View == nil {
		return nil
	}
	return r.config.View.Lessons.Taught()
}
