package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"zing/agent/api"
	"zing/agent/store"
)

// ownerWait is how long an open bag waits for the client that feeds it to return after a restart.
const ownerWait = 10 * time.Second

// valueStore holds the values that open bags have read from their owners' standard input, in batches by offset.
type valueStore struct{ store.Table[api.Values] }

func valuesKey(j *job, offset int) string { return fmt.Sprintf("%s/%012d", j.id, offset) }

func (v valueStore) add(j *job, values api.Values) error {
	defer j.fed.Fire()
	return v.Put(valuesKey(j, values.Offset), values)
}

// batch returns the values that start at offset, once there are any or none will come.
func (v valueStore) batch(ctx context.Context, j *job, offset int, wait bool) (api.Values, bool, error) {
	for {
		fed := j.fed.Next()
		batch, found, err := v.Get(valuesKey(j, offset))
		if found = found && (len(batch.Values) > 0 || !batch.More); found || err != nil || !wait {
			return batch, found, err
		}
		select {
		case <-fed:
		case <-time.After(ownerWait):
			if !j.isOwned() {
				return batch, false, errors.New("the command that gave this job its values has gone; run it again")
			}
		case <-ctx.Done():
			return batch, false, nil
		}
	}
}

// all returns a job's values, and whether no more were to come. A job that isn't fed has none.
func (v valueStore) all(j *job) (values []string, complete bool) {
	var more bool
	j.locked(func() { more = j.submission.Each != nil && j.submission.Each.Stream })
	for more {
		batch, found, _ := v.batch(context.Background(), j, len(values), false) // One that can't be read is lost.
		if !found {
			return values, false
		}
		values, more = append(values, batch.Values...), batch.More
	}
	return values, true
}

func (v valueStore) complete(j *job) bool {
	_, complete := v.all(j)
	return complete
}
