// Package wire frames the messages that agents exchange: a length, then CBOR.
package wire

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/fxamacker/cbor/v2"
)

const headerSize = 4

// File names and arguments are bytes, not always UTF-8; times keep their nanoseconds; a list is never null.
var (
	encoding = must(cbor.EncOptions{Time: cbor.TimeRFC3339Nano, OmitEmpty: cbor.OmitEmptyGoValue, NilContainers: cbor.NilContainerAsEmpty}.EncMode())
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

// Write sends one message in a single write.
func Write[T any](w io.Writer, message T) error {
	body, err := Marshal(message)
	if err != nil {
		return err
	}
	frame := binary.BigEndian.AppendUint32(make([]byte, 0, headerSize+len(body)), uint32(len(body)))
	_, err = w.Write(append(frame, body...))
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
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return none, err
	}
	return Unmarshal[T](body)
}
