package raster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"zing/formats/window"
)

// ErrFewColours is how a strict Stitcher refuses.
var ErrFewColours = errors.New("the strips have so few colours that they don't show how the whole image would be stored")

// Stitcher stacks strips into one image of their format, which keeps their depth,
// channels and metadata. It is not safe for concurrent use.
type Stitcher struct {
	// Scratch, if set, is an empty file in which PNG strips are compressed as they come,
	// which leaves Finish only the copying.
	Scratch *os.File
	// Strict refuses PNG strips that all need widening. Their encoder might have given the whole a palette.
	Strict bool

	bands  []*band
	layout layout
}

// band is a strip with its place in the order, and what Scratch holds of it.
type band struct {
	Strip
	position       int
	layout         layout
	offset, length int64
	pixels         checksum
}

// Add takes a strip, in any order. Those of lower position go above it.
func (s *Stitcher) Add(ctx context.Context, position int, strip Strip) error {
	if err := s.place(position, strip); err != nil || s.Scratch == nil || strip.Image.png == nil {
		return err
	}
	// If this strip widened the layout, the earlier ones are redone.
	for _, b := range s.bands {
		if b.layout != s.layout {
			if err := s.prepare(ctx, b); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Stitcher) place(position int, strip Strip) error {
	if err := strip.Validate(); err != nil {
		return err
	}
	m := strip.Image
	if len(s.bands) > 0 {
		if other := s.bands[0].Image; !m.fits(other) {
			return fmt.Errorf("%q and %q differ in width, format or kind of pixel, so they can't be stitched", other.path, m.path)
		}
	}
	if m.png != nil {
		s.layout = cmp.Or(s.layout, m.png.rowLayout()).widen(m.png.rowLayout())
	}
	s.bands = append(s.bands, &band{Strip: strip, position: position})
	return nil
}

func (m *Image) fits(other *Image) bool {
	return m.Width == other.Width && (m.png == nil) == (other.png == nil) && (m.flat == nil || m.flat.kind == other.flat.kind)
}

func (s *Stitcher) prepare(ctx context.Context, b *band) (err error) {
	defer b.Image.Close()
	if b.offset, err = s.Scratch.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	if b.pixels, err = b.compress(ctx, s.Scratch, s.layout); err != nil {
		return err
	}
	end, err := s.Scratch.Seek(0, io.SeekEnd)
	b.length, b.layout = end-b.offset, s.layout
	return err
}

// Finish writes the image.
func (s *Stitcher) Finish(ctx context.Context, w io.Writer) error {
	if len(s.bands) == 0 {
		return errors.New("there are no strips to stitch")
	}
	slices.SortFunc(s.bands, func(a, b *band) int { return cmp.Compare(a.position, b.position) })
	height := 0
	for _, b := range s.bands {
		height += b.To - b.From
	}
	if s.bands[0].Image.png != nil {
		return s.writePNG(ctx, w, height)
	}
	return s.writeFlat(ctx, w, height)
}

func (s *Stitcher) writePNG(ctx context.Context, w io.Writer, height int) error {
	// The metadata is that of the top strip among those that needed no widening.
	first := slices.IndexFunc(s.bands, func(b *band) bool { return b.Image.png.layout == s.layout })
	if first < 0 && s.Strict {
		return ErrFewColours
	}
	model := s.bands[max(first, 0)].Image
	if _, err := w.Write(model.png.opening(model.Width, height, s.layout)); err != nil {
		return err
	}
	pixels := checksum{adler: 1}
	for _, b := range s.bands {
		var err error
		if b.layout == s.layout {
			err = window.CopyRange(w, s.Scratch, b.offset, b.length)
		} else if b.pixels, err = b.compress(ctx, w, s.layout); len(s.bands) > 1 {
			_ = b.Image.Close()
		}
		if err != nil {
			return err
		}
		pixels = pixels.then(b.pixels)
	}
	_, err := w.Write(model.png.ending(pixels, s.layout))
	return err
}

func (s *Stitcher) writeFlat(ctx context.Context, w io.Writer, height int) error {
	var pixelBytes int64
	for _, b := range s.bands {
		_, length := b.byteRange()
		pixelBytes += length
	}
	model := s.bands[0].Image.flat
	header, err := model.header(height, pixelBytes)
	if err != nil {
		return err
	}
	if _, err := w.Write(header); err != nil {
		return err
	}
	if model.bottomUp {
		slices.Reverse(s.bands)
	}
	for _, b := range s.bands {
		if err := cmp.Or(b.copyBytes(w), ctx.Err()); err != nil {
			return err
		}
	}
	footer, err := model.footer.at(int64(len(header)) + pixelBytes)
	if err == nil {
		_, err = w.Write(footer)
	}
	return err
}

// Join stacks whole images, from the top down.
func Join(ctx context.Context, paths []string, w io.Writer) error {
	var s Stitcher
	for position, path := range paths {
		m, err := Open(path)
		if err != nil {
			return err
		}
		defer m.Close()
		if err := s.place(position, Strip{m, 0, m.Height}); err != nil {
			return err
		}
	}
	return s.Finish(ctx, w)
}
