package container

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"

	"zing/gridlet/ffmpeg/av"
)

const (
	nutSignature = "nut/multimedia container\x00"
	// The start codes of NUT's packets, less the N that they begin with.
	nutMain   = "M\x7a\x56\x1f\x5f\x04\xad"
	nutStream = "S\x11\x40\x5b\xf2\xf9\xdb"
	nutSync   = "K\xe4\xad\xee\xca\x45\x69"
	// maxFrame bounds a picture, which is held in memory, and maxSmall is the size past which NUT checks and elides otherwise.
	maxFrame = 1 << 30
	maxSmall = 4096
)

// The flags of a NUT frame.
const (
	nutCodedPTS  = 8
	nutStreamID  = 16
	nutSizeMSB   = 32
	nutChecksum  = 64
	nutReserved  = 128
	nutHeaderIdx = 1024
	nutMatchTime = 2048
	nutCoded     = 4096
	nutInvalid   = 8192
)

var errNotNUT = errors.New("the frames don't come as one NUT stream")

// NUT reads the frames of a stream with one track, as libavformat/nutenc.c writes it.
// No other format of ffmpeg's keeps any picture and its exact time through a pipe.
type NUT struct {
	TimeBase av.Rational
	// Tag and Headers are the codec's.
	Tag, Headers []byte

	in       fields
	codes    [256]frameCode
	elided   [][]byte
	ptsShift int64
	last     int64
}

type frameCode struct{ flags, delta, sizeFactor, size, reserved, elided int64 }

// fields reads NUT's types, and remembers the first error.
type fields struct {
	*bufio.Reader
	err error
}

func (f *fields) unsigned() (value int64) {
	for range 9 {
		b, err := f.ReadByte()
		if f.err = cmp.Or(f.err, err); b < 0x80 {
			return value<<7 | int64(b)
		}
		value = value<<7 | int64(b&0x7f)
	}
	f.err = cmp.Or(f.err, errNotNUT)
	return 0
}

func (f *fields) signed() int64 {
	value := f.unsigned()
	if value&1 == 0 {
		return -(value / 2)
	}
	return value/2 + 1
}

// take appends so many bytes to a buffer.
func (f *fields) take(to []byte, size, limit int64) []byte {
	if size < 0 || size > limit {
		f.err = cmp.Or(f.err, errNotNUT)
	}
	if f.err != nil {
		return to
	}
	buffer := bytes.NewBuffer(to)
	_, f.err = io.CopyN(buffer, f, size)
	return buffer.Bytes()
}

// NewNUT reads nothing yet.
func NewNUT(r io.Reader) *NUT { return &NUT{in: fields{Reader: bufio.NewReaderSize(r, 64<<10)}} }

// Next puts a frame into buffer, and gives its time. It returns io.EOF at the end.
func (n *NUT) Next(buffer []byte) (frame []byte, pts int64, err error) {
	if n.elided == nil && string(n.in.take(nil, int64(len(nutSignature)), maxSmall)) != nutSignature {
		return nil, 0, cmp.Or(n.in.err, errNotNUT)
	}
	for n.in.err == nil {
		code, err := n.in.ReadByte()
		if err != nil {
			return nil, 0, err
		}
		if code == 'N' {
			n.readPacket()
		} else if frame = n.readFrame(n.codes[code], buffer[:0]); n.in.err == nil {
			return frame, n.last, nil
		}
	}
	if errors.Is(n.in.err, io.EOF) {
		return nil, 0, io.ErrUnexpectedEOF
	}
	return nil, 0, n.in.err
}

func (n *NUT) readPacket() {
	kind, size := string(n.in.take(nil, int64(len(nutMain)), maxSmall)), n.in.unsigned()
	if size > maxSmall {
		n.in.take(nil, 4, 4)
	}
	body := fields{Reader: bufio.NewReader(bytes.NewReader(n.in.take(nil, size, maxFrame)))}
	switch kind {
	case nutMain:
		n.readMain(&body)
	case nutStream:
		body.unsigned() // Its number.
		body.unsigned() // Its class.
		n.Tag = body.take(nil, body.unsigned(), 4)
		body.unsigned() // Its time base.
		n.ptsShift = min(body.unsigned(), 32)
		for range 3 {
			body.unsigned() // A distance, a delay and flags.
		}
		n.Headers = body.take(nil, body.unsigned(), maxHeader)
	case nutSync:
		n.last = body.unsigned()
	}
	n.in.err = cmp.Or(n.in.err, body.err)
}

func (n *NUT) readMain(f *fields) {
	version, streams, _, timeBases := f.unsigned(), f.unsigned(), f.unsigned(), f.unsigned()
	n.TimeBase = av.Rational{Num: f.unsigned(), Den: f.unsigned()}
	if version > 3 || streams != 1 || timeBases != 1 || min(n.TimeBase.Num, n.TimeBase.Den) <= 0 || max(n.TimeBase.Num, n.TimeBase.Den) >= 1<<31 {
		f.err = errNotNUT
	}
	code := frameCode{sizeFactor: 1}
	for i := 0; i < len(n.codes) && f.err == nil; {
		code.flags, code.size, code.reserved = f.unsigned(), 0, 0
		given, count, unused := f.unsigned(), int64(-1), int64(0)
		for k, field := range []*int64{&code.delta, &code.sizeFactor, &unused, &code.size, &code.reserved, &count, &unused, &code.elided} {
			if k == 0 && given > 0 {
				*field = f.signed()
			} else if int64(k) < given {
				*field = f.unsigned()
			}
		}
		if count < 0 {
			count = code.sizeFactor - code.size
		}
		for ; count > 0 && i < len(n.codes); i++ {
			if i != 'N' {
				n.codes[i], code.size, count = code, code.size+1, count-1
			}
		}
	}
	n.elided = [][]byte{nil}
	for range min(f.unsigned(), 128) {
		n.elided = append(n.elided, f.take(nil, f.unsigned(), 256))
	}
}

func (n *NUT) readFrame(code frameCode, buffer []byte) []byte {
	in := &n.in
	if code.flags&nutCoded != 0 {
		code.flags ^= in.unsigned()
	}
	optional := func(flag, otherwise int64) int64 {
		if code.flags&flag == 0 {
			return otherwise
		}
		return in.unsigned()
	}
	optional(nutStreamID, 0)
	switch coded, period := optional(nutCodedPTS, -1), int64(1)<<n.ptsShift; {
	case coded < 0:
		n.last += code.delta
	case coded >= period:
		n.last = coded - period
	default:
		earliest := n.last - (period-1)/2
		n.last = earliest + (coded-earliest)&(period-1)
	}
	size := code.size + code.sizeFactor*optional(nutSizeMSB, 0)
	optional(nutMatchTime, 0)
	elided := optional(nutHeaderIdx, code.elided)
	if reserved := optional(nutReserved, code.reserved); reserved != 0 || code.flags&nutInvalid != 0 || elided >= int64(len(n.elided)) {
		in.err = cmp.Or(in.err, errNotNUT)
		return nil
	}
	if code.flags&nutChecksum != 0 {
		in.take(nil, 4, 4)
	}
	if size <= maxSmall {
		buffer = append(buffer, n.elided[elided]...)
	}
	return in.take(buffer, size-int64(len(buffer)), maxFrame)
}
