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

// delivery is a piece on its way to the checkpoint, the merge, or both in that order.
// What a user has seen must be stored, or a restart would run its task a second time.
type delivery struct {
	piece
	store, merge bool
}

// take passes a settled piece on. It is stored if it is new, and merged unless it may yet prove wrong.
func (r *run) take(p piece, isNew bool) {
	r.tally(p, 1)
	held := r.split.verifier != nil
	if held {
		r.hold(p)
	}
	r.deliver(delivery{piece: p, store: isNew, merge: !held})
}

func (r *run) deliver(d delivery) {
	if d.merge && r.Report != "" {
		r.split.reported = append(r.split.reported, newReportEntry(d.piece, r.job.started))
	}
	r.split.toStore.Push(d)
}

// tally counts a piece for its machine, or with -1 takes it back.
func (r *run) tally(p piece, sign int) {
	r.split.gridlets += sign
	r.trace(p, sign)
	if m := r.crew.byID[p.Result.Peer]; m != nil {
		m.Gridlets += sign
		m.SlotSeconds += float64(sign) * p.Slots * p.Result.Elapsed.Seconds()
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
		deliveries := r.split.toStore.Take(context.WithoutCancel(r.ctx))
		if len(deliveries) == 0 {
			r.split.toMerge.Close()
			return
		}
		err = r.store(deliveries)
		select {
		case <-time.After(storePause):
		case <-r.split.toStore.Closed():
		}
	}
	r.report(fmt.Errorf("can't store the job's progress: %w", err))
}

func (r *run) store(deliveries []delivery) error {
	var fresh []piece
	for _, d := range deliveries {
		if d.store {
			fresh = append(fresh, d.piece)
		}
	}
	if len(fresh) > 0 {
		if err := r.progress.addPieces(r.job.id, fresh); err != nil {
			return err
		}
	}
	for _, d := range deliveries {
		if d.merge {
			r.split.toMerge.Push(d.piece)
		}
	}
	return nil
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
