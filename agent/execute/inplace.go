package execute

import "zing/gridlet"

// inPlaceQueue holds the attempts that run on this machine as plain commands, first in, first out.
// They start on the run's own goroutine, so the scheduler can't withdraw one that has had effects.
type inPlaceQueue struct {
	job     gridlet.InPlace
	waiting []*attempt
	// running counts the attempts that have started, and slots is what they fill.
	running, slots int
}

func (q *inPlaceQueue) idle() bool { return q == nil || q.running == 0 }

// next takes the first attempt that is still wanted, if fewer than so many run.
func (q *inPlaceQueue) next(lanes func(*attempt) int) *attempt {
	for ; len(q.waiting) > 0; q.waiting = q.waiting[1:] {
		if a := q.waiting[0]; a.ctx.Err() == nil {
			if q.running >= lanes(a) {
				break
			}
			q.waiting, q.running, q.slots = q.waiting[1:], q.running+1, q.slots+a.threads
			return a
		}
	}
	return nil
}

// ended returns the slots that are still filled.
func (q *inPlaceQueue) ended(a *attempt) int {
	q.running, q.slots = q.running-1, q.slots-a.threads
	return q.slots
}

// startInPlace starts one waiting attempt, if there is room for it.
func (r *run) startInPlace() (started bool) {
	if r.inPlace == nil {
		return false
	}
	a := r.inPlace.next(func(a *attempt) int {
		lanes, _ := r.config.lanes(a.machine.Machine, r.roster.width)
		return lanes
	})
	if a == nil {
		return false
	}
	a.start()
	r.config.Pool.Occupy(r.inPlace.slots)
	job := r.inPlace.job
	if cheaper, ok := a.job().(gridlet.InPlace); ok {
		job = cheaper
	}
	peer := a.machine.Known.ID
	r.helpers.Go(func() {
		result, err := job.RunHere(gridlet.WithEcho(a.ctx, gridlet.Echo{Stdout: &a.stdout, Stderr: &a.stderr}), a.span, a.threads, a.dir())
		result.Peer = peer
		if a.ctx.Err() == nil {
			a.Ended(result, 0, err)
		}
	})
	return true
}
