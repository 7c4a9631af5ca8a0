package splice

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// GzipMagic starts every gzip member (RFC 1952).
const GzipMagic = "\x1f\x8b\x08"

// gzipJoiner keeps the first piece's header, and chains the pieces' deflate blocks as zlib's gzjoin does.
type gzipJoiner struct {
	out     io.Writer
	scanner deflateScanner
	// tail is the end of the latest piece, which is written once it is known whether another follows.
	// Its last block lies between the bit offsets finalStart and finalEnd.
	tail                 []byte
	finalStart, finalEnd int
	crc, size            uint32
}

// Gzip makes one gzip member of several.
func Gzip(out io.Writer) Joiner { return &gzipJoiner{out: out} }

func (g *gzipJoiner) Append(piece io.Reader) error {
	s := &g.scanner
	s.in, s.err, s.data, s.position, s.size = piece, nil, s.data[:0], 0, 0
	if err := skipGzipHeader(s); err != nil {
		return err
	}
	if g.tail != nil {
		s.drop()
		if _, err := g.out.Write(g.reopenedTail()); err != nil {
			return err
		}
	}
	for final := false; !final; {
		if s.position>>3 >= readSize {
			if _, err := g.out.Write(s.data[:s.position>>3]); err != nil {
				return err
			}
			s.drop()
		}
		g.finalStart = s.position
		var err error
		if final, err = s.skipBlock(); err != nil {
			return err
		}
	}
	g.finalEnd = s.position
	g.tail = append(g.tail[:0], s.data[:(s.position+7)>>3]...)
	return g.readTrailer()
}

func skipGzipHeader(s *deflateScanner) error {
	const hasCRC, hasExtra, hasName, hasComment = 2, 4, 8, 16
	header, err := s.take(10)
	if err != nil {
		return err
	}
	if string(header[:3]) != GzipMagic {
		return errors.New("it is not gzip data")
	}
	flags := header[3]
	if flags&hasExtra != 0 {
		size, err := s.take(2)
		if err != nil {
			return err
		}
		if _, err := s.take(int(binary.LittleEndian.Uint16(size))); err != nil {
			return err
		}
	}
	for _, text := range []byte{hasName, hasComment} {
		for more := flags&text != 0; more; {
			c, err := s.take(1)
			if err != nil {
				return err
			}
			more = c[0] != 0
		}
	}
	if flags&hasCRC != 0 {
		_, err = s.take(2)
	}
	return err
}

// reopenedTail unmarks the last block, and adds an empty stored one so that the next piece starts on a byte.
func (g *gzipJoiner) reopenedTail() []byte {
	tail, used := g.tail, g.finalEnd&7
	tail[g.finalStart>>3] &^= 1 << (g.finalStart & 7)
	if used == 0 {
		return tail
	}
	tail[len(tail)-1] &= 1<<used - 1
	if used+3 > 8 {
		tail = append(tail, 0)
	}
	return append(tail, 0, 0, 0xff, 0xff)
}

func (g *gzipJoiner) readTrailer() error {
	s := &g.scanner
	trailer, err := s.take(8)
	if err != nil {
		return err
	}
	if binary.LittleEndian.Uint32(trailer[4:]) != uint32(s.size) {
		return errors.New("the gzip data doesn't have the size that it states")
	}
	g.crc = combineCRC(g.crc, binary.LittleEndian.Uint32(trailer), s.size)
	g.size += uint32(s.size)
	if s.fill(1) {
		return errors.New("more follows the gzip member")
	}
	if !errors.Is(s.err, io.EOF) {
		return s.err
	}
	return nil
}

func (g *gzipJoiner) Finish() error {
	if g.tail == nil {
		return nil
	}
	_, err := g.out.Write(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(g.tail, g.crc), g.size))
	return err
}

// combineCRC gives the CRC-32 of two texts in a row, as zlib's crc32_combine does: first·x^(8·size) + second.
func combineCRC(first, second uint32, size int64) uint32 {
	for power := uint32(1) << (31 - 8); size > 0; size, power = size>>1, multiply(power, power) {
		if size&1 != 0 {
			first = multiply(first, power)
		}
	}
	return first ^ second
}

// multiply works on polynomials modulo CRC-32's, with x^0 in the top bit.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a, b = a<<1, b>>1^b&1*crc32.IEEE {
		product ^= a >> 31 * b
	}
	return product
}
