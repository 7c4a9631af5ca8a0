package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sort"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/formats/aggregate"
	"zing/gridlet"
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
	// forAll means that it is one for the whole job, and consumes that placing it replaces or removes an input.
	forAll, consumes bool
	// substitutes stand in for the names of its own files.
	substitutes []string

	staged, lastPiece string
	merged            int
	placed            bool
	aggregator        *aggregate.Aggregator
	// pieces wait here for a command to join them.
	pieces []resultFile
}

func (t *target) isIncomplete() bool { return t.merged != t.span.Len() }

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
		if isLog(output) && len(j.split.Outputs) > 1 {
			continue
		}
		list, err := cmp.Or(output.Each, "[nil]").Value(scope)
		items, isList := list.([]any)
		if err != nil || !isList {
			return cmp.Or(err, errors.New(`an output's "each" must give a list`))
		}
		for _, scope["item"] = range items {
			if err := j.addTargets(output, scope); err != nil {
				return err
			}
		}
	}
	if len(j.outputPaths) == 0 {
		return whole("the command writes nothing that the descriptor knows of")
	}
	return nil
}

// addTargets works out an output's copy for each part.
func (j *job) addTargets(output *descriptors.Output, scope descriptors.Scope) error {
	var copies []*target
	forAll, parts := j.splitter.isForAll(output), j.splitter.parts()
	if forAll {
		parts = 1
	}
	for part := range parts {
		maps.Copy(scope, j.splitter.describe(part))
		if holds, err := output.When.Holds(scope); err != nil {
			return err
		} else if !holds {
			continue
		}
		t := &target{output: output, part: part, forAll: forAll, placing: placing{mkdir: output.Mkdir}}
		var errs [5]error
		t.typed, errs[0] = output.To.Expand(scope)
		t.from, errs[1] = output.From.Expand(scope)
		t.placing.like, errs[2] = output.Like.Expand(scope)
		t.placing.remove, errs[3] = output.Remove.Expand(scope)
		t.placing.anew, errs[4] = cmp.Or(output.Anew, "false").Bool(scope)
		if err := errors.Join(errs[:]...); err != nil {
			return err
		}
		if t.from = j.pieceName(t.from); len(copies) > 0 && copies[0].from == t.from && j.split.MaxUnits != "1" {
			return errors.New(`the descriptor takes several outputs from one file; give each its own "from", or set max_units to 1`)
		}
		copies, j.outputPaths = append(copies, t), append(j.outputPaths, t.typed)
	}
	j.targets = append(j.targets, copies)
	return nil
}

// pieceName is the name in a result of the file that the descriptor calls so.
func (j *job) pieceName(name string) string {
	if j.split.View == nil || name == "" {
		return name
	}
	return viewPrefix + name
}

// placeTargets refuses outputs that would depend on the order in which the plain command works.
func (j *job) placeTargets() error {
	foreign := slices.DeleteFunc(slices.Clone(j.outputPaths), func(typed string) bool {
		_, own := j.delivery.journal.placed(j.user.path(typed))
		return own
	})
	if err := j.checkOverwrite(foreign); err != nil {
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
		if place == "" {
			// Messages must not mix with the output.
			j.relay.stdout = j.site.Stderr
		}
		taken[place], t.consumes = true, inputs[place] != "" || t.placing.remove != ""
		if input := inputs[place]; input != "" && j.split.Files != "" && input != j.splitter.describe(t.part)["file"] {
			return whole("the command both reads and writes %q", t.typed)
		}
	}
	return nil
}

// checkStagedNames refuses two files of a piece with one name, and notes the names that are substitutes.
func (j *job) checkStagedNames(cut []string) error {
	owners := map[string]string{}
	for _, file := range j.summary.Shared {
		owners[file.Name] = file.Path
	}
	for _, typed := range j.uncutFiles(cut) {
		if name := j.stagedNames[namedFile{typed: typed}]; name != typed {
			j.substitutes = append(j.substitutes, name)
		}
	}
	for file, name := range j.stagedNames {
		if file.output && name != file.typed {
			j.substitutes = append(j.substitutes, name)
		}
	}
	files, ok := j.splitter.(*byFiles)
	if !ok || !files.batched && j.split.Stage != "" {
		return nil
	}
	for _, file := range files.files {
		if _, taken := owners[file.whole.Name]; taken {
			return whole("%q can't be given a place beside the other files", file.typed)
		}
		owners[file.whole.Name] = file.path
	}
	for _, t := range slices.Concat(j.targets...) {
		file := &files.files[t.part]
		if owner, taken := owners[path.Clean(t.from)]; taken && (owner != file.path || t.forAll) {
			return whole("a piece would write %q over an input", t.from)
		}
		if file.substitute {
			t.substitutes = append(t.substitutes, file.staged)
			if substituteStem.Compiled().MatchString(t.from) {
				t.substitutes = append(t.substitutes, t.from)
			}
		}
	}
	return nil
}

// resultScope lets expressions read what a piece wrote.
func (j *job) resultScope(span gridlet.Span, result gridlet.Result) descriptors.Scope {
	scope := j.spanScope(span)
	scope["written"] = func(name string) (string, error) {
		file, err := j.locate(result, j.pieceName(name))
		if err != nil {
			return "", err
		}
		return j.user.read(file)
	}
	scope["pieceErrors"] = expression.Lazy(func() (any, error) {
		if result.Stderr.Path != "" {
			return j.user.read(result.Stderr.Path)
		}
		return string(result.Stderr.Inline), nil
	})
	return scope
}

// targetsIn yields the outputs to which a span adds.
func (j *job) targetsIn(span gridlet.Span) iter.Seq[*target] {
	return func(yield func(*target) bool) {
		for _, copies := range j.targets {
			first := sort.Search(len(copies), func(i int) bool { return copies[i].span.To > span.From })
			for _, t := range copies[first:] {
				if t.span.From >= span.To {
					break
				}
				if !yield(t) {
					return
				}
			}
		}
	}
}

// eachPiece visits the files that a span's result must have. No others are ever read.
func (j *job) eachPiece(span gridlet.Span, result gridlet.Result, visit func(*target, resultFile) error) error {
	scope := j.resultScope(span, result)
	for t := range j.targetsIn(span) {
		name, err := j.locate(result, t.from)
		if err != nil {
			return err
		}
		own := gridlet.Span{From: max(span.From, t.span.From) - t.span.From, To: min(span.To, t.span.To) - t.span.From}
		if err := visit(t, resultFile{span: own, path: name, scope: scope}); err != nil {
			return err
		}
	}
	return nil
}

// locate gives the path of one of a result's files or, for an empty name, of its standard output.
func (j *job) locate(result gridlet.Result, name string) (string, error) {
	if name != "" {
		name = path.Clean(name)
		i, found := slices.BinarySearchFunc(result.Files, name, func(f gridlet.File, name string) int { return cmp.Compare(f.Name, name) })
		if !found || !result.Files[i].Mode.IsRegular() {
			return "", fmt.Errorf("%s did not write %s", j.program, name)
		}
		return filepath.Join(result.Dir, filepath.FromSlash(name)), nil
	}
	if result.Stdout.Path != "" {
		return result.Stdout.Path, nil
	}
	file, err := os.CreateTemp(j.site.Scratch, "stdout")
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
	if t.placed || !t.output.IsAggregated() && j.delivery.isPlaced(t, file.path) {
		t.merged, t.placed = t.span.Len(), true
		return nil
	}
	if t.lastPiece = file.path; t.staged == "" {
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
	if err == nil && complete {
		err = j.checkNames(t)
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
