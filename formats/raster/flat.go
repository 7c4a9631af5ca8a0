package raster

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"os"
	"slices"
	"strconv"
	"strings"
)

// maxHeader bounds what stands before the pixels: comments, palettes and the like.
const maxHeader = 1 << 20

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
	return copyRange(w, file, offset, length)
}

// copyRange lets the kernel do the copying where w is a file.
func copyRange(w io.Writer, file *os.File, offset, length int64) error {
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return err
	}
	_, err := io.CopyN(w, file, length)
	return err
}

func (m *Image) readPNM(r *bufio.Reader) error {
	head, _ := r.Peek(r.Size())
	if len(head) < 2 || head[1] < '4' || head[1] > '6' {
		return errors.New("of the PNM kinds, only P4, P5 and P6 can be cut into rows")
	}
	magic, end := head[1], 2
	var heightAt [2]int
	numbers := []int{0, 0, 1}
	for i := range min(3, 2+int(magic-'4')) {
		start := skipPNMBlanks(head, end)
		for end = start; end < len(head) && '0' <= head[end] && head[end] <= '9'; {
			end++
		}
		var err error
		if numbers[i], err = strconv.Atoi(string(head[start:end])); err != nil || end == len(head) {
			return fmt.Errorf("its header lacks a number at offset %d", start)
		}
		if i == 1 {
			heightAt = [2]int{start, end}
		}
	}
	if err := m.setSize(numbers[0], numbers[1]); err != nil {
		return err
	}
	if m.Depth = bits.Len(uint(numbers[2])); m.Depth < 1 || m.Depth > 16 {
		return fmt.Errorf("its greatest sample is %d, and must be 1 to 65535", numbers[2])
	}
	sample := (m.Depth + 7) / 8 * 8
	before, after := string(head[:heightAt[0]]), string(head[heightAt[1]:end+1])
	return m.setFlat(&flatFile{
		kind:   fmt.Sprintf("P%c up to %d", magic, numbers[2]),
		header: func(height int, _ int64) ([]byte, error) { return fmt.Append(nil, before, height, after), nil },
	}, end+1, []int{1, sample, 3 * sample}[magic-'4'], 1)
}

func skipPNMBlanks(head []byte, at int) int {
	for inComment := false; at < len(head); at++ {
		c := head[at]
		inComment = c == '#' || inComment && c != '\n' && c != '\r'
		if !inComment && !strings.ContainsRune(" \t\n\v\f\r", rune(c)) {
			break
		}
	}
	return at
}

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
	if head[tgaType]&tgaRunLength == 0 {
		return m.setFlat(flat, len(head), 8*pixelSize, 1)
	}
	starts, err := m.findRuns(r, int64(len(head)), pixelSize)
	m.flat, flat.rowStart = flat, func(n int) int64 { return starts[n] }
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
