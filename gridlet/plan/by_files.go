package plan

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"sort"

	"zing/descriptors"
	"zing/formats"
	"zing/gridlet"
	"zing/gridlet/outputs"
)

// maxCutFiles bounds the files held open: one with less than 1/maxCutFiles of the job's bytes isn't cut.
const maxCutFiles = 256

// byFiles splits a list of files, between them and, given a format, within them.
type byFiles struct {
	format *descriptors.Format
	files  []cutFile
	// mates are cut at the same units as the only one of files.
	mates []cutFile
	bytes int64
	// scratch is where a gzipped file is unpacked.
	scratch string
	// batched means that a piece may hold several files.
	batched bool
}

type cutFile struct {
	// staged is how a piece's command names it.
	typed, path, staged string
	stamp               outputs.Stamp
	// substitute means that staged stands in for a name that a piece can't have.
	substitute bool
	// whole is the file as an input, whose name its pieces take too.
	whole gridlet.Input
	size  int64
	// span is its units among the job's, and before is the bytes of the files ahead of it.
	span   gridlet.Span
	before int64
	// source is nil for a file that isn't cut.
	source *formats.File
	// starts lists where the job's units start among the format's, if a piece can't start at every one.
	starts []int
}

func (p *planner) newFiles(split *descriptors.Split) (*byFiles, error) {
	names, err := split.Files.Strings(p.scope)
	mates, errMates := cmp.Or(split.Mates, "[]").Strings(p.scope)
	switch {
	case err != nil || errMates != nil:
		return nil, errors.Join(err, errMates)
	case len(names) == 0:
		return nil, whole("the command names no input file")
	case len(names) > 1 && len(mates) > 0:
		return nil, errors.New(`"mates" goes with one file only`)
	}
	count, names := len(names), slices.Concat(names, mates)
	f := &byFiles{scratch: p.site.Scratch, batched: split.MaxUnits != "1"}
	if split.Format != "" {
		if f.format, err = p.library.Format(split.Format); err != nil {
			return nil, err
		}
	}
	scope, namer := p.scope.With(nil), p.stagedNames.namerBeside(p.app, p.uncutFiles(names))
	for n, typed := range names {
		info := p.user.stat(typed)
		if info == nil || !info.Mode().IsRegular() {
			return nil, whole("%q is not a plain file", typed)
		}
		file := cutFile{typed: typed, path: p.user.path(typed), stamp: outputs.StampOf(info), size: info.Size(), before: f.bytes}
		if split.Stage == "" {
			file.staged = namer.name("part", n, typed)
			file.substitute = file.staged != typed
		} else {
			scope["file"], scope["n"] = typed, n
			if file.staged, err = split.Stage.Expand(scope); err != nil {
				return nil, err
			}
		}
		file.whole = gridlet.Input{
			Name: path.Clean(file.staged), ModTime: info.ModTime(),
			Write: func(w io.Writer) error { return gridlet.CopyFile(w, p.user.path(typed)) },
		}
		if n < count {
			f.files, f.bytes = append(f.files, file), f.bytes+file.size
		} else {
			f.mates = append(f.mates, file)
		}
	}
	return f, nil
}

func (f *byFiles) names() []string {
	var names []string
	for _, file := range slices.Concat(f.files, f.mates) {
		names = append(names, file.typed)
	}
	return names
}

// hasLargeCut reports whether a file that is cut holds over a quarter of the job's bytes.
func (f *byFiles) hasLargeCut() bool {
	return slices.ContainsFunc(f.files, func(file cutFile) bool { return file.span.Len() > 1 && file.size > f.bytes/4 })
}

// isForAll tells an output that the files of a piece write together, such as its standard output.
func (f *byFiles) isForAll(output *descriptors.Output) bool {
	names := slices.Concat(output.When.Names(), output.From.Names(), output.To.Names(), output.Like.Names(), output.Remove.Names())
	return f.batched && output.IsAggregated() && !slices.ContainsFunc(names, func(name string) bool { return f.describe(0)[name] != nil })
}

func (f *byFiles) parts() int { return len(f.files) }

func (f *byFiles) describe(part int) descriptors.Scope {
	return descriptors.Scope{"n": part, "file": f.files[part].typed, "piece": f.files[part].staged}
}

func (f *byFiles) open(ctx context.Context) (units int, err error) {
	for i := range f.files {
		file, count := &f.files[i], 1
		if f.format != nil && file.size > f.bytes/maxCutFiles {
			if count, err = file.open(ctx, f.format, f.scratch); err != nil {
				return 0, whole("%q can't be cut: %v", file.typed, err)
			}
		}
		file.span = gridlet.Span{From: units, To: units + count}
		units += count
	}
	for i := range f.mates {
		mate, first := &f.mates[i], &f.files[0]
		count, err := mate.open(ctx, f.format, f.scratch)
		if err != nil {
			return 0, whole("%q can't be cut: %v", mate.typed, err)
		}
		if mate.span = first.span; count != units || !slices.Equal(mate.starts, first.starts) {
			return 0, whole("%q has %d records and %q has %d, so they can't be cut together", first.typed, units, mate.typed, count)
		}
	}
	return units, nil
}

func (c *cutFile) open(ctx context.Context, format *descriptors.Format, scratch string) (units int, err error) {
	source, err := formats.OpenAny(ctx, format, c.path, scratch)
	if err != nil {
		return 0, err
	}
	if units = source.Units(); units < 2 {
		return 1, source.Close()
	}
	c.source = source
	firstGap := 1
	for firstGap < units && source.CanStart(firstGap) {
		firstGap++
	}
	if firstGap == units {
		return units, nil
	}
	for unit := range units {
		if unit == 0 || source.CanStart(unit) {
			c.starts = append(c.starts, unit)
		}
	}
	c.starts = append(c.starts, units)
	return len(c.starts) - 1, nil
}

// own turns one of the job's cuts into one of the file's.
func (c *cutFile) own(cut int) int {
	cut = min(max(cut, c.span.From), c.span.To) - c.span.From
	if c.starts != nil {
		return c.starts[cut]
	}
	return cut
}

func (f *byFiles) spanOf(part int) gridlet.Span { return f.files[part].span }

func (f *byFiles) fileAt(unit int) int {
	return sort.Search(len(f.files), func(i int) bool { return f.files[i].span.To > unit })
}

func (f *byFiles) bytesBefore(cut int) int64 {
	i := f.fileAt(cut)
	if i == len(f.files) {
		return f.bytes
	}
	file := &f.files[i]
	if cut == file.span.From {
		return file.before
	}
	return file.before + min(file.source.Size(0, file.own(cut)), file.size)
}

func (f *byFiles) inputBytes(span gridlet.Span) int64 {
	return (f.bytesBefore(span.To) - f.bytesBefore(span.From)) * int64(1+len(f.mates))
}

// share counts a byte for each unit, so that it grows even over empty files.
func (f *byFiles) share(span gridlet.Span) float64 {
	units := f.files[len(f.files)-1].span.To
	return float64(f.bytesBefore(span.To)-f.bytesBefore(span.From)+int64(span.Len())) / float64(f.bytes+int64(units))
}

func (f *byFiles) touched(span gridlet.Span) []cutFile {
	return append(slices.Clip(f.files[f.fileAt(span.From):f.fileAt(span.To-1)+1]), f.mates...)
}

func (f *byFiles) bounds(span gridlet.Span) descriptors.Scope {
	var names []string
	for _, file := range f.touched(span) {
		names = append(names, file.staged)
	}
	return descriptors.Scope{"from": span.From, "to": span.To, "total": f.files[len(f.files)-1].span.To, "inputs": names}
}

func (f *byFiles) inputs(span gridlet.Span) []gridlet.Input {
	var inputs []gridlet.Input
	for _, file := range f.touched(span) {
		input := file.whole
		if file.source != nil {
			input.Write = func(w io.Writer) error { return file.source.WritePiece(w, file.own(span.From), file.own(span.To)) }
		}
		inputs = append(inputs, input)
	}
	return inputs
}

func (f *byFiles) close() error {
	var errs []error
	for _, file := range slices.Concat(f.files, f.mates) {
		if file.source != nil {
			errs = append(errs, file.source.Close())
		}
	}
	return errors.Join(errs...)
}
