package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"zing/descriptors"
	"zing/formats/thumbnail"
	"zing/gridlet"
	"zing/gridlet/invoke"
	"zing/gridlet/vet"
)

const (
	// leastSeconds is the shortest job that gains more from sharing than it costs to set up.
	leastSeconds = 1.5
	// Without a hint, a job is taken to be worth sharing, until its pieces are timed.
	unhintedSeconds = 60
	unhintedStartup = 0.02
)

// splitter divides a job by files or by a range. Its units fall into parts, each of which has its own copy of an output.
type splitter interface {
	// isForAll reports whether an output is one for the whole job.
	isForAll(output *descriptors.Output) bool
	// parts counts the copies of any other output. It and describe read no input.
	parts() int
	// describe gives the names by which an output's keys tell a part.
	describe(part int) descriptors.Scope
	// open reads the inputs, and counts the units.
	open(ctx context.Context) (units int, err error)
	spanOf(part int) gridlet.Span
	// share is the fraction of the job's work in a span.
	share(span gridlet.Span) float64
	inputBytes(span gridlet.Span) int64
	// bounds gives the names by which a piece's command tells its span.
	bounds(span gridlet.Span) descriptors.Scope
	inputs(span gridlet.Span) []gridlet.Input
	close() error
}

// job is a command that is split by files or by a range.
type job struct {
	*planner
	split    *descriptors.Split
	splitter splitter
	summary  gridlet.Outline
	// targets holds, for each of the descriptor's outputs, its copies in the order of their units.
	targets [][]*target
	// substitutes stand in for names on the command line that a piece can't have.
	substitutes []string
	relay       *relay
	delivery    delivery
	thumbnail   thumbnail.Thumbnail
	salvager
	// agreed is what the first merged piece gave for the value that all must share.
	agreed *string
	seams  seamChain
	closed bool
}

func (p *planner) splitJob(ctx context.Context, split *descriptors.Split) (gridlet.Job, error) {
	if split.Driver != "" {
		return p.driverJob(ctx, split)
	}
	j, err := p.newJob(split)
	if err != nil {
		return nil, err
	}
	planned := gridlet.Job(j)
	if err = j.open(ctx); err == nil && split.View != nil {
		planned, err = j.inView()
	} else if err == nil {
		err = j.vetFirstPiece(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return planned, nil
}

func (p *planner) unsplitJob(ctx context.Context) (gridlet.Job, error) {
	if portable, err := p.app.Unsplit.When.Holds(p.scope); !portable {
		return nil, err
	}
	split := &descriptors.Split{Range: "1", Unit: "job", Piece: p.app.Unsplit.Piece}
	if p.request.Uncut {
		split.Cost = descriptors.CostHint{}
	}
	return p.splitJob(ctx, split)
}

// newJob works out a job's parts and outputs, without reading its inputs.
func (p *planner) newJob(split *descriptors.Split) (j *job, err error) {
	j = &job{planner: p, split: split, relay: newRelay(p), delivery: delivery{planner: p, journal: openJournal(p.site)}}
	if split.Files != "" {
		j.splitter, err = p.newFiles(split)
	} else {
		j.splitter, err = p.newRange(split)
	}
	if err != nil {
		return nil, err
	}
	return j, j.findTargets()
}

func (j *job) open(ctx context.Context) error {
	hint := j.split.Cost
	seconds, errSeconds := number(hint.Seconds, j.scope, unhintedSeconds)
	startup, errStartup := number(hint.Startup, j.scope, unhintedStartup)
	idle, errIdle := number(hint.Idle, j.scope, 0)
	down, errDown := number(hint.Bytes, j.scope, 0)
	least, errLeast := number(j.split.MinUnits, j.scope, 1)
	most, errMost := number(j.split.MaxUnits, j.scope, 0)
	if err := errors.Join(errSeconds, errStartup, errIdle, errDown, errLeast, errMost); err != nil {
		return err
	}
	if !j.request.Share && seconds < leastSeconds {
		return tooSmall()
	}
	if err := j.placeTargets(); err != nil {
		return err
	}
	units, err := j.splitter.open(ctx)
	if err != nil {
		return err
	}
	if !j.request.Share && float64(units) < 2*max(least, 1) {
		return whole("the input is too short to cut")
	}
	for _, t := range slices.Concat(j.targets...) {
		if t.span = j.splitter.spanOf(t.part); t.forAll {
			t.span = gridlet.Span{To: units}
		}
	}
	var cut []string
	if files, ok := j.splitter.(*byFiles); ok {
		cut = files.names()
	}
	j.summary = gridlet.Outline{App: j.app.Name, Program: j.program, Unit: cmp.Or(j.split.Unit, "unit"), Threaded: j.threaded()}
	if j.split.View == nil {
		if err := cmp.Or(j.shareFiles(cut), j.checkStagedNames(cut)); err != nil {
			return err
		}
	}
	if err := j.planDelivery(); err != nil {
		return err
	}
	j.summary.Shape = gridlet.Shape{
		Units: units, Startup: startup, Idle: idle, Uneven: hint.Uneven, MinUnits: int(math.Ceil(least)), MaxUnits: int(most),
		Cost: func(span gridlet.Span) gridlet.Cost {
			share := j.splitter.share(span)
			return gridlet.Cost{CPU: share * max(seconds, 1e-3), Up: j.splitter.inputBytes(span), Down: int64(share * down)}
		},
	}
	j.salvager = salvager{job: j}
	if j.rule, err = j.chooseSalvage(); err != nil {
		return err
	}
	j.summary.Salvageable = j.rule != nil
	return nil
}

// vetFirstPiece shows a fault in the piece's command now, while the plain command can still be chosen.
func (j *job) vetFirstPiece(ctx context.Context) error {
	first, err := j.Cut(ctx, gridlet.Span{To: 1}, 1)
	if err != nil {
		return err
	}
	j.summary.Program = first.Command.Argv[0]
	return vet.Permit(j.app, first.Command)
}

func (j *job) Outline() gridlet.Outline { return j.summary }

func (j *job) spanScope(span gridlet.Span) descriptors.Scope {
	return j.scope.With(j.splitter.bounds(span))
}

func (j *job) Cut(_ context.Context, span gridlet.Span, threads int) (gridlet.Gridlet, error) {
	return j.command(span, threads, "")
}

// command makes a gridlet whose outputs' names start with prefix.
func (j *job) command(span gridlet.Span, threads int, prefix string) (gridlet.Gridlet, error) {
	if span.From < 0 || span.Len() < 1 || span.To > j.summary.Units {
		return gridlet.Gridlet{}, fmt.Errorf("the job has no units %s", span)
	}
	scope := j.spanScope(span)
	scope["threads"], scope["piecePrefix"] = max(threads, 1), prefix
	command, errCommand := invoke.Expand(j.app, &j.split.Command, scope)
	goal, errGoal := number(j.split.Goal, scope, 0)
	return gridlet.Gridlet{Command: command, Inputs: j.splitter.inputs(span), Goal: goal, Growing: j.growing(span)}, errors.Join(errCommand, errGoal)
}

func (j *job) Check(ctx context.Context, span gridlet.Span, result gridlet.Result) error {
	if err := j.checkMessages(result); err != nil {
		return err
	}
	return j.eachPiece(span, result, func(t *target, piece resultFile) error { return j.check(ctx, t, piece) })
}

func (j *job) Merge(ctx context.Context, span gridlet.Span, result gridlet.Result) error {
	if err := errors.Join(j.checkAgreement(span, result), j.checkLeftovers(span, result)); err != nil {
		return err
	}
	ready, err := j.passSeams(span, result)
	for _, piece := range ready {
		if err := j.mergeResult(ctx, piece.span, piece.result); err != nil {
			return err
		}
	}
	return err
}

func (j *job) mergeResult(ctx context.Context, span gridlet.Span, result gridlet.Result) error {
	if err := j.relay.add(j.printout(span, result)); err != nil {
		return err
	}
	var parts []int
	err := j.eachPiece(span, result, func(t *target, piece resultFile) error {
		parts = append(parts, t.part)
		return j.merge(ctx, t, piece)
	})
	if err != nil {
		return err
	}
	return j.delivery.placeFinished(parts)
}

func (j *job) checkAgreement(span gridlet.Span, result gridlet.Result) error {
	if j.split.Agree == "" {
		return nil
	}
	value, err := j.split.Agree.String(j.resultScope(span, result))
	if err != nil {
		return err
	}
	if j.agreed = cmp.Or(j.agreed, &value); *j.agreed != value {
		return fmt.Errorf("the pieces don't fit together: %.80q against %.80q", *j.agreed, value)
	}
	return nil
}

// Finish places the outputs that are left, once all are whole.
func (j *job) Finish(context.Context) (int, error) {
	targets := slices.Concat(j.targets...)
	if i := slices.IndexFunc(targets, (*target).isIncomplete); i >= 0 {
		return 0, fmt.Errorf("%q still lacks some of its pieces", targets[i].typed)
	}
	return 0, j.delivery.placeAll(targets, true)
}

func (j *job) Close() error {
	if j.closed {
		return nil
	}
	j.closed = true
	j.relay.flush()
	errs := []error{j.splitter.close()}
	for _, copies := range j.targets {
		for _, t := range copies {
			if t.aggregator != nil {
				errs = append(errs, t.aggregator.Close())
			}
		}
	}
	return errors.Join(append(errs, j.staging.clear())...)
}
