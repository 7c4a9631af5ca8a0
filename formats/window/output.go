package window

import (
	"bufio"
	"errors"
	"io"
	"os"
	"sync"
)

const (
	smallBuffer = 32 << 10
	copyBuffer  = 512 << 10
	diskBlock   = 4096
)

var copyBuffers = sync.Pool{New: func() any { return new([copyBuffer]byte) }}

// Output gathers small writes, and copies large ranges in the way that suits the page cache.
type Output struct {
	*bufio.Writer
	to io.Writer
}

// NewOutput wraps w. The caller must Flush.
func NewOutput(w io.Writer) *Output {
	// Hiding w's ReadFrom makes small copies use this one buffer.
	return &Output{Writer: bufio.NewWriterSize(struct{ io.Writer }{w}, smallBuffer), to: w}
}

// Copy writes the n bytes at offset in source. It doesn't move source's own position.
func (o *Output) Copy(source io.ReaderAt, offset, n int64) error {
	if n < smallBuffer {
		copied, err := o.ReadFrom(io.NewSectionReader(source, offset, n))
		if err == nil && copied < n {
			return ErrShrunk
		}
		return err
	}
	if err := o.Flush(); err != nil {
		return err
	}
	var position int64
	if file, ok := o.to.(*os.File); ok {
		// A pipe has no position, and needs none.
		position, _ = file.Seek(0, io.SeekCurrent)
		// The kernel can share whole blocks between files, but shifts bytes more slowly than we do.
		if from, ok := source.(*os.File); ok && offset%diskBlock == 0 && position%diskBlock == 0 {
			copied := kernelCopy(file, from, offset, n)
			offset, position, n = offset+copied, position+copied, n-copied
		}
		if n >= copyBuffer {
			reserve(file, position, n)
		}
	}
	buffer := copyBuffers.Get().(*[copyBuffer]byte)
	defer copyBuffers.Put(buffer)
	// Writes that start at round offsets let the kernel cache the file in large pages.
	for step := copyBuffer - position%copyBuffer; n > 0; step = copyBuffer {
		data := buffer[:min(step, n)]
		if err := readFull(source, data, offset); err != nil {
			return err
		}
		if _, err := o.to.Write(data); err != nil {
			return err
		}
		offset, n = offset+int64(len(data)), n-int64(len(data))
	}
	return nil
}

func readFull(source io.ReaderAt, data []byte, offset int64) error {
	n, err := source.ReadAt(data, offset)
	if n == len(data) {
		return nil
	}
	if errors.Is(err, io.EOF) {
		return ErrShrunk
	}
	return err
}
