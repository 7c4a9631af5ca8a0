// Package splice joins compressed files into one stream without unpacking them, since many readers
// stop after a file's first stream. It reads each piece once, in order, in bounded memory.
package splice

import (
	"errors"
	"io"
)

// Joiner writes one stream that unpacks to what its pieces do. A single piece is copied unchanged.
// After an error the output is of no use.
type Joiner interface {
	// Append reads a piece, which is one whole stream, to its end.
	Append(piece io.Reader) error
	// Finish writes the end of the stream. With no pieces it writes nothing.
	Finish() error
}

const readSize = 256 << 10

var errTruncated = errors.New("the compressed data is cut short")
