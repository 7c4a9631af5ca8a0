package execute

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"zing/agent/api"
	"zing/agent/lease"
	"zing/agent/sandbox"
	"zing/gridlet"
	"zing/gridlet/wake"
)

// storePause lets the results of small tasks share a write to the disk.
const storePause = 25 * time.Millisecond

// delivery is a piece on its way to the checkpoint, the merge, or both in that order.
// What a user has seen must be stored, or a restart would run its task a second time.
type delivery struct {
	piece
	store, merge bool
}

// voidPiece is one whose result doesn't count.
type voidPiece struct {
	piece
	*gridlet.Void
}

// merger stores pieces on one goroutine, and merges them on another.
type merger struct {
	run        *run
	job        gridlet.Job
	checkpoint *Checkpoint
	basis      basis
	// marks means that the checkpoint notes which pieces were merged, and reports that entries lists them.
	marks, reports bool
	started        time.Time

	toStore *lease.Queue[delivery]
	toMerge *lease.Queue[piece]
	hurried chan struct{}
	entries []api.ReportEntry
}

func newMerger(config *Config, basis basis, r *run) *merger {
	return &merger{
		run: r, job: config.Job, checkpoint: config.Checkpoint, basis: basis,
		marks: config.Incremental, reports: config.Report, started: config.Tracker.Snapshot().Started,
		toStore: lease.NewQueue[delivery](), toMerge: lease.NewQueue[piece](), hurried: make(chan struct{}, 1),
	}
}

func (m *merger) push(d delivery) { m.toStore.Push(d) }

// hurry says that no further piece is worth waiting for.
func (m *merger) hurry() { wake.Nudge(m.hurried) }

func (m *merger) close() {
	m.toStore.Close()
	m.hurry()
}

// store keeps the checkpoint, to the last piece even when the run is stopped.
func (m *merger) store(ctx context.Context) {
	err := m.checkpoint.save(m.basis)
	for err == nil {
		deliveries := m.toStore.Take(context.WithoutCancel(ctx))
		if len(deliveries) == 0 {
			return
		}
		var fresh []piece
		for _, d := range deliveries {
			if d.store {
				fresh = append(fresh, d.piece)
			}
		}
		if err = m.checkpoint.put(fresh); err != nil {
			break
		}
		for _, d := range deliveries {
			if d.merge {
				m.toMerge.Push(d.piece)
			}
		}
		select {
		case <-time.After(storePause):
		case <-m.hurried:
		case <-ctx.Done():
		}
	}
	m.run.report(fmt.Errorf("can't store the job's progress: %w", err))
}

func (m *merger) merge(ctx context.Context) {
	for pieces := m.toMerge.Take(ctx); len(pieces) > 0; pieces = m.toMerge.Take(ctx) {
		voided, err := m.mergeBatch(ctx, pieces)
		halted := errors.Is(err, gridlet.ErrHalt)
		if err != nil && !halted {
			m.run.report(fmt.Errorf("can't merge the pieces: %w", err))
			return
		}
		if m.run.post(func() { m.run.merged(pieces, voided, halted) }); halted {
			return
		}
	}
}

func (m *merger) mergeBatch(ctx context.Context, pieces []piece) (voided []voidPiece, err error) {
	var applied []piece
	for _, p := range pieces {
		err = m.job.Merge(ctx, p.Span, p.Result)
		if void, ok := errors.AsType[*gridlet.Void](err); ok {
			if voided, err = append(voided, voidPiece{p, void}), m.checkpoint.remove(p); p.changesFiles() {
				_ = sandbox.RemoveAll(filepath.Dir(p.Result.Dir)) // It goes with the job at the latest.
			}
		} else if err == nil || errors.Is(err, gridlet.ErrHalt) {
			if m.marks && !p.Merged && p.changesFiles() {
				p.Merged = true
				applied = append(applied, p)
			}
			m.list(p)
		}
		if err != nil {
			break
		}
	}
	return voided, errors.Join(err, m.checkpoint.put(applied))
}

func (m *merger) list(p piece) {
	if m.reports {
		m.entries = append(m.entries, api.ReportEntry{
			Span: p.Span, Fallback: p.Fallback, Peer: p.Result.Peer, Exit: p.Result.Exit,
			Start: p.Result.Started.Sub(m.started).Seconds(), Seconds: p.Result.Elapsed.Seconds(),
		})
	}
}
