package aggregate

import (
	"context"
	"io"
	"os"

	"zing/descriptors"
	"zing/formats"
)

// byFormat leaves the merging to a format descriptor.
type byFormat struct {
	merger *formats.Merger
	target Target
	taken  int
}

func newByFormat(name string, library *descriptors.Library, target Target) (*byFormat, error) {
	format, err := library.Format(name)
	if err != nil {
		return nil, err
	}
	merger, err := formats.NewMerger(format, target.Path)
	return &byFormat{merger: merger, target: target}, err
}

func (*byFormat) arrive(context.Context, Piece) error { return nil }

func (f *byFormat) take(ctx context.Context, piece Piece) error {
	f.taken++
	return f.merger.Add(ctx, f.taken-1, piece.Path)
}

// finish can stream only now, because a format's header may depend on its last unit.
func (f *byFormat) finish(ctx context.Context) error {
	if err := f.merger.Finish(ctx); err != nil || f.target.Stream == nil {
		return err
	}
	defer os.Remove(f.target.Path)
	file, err := os.Open(f.target.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(f.target.Stream, file)
	return err
}

func (f *byFormat) close() { f.merger.Abort() }
