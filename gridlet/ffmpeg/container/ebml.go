package container

import (
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
)

// The Matroska elements that a splice has to know.
const (
	idHeader        = 0x1A45DFA3
	idSegment       = 0x18538067
	idInfo          = 0x1549A966
	idTimeScale     = 0x2AD7B1
	idTracks        = 0x1654AE6B
	idTrack         = 0xAE
	idCodec         = 0x86
	idCodecHeaders  = 0x63A2
	idVideo         = 0xE0
	idDisplayWidth  = 0x54B0
	idDisplayHeight = 0x54BA
	idDisplayUnit   = 0x54B2
	idCRC           = 0xBF
	idCluster       = 0x1F43B675
	idTime          = 0xE7
	idSimpleBlock   = 0xA3
	idBlockGroup    = 0xA0
	idBlock         = 0xA1
	idBlockDuration = 0x9B
	idReference     = 0xFB
)

// unknownSize marks an element that lasts to the end of its parent.
const unknownSize = 1<<56 - 1

var errMalformed = errors.New("it is not a whole Matroska file")

// extent is a range of a file's bytes.
type extent struct{ start, end int64 }

func (e extent) size() int64 { return e.end - e.start }

// element is one EBML element: all of it, and its content alone.
type element struct {
	id          uint64
	whole, body extent
}

// children visits the elements that fill parent.
func children(r io.ReaderAt, parent extent, visit func(element) error) error {
	for at := parent.start; at < parent.end; {
		var buffer [12]byte
		head := buffer[:min(int64(len(buffer)), parent.end-at)]
		if _, err := r.ReadAt(head, at); err != nil {
			return err
		}
		id, idLength := varint(head)
		size, sizeLength := varint(head[idLength:])
		if idLength == 0 || sizeLength == 0 {
			return errMalformed
		}
		marker := uint64(1) << (7 * sizeLength)
		body := extent{at + int64(idLength+sizeLength), parent.end}
		if size -= marker; size != marker-1 {
			if size > uint64(body.size()) {
				return errMalformed
			}
			body.end = body.start + int64(size)
		}
		if err := visit(element{id, extent{at, body.end}, body}); err != nil {
			return err
		}
		at = body.end
	}
	return nil
}

// varint reads a number whose first byte gives its length, marker and all. A length of 0 means none.
func varint(data []byte) (value uint64, length int) {
	if len(data) == 0 || data[0] == 0 || bits.LeadingZeros8(data[0]) >= len(data) {
		return 0, 0
	}
	length = bits.LeadingZeros8(data[0]) + 1
	return bigEndian(data[:length]), length
}

func bigEndian(data []byte) (value uint64) {
	for _, b := range data {
		value = value<<8 | uint64(b)
	}
	return value
}

func readExtent(r io.ReaderAt, e extent, limit int64) ([]byte, error) {
	if e.size() > limit {
		return nil, errMalformed
	}
	data := make([]byte, e.size())
	_, err := io.ReadFull(io.NewSectionReader(r, e.start, e.size()), data)
	return data, err
}

func readNumber(r io.ReaderAt, e element) (int64, error) {
	data, err := readExtent(r, e.body, 8)
	return int64(bigEndian(data)), err
}

// appendHead begins an element whose content has the given size.
func appendHead(to []byte, id uint32, size int64) []byte {
	name := binary.BigEndian.AppendUint32(nil, id)[bits.LeadingZeros32(id)/8:]
	return binary.BigEndian.AppendUint64(append(to, name...), 1<<56|uint64(size))
}

func appendNumber(to []byte, id uint32, value int64) []byte {
	return binary.BigEndian.AppendUint64(appendHead(to, id, 8), uint64(value))
}
