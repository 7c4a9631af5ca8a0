package timed

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"zing/descriptors/expression"
	"zing/formats/timeline"
	"zing/gridlet"
	"zing/gridlet/wake"
)

const (
	previewName = "preview.mkv"
	// firstSlots is how many frames' ticks the join is told: more than any codec reorders.
	firstSlots = 32
)

// finished is a piece that passed its check. Its span is in frames.
type finished struct {
	span   gridlet.Span
	folder string
	seams  [2]string
}

type joinState struct {
	// arrived wakes the join when a piece is merged.
	arrived chan struct{}
	// joined is closed when the join has ended, with joinErr. It is nil before Start.
	joined  chan struct{}
	joinErr error
	// sample is the index of the trial's output.
	sample *timeline.Index
}

// Start implements gridlet.Starter. The output is written while pieces arrive, so little is left for the end.
func (j *Job) Start(context.Context) error {
	if err := os.RemoveAll(j.Folder); err != nil {
		return err
	}
	if err := os.Mkdir(j.Folder, 0o700); err != nil {
		return err
	}
	j.arrived, j.joined = make(chan struct{}, 1), make(chan struct{})
	j.working.Go(func() {
		defer close(j.joined)
		j.joinErr = j.join(j.life)
	})
	return nil
}

func (j *Job) join(ctx context.Context) (err error) {
	if j.sample, err = j.indexOutput(ctx, j.trialFolder()); err != nil {
		return err
	}
	e := j.about(j.sample)
	e.scope["slots"], e.scope["step"] = j.grid.Slots[:min(firstSlots, j.grid.Len())], j.grid.Tick.Float()
	e.scope["joining"] = e.strings(j.target.Timeline.Join)
	if e.err != nil {
		return e.err
	}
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
	err = pipe(func(stderr io.Writer) error {
		return j.run(ctx, j.Timeline.Join.Run, e.scope, gridlet.Run{Dir: j.Folder, Stdin: r, Stderr: stderr}, j.Inputs...)
	}, func(stderr io.Reader) error {
		err := j.watch(stderr)
		if err != nil {
			cancel(err)
		}
		return err
	})
	cancel(err)
	r.Close()
	<-fed
	if cause := context.Cause(ctx); err != nil || !errors.Is(cause, context.Canceled) {
		return fmt.Errorf("joining the pieces: %w", cause)
	}
	return nil
}

// watch reads the join's messages until one shows that the output would not be the plain command's.
func (j *Job) watch(stderr io.Reader) error {
	reject, lines := j.Timeline.Join.Reject, bufio.NewScanner(stderr)
	for lines.Buffer(nil, maxLine); reject != "" && lines.Scan(); {
		if found := reject.Compiled().Find(lines.Bytes()); found != nil {
			return fmt.Errorf("it met a %.200q", found)
		}
	}
	return lines.Err()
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

// feed splices the pieces in order as they arrive, with one of them open at a time.
func (j *Job) feed(ctx context.Context, w io.Writer) error {
	w = feedWriter{w}
	if !j.target.Timeline.Playable {
		preview, err := os.Create(j.Outline().Preview)
		if err != nil {
			return err
		}
		defer preview.Close()
		w = io.MultiWriter(preview, w)
	}
	buffer := bufio.NewWriterSize(w, 64<<10)
	splice := j.grid.Splice(buffer)
	for last := (finished{}); last.span.To < j.grid.Len(); {
		piece, err := j.await(ctx, last.span.To)
		if err != nil {
			return err
		}
		if piece.span.From > 0 && piece.seams[0] != last.seams[1] {
			return fmt.Errorf("the source decodes to another picture when it is cut at frame %d", piece.span.From)
		}
		if err := errors.Join(j.withReel(piece, splice.Add), buffer.Flush()); err != nil {
			return err
		}
		last = piece
	}
	return nil
}

func (j *Job) await(ctx context.Context, from int) (finished, error) {
	for {
		j.mu.Lock()
		piece, ok := j.early[from]
		delete(j.early, from)
		j.mu.Unlock()
		if ok {
			return piece, nil
		}
		select {
		case <-j.arrived:
		case <-ctx.Done():
			return piece, ctx.Err()
		}
	}
}

// Merge implements gridlet.Job. It doesn't wait for the join.
func (j *Job) Merge(_ context.Context, span gridlet.Span, result gridlet.Result) error {
	said, err := j.readMessages(result)
	if err != nil {
		return err
	}
	span = j.framesOf(span)
	j.mu.Lock()
	j.early[span.From] = finished{span, result.Dir, said.seams}
	j.mu.Unlock()
	wake.Nudge(j.arrived)
	if wake.IsClosed(j.joined) {
		return j.joinErr
	}
	return nil
}

// Finish implements gridlet.Job. The output is delivered only if it has every frame, and looks like the trial's.
func (j *Job) Finish(ctx context.Context) (int, error) {
	select {
	case <-j.joined:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	if j.joinErr != nil {
		return 0, j.joinErr
	}
	if err := j.checkOutput(ctx); err != nil {
		return 0, fmt.Errorf("the joined file is not right: %w", err)
	}
	return 0, j.Deliver(filepath.Join(j.Folder, j.Output))
}

func (j *Job) indexOutput(ctx context.Context, folder string) (*timeline.Index, error) {
	path := filepath.Join(folder, j.Output)
	// A link that the command left would lead the index out of its sandbox.
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("the command wrote no file")
	}
	return j.index(ctx, j.target, gridlet.Shared{Name: j.Output, Path: path})
}

// about evaluates the join's expressions for the index of an output.
func (j *Job) about(output *timeline.Index) *evaluator {
	e := &evaluator{scope: j.Scope.With(expression.Scope{"result": output.Facts})}
	e.scope["made"] = e.value(j.Timeline.Join.Made)
	return e
}

func (j *Job) checkOutput(ctx context.Context) error {
	index, err := j.indexOutput(ctx, j.Folder)
	if err != nil {
		return err
	}
	join := j.Timeline.Join
	plain, ours := j.about(j.sample), j.about(index)
	want, _ := plain.value(join.Same).(map[string]any)
	got, _ := ours.value(join.Same).(map[string]any)
	stream, tick := ours.int(join.Stream), ours.ratio(join.Tick)
	if err := errors.Join(plain.err, ours.err); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if !reflect.DeepEqual(want[key], got[key]) {
			return fmt.Errorf("its %s is %v, not %v", key, got[key], want[key])
		}
	}
	if j.pass != nil {
		if err := j.checkSize(index.Packets[stream]); err != nil {
			return err
		}
	}
	return j.grid.CheckOutput(index.Packets[stream], tick)
}
