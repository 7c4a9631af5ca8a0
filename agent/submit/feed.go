package submit

import (
	"errors"
	"time"

	"zing/gridlet/each"
)

// ownerWait is how long an open bag waits for the client that feeds it to return after a restart.
const ownerWait = 10 * time.Second

// refeed gives an open bag the values that were stored for it, and returns how many there are.
func (r *run) refeed() (fed int, err error) {
	if r.outline.Open {
		fed, err = r.addStored(0, func(units int, open bool) { r.outline.Units, r.outline.Open = units, open })
	}
	return fed, err
}

// feed gives an open bag its further values as they are stored.
func (r *run) feed(fed int) {
	ownerGone := time.After(ownerWait)
	for open := true; open; {
		select {
		case <-r.job.fed:
		case <-ownerGone:
			if !r.job.isOwned() {
				r.report(errors.New("the command that gave this job its values has gone; run it again"))
			}
		case <-r.ctx.Done():
			return
		}
		var err error
		fed, err = r.addStored(fed, func(units int, more bool) {
			open = more
			r.post(func() {
				r.outline.Units = units
				r.split.scheduler.Grow(r.now(), units, more)
			})
		})
		if err != nil {
			r.report(err)
			return
		}
	}
}

func (r *run) addStored(fed int, grown func(units int, open bool)) (int, error) {
	bag := r.work.(*each.Bag) // No other job is open.
	for {
		batch, found, err := r.progress.valuesAt(r.job.id, fed)
		if !found || err != nil || batch.More && len(batch.Values) == 0 {
			return fed, err
		}
		fed += len(batch.Values)
		grown(bag.Add(batch.Values, batch.More), batch.More)
		if !batch.More {
			return fed, nil
		}
	}
}
