package raster

import (
	"bufio"
	"context"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"
	"os"

	"github.com/klauspost/compress/zlib"
)

// The filters that may open a PNG row.
const (
	filterNone = iota
	filterSub
	filterUp
	filterAverage
	filterPaeth
)

// maxInterlaced bounds the pixels of an interlaced PNG, the one kind that must be held whole.
const maxInterlaced = 64 << 20

// rowReader reads a PNG from the top down.
type rowReader struct {
	image *Image
	next  int
	// stored is the current row as the file has it, filter first. It is nil if interlaced.
	stored []byte
	// row and above are the current and the last row's pixels.
	row, above []byte

	file     *os.File
	inflated io.Reader
	whole    image.Image
}

// eachRow calls visit as the reader reaches each row of the strip.
func (s Strip) eachRow(ctx context.Context, visit func(*rowReader) error) error {
	r := s.Image.png.idle.Swap(nil)
	if r == nil || r.next > s.From {
		r.close()
		r = &rowReader{image: s.Image}
	}
	for r.next < s.To {
		err := r.advance(ctx)
		if err == nil && r.next > s.From {
			err = visit(r)
		}
		if err != nil {
			r.close()
			return err
		}
	}
	s.Image.png.idle.Swap(r).close()
	return nil
}

func (r *rowReader) open() (err error) {
	m := r.image
	if r.file, err = os.Open(m.path); err != nil {
		return err
	}
	if m.png.interlaced {
		if m.Width*m.Height > maxInterlaced {
			return fmt.Errorf("an interlaced PNG may have at most %d pixels", maxInterlaced)
		}
		r.whole, err = png.Decode(bufio.NewReader(r.file))
		return err
	}
	size := m.png.layout.rowSize(m.Width)
	r.stored, r.row, r.above = make([]byte, 1+size), make([]byte, size), make([]byte, size)
	chunks := bufio.NewReaderSize(io.NewSectionReader(r.file, m.png.pixelsAt-4, m.size), 64<<10)
	r.inflated, err = zlib.NewReader(&pixelStream{file: chunks})
	return err
}

func (r *rowReader) close() {
	if r != nil && r.file != nil {
		_ = r.file.Close()
	}
}

func (r *rowReader) advance(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := r.readRow(); err != nil {
		return r.image.fault(fmt.Errorf("in row %d: %w", r.next, err))
	}
	r.next++
	return nil
}

func (r *rowReader) readRow() error {
	if r.next == 0 {
		if err := r.open(); err != nil {
			return err
		}
	}
	l := r.image.png.rowLayout()
	if r.whole != nil {
		r.row = l.appendRow(r.row[:0], r.image.Width, func(x int) color.NRGBA64 { return unmultiplied(r.whole.At(x, r.next)) })
		return nil
	}
	if _, err := io.ReadFull(r.inflated, r.stored); err != nil {
		return err
	}
	r.row, r.above = r.above, r.row
	copy(r.row, r.stored[1:])
	return unfilter(r.stored[0], r.row, r.above, l.pixelSize())
}

// pixels returns the current row in the layout l, using buffer if it must be converted.
func (r *rowReader) pixels(l layout, buffer []byte) []byte {
	own := r.image.png.rowLayout()
	if own == l {
		return r.row
	}
	return l.appendRow(buffer[:0], r.image.Width, func(x int) color.NRGBA64 { return own.pixel(r.row, x) })
}

// unmultiplied avoids the colour models, which pass through premultiplied alpha and so lose bits.
func unmultiplied(c color.Color) color.NRGBA64 {
	if c, ok := c.(color.NRGBA); ok {
		return color.NRGBA64{R: 0x101 * uint16(c.R), G: 0x101 * uint16(c.G), B: 0x101 * uint16(c.B), A: 0x101 * uint16(c.A)}
	}
	return color.NRGBA64Model.Convert(c).(color.NRGBA64)
}

func unfilter(filter byte, row, above []byte, step int) error {
	above = above[:len(row)]
	switch filter {
	case filterNone:
	case filterSub:
		for i := step; i < len(row); i++ {
			row[i] += row[i-step]
		}
	case filterUp:
		for i := range row {
			row[i] += above[i]
		}
	case filterAverage:
		for lane := range step {
			left := 0
			for i := lane; i < len(row); i += step {
				row[i] += byte((left + int(above[i])) / 2)
				left = int(row[i])
			}
		}
	case filterPaeth:
		for lane := range step {
			left, corner := 0, 0
			for i := lane; i < len(row); i += step {
				up := int(above[i])
				row[i] += byte(paeth(left, up, corner))
				left, corner = int(row[i]), up
			}
		}
	default:
		return fmt.Errorf("PNG has no filter %d", filter)
	}
	return nil
}

// paeth picks the neighbour nearest to left + up - corner.
func paeth(left, up, corner int) int {
	a, b := up-corner, left-corner
	toLeft, toUp, toCorner := max(a, -a), max(b, -b), max(a+b, -a-b)
	nearest := left
	if toUp < toLeft {
		nearest = up
	}
	if toCorner < min(toLeft, toUp) {
		nearest = corner
	}
	return nearest
}
