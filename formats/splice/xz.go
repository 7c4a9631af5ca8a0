package splice

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// XZMagic starts every xz stream.
const XZMagic = "\xfd7zXZ\x00"

var errXZ = errors.New("the xz data is damaged")

// xzJoiner copies the pieces' blocks, and writes one index for them all.
type xzJoiner struct {
	out    *bufio.Writer
	header []byte
	// records are the entries of the index, one for each of blocks.
	records []byte
	blocks  uint64
}

// XZ makes one xz stream of several that have the same kind of check.
func XZ(out io.Writer) Joiner { return &xzJoiner{out: bufio.NewWriterSize(out, readSize)} }

func (x *xzJoiner) Append(piece io.Reader) error {
	err := x.appendStream(bufio.NewReaderSize(piece, readSize))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errTruncated
	} else if err != nil {
		return err
	}
	return x.out.Flush()
}

func (x *xzJoiner) appendStream(in *bufio.Reader) error {
	header := make([]byte, 12)
	if _, err := io.ReadFull(in, header); err != nil {
		return err
	}
	switch {
	case !bytes.HasPrefix(header, []byte(XZMagic)):
		return errors.New("it is not xz data")
	case x.header == nil:
		x.header = header
		_, _ = x.out.Write(header) // The writer keeps its error for Flush.
	case !bytes.Equal(header, x.header):
		return errors.New("the xz pieces differ in their kind of check")
	}
	start, blocks := len(x.records), uint64(0)
	for ; ; blocks++ {
		next, err := in.Peek(1)
		if err != nil {
			return err
		}
		if next[0] == 0 {
			break
		}
		if err := x.copyBlock(in, 4*int64(next[0])+4); err != nil {
			return err
		}
	}
	x.blocks += blocks
	// The blocks decide every byte of the index and the footer.
	want := x.ending(blocks, x.records[start:])
	got, err := io.ReadAll(io.LimitReader(in, int64(len(want))+1))
	if err == nil && !bytes.Equal(got, want) {
		return errors.New("the xz index doesn't match the blocks, or more follows it")
	}
	return err
}

// copyBlock finds a block's end by its LZMA2 chunks, since its header need not give a size.
func (x *xzJoiner) copyBlock(in *bufio.Reader, headerSize int64) error {
	var packed, unpacked int64
	for size := headerSize; size > 0; {
		if _, err := io.CopyN(x.out, in, size); err != nil {
			return err
		}
		packed += size
		// An index and a footer follow, so a chunk's longest header can always be seen.
		chunk, err := in.Peek(5)
		if err != nil {
			return err
		}
		const end, lastStored, firstLZMA, withProperties = 0, 2, 0x80, 0xc0
		length := int64(binary.BigEndian.Uint16(chunk[1:])) + 1
		switch control := int64(chunk[0]); {
		case control == end:
			size = 0
		case control <= lastStored:
			size, unpacked = 3+length, unpacked+length
		case control < firstLZMA:
			return errXZ
		default:
			size, unpacked = 5+int64(binary.BigEndian.Uint16(chunk[3:]))+1, unpacked+control&31<<16+length
			if control >= withProperties {
				size++
			}
		}
	}
	packed++
	checkSize := int64(0)
	if kind := x.header[7] & 15; kind > 0 {
		checkSize = 4 << ((kind - 1) / 3)
	}
	x.records = binary.AppendUvarint(binary.AppendUvarint(x.records, uint64(packed+checkSize)), uint64(unpacked))
	_, err := io.CopyN(x.out, in, 1+-packed&3+checkSize)
	return err
}

// ending is a stream's index and footer.
func (x *xzJoiner) ending(blocks uint64, records []byte) []byte {
	little := binary.LittleEndian
	index := append(binary.AppendUvarint([]byte{0}, blocks), records...)
	index = append(index, make([]byte, -len(index)&3)...)
	footer := append(little.AppendUint32(nil, uint32(len(index)/4)), x.header[6:8]...)
	out := little.AppendUint32(little.AppendUint32(index, crc32.ChecksumIEEE(index)), crc32.ChecksumIEEE(footer))
	return append(append(out, footer...), "YZ"...)
}

func (x *xzJoiner) Finish() error {
	if x.header != nil {
		_, _ = x.out.Write(x.ending(x.blocks, x.records))
	}
	return x.out.Flush()
}
