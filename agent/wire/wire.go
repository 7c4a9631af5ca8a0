// Package wire frames the messages that agents exchange: a length, then CBOR.
package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

const headerSize = 4

// File names and arguments are bytes, not always UTF-8; times keep their nanoseconds; a list is never null.
var (
	encoding = must(cbor.EncOptions{Time: cbor.TimeRFC3339Nano, OmitEmpty: cbor.OmitEmptyGoValue, NilContainers: cbor.NilContainerAsEmpty}.UserBufferEncMode())
	decoding = must(cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: 1 << 24}.DecMode())
)

func must[T any](mode T, err error) T {
	if err != nil {
		panic(err)
	}
	return mode
}

// Marshal encodes a value without a frame.
func Marshal[T any](value T) ([]byte, error) { return encoding.Marshal(value) }

// Unmarshal decodes what Marshal wrote.
func Unmarshal[T any](data []byte) (T, error) {
	var value T
	err := decoding.Unmarshal(data, &value)
	return value, err
}

// Wellformed says whether data is exactly one CBOR value.
func Wellformed(data []byte) bool { return decoding.Wellformed(data) == nil }

// buffers spare the collector a frame's worth of garbage for each message. Decoding copies all that it keeps.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func release(buffer *bytes.Buffer) {
	const largestKept = 1 << 20
	if buffer.Reset(); buffer.Cap() <= largestKept {
		buffers.Put(buffer)
	}
}

// Write sends one message in a single write.
func Write[T any](w io.Writer, message T) error {
	buffer := buffers.Get().(*bytes.Buffer)
	defer release(buffer)
	buffer.Write(make([]byte, headerSize))
	if err := encoding.MarshalToBuffer(message, buffer); err != nil {
		return err
	}
	frame := buffer.Bytes()
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-headerSize))
	_, err := w.Write(frame)
	return err
}

// Read takes one message, and refuses one of more than limit bytes before reading it.
func Read[T any](r io.Reader, limit int) (T, error) {
	var none T
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return none, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if int64(size) > int64(limit) {
		return none, fmt.Errorf("a message of %d bytes is over the limit of %d", size, limit)
	}
	buffer := buffers.Get().(*bytes.Buffer)
	defer release(buffer)
	buffer.Grow(int(size))
	body := buffer.AvailableBuffer()[:size]
	if _, err := io.ReadFull(r, body); err != nil {
		return none, err
	}
	return Unmarshal[T](body)
}
