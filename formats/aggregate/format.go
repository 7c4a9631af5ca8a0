package aggregate

import (
	"context"
	"io"
	"math"
	"os"

	"zing/descriptors"
	"zing/formats"
)

// formatRule leaves the merging to a format descriptor.
type formatRule struct {
	merger *formats.Merger
	file   *os.File
	// stream, if set, gets a copy of file at the end.
	stream io.Writer
	taken  int
}

func newFormatRule(name string, library *descriptors.Library, file *os.File, stream io.Writer) (*formatRule, error) {
	format, err := library.Format(name)
	if err != nil {
		return nil, err
	}
	merger, err := formats.NewMerger(format, file)
	return &formatRule{merger: merger, file: file, stream: stream}, err
}

func (*formatRule) arrive(context.Context, Piece) error { return nil }

func (f *formatRule) take(ctx context.Context, piece Piece) error {
	f.taken++
	return f.merger.Add(ctx, f.taken-1, piece.Path)
}

// finish can stream only now, because a format's header may depend on its last unit.
func (f *formatRule) finish(ctx context.Context) error {
	if err := f.merger.Finish(ctx); err != nil || f.stream == nil {
		return err
	}
	_, err := io.Copy(f.stream, io.NewSectionReader(f.file, 0, math.MaxInt64))
	return err
}

func (f *formatRule) close() { f.merger.Close() }
