package raster

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Offsets and flags in a TGA file's header.
const (
	tgaIDSize      = 0
	tgaHasPalette  = 1
	tgaType        = 2
	tgaPaletteSize = 5
	tgaPaletteBits = 7
	tgaWidth       = 12
	tgaHeight      = 14
	tgaPixelBits   = 16
	tgaFlags       = 17
	tgaShortest    = 18

	tgaRunLength = 8
	tgaTopDown   = 0x20
)

func (m *Image) readTGA(r *bufio.Reader) error {
	head, _ := r.Peek(tgaShortest)
	if len(head) < tgaShortest || head[tgaHasPalette] > 1 || head[tgaFlags] >= 0x40 ||
		!slices.Contains([]byte{1, 2, 3}, head[tgaType]&^tgaRunLength) || !slices.Contains([]byte{8, 15, 16, 24, 32}, head[tgaPixelBits]) {
		return errors.New("it is not a PNG, PNM, TGA or BMP file")
	}
	paletteAt := tgaShortest + int(head[tgaIDSize])
	paletteBytes := int(head[tgaHasPalette]) * int(little.Uint16(head[tgaPaletteSize:])) * ((int(head[tgaPaletteBits]) + 7) / 8)
	head = make([]byte, paletteAt+paletteBytes)
	if _, err := io.ReadFull(r, head); err != nil {
		return err
	}
	if err := m.setSize(int(little.Uint16(head[tgaWidth:])), int(little.Uint16(head[tgaHeight:]))); err != nil {
		return err
	}
	m.Depth = 8
	flat := &flatFile{
		kind:     fmt.Sprintf("TGA %d %x %x", head[tgaType], head[tgaPixelBits:tgaShortest], head[paletteAt:]),
		bottomUp: head[tgaFlags]&tgaTopDown == 0,
		header: func(height int, _ int64) ([]byte, error) {
			if height >= 1<<16 {
				return nil, errors.New("a TGA can't have more than 65535 rows")
			}
			out := slices.Clone(head)
			little.PutUint16(out[tgaHeight:], uint16(height))
			return out, nil
		},
	}
	pixelSize := (int(head[tgaPixelBits]) + 7) / 8
	var err error
	if head[tgaType]&tgaRunLength == 0 {
		err = m.setFlat(flat, len(head), 8*pixelSize, 1)
	} else {
		var starts []int64
		starts, err = m.findRuns(r, int64(len(head)), pixelSize)
		m.flat, flat.rowStart = flat, func(n int) int64 { return starts[n] }
	}
	if err != nil {
		return err
	}
	flat.footer, err = m.readTGAFooter()
	return err
}

// findRuns finds where each row of a run-length encoded TGA starts.
func (m *Image) findRuns(r *bufio.Reader, offset int64, pixelSize int) ([]int64, error) {
	starts := []int64{offset}
	for range m.Height {
		for left := m.Width; left > 0; {
			packet, err := r.ReadByte()
			if err != nil {
				return nil, err
			}
			pixels, size := int(packet&0x7f)+1, pixelSize
			if left -= pixels; left < 0 {
				return nil, fmt.Errorf("the run at offset %d crosses from one row into the next", offset)
			}
			if packet&0x80 == 0 {
				size *= pixels
			}
			if _, err := r.Discard(size); err != nil {
				return nil, err
			}
			offset += int64(1 + size)
		}
		starts = append(starts, offset)
	}
	return starts, nil
}
