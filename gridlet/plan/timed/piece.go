package timed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/formats"
	"zing/formats/timeline"
	"zing/gridlet"
)

const (
	cutName  = "cut"
	reelName = "piece.mkv"
)

// Job is a command that is run as ranges of its output's frames.
type Job struct {
	Request
	source, target *descriptors.Format
	// units is the source as its grammar reads it, or nil if a command cuts it.
	units *formats.File
	// movie is set if the source needs no command either.
	movie  *timeline.Movie
	opened []*os.File
	// cutting is the scope of the source format's expressions.
	cutting expression.Scope
	stream  *timeline.Stream
	grid    *timeline.Grid
	// group is how many frames make a unit.
	group     int
	steps     []step
	stepTexts []string
	sideFiles []gridlet.Shared
	// found is nil if no step reads the machine.
	found *findings
	// pass is nil unless the command is a second pass.
	pass *firstPass

	// life ends with Close, which then waits for working.
	life    context.Context
	stop    context.CancelFunc
	working sync.WaitGroup

	mu sync.Mutex
	// codec is that of the first piece to pass its check.
	codec []byte
	// agreed is what the pieces that passed said of themselves.
	agreed map[string]string
	// early holds the merged pieces that the join hasn't reached, by their first frame.
	early map[int]finished
	joinState
}

// Cut implements gridlet.Job. The packets are read only when the gridlet is sent.
func (j *Job) Cut(_ context.Context, span gridlet.Span, threads int) (gridlet.Gridlet, error) {
	span = j.framesOf(span)
	piece, stream := j.grid.Piece(span.From, span.To), j.stream
	cutting := j.cutting.With(expression.Scope{"output": cutName, "cut": map[string]any{
		"head":     piece.Cut.From == 0,
		"decoded":  stream.Tick.Seconds(piece.Cut.Decoded),
		"earliest": stream.Tick.Seconds(piece.Cut.Earliest),
		"latest":   stream.Tick.Seconds(piece.Cut.Latest),
	}})
	origin, err := j.source.Timeline.Origin.Float(cutting)
	if err != nil {
		return gridlet.Gridlet{}, err
	}
	table, err := j.formula(piece.Table)
	if err != nil {
		return gridlet.Gridlet{}, err
	}
	var inputs []gridlet.Input
	var bitrate float64
	if j.pass != nil {
		inputs, bitrate = j.pass.inputs(span), j.pass.Bits(span.From, span.To)/j.grid.Tick.Seconds(int64(span.Len()))
	}
	argv, err := expression.Argv(j.Timeline.Piece.Run, j.Scope.With(expression.Scope{
		"threads": threads, "steps": j.stepTexts,
		"piece": map[string]any{
			"input": cutName, "output": reelName, "frames": span.Len(), "table": table, "bitrate": bitrate,
			"shift": int64(math.Round(origin/stream.Tick.Float())) + stream.Shift,
			"start": piece.Start, "end": piece.End, "seams": piece.Seams[:],
			"keepFrom": piece.KeepFrom, "keepUntil": piece.KeepUntil,
		},
	}))
	write := func(w io.Writer) error { return j.cutByCommand(w, cutting) }
	if j.movie != nil {
		write = func(w io.Writer) error { return j.movie.WriteCut(w, piece.Cut) }
	} else if j.units != nil {
		write = func(w io.Writer) error { return j.cutByGrammar(w, piece.Cut) }
	}
	inputs = append(inputs, gridlet.Input{Name: cutName, Write: write})
	if j.found != nil {
		inputs = append(inputs, j.found.texts...)
	}
	env, errEnv := j.Env(threads)
	return gridlet.Gridlet{Command: gridlet.Command{Argv: argv, Env: env}, Inputs: inputs, Goal: float64(span.Len())}, errors.Join(err, errEnv)
}

func (j *Job) formula(table []timeline.Run) (string, error) {
	piece := j.Timeline.Piece
	return timeline.Formula(table, func(run timeline.Run) (string, error) {
		return piece.Line.Expand(expression.Scope{"base": run.Base, "step": run.Step})
	}, func(at int, below, above string) (string, error) {
		return piece.Choice.Expand(expression.Scope{"at": at, "below": below, "above": above})
	})
}

func (j *Job) cutByCommand(w io.Writer, scope expression.Scope) error {
	folder, err := os.MkdirTemp(j.Site.Scratch, cutName)
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	if err := j.run(j.life, j.source.Timeline.Cut, scope, gridlet.Run{Dir: folder}, j.Inputs[0]); err != nil {
		return fmt.Errorf("cutting %s: %w", filepath.Base(j.Inputs[0].Path), err)
	}
	file, err := os.OpenInRoot(folder, cutName)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

func (j *Job) cutByGrammar(w io.Writer, cut timeline.Cut) error {
	from, errFrom := j.unitOf(cut.Decoded)
	last, errLast := j.unitOf(cut.LastDecoded)
	if err := errors.Join(errFrom, errLast); err != nil {
		return err
	}
	return j.units.WritePiece(w, from, last+1)
}

func (j *Job) unitOf(decoded int64) (int, error) {
	unit, err := j.source.Timeline.Unit.Int(j.cutting.With(expression.Scope{"decoded": decoded}))
	if err == nil && (unit < 0 || unit >= j.units.Units()) {
		err = errors.New("its index lists frames that its grammar doesn't find")
	}
	return unit, err
}
