package jobs

import (
	"context"
	"os"

	"zing/agent/api"
)

// claimed lists the outputs that unfinished jobs of single files will make.
func (m *Manager) claimed() (outputs []string) {
	for _, info := range m.List() {
		if info.Origin != nil && !info.State.Ended() {
			outputs = append(outputs, info.Origin.Output)
		}
	}
	return outputs
}

// Place starts an order's job, and returns its id.
func (m *Manager) Place(ctx context.Context, order api.Order) (id string, err error) {
	m.placing.Lock()
	defer m.placing.Unlock()
	draft, err := m.Batches.Compose(order)
	if err != nil {
		return "", err
	}
	submission := api.Submission{Batch: &order, Env: os.Environ(), Umask: order.Umask, Detach: true}
	if !draft.Batch {
		submission = *draft.First
	}
	err = m.Submit(ctx, submission, func(event api.Event) error {
		id = event.Job.ID
		return nil
	})
	return id, err
}
