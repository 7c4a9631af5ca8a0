package splice

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
)

// maxBlock bounds a deflate block, which is held in memory. gzip's are under 128 KiB.
const maxBlock = 16 << 20

var errDeflate = errors.New("the deflate data is damaged")

// deflateScanner finds the blocks of a deflate stream (RFC 1951) by reading its codes. It makes no
// output, so it needs no window and is several times faster than inflating.
type deflateScanner struct {
	in  io.Reader
	err error
	// data is what has been read and not yet dropped, and position is a bit offset in it.
	data     []byte
	position int
	// size is what the blocks so far unpack to.
	size                int64
	literals, distances huffman
}

// fill tries to make n bytes ready at position, and reports whether it could.
func (s *deflateScanner) fill(n int) bool {
	for len(s.data) < s.position>>3+n && s.err == nil {
		if len(s.data) > maxBlock {
			s.err = fmt.Errorf("a deflate block or gzip header is longer than %d MiB", maxBlock>>20)
			break
		}
		s.data = slices.Grow(s.data, readSize)
		var read int
		read, s.err = s.in.Read(s.data[len(s.data) : len(s.data)+readSize])
		s.data = s.data[:len(s.data)+read]
	}
	return len(s.data) >= s.position>>3+n
}

// failure says why fill failed.
func (s *deflateScanner) failure() error {
	if errors.Is(s.err, io.EOF) {
		return errTruncated
	}
	return s.err
}

// peek gives the next 57 bits or more. A trailer of 8 bytes follows the last code, so they always exist.
func (s *deflateScanner) peek() (uint64, error) {
	if !s.fill(8) {
		return 0, s.failure()
	}
	return binary.LittleEndian.Uint64(s.data[s.position>>3:]) >> (s.position & 7), nil
}

// take consumes n whole bytes, from the next byte boundary.
func (s *deflateScanner) take(n int) ([]byte, error) {
	start := (s.position + 7) >> 3
	if s.position = start * 8; !s.fill(n) {
		return nil, s.failure()
	}
	s.position += n * 8
	return s.data[start : start+n], nil
}

// drop forgets the whole bytes before position.
func (s *deflateScanner) drop() {
	s.data = s.data[:copy(s.data, s.data[s.position>>3:])]
	s.position &= 7
}

// skipBlock moves past one block, and reports whether it is marked as the last.
func (s *deflateScanner) skipBlock() (final bool, err error) {
	header, err := s.peek()
	if err != nil {
		return false, err
	}
	s.position += 3
	const stored, fixed, dynamic = 0, 1, 2
	switch header >> 1 & 3 {
	case stored:
		return header&1 != 0, s.skipStored()
	case fixed:
		err = s.setCodes(slices.Concat(repeat(8, 144), repeat(9, 112), repeat(7, 24), repeat(8, 8)), repeat(5, 32))
	case dynamic:
		err = s.readCodes()
	default:
		err = errDeflate
	}
	if err != nil {
		return false, err
	}
	return header&1 != 0, s.skipSymbols()
}

func repeat(length byte, count int) []byte { return slices.Repeat([]byte{length}, count) }

func (s *deflateScanner) skipStored() error {
	header, err := s.take(4)
	if err != nil {
		return err
	}
	size := binary.LittleEndian.Uint16(header)
	if size != ^binary.LittleEndian.Uint16(header[2:]) {
		return errDeflate
	}
	s.size += int64(size)
	_, err = s.take(int(size))
	return err
}

// readCodes reads the code lengths that open a dynamic block.
func (s *deflateScanner) readCodes() error {
	next, err := s.peek()
	if err != nil {
		return err
	}
	literals, distances, given := int(next&31)+257, int(next>>5&31)+1, int(next>>10&15)+4
	s.position += 14
	if next, err = s.peek(); err != nil {
		return err
	}
	var meta [19]byte
	for i, symbol := range []int{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}[:given] {
		meta[symbol] = byte(next >> (3 * i) & 7)
	}
	s.position += 3 * given
	// The table of distances is free until setCodes fills it.
	if err := s.distances.build(meta[:], func(symbol int) entry { return entry(symbol) << valueShift }); err != nil {
		return err
	}
	lengths := make([]byte, 0, literals+distances)
	for len(lengths) < literals+distances {
		if next, err = s.peek(); err != nil {
			return err
		}
		code := s.distances.lookup(next)
		next >>= code.codeBits()
		length, count, extra := byte(code.value()), 1, 0
		switch {
		case code == 0, length == 16 && len(lengths) == 0:
			return errDeflate
		case length == 16:
			length, count, extra = lengths[len(lengths)-1], 3+int(next&3), 2
		case length == 17:
			length, count, extra = 0, 3+int(next&7), 3
		case length == 18:
			length, count, extra = 0, 11+int(next&127), 7
		}
		s.position += code.codeBits() + extra
		for range count {
			lengths = append(lengths, length)
		}
	}
	if len(lengths) > literals+distances {
		return errDeflate
	}
	return s.setCodes(lengths[:literals], lengths[literals:])
}

func (s *deflateScanner) setCodes(literals, distances []byte) error {
	if err := s.literals.build(literals, literalEntry); err != nil {
		return err
	}
	return s.distances.build(distances, distanceEntry)
}

// skipSymbols moves past the end-of-block code.
func (s *deflateScanner) skipSymbols() error {
	for s.fill(8) {
		data, position, size := s.data, s.position, s.size
		for position>>3+8 <= len(data) {
			// A length and a distance take 48 bits at most.
			next := binary.LittleEndian.Uint64(data[position>>3:]) >> (position & 7)
			code := s.literals.lookup(next)
			position += code.allBits()
			switch {
			case code&isLiteral != 0:
				size++
			case code&isMatch != 0:
				size += int64(code.value()) + int64(next&(1<<code.allBits()-1)>>code.codeBits())
				distance := s.distances.lookup(next >> code.allBits())
				if distance&isMatch == 0 {
					return errDeflate
				}
				position += distance.allBits()
			case code&isEnd != 0:
				s.position, s.size = position, size
				return nil
			default:
				return errDeflate
			}
		}
		s.position, s.size = position, size
	}
	return s.failure()
}

// entry is what a code stands for. From the lowest byte up: its bits with the extra ones
// that follow it, its own bits and its kind, and a value. 0 is no code.
type entry uint32

const (
	isLiteral entry = 1 << (12 + iota)
	isMatch
	isEnd
	valueShift = 16
)

func (e entry) allBits() int  { return int(e & 63) }
func (e entry) codeBits() int { return int(e >> 8 & 15) }
func (e entry) value() int    { return int(e >> valueShift) }

func literalEntry(symbol int) entry {
	switch n := symbol - 257; {
	case symbol < 256:
		return isLiteral
	case symbol == 256:
		return isEnd
	case n < 8:
		return isMatch | entry(3+n)<<valueShift
	case n < 28:
		extra := n/4 - 1
		return isMatch | entry(3+(4+n%4)<<extra)<<valueShift | entry(extra)
	case n == 28:
		return isMatch | 258<<valueShift
	}
	return 0
}

func distanceEntry(symbol int) entry {
	if symbol >= 30 {
		return 0
	}
	return isMatch | entry(max(symbol/2-1, 0))
}

const shortBits, longBits = 10, 15

// huffman decodes by table. Nearly all codes are in the short one, which stays in the cache.
type huffman struct {
	short [1 << shortBits]entry
	long  [1 << longBits]entry
}

func (h *huffman) lookup(next uint64) entry {
	if e := h.short[next%(1<<shortBits)]; e != 0 {
		return e
	}
	return h.long[next%(1<<longBits)]
}

// build makes the canonical code that has these lengths.
func (h *huffman) build(lengths []byte, meaning func(symbol int) entry) error {
	var count, nextCode [longBits + 1]int
	for _, length := range lengths {
		count[length]++
	}
	code := 0
	for length := 1; length <= longBits; length++ {
		nextCode[length] = code * 2
		code = code*2 + count[length]
	}
	if code > 1<<longBits {
		return errDeflate
	}
	clear(h.short[:])
	// A complete code overwrites every long entry that it can reach.
	if code < 1<<longBits {
		clear(h.long[:])
	}
	for symbol, length := range lengths {
		if length == 0 {
			continue
		}
		table, e := h.short[:], meaning(symbol)+entry(length)<<8+entry(length)
		if length > shortBits {
			table = h.long[:]
		}
		for i := int(bits.Reverse16(uint16(nextCode[length])) >> (16 - length)); i < len(table); i += 1 << length {
			table[i] = e
		}
		nextCode[length]++
	}
	return nil
}
