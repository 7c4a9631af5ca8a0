package submit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"zing/gridlet"
)

// storePause lets the results of small tasks share a write to the disk.
const storePause = 25 * time.Millisecond

// recoverPieces returns the stored pieces that still hold.
func (r *run) recoverPieces(now basis) ([]piece, error) {
	if r.earlier == nil {
		return nil, nil
	}
	switch {
	case r.earlier.Sources != now.Sources:
		r.job.note("an input has changed since the job began, so it starts again")
	case r.earlier.Plan != now.Plan:
		r.job.note("%s has changed since the job began, so it starts again", r.outline.Program)
	}
	return r.progress.wholePieces(r.job.id, func(p piece) bool {
		_, banned := r.standing.bannedUntil(p.Result.Peer)
		return *r.earlier == now && !banned && p.Span.To <= r.outline.Units
	})
}

// take passes a settled piece on: to the checkpoint if it is new, and to the merge unless it may yet prove wrong.
func (r *run) take(p piece, isNew bool) {
	if isNew {
		r.split.toStore.Push(p)
	}
	r.tally(p, 1)
	if r.split.verifier != nil {
		r.hold(p)
		return
	}
	r.merge(p)
}

func (r *run) merge(p piece) {
	r.split.accepted = append(r.split.accepted, newReportEntry(p, r.job.started))
	r.split.toMerge.Push(p)
}

// tally counts a piece for its machine, or with -1 takes it back.
func (r *run) tally(p piece, sign int) {
	if m := r.crew.byID[p.Result.Peer]; m != nil {
		m.Gridlets += sign
		m.Units += sign * p.Span.Len()
		m.Seconds += float64(sign) * p.Result.Elapsed.Seconds()
	}
}

// storePieces keeps the checkpoint, to the last piece even when the run is stopped.
func (r *run) storePieces() {
	// The basis comes first, so that a stored job always has one to compare its pieces with.
	err := r.progress.bases.Put(r.job.id, r.split.basis)
	if err == nil && !r.job.isStored() {
		err = r.save(r.job)
	}
	for err == nil {
		pieces := r.split.toStore.Take(context.WithoutCancel(r.ctx))
		if len(pieces) == 0 {
			return
		}
		err = r.progress.addPieces(r.job.id, pieces)
		if len(pieces) > 1 {
			sleep(r.ctx, storePause)
		}
	}
	r.job.note("this job can't be resumed if its agent stops: %s", explain(err))
}

func (r *run) mergePieces() {
	err := r.mergeAll()
	if err != nil && !errors.Is(err, gridlet.ErrHalt) {
		r.report(fmt.Errorf("can't merge the pieces: %w", err))
		return
	}
	r.post(func() { r.split.merged = true })
}

func (r *run) mergeAll() error {
	for {
		pieces := r.split.toMerge.Take(r.ctx)
		if len(pieces) == 0 {
			return r.ctx.Err()
		}
		for _, p := range pieces {
			if err := r.work.Merge(r.ctx, p.Span, p.Result); err != nil {
				return err
			}
		}
	}
}
