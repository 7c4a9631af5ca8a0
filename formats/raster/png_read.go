package raster

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync/atomic"
)

const (
	pngSignature = "\x89PNG\r\n\x1a\n"
	// chunkFrame is the bytes of a chunk's length, name and checksum.
	chunkFrame = 12
	// maxMetadata bounds the chunks other than pixels, which are held in memory.
	maxMetadata = 32 << 20
)

type chunk struct {
	name string
	data []byte
}

type pngFile struct {
	layout     layout
	interlaced bool
	// pixelsAt is the offset of the first IDAT chunk.
	pixelsAt int64
	// before and after are the other chunks on either side of the pixels, without IHDR and IEND.
	before, after []chunk
	// idle is where the last strip stopped, so that cutting from top to bottom inflates each row once.
	idle atomic.Pointer[rowReader]
}

// readPNG checks every chunk, so that nothing later has to.
func (m *Image) readPNG(r *bufio.Reader) error {
	m.png = &pngFile{}
	offset, metadata, previous := int64(len(pngSignature)), int64(0), ""
	if _, err := r.Discard(len(pngSignature)); err != nil {
		return err
	}
	for previous != "IEND" {
		name, size, err := readChunkStart(r)
		if err != nil {
			return err
		}
		var data bytes.Buffer
		sum := crc32.NewIEEE()
		sum.Write([]byte(name))
		content := io.Writer(sum)
		if name != "IDAT" {
			if metadata += size + 64; metadata > maxMetadata && offset+size < m.size {
				return fmt.Errorf("it has more than %d bytes of metadata", maxMetadata)
			}
			content = io.MultiWriter(sum, &data)
		}
		if offset+size+chunkFrame > m.size {
			return fmt.Errorf("the chunk at offset %d runs past the end of the file", offset)
		}
		var stored [4]byte
		if _, err := io.CopyN(content, r, size); err != nil {
			return err
		}
		if _, err := io.ReadFull(r, stored[:]); err != nil {
			return err
		}
		if big.Uint32(stored[:]) != sum.Sum32() {
			return fmt.Errorf("the chunk at offset %d is damaged", offset)
		}
		if err := m.takeChunk(chunk{name, data.Bytes()}, offset, previous); err != nil {
			return fmt.Errorf("at offset %d: %w", offset, err)
		}
		offset, previous = offset+size+chunkFrame, name
	}
	if m.png.pixelsAt == 0 {
		return errors.New("it has no pixels")
	}
	return m.png.layout.validate()
}

func readChunkStart(r io.Reader) (name string, size int64, err error) {
	var start [8]byte
	_, err = io.ReadFull(r, start[:])
	return string(start[4:]), int64(big.Uint32(start[:])), err
}

func (m *Image) takeChunk(c chunk, offset int64, previous string) error {
	p := m.png
	switch {
	case (c.name == "IHDR") != (previous == ""), c.name == "IHDR" && len(c.data) != 13,
		c.name == "IDAT" && p.pixelsAt != 0 && previous != "IDAT":
		return fmt.Errorf("the chunk %q is out of place", c.name)
	case c.name == "IHDR":
		p.layout.depth, p.layout.colourType, p.interlaced = c.data[8], c.data[9], c.data[12] != 0
		m.Depth = int(p.layout.depth)
		return m.setSize(int(big.Uint32(c.data)), int(big.Uint32(c.data[4:])))
	case c.name == "acTL":
		return errors.New("an animated PNG can't be cut into rows")
	case c.name == "IDAT" && p.pixelsAt == 0:
		p.pixelsAt = offset
	case c.name == "IDAT", c.name == "IEND":
	case p.pixelsAt != 0:
		p.after = append(p.after, c)
	default:
		if c.name == "PLTE" && p.layout.has(withPalette) {
			p.layout.palette = string(c.data)
		} else if c.name == "tRNS" {
			p.layout.transparency = string(c.data)
		}
		p.before = append(p.before, c)
	}
	return nil
}

// rowLayout is the layout in which a rowReader gives the rows.
func (p *pngFile) rowLayout() layout {
	if p.interlaced {
		return p.layout.plain()
	}
	return p.layout
}

// pixelStream reads the content of a run of IDAT chunks as one stream.
type pixelStream struct {
	file *bufio.Reader
	left int64
}

// Read expects the file to stand before the checksum of the chunk that was last read.
func (s *pixelStream) Read(p []byte) (int, error) {
	for s.left == 0 {
		if _, err := s.file.Discard(4); err != nil {
			return 0, err
		}
		name, size, err := readChunkStart(s.file)
		if err != nil || name != "IDAT" {
			return 0, io.ErrUnexpectedEOF
		}
		s.left = size
	}
	n, err := s.file.Read(p[:min(int64(len(p)), s.left)])
	s.left -= int64(n)
	return n, err
}
