package aggregate

import (
	"context"
	"io"
	"os"

	"zing/descriptors"
	"zing/formats/raster"
)

// stitch stacks strips of an image, without their overlap.
type stitch struct {
	merge    descriptors.Merge
	out      io.Writer
	dir      string
	stitcher raster.Stitcher
}

func stripOf(merge descriptors.Merge, piece Piece) (strip raster.Strip, err error) {
	if strip.Image, err = raster.Open(piece.Path); err != nil {
		return strip, err
	}
	if merge.Skip != "" {
		if strip.From, err = merge.Skip.Int(piece.Scope); err != nil {
			return strip, err
		}
	}
	rows := strip.Image.Height - strip.From
	if merge.Rows != "" {
		if rows, err = merge.Rows.Int(piece.Scope); err != nil {
			return strip, err
		}
	}
	strip.To = strip.From + rows
	return strip, strip.Validate()
}

func (s *stitch) arrive(ctx context.Context, piece Piece) error {
	strip, err := stripOf(s.merge, piece)
	if err != nil {
		return err
	}
	if s.stitcher.Scratch == nil {
		if s.stitcher.Scratch, err = os.CreateTemp(s.dir, temporaryName); err != nil {
			return err
		}
	}
	return s.stitcher.Add(ctx, piece.From, strip)
}

func (*stitch) take(context.Context, Piece) error { return nil }

func (s *stitch) finish(ctx context.Context) error { return s.stitcher.Finish(ctx, s.out) }

func (s *stitch) close() {
	if scratch := s.stitcher.Scratch; scratch != nil {
		_ = scratch.Close()
		_ = os.Remove(scratch.Name())
	}
}
