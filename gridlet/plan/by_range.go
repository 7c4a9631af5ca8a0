package plan

import (
	"context"
	"errors"
	"math"

	"zing/descriptors"
	"zing/gridlet"
)

// maxRange bounds a range, since each unit may have an output of its own.
const maxRange = 1_000_000

// byRange splits a range of numbers, such as frames or rows. With context, it splits a region with overlap.
type byRange struct {
	total, step, context int
}

func (p *planner) newRange(split *descriptors.Split) (*byRange, error) {
	total, errTotal := split.Range.Int(p.scope)
	step, errStep := number(split.Step, p.scope, 1)
	overlap, errOverlap := descriptors.Expr("context").Float(p.scope)
	if err := errors.Join(errTotal, errStep, errOverlap); err != nil {
		return nil, err
	}
	if total < 1 || total > maxRange {
		return nil, whole("a range of %d can't be split; it goes from 1 to %d", total, maxRange)
	}
	return &byRange{total: total, step: max(int(step), 1), context: int(math.Ceil(overlap))}, nil
}

func (r *byRange) units() int { return (r.total + r.step - 1) / r.step }

func (r *byRange) isForAll(output *descriptors.Output) bool { return output.IsAggregated() }

func (r *byRange) parts() int { return r.units() }

func (r *byRange) describe(part int) descriptors.Scope { return descriptors.Scope{"n": part} }

func (r *byRange) open(context.Context) (int, error) { return r.units(), nil }

func (r *byRange) spanOf(part int) gridlet.Span { return gridlet.Span{From: part, To: part + 1} }

func (r *byRange) share(span gridlet.Span) float64 { return float64(span.Len()) / float64(r.units()) }

func (r *byRange) inputBytes(gridlet.Span) int64 { return 0 }

func (r *byRange) bounds(span gridlet.Span) descriptors.Scope {
	from, to := span.From*r.step, min(span.To*r.step, r.total)
	return descriptors.Scope{
		"from": from, "to": to, "total": r.total,
		"start": max(from-r.context, 0), "end": min(to+r.context, r.total),
	}
}

func (r *byRange) inputs(gridlet.Span) []gridlet.Input { return nil }

func (r *byRange) close() error { return nil }
