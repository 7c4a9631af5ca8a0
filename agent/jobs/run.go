package jobs

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"zing/agent/api"
	"zing/agent/dispatch"
)

// exitInterrupted is what a shell reports after Ctrl-C.
const exitInterrupted = 130

// start runs a job from its checkpoint, once its last pass has stopped. Nothing else may be steering it.
func (m *Manager) start(j *job) {
	kill, killNow := context.WithCancelCause(m.ctx)
	ctx, pause := context.WithCancelCause(kill)
	this, last := &pass{pause: pause, kill: killNow, stopped: make(chan struct{})}, (*pass)(nil)
	j.locked(func() { last, j.pass = j.pass, this })
	m.running.Go(func() {
		defer close(this.stopped)
		defer killNow(nil)
		if last != nil {
			defer context.AfterFunc(kill, func() { last.kill(context.Cause(kill)) })()
			<-last.stopped
		}
		if j.Snapshot().State.Ended() {
			return
		}
		outcome := m.runJob(ctx, kill, j)
		if !errors.Is(outcome.Err, errPaused) && !errors.Is(outcome.Err, errShutdown) {
			m.end(j, outcome)
		}
	})
}

// runJob takes a job as far as it can go.
func (m *Manager) runJob(ctx, kill context.Context, j *job) (outcome dispatch.Outcome) {
	request := dispatch.Request{
		ID: j.id, Tracker: j.Tracker, Dir: j.workDir(), StateDir: m.journalOf(j), Kill: kill,
		Values: func(ctx context.Context, offset int, wait bool) (api.Values, bool, error) {
			return m.values.batch(ctx, j, offset, wait)
		},
		RunWhole: func(whole api.Plain, here func() (int, error)) (int, error) { return j.runWhole(ctx, whole, here) },
		HasRoom:  func(stdout, stderr int64) bool { return j.hasRoom(ctx, stdout, stderr) },
	}
	if j.locked(func() { request.Submission, request.Stored = *j.submission, j.stored }); !request.Stored {
		request.Persist = func() error { return m.save(j) }
	}
	if j.isOwned() && !request.Stored {
		request.ReadInput = j.readInput
	}
	submission := &request.Submission
	j.ClearTrail()
	j.Stdout.Rewind()
	j.Stderr.Rewind()
	switch {
	case submission.Flow != nil:
		outcome = m.flows.Run(ctx, request)
	case submission.Batch != nil:
		outcome = m.Batches.Run(ctx, request)
	case submission.Origin != nil:
		outcome = m.Batches.RunFile(ctx, request)
	default:
		outcome = m.dispatcher.Run(ctx, request)
	}
	if stopped := outcome.Err != nil && ctx.Err() != nil; submission.Report != "" && !stopped && outcome.Exit != api.Resubmitting {
		outcome.Err = errors.Join(outcome.Err, writeReport(submission, j.Snapshot(), outcome))
	}
	return outcome
}

// end stores a job's final state before anyone hears of it, then clears up.
func (m *Manager) end(j *job, outcome dispatch.Outcome) {
	j.storing.Lock()
	info := j.Snapshot()
	info.Exit, info.SecondsLeft, info.Preview, info.Seconds = outcome.Exit, 0, "", time.Since(info.Started).Seconds()
	switch {
	case errors.Is(outcome.Err, errCancelled):
		info.State, info.Exit, info.Peers = api.Cancelled, exitInterrupted, slices.Clone(info.Peers)
		for i := range info.Peers {
			info.Peers[i].Why = "" // It said what that machine was doing.
		}
	case outcome.Err != nil:
		info.State, info.Exit, info.Error = api.Failed, max(1, outcome.Exit), dispatch.Explain(outcome.Err)
	case outcome.Exit != 0:
		info.State = api.Failed
	default:
		info.State, info.Fraction = api.Done, 1
	}
	withdrawn, stored := outcome.Exit == api.Resubmitting, j.isStored()
	if !withdrawn {
		m.warn("store a job's end", m.records.Put(j.id, record{Job: info, Retry: m.keepForRetry(j, info), Printed: j.Stdout.Size()}))
		j.locked(func() { j.stored = true })
	}
	j.locked(func() { j.submission = nil })
	if input := j.spooled(); input != nil {
		input.Seal()
	}
	j.SetLive(nil, nil)
	j.Update(func(now *api.Job) { *now = info })
	close(j.over)
	j.storing.Unlock()

	if stored {
		m.warn("drop a job's checkpoint", errors.Join(m.dispatcher.Checkpoints.Drop(j.id), m.values.DeleteAll(j.id)))
	}
	m.warn("close a job's output", j.follow(0))
	m.clear(j)
	_ = os.Remove(j.dir) // It stays if it holds output.
	if withdrawn {
		m.forget(j)
	}
	m.prune()
}
