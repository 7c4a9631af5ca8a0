package execute

import (
	"context"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"time"

	"zing/agent/lease"
	"zing/agent/progress"
	"zing/gridlet"
	"zing/gridlet/outputs"
	"zing/gridlet/wake"
)

// snapshotEvery is how often the checkpoint takes note of the attempts that still run.
const snapshotEvery = 5 * time.Second

// countShare keeps the counting of one attempt's units to about one part in so many of a core.
const countShare = 500

// countUnits reports how far an attempt's output has come, until it ends or its app reports that itself.
func (a *attempt) countUnits(counter gridlet.Counter, partial *lease.Partial) {
	var seen int64
	for pause := progress.PublishEvery; wake.Sleep(a.ctx, pause) && !a.reports.Load(); {
		if size := partial.Size(); size != seen {
			began := time.Now()
			a.advance(float64(counter.Count(a.span, partial.Result())) / float64(a.span.Len()))
			seen, pause = size, max(progress.PublishEvery, countShare*time.Since(began))
		}
	}
}

// salvage keeps the finished start of an attempt that the scheduler has let go, and returns its length in units.
func (r *run) salvage(id int) (units int) {
	a := r.attempts[id]
	if a == nil || a.partial == nil || !a.trustedSoFar() {
		return 0
	}
	partial := a.partialPiece(a.partial.Seal())
	if !r.finishPartial(&partial) {
		return 0
	}
	a.partial = nil // Its files are a result now.
	r.credit(partial)
	for _, file := range partial.Result.Files {
		a.machine.figures.BytesReceived += file.Size
	}
	r.accept(partial, true)
	return partial.Span.Len()
}

func (r *run) credit(p piece) {
	if p.Result.Peer != r.roster.status.Here.ID {
		r.config.Pool.Credit(p.Result.Peer, r.scheduler.Worth(p.Span))
	}
}

func (a *attempt) partialPiece(result gridlet.Result) piece {
	result.Peer, result.Started, result.Elapsed = a.machine.Known.ID, a.began, time.Since(a.began)
	return piece{Span: a.span, Result: result, Slots: a.slots, Partial: true}
}

// finishPartial cuts a partial piece down to the units that it holds in full, and reports whether there are any.
func (r *run) finishPartial(p *piece) bool {
	job, ok := r.config.Job.(gridlet.Salvager)
	if !ok || len(p.Result.Files) == 0 {
		return false
	}
	units, result, err := job.Salvage(r.ctx, p.Span, p.Result)
	if err == nil && (units <= 0 || units > p.Span.Len()) {
		return false
	}
	if err == nil {
		result.Peer, result.Started, result.Elapsed = p.Result.Peer, p.Result.Started, p.Result.Elapsed
		p.Span.To, p.Result, p.Partial = p.Span.From+units, result, false
		err = errors.Join(measure(&p.Result), r.config.Job.Check(r.ctx, p.Span, p.Result))
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		r.config.Log.Info("the start of a stopped piece could not be kept", "span", p.Span, "error", err)
	}
	return err == nil
}

// resumePartials returns the finished starts of the pieces that were under way, where no other piece has those units.
func (r *run) resumePartials(done, partials []piece) (salvaged []piece) {
	for _, p := range partials {
		overlaps := func(other piece) bool { return other.Span.From < p.Span.To && p.Span.From < other.Span.To }
		// Its files may since have become those of a piece that starts where it does.
		superseded := slices.ContainsFunc(done, func(other piece) bool { return other.Span.From == p.Span.From })
		if !superseded && rewind(&p.Result) == nil && intact(p.Result) && r.finishPartial(&p) &&
			!slices.ContainsFunc(done, overlaps) && !slices.ContainsFunc(salvaged, overlaps) {
			salvaged = append(salvaged, p)
		}
	}
	return salvaged
}

// snapshot stores how far each running attempt has come, for a restart to go on from.
func (r *run) snapshot() {
	r.snapshotAt = time.Now()
	for _, a := range r.attempts {
		if a.partial == nil || a.began.IsZero() {
			continue
		}
		if result := a.partial.Result(); len(result.Files) > 0 && a.trustedSoFar() {
			r.deliver(a.partialPiece(result), true, false)
		}
	}
}

// eachFile visits the files and stored streams of a result.
func eachFile(result *gridlet.Result, visit func(path string, size *int64, sum *uint32) error) (err error) {
	for _, stream := range []*gridlet.Output{&result.Stdout, &result.Stderr} {
		if stream.Path != "" {
			err = errors.Join(err, visit(stream.Path, &stream.Size, &stream.Sum))
		}
	}
	for i := range result.Files {
		if file := &result.Files[i]; file.Mode.IsRegular() {
			err = errors.Join(err, visit(filepath.Join(result.Dir, file.Name), &file.Size, &file.Sum))
		}
	}
	return err
}

// measure sets the sizes and sums of a result that was changed on this machine.
func measure(result *gridlet.Result) error {
	return eachFile(result, func(path string, size *int64, sum *uint32) (err error) {
		hash := crc32.New(gridlet.SumTable())
		*size, err = gridlet.Output{Path: path}.WriteTo(hash)
		*sum = hash.Sum32()
		return err
	})
}

// rewind drops what a partial result's files gained after it was stored, for which no sum vouches.
func rewind(result *gridlet.Result) error {
	return eachFile(result, func(path string, size *int64, _ *uint32) error {
		if outputs.Stat(path).Size <= *size {
			return nil
		}
		return os.Truncate(path, *size)
	})
}
