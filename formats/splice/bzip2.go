package splice

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
)

// Bzip2Magic starts every bzip2 stream. A digit for the block size follows.
const Bzip2Magic = "BZh"

const (
	blockMark = 0x314159265359
	endMark   = 0x177245385090
	markBits  = 48
	// footerBits is the end mark and the stream's CRC. Zeros then fill the last byte.
	footerBits = markBits + 32
	// lookahead is the bytes that are kept back from a read. They hold a block's opening fields, or the footer.
	lookahead = 32
)

// bzip2Joiner chains the pieces' blocks, which are independent, and start at any bit.
type bzip2Joiner struct {
	out    bitWriter
	header string
	crc    uint32
	buffer []byte
}

// Bzip2 makes one bzip2 stream of several that have the same block size.
func Bzip2(out io.Writer) Joiner {
	return &bzip2Joiner{out: bitWriter{to: out}, buffer: make([]byte, readSize)}
}

func (b *bzip2Joiner) Append(piece io.Reader) error {
	if err := b.readHeader(piece); err != nil {
		return err
	}
	var blocks blockFinder
	for kept := 0; ; kept = lookahead {
		read, err := io.ReadFull(piece, b.buffer[kept:])
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return b.endPiece(b.buffer[:kept+read], &blocks)
		} else if err != nil {
			return err
		}
		body := len(b.buffer) - lookahead
		blocks.scan(b.buffer, body)
		b.out.copy(b.buffer, 8*body)
		if err := b.out.flush(); err != nil {
			return err
		}
		copy(b.buffer, b.buffer[body:])
	}
}

func (b *bzip2Joiner) readHeader(piece io.Reader) error {
	var header [4]byte
	if _, err := io.ReadFull(piece, header[:]); err != nil {
		return fmt.Errorf("%w: %w", errTruncated, err)
	}
	if string(header[:3]) != Bzip2Magic {
		return errors.New("it is not bzip2 data")
	}
	if b.header == "" {
		b.out.copy(header[:], 32)
	}
	if b.header = cmp.Or(b.header, string(header[:])); b.header != string(header[:]) {
		return errors.New("the bzip2 pieces differ in block size")
	}
	return nil
}

func (b *bzip2Joiner) endPiece(data []byte, blocks *blockFinder) error {
	footer := 8*len(data) - footerBits
	padded := slices.Concat(data, make([]byte, lookahead))
	for end := footer; end >= max(footer-7, 0); end-- {
		if bitsAt(padded, end, markBits) != endMark {
			continue
		}
		blocks.scan(padded, end/8)
		crc := uint32(bitsAt(padded, end+markBits, 32))
		count, ok := blocks.count(crc)
		if blocks.anotherStream {
			return errors.New("more follows the bzip2 stream")
		}
		if !ok {
			return errors.New("the bzip2 blocks don't add up to their stream's CRC")
		}
		b.crc = bits.RotateLeft32(b.crc, count) ^ crc
		b.out.copy(padded, end)
		return b.out.flush()
	}
	return errTruncated
}

func (b *bzip2Joiner) Finish() error {
	if b.header == "" {
		return nil
	}
	b.out.put(endMark, markBits)
	b.out.put(uint64(b.crc), 32)
	b.out.put(0, -b.out.count&7)
	return b.out.flush()
}

// bitsAt reads up to 57 bits, highest first.
func bitsAt(data []byte, offset, n int) uint64 {
	return binary.BigEndian.Uint64(data[offset/8:]) << (offset % 8) >> (64 - n)
}

// blockFinder counts a stream's blocks by their marks. The count is needed because the stream's CRC is rotated for each.
type blockFinder struct {
	crcs []uint32
	// next is the bit offset, in the data to come, before which no block can start.
	next int
	// anotherStream means that an end mark was seen with a stream's header after it.
	anotherStream bool
}

// markShifts has bit n set for the value that a mark's second byte has if the mark starts n bits into the first.
var markShifts = func() (table [256]byte) {
	for shift := range 8 {
		table[byte(uint64(blockMark)>>(32+shift))] |= 1 << shift
		table[byte(uint64(endMark)>>(32+shift))] |= 1 << shift
	}
	return table
}()

// scan notes the blocks that start in the first n bytes of data, which has lookahead more.
func (f *blockFinder) scan(data []byte, n int) {
	for i, second := range data[1 : n+1] {
		for shifts := markShifts[second]; shifts != 0; shifts &= shifts - 1 {
			start := 8*i + bits.TrailingZeros8(shifts)
			mark := bitsAt(data, start, markBits)
			if mark == endMark && bytes.HasPrefix(data[(start+footerBits+7)/8:], []byte(Bzip2Magic)) {
				f.anotherStream = true
			}
			if mark != blockMark || start < f.next {
				continue
			}
			f.crcs = append(f.crcs, uint32(bitsAt(data, start+markBits, 32)))
			// The map of the byte values in use is skipped, since ordinary text can make it spell a mark.
			symbolMap := start + markBits + 32 + 1 + 24
			f.next = symbolMap + 16 + 16*bits.OnesCount64(bitsAt(data, symbolMap, 16))
		}
	}
	f.next -= 8 * n
}

// count checks the blocks against the stream's CRC. One may be false: coded data spells a mark once in 32 TiB.
func (f *blockFinder) count(want uint32) (int, bool) {
	var all uint32
	for _, crc := range f.crcs {
		all = bits.RotateLeft32(all, 1) ^ crc
	}
	if all == want {
		return len(f.crcs), true
	}
	var before uint32
	for i, crc := range f.crcs {
		through := bits.RotateLeft32(before, 1) ^ crc
		if all^bits.RotateLeft32(through^before, len(f.crcs)-1-i) == want {
			return len(f.crcs) - 1, true
		}
		before = through
	}
	return 0, false
}

// bitWriter writes bits, highest first.
type bitWriter struct {
	to     io.Writer
	buffer []byte
	// pending holds count bits, fewer than 8, at its low end.
	pending uint64
	count   int
}

// put adds up to 56 bits.
func (w *bitWriter) put(value uint64, n int) {
	w.pending, w.count = w.pending<<n|value, w.count+n
	whole := len(w.buffer) + w.count/8
	w.buffer = binary.BigEndian.AppendUint64(w.buffer, w.pending<<(64-w.count))[:whole]
	w.count %= 8
}

// copy adds the first n bits of data.
func (w *bitWriter) copy(data []byte, n int) {
	for ; n >= 64; data, n = data[7:], n-56 {
		w.put(binary.BigEndian.Uint64(data)>>8, 56)
	}
	for ; n > 0; data, n = data[1:], n-8 {
		w.put(uint64(data[0]>>max(8-n, 0)), min(n, 8))
	}
}

func (w *bitWriter) flush() error {
	_, err := w.to.Write(w.buffer)
	w.buffer = w.buffer[:0]
	return err
}
