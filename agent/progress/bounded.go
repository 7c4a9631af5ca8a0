package progress

import (
	"context"
	"io"
)

// ringSize is how far a bounded log may run ahead of its reader.
const ringSize = 8 << 20

// Bounded turns an empty log into a ring for one reader, who calls Consumed. Writes wait for that reader until ctx ends.
func (l *Log) Bounded(ctx context.Context) io.Writer {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bounded = true
	return boundedWriter{l, ctx}
}

// IsBounded reports whether the log holds only its latest bytes.
func (l *Log) IsBounded() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bounded
}

// Consumed says that the bytes before offset have been delivered.
func (l *Log) Consumed(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.consumed = offset
	l.drained.Fire()
}

// place gives where an offset lies in the file, and how many bytes may follow it there.
func (l *Log) place(offset int64) (position, room int64) {
	if !l.bounded {
		return offset, 1 << 62
	}
	return offset % ringSize, ringSize - offset%ringSize
}

type boundedWriter struct {
	log *Log
	ctx context.Context
}

func (w boundedWriter) Write(p []byte) (written int, err error) {
	for l := w.log; written < len(p) && err == nil; {
		l.mu.Lock()
		drained := l.drained.Next()
		_, room := l.place(l.size)
		room = min(room, l.consumed+ringSize-l.size, int64(len(p)-written))
		l.mu.Unlock()
		if room > 0 {
			var n int
			n, err = l.Write(p[written:][:room])
			written += n
			continue
		}
		select {
		case <-drained:
		case <-w.ctx.Done():
			err = w.ctx.Err()
		}
	}
	return written, err
}
