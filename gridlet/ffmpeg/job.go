package ffmpeg

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"zing/gridlet"
	"zing/gridlet/ffmpeg/container"
)

const (
	// startupSeconds is the time to start ffmpeg and read the headers of its input.
	startupSeconds     = 0.1
	decodePixelSeconds = 3e-9
)

// job is a transcode as a gridlet.Job, whose units are frames or groups of them.
type job struct {
	*transcode
	argv    []string
	env     func(threads int) ([]string, error)
	outline gridlet.Outline
	// group is how many frames make a unit. Where units differ, it is their average.
	group   int
	checker checker
	joiner  *joiner

	// life ends with Close.
	life context.Context
	stop context.CancelFunc
}

func (j *job) Outline() gridlet.Outline { return j.outline }

func (j *job) describe(outline gridlet.Outline) {
	frames := j.grid.Len()
	outline.Units, outline.Unit, j.group = j.keyframes.units(frames), "group", j.keyframes.gop
	if j.keyframes.starts != nil {
		j.group = frames / outline.Units
	} else if j.group == 1 {
		outline.Unit, outline.Snap = "frame", j.grid.Snapper()
	}
	units := func(frames int) int { return (frames + j.group - 1) / j.group }
	longest, images := j.grid.MaxPiece(), j.command.inputs[0].images
	if len(images) > maxPieceImages {
		longest = min(cmp.Or(longest, frames), max(1, maxPieceImages*frames/len(images)))
	}
	least, most := j.encoder.pieceLimits(frames, j.source.stream.KeyWeight())
	if j.vbv != nil {
		// Each piece starts with less in the buffer than it might have had, which costs quality for about as long as that takes to fill.
		most = max(2, min(most, int(j.grid.TimeBase.Seconds(j.grid.PTS[frames-1]-j.grid.PTS[0])*j.vbv.rate/j.vbv.size/8)))
	}
	outline.MinUnits, outline.MaxUnits, outline.MaxPieces = units(least), units(longest), most
	if !j.trial.release.countsMuxedFrames {
		outline.Lead = units(j.encoder.lookAhead())
	}
	encode, decode := j.frameSeconds()
	outline.Startup, outline.Salvageable = startupSeconds, j.isSalvageable()
	_, outline.Streamed = j.source.cutter.(movieCutter)
	outline.Cost = func(span gridlet.Span) gridlet.Cost { return j.cost(j.framesOf(span), encode, decode) }

	outline.Shared = slices.Clone(j.filters.files)
	if j.fonts != nil {
		outline.Shared = append(outline.Shared, j.fonts.files...)
	}
	for _, n := range j.trial.stills {
		outline.Shared = append(outline.Shared, j.command.inputs[n].Shared)
	}
	for _, file := range append(j.files(), outline.Shared...) {
		if !slices.Contains(outline.Sources, file.Path) {
			outline.Sources = append(outline.Sources, file.Path)
		}
	}
	outline.Sources = append(outline.Sources, images[min(len(images), trialImages):]...)
	outline.Preview = j.joiner.preview()
	j.outline = outline
}

// cost takes a result to be as large as the source's part, less the lead-in.
func (j *job) cost(frames gridlet.Span, encode, decode float64) gridlet.Cost {
	if frames.Len() <= 0 {
		return gridlet.Cost{}
	}
	packets, up := j.grid.Weigh(frames.From, frames.To)
	down := up * int64(min(frames.Len(), packets)) / int64(packets)
	if j.firstPass != nil {
		up, down = up+j.firstPass.treeOf(frames).Size(), int64(j.firstPass.Bits(frames.From, frames.To)/8)
	}
	if j.encoder.name == "png" {
		down = int64(frames.Len() * j.trial.picture.width * j.trial.picture.height)
	}
	return gridlet.Cost{CPU: encode*float64(frames.Len()) + decode*float64(packets), Up: up, Down: down}
}

// framesOf turns a span of the job's units into one of frames.
func (j *job) framesOf(span gridlet.Span) gridlet.Span {
	return gridlet.Span{From: j.keyframes.frameOf(span.From, j.grid.Len()), To: j.keyframes.frameOf(span.To, j.grid.Len())}
}

// Cut reads the packets only when the gridlet is sent.
func (j *job) Cut(_ context.Context, span gridlet.Span, threads int) (gridlet.Gridlet, error) {
	frames := j.framesOf(span)
	piece := j.grid.Piece(frames.From, frames.To)
	inputs := j.source.cutter.inputs(j.life, piece.Cut)
	if j.firstPass != nil {
		inputs = append(inputs, j.firstPass.inputs(frames)...)
	}
	if j.fonts != nil {
		inputs = append(inputs, j.fonts.config())
	}
	env, err := j.env(threads)
	command := gridlet.Command{Argv: j.pieceArgs(frames, piece, threads), Env: env}
	if inputs[0].Streamed {
		command.Stdin = inputs[0].Name
	}
	return gridlet.Gridlet{Command: command, Inputs: inputs, Goal: float64(frames.Len()), Growing: when(j.isSalvageable(), segmentName)}, err
}

func (j *job) Check(_ context.Context, span gridlet.Span, result gridlet.Result) error {
	piece, err := j.readResult(j.framesOf(span), result)
	if err != nil {
		return err
	}
	return j.checker.check(piece, j.grid)
}

// Same implements gridlet.Comparer.
func (j *job) Same(ctx context.Context, _ gridlet.Span, a, b gridlet.Result) (bool, error) {
	return lookAlike(ctx, j.tools, a.Dir, b.Dir)
}

// Start implements gridlet.Starter. The output is written while pieces arrive, so little is left for the end.
func (j *job) Start(context.Context) error { return j.joiner.start(j.life) }

// Merge doesn't wait for the join.
func (j *job) Merge(_ context.Context, span gridlet.Span, result gridlet.Result) error {
	piece, err := j.readResult(j.framesOf(span), result)
	if err != nil {
		return err
	}
	if j.vbv != nil {
		err = piece.withSegment(j.grid, func(segment *container.Segment) error {
			return j.vbv.admit(j.vbv.drainOf(piece.frames, segment.Sizes(), j.grid))
		})
	}
	if err != nil {
		return err
	}
	return j.joiner.add(piece)
}

func (j *job) Finish(ctx context.Context) (int, error) { return 0, j.joiner.finish(ctx) }

// Remainder implements gridlet.Deliverer. Reports of progress are no reason not to start again.
func (j *job) Remainder() []string { return j.argv }

// Close stops the join, and removes what it wrote.
func (j *job) Close() error {
	if j.life.Err() != nil {
		return nil
	}
	j.stop()
	var err error
	if j.joiner != nil {
		err = j.joiner.close()
	}
	return errors.Join(err, j.close())
}
