package jobs

import (
	"fmt"
	"time"

	"zing/agent/api"
	"zing/agent/dispatch"
)

// pauseWait is how long Pause waits for the tasks that run in place.
const pauseWait = 2 * time.Second

// steer acts on a job that has not ended.
func (m *Manager) steer(id string, act func(*job, api.Job) error) error {
	j, err := m.find(id)
	if err != nil {
		return err
	}
	j.steering.Lock()
	defer j.steering.Unlock()
	info := j.Snapshot()
	if info.State.Ended() {
		return fmt.Errorf("job %s has ended: it is %s", j.id, info.State)
	}
	return act(j, info)
}

// Pause gives the job's slots back and keeps its finished pieces.
func (m *Manager) Pause(id string) error {
	return m.steer(id, func(j *job, info api.Job) error {
		if info.Whole != "" {
			return fmt.Errorf("job %s runs as the plain command, which has no pieces to keep; let it end, or cancel it", j.id)
		}
		if j.spooled() != nil {
			return fmt.Errorf("job %s reads standard input, which is not kept; let it end, or cancel it", j.id)
		}
		var p *pass
		if j.locked(func() { p = j.pass }); p != nil {
			p.pause(errPaused)
			select {
			case <-p.stopped:
			case <-time.After(pauseWait):
			}
		}
		return m.setState(j, api.Paused)
	})
}

// setState changes and stores the state of a job that has not ended.
func (m *Manager) setState(j *job, state api.State) error {
	j.storing.Lock()
	j.Update(func(info *api.Job) {
		if !info.State.Ended() {
			info.State, info.SecondsLeft, info.Preview = state, 0, ""
		}
	})
	j.storing.Unlock()
	return m.save(j)
}

// Resume takes a paused job up again.
func (m *Manager) Resume(id string) error {
	return m.steer(id, func(j *job, info api.Job) error {
		if m.embedded {
			return needsAgent(j)
		}
		if info.State != api.Paused {
			return nil
		}
		j.locked(func() { j.interrupted = time.Time{} })
		defer m.start(j)
		return m.setState(j, api.Running)
	})
}

// Cancel stops a job everywhere and removes what it has not finished.
func (m *Manager) Cancel(id string) error {
	return m.steer(id, func(j *job, _ api.Job) error {
		if j.kill(errCancelled); !j.Snapshot().State.Ended() {
			m.end(j, dispatch.Outcome{Err: errCancelled})
		}
		return nil
	})
}

// Interrupt stops a job whose owner is going away, and returns what has become of it.
func (m *Manager) Interrupt(id string) (api.Job, error) {
	_ = m.steer(id, func(j *job, _ api.Job) error { // It may just have ended by itself.
		j.kill(errPaused)
		m.warn("store an interrupted job", m.interrupt(j))
		return nil
	})
	return m.Show(id)
}

// interrupt keeps a stopped job for Resume if it has finished pieces and can go on alone, and else cancels it.
func (m *Manager) interrupt(j *job) error {
	info := j.Snapshot()
	if info.State.Ended() {
		return nil
	}
	if info.Whole != "" || !m.dispatcher.Checkpoints.HasPieces(j.id) || !m.values.complete(j) {
		m.end(j, dispatch.Outcome{Err: errCancelled})
		return nil
	}
	j.locked(func() { j.owned, j.interrupted = false, time.Now() })
	return m.setState(j, api.Paused)
}

// Feed stores further values for an open bag, and wakes its run.
func (m *Manager) Feed(values api.Values) error {
	return m.steer(values.ID, func(j *job, _ api.Job) error { return m.values.add(j, values) })
}
