package jobs

import (
	"context"
	"slices"
	"time"

	"zing/agent/api"
	"zing/agent/dispatch"
)

// Claimed lists the outputs that unfinished jobs from forms will make.
func (m *Manager) Claimed() (outputs []string) {
	for _, info := range m.List() {
		if info.Origin != nil && !info.State.Ended() {
			outputs = append(outputs, info.Origin.Output)
		}
	}
	return outputs
}

// awaitTurn holds a job from a form back while an earlier one of its batch runs.
// Its output's name was free when it was chosen, which may be long ago.
func (m *Manager) awaitTurn(ctx context.Context, j *job, origin *api.Origin) error {
	for _, earlier := range slices.Backward(m.all()) {
		for earlier.started.Before(j.started) {
			changed := earlier.Changed()
			if info := earlier.Snapshot(); info.State != api.Running || info.Origin == nil || info.Origin.Batch != origin.Batch {
				break
			}
			if !j.Snapshot().Waiting {
				j.Update(func(info *api.Job) { info.Waiting = true })
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
	j.Update(func(info *api.Job) {
		if info.Waiting && info.Gridlets == 0 {
			info.Started = time.Now()
		}
		info.Waiting = false
	})
	return dispatch.CheckVacant(origin.Output)
}
