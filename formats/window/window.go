// Package window reads a file of any size through one small buffer, and copies
// ranges of it without holding them.
package window

import (
	"bytes"
	"errors"
	"io"
)

const (
	maxRead = 256 << 10
	minRead = 4096
)

// ErrShrunk means that a file has become shorter since it was opened.
var ErrShrunk = errors.New("the file became shorter while it was being read")

// Window is a movable view of a file. It reads more at a time while its user goes
// through the file, and little while its user hops from one header to the next.
// After a failure it gives only zeros, and Err says why.
type Window struct {
	file   io.ReaderAt
	size   int64
	start  int64
	data   []byte
	stride int
	err    error
}

// New makes a window on the first size bytes of file.
func New(file io.ReaderAt, size int64) *Window { return &Window{file: file, size: size} }

// Err is the first failure to read.
func (w *Window) Err() error { return w.err }

// Peek returns the n bytes at offset, which must lie in the file. They are valid until the next call.
func (w *Window) Peek(offset int64, n int) []byte { return w.from(offset, n)[:n] }

// Byte returns the byte at offset, which must lie in the file.
func (w *Window) Byte(offset int64) byte { return w.from(offset, 1)[0] }

// Find returns the offset of the first c from offset up to limit, or limit.
func (w *Window) Find(c byte, offset, limit int64) int64 {
	for offset < limit && w.err == nil {
		data := w.from(offset, 1)
		data = data[:min(int64(len(data)), limit-offset)]
		if i := bytes.IndexByte(data, c); i >= 0 {
			return offset + int64(i)
		}
		offset += int64(len(data))
	}
	return limit
}

// HasPrefix reports whether text stands at offset, and ends by limit.
func (w *Window) HasPrefix(text string, offset, limit int64) bool {
	return int64(len(text)) <= limit-offset && string(w.Peek(offset, len(text))) == text
}

// from returns at least n bytes.
func (w *Window) from(offset int64, n int) []byte {
	if skip := offset - w.start; skip >= 0 && skip+int64(n) <= int64(len(w.data)) {
		return w.data[skip:]
	}
	return w.move(offset, n)
}

func (w *Window) move(offset int64, n int) []byte {
	// Reading through a short gap is cheaper than another system call.
	if gap := offset - w.start - int64(len(w.data)); offset >= w.start && gap < minRead/8 {
		w.stride = min(max(2*w.stride, minRead), maxRead)
	} else {
		w.stride = minRead
	}
	n = max(n, int(min(int64(w.stride), w.size-offset)))
	if cap(w.data) < n {
		w.data = make([]byte, n)
	}
	w.start, w.data = offset, w.data[:n]
	if w.err == nil {
		w.err = readFull(w.file, w.data, offset)
	}
	if w.err != nil {
		clear(w.data)
	}
	return w.data
}
