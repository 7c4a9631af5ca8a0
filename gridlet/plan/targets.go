package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sort"

	"zing/descriptors"
	"zing/formats/aggregate"
	"zing/gridlet"
	"zing/gridlet/invoke"
)

// target is one file that the plain command writes.
type target struct {
	output *descriptors.Output
	part   int
	// typed is its path as the app would name it, and from is the file of a piece, or empty for its standard output.
	typed, from string
	placing     placing
	destination *destination
	span        gridlet.Span

	staged     string
	merged     int
	aggregator *aggregate.Aggregator
	// pieces wait here for a command to join them.
	pieces []resultFile
}

// resultFile is what one result adds to a target. Its span counts from the target's first unit.
type resultFile struct {
	span  gridlet.Span
	path  string
	scope descriptors.Scope
}

func (j *job) findTargets() error {
	scope := j.scope.With(nil)
	j.outputPaths = nil
	for i := range j.split.Outputs {
		output := &j.split.Outputs[i]
		var copies []*target
		for part := range j.way.parts(output) {
			maps.Copy(scope, j.way.describe(part))
			if holds, err := output.When.Holds(scope); err != nil {
				return err
			} else if !holds {
				continue
			}
			t := &target{output: output, part: part, placing: placing{mkdir: output.Mkdir}}
			var errs [5]error
			t.typed, errs[0] = output.To.Expand(scope)
			t.from, errs[1] = output.From.Expand(scope)
			t.placing.like, errs[2] = output.Like.Expand(scope)
			t.placing.remove, errs[3] = output.Remove.Expand(scope)
			t.placing.anew, errs[4] = cmp.Or(output.Anew, "false").Bool(scope)
			if err := errors.Join(errs[:]...); err != nil {
				return err
			}
			if len(copies) > 0 && copies[0].from == t.from && j.split.MaxUnits != "1" {
				return errors.New(`the descriptor takes several outputs from one file; give each its own "from", or set max_units to 1`)
			}
			copies, j.outputPaths = append(copies, t), append(j.outputPaths, t.typed)
		}
		j.targets = append(j.targets, copies)
	}
	if len(j.outputPaths) == 0 {
		return whole("the command writes nothing that the descriptor knows of")
	}
	return nil
}

// placeTargets refuses outputs that would depend on the order in which the plain command works.
func (j *job) placeTargets() error {
	if err := j.checkOverwrite(j.outputPaths); err != nil {
		return err
	}
	inputs, taken := j.realInputs(), map[string]bool{}
	for _, t := range slices.Concat(j.targets...) {
		var err error
		if t.destination, err = j.destination(t.typed, t.placing); err != nil {
			return err
		}
		place := t.destination.Path
		if place != "" && taken[place] {
			return whole("the command writes %q twice", t.typed)
		}
		taken[place] = true
		if input := inputs[place]; input != "" && j.split.Files != "" && input != j.way.describe(t.part)["file"] {
			return whole("the command both reads and writes %q", t.typed)
		}
	}
	return nil
}

// resultScope lets expressions read what a piece wrote.
func (j *job) resultScope(span gridlet.Span, result gridlet.Result) descriptors.Scope {
	scope := j.spanScope(span)
	scope["written"] = func(name string) (string, error) {
		file, err := j.locate(result, name)
		if err != nil {
			return "", err
		}
		return j.read(file)
	}
	return scope
}

// eachPiece visits the files that a span's result must have. No others are ever read.
func (j *job) eachPiece(span gridlet.Span, result gridlet.Result, visit func(*target, resultFile) error) error {
	scope := j.resultScope(span, result)
	for _, copies := range j.targets {
		first := sort.Search(len(copies), func(i int) bool { return copies[i].span.To > span.From })
		for _, t := range copies[first:] {
			if t.span.From >= span.To {
				break
			}
			name, err := j.locate(result, t.from)
			if err != nil {
				return err
			}
			own := gridlet.Span{From: max(span.From, t.span.From) - t.span.From, To: min(span.To, t.span.To) - t.span.From}
			if err := visit(t, resultFile{span: own, path: name, scope: scope}); err != nil {
				return err
			}
		}
	}
	return nil
}

// locate gives the path of one of a result's files or, for an empty name, of its standard output.
func (p *planner) locate(result gridlet.Result, name string) (string, error) {
	if name != "" {
		name = path.Clean(name)
		i, found := slices.BinarySearchFunc(result.Files, name, func(f gridlet.File, name string) int { return cmp.Compare(f.Name, name) })
		if !found || !result.Files[i].Mode.IsRegular() {
			return "", fmt.Errorf("%s did not write %s", p.program, name)
		}
		return filepath.Join(result.Dir, filepath.FromSlash(name)), nil
	}
	if result.Stdout.Path != "" {
		return result.Stdout.Path, nil
	}
	file, err := os.CreateTemp(p.site.Scratch, "stdout")
	if err != nil {
		return "", err
	}
	_, err = file.Write(result.Stdout.Inline)
	return file.Name(), errors.Join(err, file.Close())
}

func (f resultFile) piece() aggregate.Piece {
	return aggregate.Piece{From: f.span.From, To: f.span.To, Path: f.path, Scope: f.scope}
}

func (j *job) check(ctx context.Context, t *target, file resultFile) error {
	if t.output.Merge == nil {
		return nil
	}
	return aggregate.Check(ctx, *t.output.Merge, j.library, file.piece())
}

func (j *job) merge(ctx context.Context, t *target, file resultFile) error {
	if t.staged == "" {
		folder, err := j.staging.folderFor(t.destination)
		if err != nil {
			return err
		}
		t.staged = filepath.Join(folder, neutralName("output", j.staging.next(), t.typed))
	}
	j.addToThumbnail(t, file)
	complete := t.merged+file.span.Len() == t.span.Len()
	file, err := j.rewrite(t, file)
	switch {
	case err != nil:
	case t.output.Merge != nil:
		err = j.aggregate(ctx, t, file, complete)
	case len(t.output.Join) == 0:
		err = writeFile(t.staged, func(w io.Writer) error { return gridlet.CopyFile(w, file.path) })
	default:
		if t.pieces = append(t.pieces, file); complete {
			err = j.join(ctx, t)
		}
	}
	if err == nil {
		t.merged += file.span.Len()
	}
	return err
}

func (j *job) aggregate(ctx context.Context, t *target, file resultFile, complete bool) (err error) {
	if t.aggregator == nil {
		if t.aggregator, err = aggregate.New(*t.output.Merge, j.library, aggregate.Target{Path: t.staged}); err != nil {
			return err
		}
	}
	if err := t.aggregator.Add(ctx, file.piece()); err != nil || !complete {
		return err
	}
	err = errors.Join(t.aggregator.Finish(ctx), t.aggregator.Close())
	t.aggregator = nil
	return err
}

// join runs the descriptor's command beside the staged file, so that its result needs no copying.
func (j *job) join(ctx context.Context, t *target) error {
	dir, read, err := j.workFolder(filepath.Dir(t.staged))
	defer os.RemoveAll(dir)
	if err != nil {
		return err
	}
	slices.SortFunc(t.pieces, func(a, b resultFile) int { return a.span.From - b.span.From })
	var names []string
	links := map[string]string{}
	for n, file := range t.pieces {
		names = append(names, neutralName("piece", n, t.from))
		links[names[n]] = file.path
	}
	pieces, err := link(dir, links)
	if err != nil {
		return err
	}
	result := neutralName("result", 0, t.typed)
	scope := j.scope.With(j.way.describe(t.part))
	scope["pieces"], scope["result"], scope["threads"] = names, result, runtime.GOMAXPROCS(0)
	command, err := invoke.Expand(j.app, &descriptors.Command{Run: t.output.Join}, scope)
	if err != nil {
		return err
	}
	if _, _, err := invoke.Capture(ctx, j.site.Runner, command, dir, append(read, pieces...)); err != nil {
		return err
	}
	return os.Rename(filepath.Join(dir, result), t.staged)
}
