package raster

import (
	"bufio"
	"context"
	"hash/adler32"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
)

// checksum is the Adler-32 of some bytes, and their number.
type checksum struct {
	adler  uint32
	length int64
}

// then gives the checksum of c's bytes followed by next's.
func (c checksum) then(next checksum) checksum {
	const modulus = 65521
	carried := (int64(c.adler&0xffff) + modulus - 1) % modulus
	low := (carried + int64(next.adler&0xffff)) % modulus
	high := (int64(c.adler>>16) + int64(next.adler>>16) + next.length%modulus*carried) % modulus
	return checksum{uint32(high<<16 | low), c.length + next.length}
}

func appendChunk(out []byte, name string, data []byte) []byte {
	out = big.AppendUint32(out, uint32(len(data)))
	start := len(out)
	out = append(append(out, name...), data...)
	return big.AppendUint32(out, crc32.ChecksumIEEE(out[start:]))
}

// pixelChunks makes an IDAT chunk of each write.
type pixelChunks struct {
	w      io.Writer
	buffer []byte
}

func (p *pixelChunks) Write(data []byte) (int, error) {
	p.buffer = appendChunk(p.buffer[:0], "IDAT", data)
	_, err := p.w.Write(p.buffer)
	return len(data), err
}

// compress writes the strip as IDAT chunks that refer to nothing before them and end on a
// whole byte. So strips can be compressed in any order, and put together by copying.
func (s Strip) compress(ctx context.Context, w io.Writer, l layout) (checksum, error) {
	chunks := bufio.NewWriterSize(&pixelChunks{w: w}, 256<<10)
	deflated, err := flate.NewWriter(chunks, 6)
	if err != nil {
		return checksum{}, err
	}
	adler := adler32.New()
	out := io.MultiWriter(deflated, adler)
	converted, filtered := make([]byte, l.rowSize(s.Image.Width)), make([]byte, 1+l.rowSize(s.Image.Width))
	err = s.eachRow(ctx, func(r *rowReader) error {
		// The encoder's choice of filter stands, unless it looks at a row above the strip.
		row := r.stored
		if row == nil || l != s.Image.png.layout || r.next-1 == s.From && row[0] > filterSub {
			row = filterFromLeft(filtered, r.pixels(l, converted), l.pixelSize())
		}
		_, err := out.Write(row)
		return err
	})
	if err != nil {
		return checksum{}, err
	}
	if err := deflated.Flush(); err != nil {
		return checksum{}, err
	}
	return checksum{adler.Sum32(), int64(len(filtered)) * int64(s.To-s.From)}, chunks.Flush()
}

func filterFromLeft(out, row []byte, step int) []byte {
	out[0] = filterSub
	copy(out[1:], row[:step])
	for i := step; i < len(row); i++ {
		out[1+i] = row[i] - row[i-step]
	}
	return out
}

// opening is a file's start, up to the first strip, with p's metadata.
func (p *pngFile) opening(width, height int, l layout) []byte {
	header := big.AppendUint32(big.AppendUint32(nil, uint32(width)), uint32(height))
	out := appendChunk([]byte(pngSignature), "IHDR", append(header, l.depth, l.colourType, 0, 0, 0))
	const zlibHeader = "\x78\x9c"
	return appendChunk(p.appendMetadata(out, p.before, l), "IDAT", []byte(zlibHeader))
}

// ending is all that follows the last strip.
func (p *pngFile) ending(pixels checksum, l layout) []byte {
	const emptyLastBlock = "\x03\x00"
	out := appendChunk(nil, "IDAT", big.AppendUint32([]byte(emptyLastBlock), pixels.adler))
	return appendChunk(p.appendMetadata(out, p.after, l), "IEND", nil)
}

// appendMetadata leaves out the chunks that make sense only in p's own layout, if l is another.
func (p *pngFile) appendMetadata(out []byte, chunks []chunk, l layout) []byte {
	for _, c := range chunks {
		tied := slices.Contains([]string{"PLTE", "tRNS", "bKGD", "sBIT", "hIST"}, c.name) ||
			c.name == "iCCP" && l.has(withColour) != p.layout.has(withColour)
		if l == p.layout || !tied {
			out = appendChunk(out, c.name, c.data)
		}
	}
	return out
}
