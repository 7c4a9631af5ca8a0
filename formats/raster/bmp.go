package raster

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
)

// maxHeader bounds what stands before a BMP's pixels, such as its palette.
const maxHeader = 1 << 20

// Offsets in a BMP file's header.
const (
	bmpFileSize    = 2
	bmpPixelsAt    = 10
	bmpInfoSize    = 14
	bmpWidth       = 18
	bmpHeight      = 22
	bmpPixelBits   = 28
	bmpCompression = 30
	bmpPixelBytes  = 34
	bmpColours     = 46
	bmpShortest    = 54
	bmpProfileSize = 130
)

func (m *Image) readBMP(r *bufio.Reader) error {
	head, err := r.Peek(bmpShortest)
	if err != nil {
		return err
	}
	start, infoSize := int(little.Uint32(head[bmpPixelsAt:])), int(little.Uint32(head[bmpInfoSize:]))
	if infoSize < bmpShortest-bmpInfoSize || start < bmpInfoSize+infoSize || start > maxHeader {
		return errors.New("its BMP header is damaged, or of the old OS/2 kind")
	}
	head = make([]byte, start)
	if _, err := io.ReadFull(r, head); err != nil {
		return err
	}
	const uncompressed, masked = 0, 3
	pixelBits, compression := int(little.Uint16(head[bmpPixelBits:])), little.Uint32(head[bmpCompression:])
	if compression != uncompressed && compression != masked || !slices.Contains([]int{1, 2, 4, 8, 16, 24, 32}, pixelBits) {
		return errors.New("a compressed BMP can't be cut into rows")
	}
	if bmpInfoSize+infoSize >= bmpProfileSize+4 && little.Uint32(head[bmpProfileSize:]) != 0 {
		return errors.New("a BMP with a colour profile can't be cut into rows")
	}
	// A negative height means that the top row comes first.
	stored := int(int32(little.Uint32(head[bmpHeight:])))
	if err := m.setSize(int(int32(little.Uint32(head[bmpWidth:]))), max(stored, -stored)); err != nil {
		return err
	}
	m.Depth = min(pixelBits, 8)
	sign := stored / m.Height
	return m.setFlat(&flatFile{
		kind:     fmt.Sprintf("BMP %d %d %d %x", sign, pixelBits, compression, head[bmpColours:]),
		bottomUp: sign > 0,
		header: func(height int, pixelBytes int64) ([]byte, error) {
			if int64(start)+pixelBytes >= 1<<32 {
				return nil, errors.New("a BMP can't be larger than 4 GiB")
			}
			out := slices.Clone(head)
			little.PutUint32(out[bmpHeight:], uint32(sign*height))
			little.PutUint32(out[bmpFileSize:], uint32(int64(start)+pixelBytes))
			if little.Uint32(out[bmpPixelBytes:]) != 0 {
				little.PutUint32(out[bmpPixelBytes:], uint32(pixelBytes))
			}
			return out, nil
		},
	}, start, pixelBits, 4)
}
