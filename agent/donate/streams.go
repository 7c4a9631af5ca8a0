package donate

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"zing/agent/lease"
	"zing/gridlet"
	"zing/gridlet/vet"
)

// progressEvery bounds the progress reports of one gridlet.
const progressEvery = 100 * time.Millisecond

// streams are the standard input, output and error of one run.
type streams struct {
	stdin *os.File
	// stopFeeding is set if standard input is Streamed.
	stopFeeding    func()
	stdout, stderr capture
	reading        sync.WaitGroup
}

// capture takes one of a run's outputs, through a pipe or straight into a file.
type capture struct {
	guestEnd *os.File
	spool    gridlet.Spool
	// growing, if set, gets a copy.
	growing *printedPart
	err     error
}

func (l *lane) openStreams(t *task) (_ *streams, err error) {
	s := &streams{}
	if t.growth != nil {
		s.stdout.growing, s.stderr.growing = &t.growth.stdout, &t.growth.stderr
	}
	s.stdout.spool.Path, s.stderr.spool.Path = filepath.Join(t.dir, "stdout"), filepath.Join(t.dir, "stderr")
	defer func() {
		if err != nil {
			err = errors.Join(err, s.drain(), s.finish(t))
		}
	}()
	if t.Streamed {
		s.stdin, s.stopFeeding, err = t.stdin.open(t.ctx)
	} else if name := t.Command.Stdin; name != "" {
		s.stdin, err = l.openStdin(t, name)
	} else if t.Command.Streams.Terminal[0] {
		s.stdin, err = keyboard()
	}
	if err != nil {
		return nil, err
	}
	if name := t.Command.Stdout; name != "" {
		s.stdout.guestEnd, err = l.root.OpenFile(path.Join(folderName, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	} else {
		err = s.pipe(&s.stdout, l.session, t)
	}
	if err != nil {
		return nil, err
	}
	return s, s.pipe(&s.stderr, l.session, t)
}

// openStdin opens a file of the task's, or a shared one, whose link leads out of the lane.
func (l *lane) openStdin(t *task, name string) (*os.File, error) {
	if !l.hasFolder() {
		return l.feedStdin(t, name)
	}
	file, err := l.root.Open(path.Join(folderName, name))
	if err != nil {
		for _, shared := range l.session.shared {
			if shared.Name == name {
				return os.Open(shared.Path)
			}
		}
	}
	return file, err
}

var copyBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func (s *streams) pipe(c *capture, session *session, t *task) error {
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	c.guestEnd = writer
	s.reading.Go(func() {
		defer reader.Close()
		filter := &progressFilter{session: session, task: t, began: time.Now(), out: &c.spool}
		if c.growing != nil {
			filter.out = io.MultiWriter(&c.spool, c.growing)
		}
		buffer := copyBuffers.Get().(*[32 << 10]byte)
		defer copyBuffers.Put(buffer)
		allowed, wanted := session.outputLimit(), orUnlimited(t.Command.MostPrinted)
		size, err := io.CopyBuffer(filter, io.LimitReader(reader, min(allowed, wanted)), buffer[:])
		switch c.err = errors.Join(err, filter.flush()); size {
		case allowed:
			c.err = pastLimit("size of results")
		case wanted:
			c.err = &gridlet.LimitError{Limit: humanize.IBytes(uint64(size)) + " of output for a pipe"}
		}
	})
	return nil
}

// drain waits for all that the ended run has written.
func (s *streams) drain() error {
	for _, file := range []*os.File{s.stdin, s.stdout.guestEnd, s.stderr.guestEnd} {
		if file != nil {
			file.Close()
		}
	}
	if s.stopFeeding != nil {
		s.stopFeeding()
	}
	s.reading.Wait()
	return errors.Join(s.stdout.err, s.stderr.err)
}

// finish gives the task what was captured.
func (s *streams) finish(t *task) error {
	var stdoutErr, stderrErr error
	t.stdout, stdoutErr = s.stdout.spool.Close()
	t.stderr, stderrErr = s.stderr.spool.Close()
	return errors.Join(stdoutErr, stderrErr)
}

// progressFilter reports an app's progress lines, and passes on all else.
type progressFilter struct {
	session         *session
	task            *task
	out             io.Writer
	line            []byte
	began, reported time.Time
}

func (f *progressFilter) Write(p []byte) (int, error) {
	if f.session.program.app == nil || f.task.Goal <= 0 {
		return f.out.Write(p)
	}
	const longestLine = 4 << 10
	for rest := p; len(rest) > 0; {
		end := bytes.IndexAny(rest, "\r\n") + 1
		whole := end > 0
		if !whole {
			end = len(rest)
		}
		f.line, rest = append(f.line, rest[:end]...), rest[end:]
		if whole && f.isProgress(f.line[:len(f.line)-1]) {
			f.line = f.line[:0]
		}
		if whole || len(f.line) > longestLine {
			if err := f.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (f *progressFilter) isProgress(line []byte) bool {
	figure, ok := vet.Progress(f.session.program.app, line)
	if ok && time.Since(f.reported) >= lease.ReportPause(progressEvery, f.began) {
		f.reported = time.Now()
		f.session.conn.Post(lease.Message{Attempt: f.task.id, Progress: figure / f.task.Goal})
	}
	return ok
}

func (f *progressFilter) flush() error {
	_, err := f.out.Write(f.line)
	f.line = f.line[:0]
	return err
}
