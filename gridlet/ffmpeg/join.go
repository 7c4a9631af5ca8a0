package ffmpeg

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"zing/gridlet"
	"zing/gridlet/driver"
	"zing/gridlet/ffmpeg/av"
	"zing/gridlet/wake"
)

// joiner makes one output of the pieces, as they arrive.
type joiner struct {
	*transcode
	stage driver.Stage
	// folder is where the output is made.
	folder   string
	progress *progress
	// sample is the video of the trial's output, which the joined one must be like.
	sample av.StreamInfo
	// said is the warnings of the join, and piecesSaid those of the pieces. They are held back, since the plain command may yet run.
	said, piecesSaid messages

	mutex sync.Mutex
	// early holds the merged pieces that the join hasn't reached, by their first frame.
	early   map[int]*encoded
	arrived chan struct{}
	// done is closed when the join has ended, with err. It is nil before start.
	done chan struct{}
	err  error
}

func newJoiner(t *transcode, request driver.Request) (*joiner, error) {
	output, err := request.Stage(t.command.output.typed, t.command.output.written.makesFolders)
	return &joiner{transcode: t, stage: request.Stage, folder: output.Folder, early: map[int]*encoded{}, arrived: make(chan struct{}, 1)}, err
}

// preview is a file that can be played while it grows.
func (j *joiner) preview() string {
	if j.target.playable {
		return filepath.Join(j.folder, j.command.output.Name)
	}
	return filepath.Join(j.tools.Scratch, "preview.mkv")
}

func (j *joiner) start(ctx context.Context) error {
	if err := j.command.makeFolder(j.folder); err != nil {
		return err
	}
	j.done, j.progress = make(chan struct{}), newProgress(j.command, j.tools, j.trial.verboseLog)
	j.progress.repeated, j.progress.dropped = j.grid.Repeated, j.grid.Dropped
	go func() {
		defer close(j.done)
		j.err = j.run(ctx)
	}()
	return nil
}

func (j *joiner) run(ctx context.Context) (err error) {
	if j.sample, err = j.probeSample(ctx); err != nil {
		return err
	}
	j.said.add(j.trial.advice...)
	// An operating system's pipe, since the command may end before it has read everything.
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	fed := make(chan struct{})
	go func() {
		defer close(fed)
		defer w.Close()
		if err := j.feed(ctx, w); err != nil && !errors.Is(err, errUnread) {
			cancel(err)
		}
	}()
	err = j.tools.runLogged(ctx, gridlet.Run{Argv: j.muxArgs(j.sample), Dir: j.folder, Stdin: r}, j.command.inputFiles(trialImages), j.watch)
	cancel(err)
	r.Close()
	<-fed
	if cause := context.Cause(ctx); err != nil || !errors.Is(cause, context.Canceled) {
		return fmt.Errorf("joining the pieces: %w", cause)
	}
	return nil
}

// watch reads the join's log. Where a broadcast's audio jumps, the plain command moves the video too.
func (j *joiner) watch(line string) error {
	if m := groups(discontinuity, line); m != nil {
		return fmt.Errorf("it met a %.200q", m[0])
	}
	if m, ok := parseMessage(line); ok && !matches(joinArtefacts, line) {
		j.said.add(m)
	}
	return nil
}

// errUnread means that the join's command stopped reading. How it ended says why.
var errUnread = errors.New("the pieces were not read")

type feedWriter struct{ io.Writer }

func (f feedWriter) Write(data []byte) (int, error) {
	n, err := f.Writer.Write(data)
	if err != nil {
		err = errUnread
	}
	return n, err
}

// feed splices the pieces in order, with one of them open at a time.
func (j *joiner) feed(ctx context.Context, w io.Writer) error {
	w = feedWriter{w}
	if !j.target.playable {
		preview, err := os.Create(j.preview())
		if err != nil {
			return err
		}
		defer preview.Close()
		w = io.MultiWriter(preview, w)
	}
	buffer := bufio.NewWriterSize(w, 64<<10)
	splice := newSplice(buffer, j.grid, j.sample.SAR, j.sample.Width, j.sample.Height)
	for last := new(encoded); last.frames.To < j.grid.Len(); {
		piece, err := j.await(ctx, last.frames.To)
		if err != nil {
			return err
		}
		if !piece.follows(last) {
			return fmt.Errorf("the source decodes to another picture when it is cut at frame %d", piece.frames.From)
		}
		if err := errors.Join(piece.withSegment(j.grid, splice.Add), buffer.Flush()); err != nil {
			return err
		}
		j.piecesSaid.add(piece.said...)
		last = piece
	}
	return nil
}

func (j *joiner) await(ctx context.Context, from int) (*encoded, error) {
	for {
		j.mutex.Lock()
		piece := j.early[from]
		delete(j.early, from)
		j.mutex.Unlock()
		if piece != nil {
			return piece, nil
		}
		select {
		case <-j.arrived:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (j *joiner) add(piece *encoded) error {
	j.mutex.Lock()
	j.early[piece.frames.From] = piece
	j.mutex.Unlock()
	wake.Nudge(j.arrived)
	j.progress.add(piece, j.grid)
	if wake.IsClosed(j.done) {
		return j.err
	}
	return nil
}

// finish delivers the output, if it passes its checks.
func (j *joiner) finish(ctx context.Context) error {
	select {
	case <-j.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	if j.err != nil {
		return j.err
	}
	names, size, err := j.command.written(j.folder)
	if err == nil {
		err = j.checkOutput(ctx, j.folder, len(names), j.sample)
	}
	if err != nil {
		return fmt.Errorf("the joined file is not right: %w", err)
	}
	if err := j.command.place(j.folder, names, j.stage); err != nil {
		return err
	}
	j.said.add(j.piecesSaid.list...)
	j.command.report(j.tools.Stderr, j.said.list, j.filters.names)
	j.progress.end(size)
	return nil
}

// close waits for a join whose context has ended.
func (j *joiner) close() error {
	if j.done == nil {
		return nil
	}
	<-j.done
	return os.RemoveAll(j.folder)
}
