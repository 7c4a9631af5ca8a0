package raster

import (
	"encoding/binary"
	"io"
	"os"

	"zing/formats/window"
)

var little = binary.LittleEndian

// flatFile is an image whose rows are ranges of bytes, so that strips are copied and never decoded.
type flatFile struct {
	// kind is equal for two images whose rows can be mixed.
	kind     string
	bottomUp bool
	// rowStart gives the offset of the nth stored row, or for n = height, of the end of the last.
	rowStart func(n int) int64
	// header gives all that precedes the pixels in an image like this one.
	header func(height int, pixelBytes int64) ([]byte, error)
	// footer is what follows the pixels of a TGA file.
	footer tgaFooter
}

// setFlat describes rows of equal length.
func (m *Image) setFlat(flat *flatFile, start, bitsPerPixel, alignment int) error {
	stride := (m.Width*bitsPerPixel + 8*alignment - 1) / (8 * alignment) * alignment
	flat.rowStart = func(n int) int64 { return int64(start) + int64(n)*int64(stride) }
	if m.flat = flat; flat.rowStart(m.Height) > m.size {
		return io.ErrUnexpectedEOF
	}
	return nil
}

func (s Strip) byteRange() (offset, length int64) {
	flat, from, to := s.Image.flat, s.From, s.To
	if flat.bottomUp {
		from, to = s.Image.Height-to, s.Image.Height-from
	}
	return flat.rowStart(from), flat.rowStart(to) - flat.rowStart(from)
}

func (s Strip) copyBytes(w io.Writer) error {
	file, err := os.Open(s.Image.path)
	if err != nil {
		return err
	}
	defer file.Close()
	offset, length := s.byteRange()
	return window.CopyRange(w, file, offset, length)
}
