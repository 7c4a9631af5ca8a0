package jobs

import (
	"context"
	"os"
	"sync"

	"zing/agent/api"
)

// Orders turns filled-in forms into jobs.
type Orders struct {
	jobs *Manager
	// placing keeps two orders from claiming one name.
	placing sync.Mutex
}

// claimed lists the outputs that unfinished jobs of single files will make.
func (o *Orders) claimed() (outputs []string) {
	for _, info := range o.jobs.List() {
		if info.Origin != nil && !info.State.Ended() {
			outputs = append(outputs, info.Origin.Output)
		}
	}
	return outputs
}

// Place starts an order's job, and returns its id.
func (o *Orders) Place(ctx context.Context, order api.Order) (id string, err error) {
	o.placing.Lock()
	defer o.placing.Unlock()
	draft, err := o.jobs.Batches.Compose(order)
	if err != nil {
		return "", err
	}
	submission := api.Submission{Batch: &order, Env: os.Environ(), Umask: order.Umask, Detach: true}
	if !draft.Batch {
		submission = *draft.First
	}
	err = o.jobs.Submit(ctx, submission, func(event api.Event) error {
		id = event.Job.ID
		return nil
	})
	return id, err
}
