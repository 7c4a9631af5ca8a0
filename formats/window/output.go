package window

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os"
	"runtime"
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
	// file is set if to leads straight to one.
	file *os.File
}

// NewOutput wraps w. The caller must Flush.
func NewOutput(w io.Writer) *Output {
	file, _ := w.(*os.File)
	// Hiding w's ReadFrom makes small copies use this one buffer.
	return &Output{Writer: bufio.NewWriterSize(struct{ io.Writer }{w}, smallBuffer), to: w, file: file}
}

// NewOutputAt writes from an offset on, so that several may fill one file at once.
func NewOutputAt(file *os.File, offset int64) *Output {
	position := io.NewOffsetWriter(file, 0)
	_, _ = position.Seek(offset, io.SeekStart) // Only a negative one fails.
	out := NewOutput(position)
	out.file = file
	return out
}

// Skip moves on by n bytes without writing them, and returns the new position. It fails for what is no file.
func (o *Output) Skip(n int64) (int64, error) {
	seeker, ok := o.to.(io.Seeker)
	if !ok {
		return 0, errors.ErrUnsupported
	}
	if err := o.Flush(); err != nil {
		return 0, err
	}
	return seeker.Seek(n, io.SeekCurrent)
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
	position, err := o.Skip(0)
	if err == nil && o.file != nil {
		// The kernel can share whole blocks between files, but shifts bytes more slowly than we do.
		if from, ok := source.(*os.File); ok && offset%diskBlock == 0 && position%diskBlock == 0 {
			copied := kernelCopy(o.file, from, position, offset, n)
			if position, err = o.Skip(copied); err != nil {
				return err
			}
			offset, n = offset+copied, n-copied
		}
		if n >= copyBuffer {
			reserve(o.file, position, n)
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

// CopyRange is one Copy to w.
func CopyRange(w io.Writer, source io.ReaderAt, offset, n int64) error {
	out := NewOutput(w)
	return cmp.Or(out.Copy(source, offset, n), out.Flush())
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

// CopiesAtOnce is how many large copies to run side by side. More only make a disk seek.
func CopiesAtOnce() int { return min(runtime.GOMAXPROCS(0), 4) }
