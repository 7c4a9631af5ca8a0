// Package timed makes a gridlet.Job of a command whose descriptor splits it along a timeline.
//
// Planning indexes the input and, beside that, tries the plain command on its first frames.
// Each piece is sent its own packets and told which frames to make. Finished pieces are
// spliced, in order, into the app's own command for writing the output.
package timed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/formats"
	"zing/formats/timeline"
	"zing/gridlet"
)

// Request is a command whose options are all known to its descriptor.
type Request struct {
	Timeline *descriptors.Timeline
	Library  *descriptors.Library
	Site     gridlet.Site
	// Scope holds the names that every descriptor has. Its arguments use the names below.
	Scope expression.Scope
	// Env gives the variables of a piece that has so many threads.
	Env func(threads int) ([]string, error)
	// Inputs are the files that the command reads, under the names that commands use for them.
	Inputs []gridlet.Shared
	// Output is the name that commands use for the output.
	Output string
	// Folder is where the output is made. It is beside its final place, and doesn't exist yet.
	Folder string
	// Deliver moves the finished output to its final place.
	Deliver func(path string) error
	// Outline is completed with the job's shape and files.
	Outline gridlet.Outline
}

// ErrTrial means that the plain command fails on its first frames.
var ErrTrial = errors.New("the command fails at its start")

// lookError is a failure of the trial or the index. It is no fault of the expression that asked for them.
type lookError struct{ error }

// Plan returns the job or, as an error that a user can read, why the command must run whole.
func Plan(ctx context.Context, request Request) (_ *Job, err error) {
	j := &Job{Request: request, early: map[int]finished{}, agreed: map[string]string{}}
	j.life, j.stop = context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		if cause, ok := errors.AsType[lookError](err); ok {
			err = cause.error
		}
		if err != nil {
			err = errors.Join(err, j.Close())
		}
	}()
	ctx, cancel := context.WithCancel(ctx)
	var looking sync.WaitGroup
	defer looking.Wait()
	defer cancel()

	index := sync.OnceValues(func() (*timeline.Index, error) { return j.indexSource(ctx) })
	// The trial can't see the values, which may wait for it.
	early := j.Scope.With(expression.Scope{"output": j.Output})
	trial := sync.OnceValues(func() (any, error) {
		looking.Go(func() { _, _ = index() })
		found, err := j.runTrial(ctx, early)
		if err != nil {
			return nil, lookError{err}
		}
		return found, nil
	})
	j.define(expression.Scope{
		"output": j.Output,
		"trial":  expression.Lazy(trial),
		"source": expression.Lazy(func() (any, error) {
			found, err := index()
			if err != nil {
				return nil, lookError{err}
			}
			return found.Facts, nil
		}),
	})
	if err := refuse(j.Timeline.Whole, j.Scope); err != nil {
		return nil, err
	}
	// All that follows, up to the end of the job, may need both.
	if _, err := trial(); err != nil {
		return nil, err
	}
	found, err := index()
	if err != nil {
		return nil, err
	}
	if err := j.layOut(ctx, found); err != nil {
		return nil, err
	}
	found.Packets = nil
	return j, j.describe()
}

// define adds names to the job's scope, and then the descriptor's own values.
func (j *Job) define(names expression.Scope) {
	j.Scope = j.Scope.With(names)
	for _, entry := range j.Timeline.Values {
		earlier := j.Scope
		value := sync.OnceValues(func() (any, error) { return entry.Value.Value(earlier) })
		j.Scope = earlier.With(expression.Scope{entry.Name: expression.Lazy(value)})
	}
}

func refuse(refusals []descriptors.WholeRule, scope expression.Scope) error {
	for _, refusal := range refusals {
		e := evaluator{scope: scope}
		if e.bool(refusal.When) {
			return errors.New(e.expand(refusal.Why))
		}
		if e.err != nil {
			return e.err
		}
	}
	return nil
}

// layOut works out every frame of the output.
func (j *Job) layOut(ctx context.Context, index *timeline.Index) (err error) {
	if j.target, err = j.containerOf(filepath.Join(j.trialFolder(), j.Output)); err != nil {
		return fmt.Errorf("the output %w", err)
	}
	clip, err := j.readStream(ctx, index)
	if err != nil {
		return fmt.Errorf("%s can't be cut: %w", filepath.Base(j.Inputs[0].Path), err)
	}
	source := clip
	if clip, err = j.applySteps(clip); err != nil {
		return err
	}
	e, p := evaluator{scope: j.Scope}, j.Timeline.Pace
	pace := timeline.Pace{
		Mode: timeline.Mode(e.string(p.Mode)), Tick: e.ratio(p.Tick),
		Excerpt: e.excerpt(p.Excerpt), NudgeWhole: e.bool(p.NudgeWhole),
	}
	if e.err != nil {
		return e.err
	}
	pace.Length = j.frameLength(1 / (clip.Rate.Float() * pace.Tick.Float()))
	if j.grid, err = j.stream.Grid(clip, pace); err != nil {
		return fmt.Errorf("the output can't be made in pieces: %w", err)
	}
	j.Scope["frames"], j.Scope["fills"] = j.grid.Len(), pace.Mode.Fills()
	if j.pass != nil {
		if err := j.shareBits(); err != nil {
			return err
		}
	}
	return j.survey(ctx, source)
}

func (j *Job) readStream(ctx context.Context, index *timeline.Index) (*timeline.Clip, error) {
	e, source := evaluator{scope: j.Scope}, j.Timeline.Source
	number, tick := e.int(source.Stream), e.ratio(source.Tick)
	playback := timeline.Playback{
		Tick: tick, Rate: e.ratio(source.Rate), Shift: tick.Ticks(e.duration(source.Shift)), Seen: e.integers(source.Seen),
		Delay: e.int(source.Delay), Stretch: e.bool(source.Stretch), MaxGap: e.duration(source.MaxGap),
	}
	excerpt := e.excerpt(source.Excerpt)
	if e.err != nil {
		return nil, e.err
	}
	packets := index.Packets[number]
	j.cutting = expression.Scope{
		"input": j.Inputs[0].Name, "source": index.Facts, "stream": number,
		"tick": tick.Float(), "timed": timeline.Timed(packets),
	}
	err := j.openUnits(ctx, packets)
	if err == nil {
		err = refuse(j.source.Timeline.Whole, j.cutting)
	}
	if err == nil {
		err = j.openMovie(packets)
	}
	if err != nil {
		return nil, err
	}
	if j.stream, err = timeline.NewStream(packets, playback); err != nil {
		return nil, err
	}
	return j.stream.Frames.Trim(excerpt), nil
}

// openUnits reads a source that its grammar cuts. A packet is a keyframe only if the grammar agrees.
func (j *Job) openUnits(ctx context.Context, packets []timeline.Packet) (err error) {
	if j.source.Timeline.Unit == "" {
		return nil
	}
	if j.units, err = formats.Open(ctx, j.source, j.Inputs[0].Path); err != nil {
		return err
	}
	j.cutting["fields"] = j.units.Fields()
	for i, packet := range packets {
		if packet.Key && packet.Decoded != timeline.Untimed {
			unit, err := j.unitOf(packet.Decoded)
			if err != nil {
				return err
			}
			packets[i].Key = j.units.CanStart(unit)
		}
	}
	return nil
}

// openMovie lets a source be cut with no command, if it is of the usual kind.
func (j *Job) openMovie(packets []timeline.Packet) (err error) {
	if e := (evaluator{scope: j.cutting}); !e.bool(j.source.Timeline.Movie) {
		return e.err
	}
	file, size, err := j.open(j.Inputs[0].Path)
	if err != nil {
		return err
	}
	if j.movie, err = timeline.ReadMovie(file, size, packets); errors.Is(err, timeline.ErrUnusual) {
		return nil
	}
	return err
}

// frameLength remembers its answers, since most frames of a stream are alike.
func (j *Job) frameLength(nominal float64) func(own float64) (float64, error) {
	const remembered = 1024
	scope, known := j.Scope.With(expression.Scope{"nominal": nominal}), map[float64]float64{}
	return func(own float64) (length float64, err error) {
		length, ok := known[own]
		if !ok {
			scope["own"] = own
			if length, err = j.Timeline.Pace.FrameLength.Float(scope); err == nil && len(known) < remembered {
				known[own] = length
			}
		}
		return length, err
	}
}

// Close stops the join, and removes what it wrote.
func (j *Job) Close() error {
	j.stop()
	j.working.Wait()
	var err error
	if j.units != nil {
		err = j.units.Close()
	}
	for _, file := range j.opened {
		err = errors.Join(err, file.Close())
	}
	j.opened = nil
	if j.joined != nil {
		err = errors.Join(err, os.RemoveAll(j.Folder))
	}
	return err
}
