package submit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"zing/agent/api"
	"zing/gridlet/wake"
)

// ending is how one run of a job came out.
type ending struct {
	exit int
	// err is Zing's own failure, or the reason for which the run was stopped.
	err error
	// forget removes the job from the list: its owner submits it again.
	forget bool
}

// exitInterrupted is what a shell reports after Ctrl-C.
const exitInterrupted = 130

// start runs a job from its checkpoint. Nothing else may be steering it.
func (m *Manager) start(j *job) {
	ctx, stop := context.WithCancelCause(m.ctx)
	stopped := make(chan struct{})
	j.update(func() { j.stop, j.stopped, j.info.State = stop, stopped, api.Running })
	m.running.Go(func() {
		defer close(stopped)
		defer stop(nil)
		end := m.carry(ctx, j)
		m.warn("close a job's output", errors.Join(j.stdout.close(), j.stderr.close()))
		if !errors.Is(end.err, errPaused) && !errors.Is(end.err, errShutdown) {
			m.end(j, end)
		}
	})
}

// halt stops a job's run, if there is one, and waits for it.
func (j *job) halt(why error) {
	j.mu.Lock()
	stop, stopped := j.stop, j.stopped
	j.mu.Unlock()
	if stop != nil {
		stop(why)
		<-stopped
	}
}

// end stores a job's final state before anyone hears of it, then clears up.
func (m *Manager) end(j *job, end ending) {
	info := j.snapshot()
	info.Exit, info.SecondsLeft, info.Preview = end.exit, 0, ""
	info.Seconds = time.Since(info.Started).Seconds()
	switch {
	case errors.Is(end.err, errCancelled):
		info.State, info.Exit = api.Cancelled, exitInterrupted
	case end.err != nil:
		info.State, info.Exit, info.Error = api.Failed, max(1, end.exit), explain(end.err)
	case end.exit != 0:
		info.State = api.Failed
	default:
		info.State, info.Fraction = api.Done, 1
	}
	stored := j.isStored()
	if !end.forget {
		m.warn("store a job's end", m.records.Put(j.id, record{Job: info, Retry: m.keepForRetry(j, info)}))
	} else if stored {
		m.warn("forget a job", m.records.Delete(j.id))
	}
	j.update(func() { j.info, j.submission, j.plain, j.sketcher = info, nil, nil, nil })
	close(j.over)
	if end.forget {
		m.mu.Lock()
		delete(m.jobs, j.id)
		m.mu.Unlock()
	}
	if stored {
		m.warn("drop a job's checkpoint", m.progress.drop(j.id))
	}
	m.warn("remove a job's pieces", os.RemoveAll(j.workDir()))
	_ = os.Remove(j.dir) // It stays if it holds output.
	m.prune()
}

// explain adds the next step to a failure that has an obvious one.
func explain(err error) string {
	if diskFull(err) {
		return fmt.Sprintf("the disk is full (%v); free some space and run the command again", err)
	}
	return err.Error()
}

// diskFull goes by the system's wording, which is all that comes back from a command that merges.
func diskFull(err error) bool {
	text := strings.ToLower(err.Error())
	return strings.Contains(text, syscall.ENOSPC.Error()) || strings.Contains(text, syscall.EDQUOT.Error())
}

// steer acts on a job that has not ended.
func (m *Manager) steer(id string, act func(*job, api.Job) error) error {
	j, err := m.find(id)
	if err != nil {
		return err
	}
	j.steering.Lock()
	defer j.steering.Unlock()
	info := j.snapshot()
	if info.State.Ended() {
		return fmt.Errorf("job %s has ended: it is %s", j.id, info.State)
	}
	return act(j, info)
}

// Pause gives every lease back and keeps the finished pieces.
func (m *Manager) Pause(id string) error {
	return m.steer(id, func(j *job, info api.Job) error {
		if info.Whole != "" {
			return fmt.Errorf("job %s runs as the plain command, which has no pieces to keep; let it end, or cancel it", j.id)
		}
		j.halt(errPaused)
		if j.snapshot().State.Ended() {
			return nil
		}
		j.update(func() { j.info.State, j.info.SecondsLeft, j.info.Preview = api.Paused, 0, "" })
		return m.save(j)
	})
}

// Resume takes a paused job up again.
func (m *Manager) Resume(id string) error {
	return m.steer(id, func(j *job, info api.Job) error {
		if m.Embedded {
			return needsAgent(j)
		}
		if info.State != api.Paused {
			return nil
		}
		j.update(func() { j.info.State = api.Running })
		err := m.save(j)
		m.start(j)
		return err
	})
}

// Cancel stops a job everywhere and removes what it has made so far.
func (m *Manager) Cancel(id string) error {
	return m.steer(id, func(j *job, _ api.Job) error {
		j.halt(errCancelled)
		if !j.snapshot().State.Ended() {
			m.end(j, ending{err: errCancelled})
		}
		return nil
	})
}

// Settle takes the exit code of a plain command that the job's owner ran.
func (m *Manager) Settle(settlement api.Settlement) error {
	j, err := m.find(settlement.ID)
	if err != nil {
		return err
	}
	select {
	case j.settled <- settlement.Exit:
	default:
	}
	return nil
}

// Feed stores further values for an open bag, and wakes its run.
func (m *Manager) Feed(values api.Values) error {
	return m.steer(values.ID, func(j *job, _ api.Job) error {
		if err := m.progress.addValues(j.id, values); err != nil {
			return err
		}
		wake.Nudge(j.fed)
		return nil
	})
}
