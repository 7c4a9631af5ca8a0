package timed

import (
	"fmt"
	"path/filepath"
	"slices"

	"zing/descriptors/expression"
	"zing/gridlet"
)

// startup is the seconds that it takes to start an app and read the headers of its input.
const startup = 0.1

// Outline implements gridlet.Job.
func (j *Job) Outline() gridlet.Outline { return j.Request.Outline }

// framesOf turns a span of the job's units into one of frames.
func (j *Job) framesOf(span gridlet.Span) gridlet.Span {
	return gridlet.Span{From: j.frameOf(span.From), To: j.frameOf(span.To)}
}

func (j *Job) frameOf(unit int) int {
	switch {
	case j.pass == nil:
		return min(unit*j.group, j.grid.Len())
	case unit < len(j.pass.Starts):
		return j.pass.Starts[unit]
	}
	return j.grid.Len()
}

// describe completes the outline.
func (j *Job) describe() error {
	e, piece := evaluator{scope: j.Scope.With(expression.Scope{"keyWeight": j.stream.KeyWeight()})}, j.Timeline.Piece
	j.group = min(max(e.int(piece.Group), 1), j.grid.Len())
	groups := func(frames int) int { return (frames + j.group - 1) / j.group }
	units := groups(j.grid.Len())
	if j.pass != nil {
		// Its groups run from one keyframe of the first pass to the next, so this is their average.
		units = len(j.pass.Starts)
		j.group = j.grid.Len() / units
	}
	encode, decode := e.float(piece.Cost), e.float(piece.Decode)
	outline := &j.Request.Outline
	outline.Shape = gridlet.Shape{
		Units: units, Startup: startup, Lead: groups(e.int(piece.Lead)),
		MinUnits: groups(e.int(piece.Least)), MaxUnits: groups(j.grid.MaxPiece()), MaxPieces: e.int(piece.Most),
		Cost: func(span gridlet.Span) gridlet.Cost { return j.cost(j.framesOf(span), encode, decode) },
	}
	outline.Unit = "group"
	if j.group == 1 && j.pass == nil {
		outline.Unit, outline.Snap = "frame", j.grid.Snapper()
	}
	outline.Shared = j.sideFiles
	for _, number := range e.integers(piece.Shared) {
		if number < 1 || number >= int64(len(j.Inputs)) {
			return fmt.Errorf("the descriptor shares input %d, which the command doesn't have", number)
		}
		if file := j.Inputs[number]; !slices.Contains(outline.Shared, file) {
			outline.Shared = append(outline.Shared, file)
		}
	}
	for _, file := range j.files() {
		outline.Sources = append(outline.Sources, file.Path)
	}
	outline.Preview = filepath.Join(j.Folder, j.Output)
	if !j.target.Timeline.Playable {
		outline.Preview = filepath.Join(j.Site.Scratch, previewName)
	}
	return e.err
}

// cost takes a result to be as large as the source's part, less the lead-in.
func (j *Job) cost(frames gridlet.Span, encode, decode float64) gridlet.Cost {
	if frames.Len() <= 0 {
		return gridlet.Cost{}
	}
	packets, size := j.grid.Weigh(frames.From, frames.To)
	back := size * int64(min(frames.Len(), packets)) / int64(packets)
	if j.pass != nil {
		size, back = size+j.pass.tableOf(frames).Size(), int64(j.pass.Bits(frames.From, frames.To)/8)
	}
	return gridlet.Cost{CPU: encode*float64(frames.Len()) + decode*float64(packets), IO: size + back, Up: size, Down: back}
}
