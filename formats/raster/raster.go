// Package raster cuts strips of rows out of images and stitches strips into one image.
// It reads PNG, binary PNM, TGA and BMP, and holds only a few rows at a time.
package raster

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

// maxSide bounds an image's width and height, and with them the memory for a row.
const maxSide = 1 << 20

// Image is the description of an image file, which must stay in place while it is used.
// It is safe for concurrent use.
type Image struct {
	Width, Height int
	// Depth is the bits in one sample.
	Depth int

	path string
	size int64
	// One of these is set.
	png  *pngFile
	flat *flatFile
}

// Open reads an image's structure, knowing its format by its content.
func Open(path string) (*Image, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%q is not an ordinary file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	m := &Image{path: path, size: info.Size()}
	if err := m.readStructure(bufio.NewReaderSize(file, 64<<10)); err != nil {
		return nil, m.fault(err)
	}
	return m, nil
}

func (m *Image) readStructure(r *bufio.Reader) error {
	// A short file fails further on, with a better message.
	start, _ := r.Peek(len(pngSignature))
	switch {
	case string(start) == pngSignature:
		return m.readPNG(r)
	case bytes.HasPrefix(start, []byte("P")):
		return m.readPNM(r)
	case bytes.HasPrefix(start, []byte("BM")):
		return m.readBMP(r)
	default:
		// TGA has no signature.
		return m.readTGA(r)
	}
}

func (m *Image) setSize(width, height int) error {
	if width < 1 || height < 1 || width > maxSide || height > maxSide {
		return fmt.Errorf("it is %d by %d pixels, and each side must be 1 to %d", width, height, maxSide)
	}
	m.Width, m.Height = width, height
	return nil
}

func (m *Image) fault(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("it is cut short, within its %d bytes", m.size)
	}
	return fmt.Errorf("can't read the image %q: %w", m.path, err)
}

// Units is the number of rows.
func (m *Image) Units() int { return m.Height }

// Size is about how many bytes of the file the rows from up to to take.
func (m *Image) Size(from, to int) int64 { return m.size * int64(to-from) / int64(m.Height) }

// Fields gives the image's measures by name, for expressions.
func (m *Image) Fields() map[string]any {
	return map[string]any{"width": m.Width, "height": m.Height, "depth": m.Depth}
}

// WritePiece writes an image of the same kind that holds the rows from up to to.
func (m *Image) WritePiece(w io.Writer, from, to int) error {
	var s Stitcher
	if err := s.place(0, Strip{m, from, to}); err != nil {
		return err
	}
	return s.Finish(context.Background(), w)
}

// Close releases what the last strip left open for the next.
func (m *Image) Close() error {
	if m.png != nil {
		m.png.idle.Swap(nil).close()
	}
	return nil
}

// Strip is the rows of an image From up to, but not including, To, counted from the top.
type Strip struct {
	Image    *Image
	From, To int
}

// Validate reports rows that the image doesn't have.
func (s Strip) Validate() error {
	if s.From < 0 || s.To <= s.From || s.To > s.Image.Height {
		return fmt.Errorf("%q has %d rows, so rows %d up to %d can't be taken from it", s.Image.path, s.Image.Height, s.From, s.To)
	}
	return nil
}
