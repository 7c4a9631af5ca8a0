package each

import (
	"bytes"
	"io"
)

// mostLive bounds the output that a running task holds in memory until its turn comes.
const mostLive = 1 << 20

// lineWriter passes over the bytes that were printed already, and starts each line with a tag.
type lineWriter struct {
	to      io.Writer
	tag     string
	skip    int
	midLine bool
}

func (w *lineWriter) Write(p []byte) (int, error) {
	skipped := min(w.skip, len(p))
	w.skip -= skipped
	text := p[skipped:]
	if w.tag != "" {
		text = nil
		for line := range bytes.Lines(p[skipped:]) {
			if !w.midLine {
				text = append(text, w.tag...)
			}
			text, w.midLine = append(text, line...), line[len(line)-1] != '\n'
		}
	}
	if len(text) == 0 {
		return len(p), nil
	}
	_, err := w.to.Write(text)
	return len(p), err
}

// liveStream prints, for --line-buffer, the whole lines of a task that runs here once all earlier tasks are printed.
type liveStream struct {
	printer *printer
	index   int
	to      lineWriter
	// printed counts the bytes that went out, and pending follow them. Once too many wait, the rest comes at the end.
	printed int
	pending []byte
	stalled bool
}

// follow returns the writers for a task's standard output and error.
func (p *printer) follow(index int, tag string) (stdout, stderr io.Writer) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	streams := [2]*liveStream{
		{printer: p, index: index, to: lineWriter{to: p.stdout, tag: tag}},
		{printer: p, index: index, to: lineWriter{to: p.stderr, tag: tag}},
	}
	if p.live == nil {
		p.live = map[int][2]*liveStream{}
	}
	p.live[index] = streams
	return streams[0], streams[1]
}

func (s *liveStream) Write(p []byte) (int, error) {
	s.printer.mutex.Lock()
	defer s.printer.mutex.Unlock()
	if s.stalled = s.stalled || len(s.pending) > mostLive; !s.stalled {
		s.pending = append(s.pending, p...)
		s.catchUp()
	}
	return len(p), nil
}

// catchUp needs the printer's lock. What it can't print is tried again at the task's end.
func (s *liveStream) catchUp() {
	if s == nil || s.index != s.printer.next {
		return
	}
	whole := bytes.LastIndexByte(s.pending, '\n') + 1
	if _, err := s.to.Write(s.pending[:whole]); err == nil {
		s.printed, s.pending = s.printed+whole, s.pending[whole:]
	}
}

func (s *liveStream) skip() int {
	if s == nil {
		return 0
	}
	return s.printed
}
