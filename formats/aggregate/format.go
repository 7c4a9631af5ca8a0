package aggregate

import (
	"context"
	"io"
	"math"
	"os"

	"zing/descriptors"
	"zing/formats"
)

// byFormat leaves the merging to a format descriptor.
type byFormat struct {
	merger *formats.Merger
	file   *os.File
	// stream, if set, gets a copy of file at the end.
	stream io.Writer
	taken  int
}

func newByFormat(name string, library *descriptors.Library, file *os.File, stream io.Writer) (*byFormat, error) {
	format, err := library.Format(name)
	if err != nil {
		return nil, err
	}
	merger, err := formats.NewMerger(format, file)
	return &byFormat{merger: merger, file: file, stream: stream}, err
}

func (*byFormat) arrive(context.Context, Piece) error { return nil }

func (f *byFormat) take(ctx context.Context, piece Piece) error {
	f.taken++
	return f.merger.Add(ctx, f.taken-1, piece.Path)
}

// finish can stream only now, because a format's header may depend on its last unit.
func (f *byFormat) finish(ctx context.Context) error {
	if err := f.merger.Finish(ctx); err != nil || f.stream == nil {
		return err
	}
	_, err := io.Copy(f.stream, io.NewSectionReader(f.file, 0, math.MaxInt64))
	return err
}

func (f *byFormat) close() { f.merger.Close() }
