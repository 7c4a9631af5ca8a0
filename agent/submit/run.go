package submit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"zing/agent/api"
	"zing/agent/circle"
	"zing/agent/lease"
	"zing/agent/sandbox"
	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/each"
	"zing/gridlet/plain"
	"zing/gridlet/plan"
	"zing/gridlet/wake"
)

const (
	// publishEvery is how often a job's progress is shown and its peers' silence is checked.
	publishEvery = 200 * time.Millisecond
	// recruitAfter is the planning time that shows a job not to be tiny, so that peers are asked meanwhile.
	recruitAfter = 15 * time.Millisecond
	// settleWait bounds the wait for a newly started agent's first connections.
	settleWait = 300 * time.Millisecond
)

// run is one pass of a job, from planning until it ends, is paused or loses its agent.
// One goroutine owns its state; the others post functions for that one to call.
type run struct {
	*Manager
	api.Submission
	// Library hides the manager's with the descriptors as they were when the job was submitted.
	Library *descriptors.Library

	job     *job
	ctx     context.Context
	stop    context.CancelFunc
	helpers sync.WaitGroup
	events  chan func()
	began   time.Time
	// failure stops the pump.
	failure error

	circles []circle.Info
	site    gridlet.Site
	// earlier is what the job's checkpoint rests on, if it has one.
	earlier *basis
	request lease.Request
	// fingerprint is that of the app here, which is the one that the user would have run.
	fingerprint func() (string, error)

	work    gridlet.Job
	outline gridlet.Outline
	crew    crew
	// uncut is why work is the whole command, if that may also stay here. mover is the peer that it goes to.
	uncut string
	mover *member
	// standingIn is set once the mover has let it down.
	standingIn bool
	// split is set once gridlets are being placed.
	split *split

	// judge is nil if the job takes any machine. unfitHere are the requirements that keep it off this one.
	judge     *judge
	unfitHere []string
	ration    ration
	deadline  deadline
	relay     relay
}

func (m *Manager) newRun(ctx context.Context, j *job, submission api.Submission) (*run, error) {
	r := &run{Manager: m, Submission: submission, job: j, events: make(chan func(), 1024), began: time.Now()}
	r.Library = m.Library.At(submission.Descriptors)
	r.ctx, r.stop = context.WithCancel(ctx)
	r.site = gridlet.Site{
		JobID: j.id, Dir: r.Dir, Env: r.Env, Umask: r.Umask,
		Scratch: filepath.Join(j.workDir(), "scratch"), Stdout: j.stdout, Stderr: j.stderr,
		Runner: sandbox.Runner{Env: r.Env, Hide: m.Home.Private()},
	}
	var circlesErr, basisErr, needsErr error
	r.judge, needsErr = newJudge(r.Needs)
	r.circles, circlesErr = m.circlesFor(r.Circle)
	if j.isStored() {
		var earlier basis
		var found bool
		if earlier, found, basisErr = m.progress.bases.Get(j.id); found {
			r.earlier = &earlier
		}
	}
	return r, errors.Join(circlesErr, basisErr, needsErr, os.RemoveAll(r.site.Scratch), os.MkdirAll(r.site.Scratch, 0o700))
}

// close ends every lease and removes whatever isn't a finished output.
func (r *run) close() {
	r.stop()
	r.helpers.Wait()
	if cheaper := r.deadline.cheaper; cheaper != nil {
		r.warn("clear up after a job", cheaper.Close())
		r.deadline.cheaper = nil
	}
	if r.work != nil {
		r.warn("clear up after a job", r.work.Close())
		r.work = nil
	}
}

// carry takes a job as far as it can go.
func (m *Manager) carry(ctx context.Context, j *job) (end ending) {
	j.mu.Lock()
	submission := *j.submission
	j.mu.Unlock()
	if submission.Origin != nil {
		if err := m.awaitTurn(ctx, j, submission.Origin); err != nil {
			return ending{err: err}
		}
	}
	j.clearTrail()
	if submission.Flow != nil {
		return m.carryFlow(ctx, j, submission)
	}
	r, err := m.newRun(ctx, j, submission)
	if err == nil {
		end.exit, err = r.share()
	}
	r.close()

	var whole *wholeJob
	if end.err = err; errors.As(err, &whole) && ctx.Err() == nil {
		end = r.runWhole(ctx, whole.Plain)
	}
	if end.err != nil && ctx.Err() != nil {
		return ending{err: context.Cause(ctx)}
	}
	if r.Report != "" && !end.forget {
		end.err = errors.Join(end.err, writeReport(submission, j.snapshot(), end, r.reportEntries(end.exit)))
	}
	var missing notInstalled
	if errors.As(end.err, &missing) {
		end.exit = plain.ExitNotFound
	}
	return end
}

type notInstalled struct{ error }

// share plans the job and runs it in pieces. A *wholeJob error says to run the plain command instead.
func (r *run) share() (int, error) {
	if r.earlier != nil && r.earlier.Changing {
		return 0, errors.New("the agent stopped while the outputs were being written; look at them, and run the command again if need be")
	}
	if err := r.prepare(); err != nil {
		return 0, err
	}
	if r.Each == nil && !r.mustShare() {
		if why := r.whyNotShare(); why != "" {
			return 0, r.whole(why)
		}
	}
	if err := r.planFallback(); err != nil {
		return 0, err
	}
	return r.drive()
}

// mustShare reports whether the job is split whatever the estimate says.
func (r *run) mustShare() bool { return r.RemoteOnly || r.Pieces > 0 || r.earlier != nil }

// prepare plans the job and hears from the peers that answer promptly.
func (r *run) prepare() error {
	if r.Each != nil {
		bag, err := each.New(r.Each, r.site)
		if err != nil {
			return err
		}
		r.work, r.outline = bag, bag.Outline()
		r.recruit(lease.Request{Program: r.outline.Program})
		return nil
	}
	if _, err := sandbox.LookPath(r.program(), r.Env); err != nil {
		return notInstalled{plain.NotInstalled(r.Argv[0])}
	}
	r.keepAway()
	if err := r.plan(); err != nil {
		return err
	}
	r.outline = r.work.Outline()
	r.recruit(lease.Request{App: r.outline.App, Program: r.outline.Program})
	return r.awaitAnswers()
}

// program is the file that the plain command would run, or the name to look for on PATH.
func (r *run) program() string {
	if name := r.Argv[0]; filepath.Base(name) != name && !filepath.IsAbs(name) {
		return filepath.Join(r.Dir, name)
	}
	return r.Argv[0]
}

func (r *run) plan() error {
	request := plan.Request{
		Argv: r.Argv, Pieces: r.Pieces, Share: r.mustShare(), Overwrite: r.Overwrite, Terminal: r.Terminal,
		Alone: !r.mustShare() && r.alone(),
	}
	early := time.AfterFunc(recruitAfter, func() { r.post(r.recruitEarly) })
	defer early.Stop()
	var decision plan.Decision
	var err error
	planned := make(chan struct{})
	r.helpers.Go(func() {
		decision, err = plan.Decide(r.ctx, r.Library, request, r.site)
		close(planned)
		r.post(func() {})
	})
	pumpErr := r.pump(func() bool { return wake.IsClosed(planned) })
	if pumpErr != nil {
		r.stop()
	}
	<-planned
	if err != nil {
		decision.Why = err.Error()
	}
	r.work, err = r.unsplit(decision)
	return errors.Join(pumpErr, err)
}

func (r *run) recruitEarly() {
	if app, err := r.Library.AppFor(r.Argv[0]); err == nil {
		r.recruit(lease.Request{App: app.Name, Program: r.Argv[0]})
	}
}

// alone reports whether no peer that the job could use is online.
func (r *run) alone() bool {
	ctx, cancel := context.WithTimeout(r.ctx, settleWait)
	defer cancel()
	r.Node.Settled(ctx)
	for _, c := range r.circles {
		if len(r.Node.Connected(c.ID)) > 0 {
			return false
		}
	}
	return true
}

// post has the run's own goroutine call event, unless the run is over.
func (r *run) post(event func()) {
	select {
	case r.events <- event:
	case <-r.ctx.Done():
	}
}

// fail stops the run. The first reason stands.
func (r *run) fail(err error) {
	if r.failure == nil {
		r.failure = err
	}
}

// report is fail for other goroutines.
func (r *run) report(err error) { r.post(func() { r.fail(err) }) }

// pump handles events until done holds or the run fails.
func (r *run) pump(done func() bool) error {
	ticker := time.NewTicker(publishEvery)
	defer ticker.Stop()
	alarm := time.NewTimer(time.Hour)
	defer alarm.Stop()
	for {
		if r.split != nil && r.failure == nil {
			alarm.Reset(r.decide())
		}
		if r.failure != nil || done() {
			return r.failure
		}
		select {
		case event := <-r.events:
			event()
			for range len(r.events) {
				(<-r.events)()
			}
		case <-ticker.C:
			r.checkSilence()
			r.publish()
		case <-alarm.C:
		case <-r.ration.rung:
		case <-r.ctx.Done():
			return fmt.Errorf("stopped: %w", context.Cause(r.ctx))
		}
	}
}

func (r *run) now() time.Duration { return time.Since(r.began) }

// workTime is the time since the first gridlet was assigned.
func (r *run) workTime() time.Duration {
	if !r.ration.begun {
		return 0
	}
	return r.now() - r.ration.begunAt
}
