package ffmpeg

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"zing/gridlet"
	"zing/gridlet/driver"
	"zing/gridlet/ffmpeg/av"
	"zing/gridlet/ffmpeg/container"
	"zing/gridlet/wake"
)

const (
	// The frame server waits while more than so many bytes, and pieces, are on disk and not yet encoded.
	backlogBytes  = 4 << 30
	backlogPieces = 6
	// longestServed keeps a piece's table of times within the length of an argument.
	longestServed = 1500
)

// servedJob is a gridlet.Feeder whose units are pieces of served frames, in the order in which they were ready.
type servedJob struct {
	*served
	argv    []string
	env     func(threads int) ([]string, error)
	stage   driver.Stage
	outline gridlet.Outline
	// folder is where the outputs are made.
	folder   string
	progress *progress
	// report is set once the frame server has ended.
	report     *serverReport
	piecesSaid messages

	mutex  sync.Mutex
	spools []*spool
	units  []servedUnit
	// waiting counts the units that aren't merged, and backlog their bytes.
	waiting int
	backlog int64
	merged  chan struct{}
	closed  bool
}

type servedUnit struct {
	*spool
	frames gridlet.Span
	bytes  int64
}

// spool is a track's frames on their way: each is a file until its piece is merged.
type spool struct {
	*servedTrack
	dir string
	// length is the frames that a piece should have, and least the pieces that there should be.
	length, least int

	// The job's mutex guards these, and the track's keyframes.
	header []byte
	pts    []int64
	// ends has the bytes of all frames up to each, and cut counts the frames that are in pieces.
	ends        []int64
	cut, pieces int

	// These belong to Merge. Early holds pieces that the splice hasn't reached, by their first frame.
	early   map[int]*encoded
	spliced int
	file    *os.File
	splice  *container.Splice
}

func newServedJob(s *served, request driver.Request) (gridlet.Job, error) {
	if len(s.tracks) > 1 && !hasNamedPipes {
		return nil, errors.New("several videos can't be served on this system")
	}
	j := &servedJob{served: s, argv: request.Argv, env: request.Env, stage: request.Stage, outline: request.Outline, merged: make(chan struct{}, 1)}
	for _, output := range slices.Backward(s.command.outputs) {
		way, err := request.Stage(output.typed, output.written.makesFolders)
		if j.folder = way.Folder; err != nil {
			return nil, err
		}
	}
	var whole gridlet.Cost
	for _, t := range s.tracks {
		frames := max(int(t.expected*t.rate()), 1)
		sp := &spool{servedTrack: t, dir: filepath.Join(s.tools.Scratch, fmt.Sprint("track", t.number)), early: map[int]*encoded{}}
		sp.least = (request.Pieces + len(s.tracks) - 1) / len(s.tracks)
		count := max(t.encoder.servedPieces(frames), sp.least)
		sp.length, j.spools, j.outline.Units = (frames+count-1)/count, append(j.spools, sp), j.outline.Units+count
		// A pixel takes about two thirds of a byte when it is packed.
		pixels := float64(frames * t.width * t.height)
		whole.CPU, whole.Up, whole.Down = whole.CPU+pixels*t.encoder.pixelSeconds(), whole.Up+int64(pixels*map[bool]float64{true: 0.7, false: 2}[t.isPacked()]), whole.Down+int64(pixels/50)
	}
	expected := int64(j.outline.Units)
	j.outline.Unit, j.outline.Open, j.outline.MinUnits, j.outline.MaxUnits, j.outline.Startup = "piece", true, 1, 1, startupSeconds
	j.outline.Streamed = true
	j.outline.Cost = func(span gridlet.Span) gridlet.Cost {
		n := int64(span.Len())
		return gridlet.Cost{CPU: whole.CPU * float64(n) / float64(expected), Up: whole.Up / expected * n, Down: whole.Down / expected * n}
	}
	j.outline.Sources, j.outline.Preview = s.command.sources(s.side.files), j.spools[0].splicedPath()
	return j, nil
}

// servedPieces is how many so many frames make. Each is a group of pictures or a few, so that cuts add few keyframes.
func (e encoder) servedPieces(frames int) int {
	length := min(max(e.gop(), 250), longestServed/2) * min(max(frames/10_000, 1), 2)
	if least, _ := e.pieceLimits(frames, 1); least == leastIntraFrames || e.isLossless() {
		length = min(max(frames/16, least), 100)
	}
	count := (frames + length - 1) / length
	if frames >= length/2 {
		count = max(count, 2)
	}
	return count
}

func (s *spool) splicedPath() string { return filepath.Join(s.dir, "spliced.mkv") }

func (s *spool) paths(frames gridlet.Span) (paths []string) {
	for n := frames.From; n < frames.To; n++ {
		paths = append(paths, filepath.Join(s.dir, fmt.Sprint(n)))
	}
	return paths
}

func (j *servedJob) Outline() gridlet.Outline { return j.outline }

// grid is a track's frames so far.
func (j *servedJob) grid(s *spool) *av.Grid {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return &av.Grid{TimeBase: s.timeBase, PTS: s.pts}
}

// Start implements gridlet.Starter.
func (j *servedJob) Start(context.Context) (err error) {
	j.progress = newProgress(j.command, j.tools, j.log)
	for _, s := range j.spools {
		err = errors.Join(err, os.MkdirAll(s.dir, 0o700))
	}
	return err
}

// Feed implements gridlet.Feeder.
func (j *servedJob) Feed(ctx context.Context, grown func(units int, open bool)) error {
	report, err := j.serve(ctx, func(ctx context.Context, t *servedTrack, nut *container.NUT) error {
		return j.receive(ctx, j.spools[t.number], nut, grown)
	})
	if err != nil {
		// The cause isn't passed on, since a disk that is too full for the frames may still take the plain command's output.
		return errors.New("serving the frames: " + err.Error())
	}
	j.mutex.Lock()
	j.report = report
	units := len(j.units)
	j.mutex.Unlock()
	grown(units, false)
	return nil
}

// receive stores a track's frames, and makes pieces of them.
func (j *servedJob) receive(ctx context.Context, s *spool, nut *container.NUT, grown func(int, bool)) error {
	var frame []byte
	for n, ended := 0, false; !ended; n++ {
		var pts int64
		var err error
		frame, pts, err = s.nextFrame(nut, frame)
		switch ended = errors.Is(err, io.EOF); {
		case ctx.Err() != nil:
			return ctx.Err()
		case ended && n == 0:
			return errors.New("no frame would be written")
		case !ended && err == nil:
			err = j.store(s, nut, frame, pts)
		}
		if err != nil && !ended {
			return err
		}
		for frames, ok := j.nextPiece(s, ended); ok; frames, ok = j.nextPiece(s, ended) {
			if err := j.offer(ctx, s, frames, ended, grown); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *servedJob) store(s *spool, nut *container.NUT, frame []byte, pts int64) error {
	n, before := len(s.pts), int64(0)
	if n > 0 {
		before = s.ends[n-1]
	}
	switch {
	case n > 0 && pts <= s.pts[n-1]:
		return errors.New("two frames would have the same time")
	case n == av.MaxFrames:
		return fmt.Errorf("there are more than %d frames", n)
	}
	j.mutex.Lock()
	if n == 0 && s.isPacked() {
		s.header = container.FramesHeader(nut.Tag, nut.Headers, s.width, s.height)
	}
	s.pts, s.ends = append(s.pts, pts), append(s.ends, before+int64(len(frame)))
	s.keyframes.follow(&av.Grid{TimeBase: s.timeBase, PTS: s.pts})
	j.mutex.Unlock()
	return os.WriteFile(s.paths(gridlet.Span{From: n, To: n + 1})[0], frame, 0o600)
}

// nextPiece waits until enough frames follow a cut for the last piece not to be tiny. Only a track's reader calls it.
func (j *servedJob) nextPiece(s *spool, ended bool) (frames gridlet.Span, ok bool) {
	have, length := len(s.pts), s.length
	if ended {
		length = (have - s.cut) / max(s.least-s.pieces, (have-s.cut+length*3/4)/length, 1)
	}
	end := s.keyframes.startNear(s.cut, max(length, 1), have)
	return gridlet.Span{From: s.cut, To: end}, end > s.cut && (ended || have > end+s.length/4)
}

// offer makes a unit of some frames, and then waits until there is room for more.
func (j *servedJob) offer(ctx context.Context, s *spool, frames gridlet.Span, ended bool, grown func(int, bool)) error {
	if frames.Len() > 2*longestServed {
		return fmt.Errorf("fixed keyframes are over %d frames apart", 2*longestServed)
	}
	if err := j.steer(ctx, s, frames, ended); err != nil {
		return err
	}
	unit := servedUnit{s, frames, s.ends[frames.To-1]}
	if frames.From > 0 {
		unit.bytes -= s.ends[frames.From-1]
	}
	j.mutex.Lock()
	s.cut, s.pieces = frames.To, s.pieces+1
	j.units, j.waiting, j.backlog = append(j.units, unit), j.waiting+1, j.backlog+unit.bytes
	// Under the lock, so that the counts of several tracks' readers come in order.
	grown(len(j.units), true)
	j.mutex.Unlock()
	for j.isFull() {
		select {
		case <-j.merged:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	// Another track's reader may be waiting too.
	wake.Nudge(j.merged)
	return nil
}

func (j *servedJob) isFull() bool {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return j.backlog > backlogBytes && j.waiting > backlogPieces
}

// steer tells a track's steering how long the video now seems to be, and finds the first level.
func (j *servedJob) steer(ctx context.Context, s *spool, frames gridlet.Span, ended bool) error {
	if s.steering == nil {
		return nil
	}
	grid := j.grid(s)
	whole := evenPortion(grid, gridlet.Span{To: grid.Len()})
	if !ended {
		seconds := math.Max(s.expected, whole.seconds)
		whole = portion{seconds: seconds, weight: seconds}
	}
	if s.steering.expect(whole); frames.From > 0 {
		return nil
	}
	length := min(sampleFrames, frames.Len())
	sample := gridlet.Span{From: (frames.To - length) / 2, To: (frames.To + length) / 2}
	return s.calibrate(ctx, j.tools, grid, []portion{evenPortion(grid, sample)}, nil, func(frames gridlet.Span) (gridlet.Gridlet, error) {
		return j.cut(s, frames, runtime.GOMAXPROCS(0))
	})
}

func evenPortion(grid *av.Grid, frames gridlet.Span) portion {
	seconds := secondsOf(grid, frames)
	return portion{frames, seconds, seconds}
}

func (j *servedJob) unit(span gridlet.Span) (servedUnit, error) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if span.Len() != 1 || span.To > len(j.units) {
		return servedUnit{}, fmt.Errorf("there is no piece %s", span)
	}
	return j.units[span.From], nil
}

// Cut gives a job that hasn't started a piece of one frame, for its command to be vetted.
func (j *servedJob) Cut(_ context.Context, span gridlet.Span, threads int) (gridlet.Gridlet, error) {
	if j.progress == nil {
		return j.cut(&spool{servedTrack: j.tracks[0], pts: []int64{0}}, gridlet.Span{To: 1}, threads)
	}
	unit, err := j.unit(span)
	if err != nil {
		return gridlet.Gridlet{}, err
	}
	return j.cut(unit.spool, unit.frames, threads)
}

func (j *servedJob) cut(s *spool, frames gridlet.Span, threads int) (gridlet.Gridlet, error) {
	grid := j.grid(s)
	j.mutex.Lock()
	argv, header := slices.Concat(pieceStart(), s.inputArgs(grid, frames, threads), s.outputArgs(grid, frames, threads)), s.header
	j.mutex.Unlock()
	env, err := j.env(threads)
	inputs := []gridlet.Input{{Name: cutName, Streamed: true, Write: func(w io.Writer) error { return s.writeFrames(w, header, s.paths(frames)) }}}
	return gridlet.Gridlet{Command: gridlet.Command{Argv: argv, Env: env, Stdin: cutName}, Inputs: inputs, Goal: float64(frames.Len())}, err
}

func (j *servedJob) readResult(span gridlet.Span, result gridlet.Result) (servedUnit, *encoded, error) {
	unit, err := j.unit(span)
	if err != nil {
		return unit, nil, err
	}
	stderr, err := result.Stderr.Open()
	if err != nil {
		return unit, nil, err
	}
	defer stderr.Close()
	piece, said := newEncoded(unit.frames, result), pieceMessages{}
	err = eachLine(stderr, func(line string) error {
		said.read(line)
		return piece.readEncoder(line)
	})
	piece.said = said.list
	return unit, piece, err
}

func (j *servedJob) Check(_ context.Context, span gridlet.Span, result gridlet.Result) error {
	unit, piece, err := j.readResult(span, result)
	if err != nil {
		return err
	}
	return unit.checker.check(piece, j.grid(unit.spool))
}

// Same implements gridlet.Comparer.
func (j *servedJob) Same(ctx context.Context, _ gridlet.Span, a, b gridlet.Result) (bool, error) {
	return lookAlike(ctx, j.tools, a.Dir, b.Dir)
}

// Merge splices a track's pieces as far as they follow each other, and frees their frames.
func (j *servedJob) Merge(_ context.Context, span gridlet.Span, result gridlet.Result) error {
	unit, piece, err := j.readResult(span, result)
	if err != nil {
		return err
	}
	s, grid := unit.spool, j.grid(unit.spool)
	if err := s.admit(piece, grid, evenPortion(grid, piece.frames)); err != nil {
		return err
	}
	for _, path := range s.paths(piece.frames) {
		_ = os.Remove(path) // It goes with the job at the latest.
	}
	j.mutex.Lock()
	j.waiting, j.backlog = j.waiting-1, j.backlog-unit.bytes
	j.mutex.Unlock()
	wake.Nudge(j.merged)
	if j.piecesSaid.add(piece.said...); s.number == 0 {
		j.progress.add(piece, grid)
	}
	if s.file == nil {
		if s.file, err = os.Create(s.splicedPath()); err != nil {
			return err
		}
		s.splice = newSplice(s.file, grid, s.sar, s.width, s.height)
	}
	for s.early[piece.frames.From] = piece; s.early[s.spliced] != nil && err == nil; s.spliced = piece.frames.To {
		piece = s.early[s.spliced]
		delete(s.early, s.spliced)
		err = piece.withSegment(grid, s.splice.Add)
	}
	return err
}

func (j *servedJob) Finish(ctx context.Context) (int, error) {
	join := &servedJoin{served: j.served, report: j.report, folder: j.folder}
	for _, s := range j.spools {
		if j.report == nil || s.spliced != len(s.pts) {
			return 0, errors.New("not all frames were encoded")
		}
		join.spliced = append(join.spliced, splicedTrack{servedTrack: s.servedTrack, grid: j.grid(s), file: gridlet.Shared{Name: fmt.Sprint("zing-track", s.number), Path: s.splicedPath()}})
	}
	names, size, err := join.run(ctx)
	if err == nil {
		err = j.command.place(j.folder, names, j.stage)
	}
	if err != nil {
		return 0, err
	}
	var said messages
	said.add(slices.Concat(j.log.advice, j.report.said.list, join.said.list, j.piecesSaid.list)...)
	j.command.report(j.tools.Stderr, said.list, j.side.names)
	j.progress.repeated, j.progress.dropped = j.report.repeated, j.report.dropped
	j.progress.end(size)
	return 0, nil
}

// Remainder implements gridlet.Deliverer.
func (j *servedJob) Remainder() []string { return j.argv }

func (j *servedJob) Close() (err error) {
	if j.closed || j.progress == nil {
		return nil
	}
	j.closed = true
	for _, s := range j.spools {
		if s.file != nil {
			err = errors.Join(err, s.file.Close())
		}
		err = errors.Join(err, os.RemoveAll(s.dir))
	}
	return errors.Join(err, os.RemoveAll(j.folder))
}
