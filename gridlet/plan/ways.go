package plan

import (
	"context"

	"zing/descriptors"
	"zing/gridlet"
)

// way is a way to split. Its units fall into parts, each of which has its own copy of an output.
type way interface {
	// isForAll reports whether an output is one for the whole job.
	isForAll(output *descriptors.Output) bool
	// parts counts the copies of an output. It and describe read no input.
	parts(output *descriptors.Output) int
	// describe gives the names by which an output's keys tell a part.
	describe(part int) descriptors.Scope
	// open reads the inputs, and counts the units.
	open(ctx context.Context) (units int, err error)
	spanOf(output *descriptors.Output, part int) gridlet.Span
	// share is the fraction of the job's work in a span.
	share(span gridlet.Span) float64
	inputBytes(span gridlet.Span) int64
	// bounds gives the names by which a piece's command tells its span.
	bounds(span gridlet.Span) descriptors.Scope
	inputs(span gridlet.Span) []gridlet.Input
	close() error
}
