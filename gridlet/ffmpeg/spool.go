package ffmpeg

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"

	"zing/gridlet"
	"zing/gridlet/ffmpeg/av"
	"zing/gridlet/ffmpeg/container"
	"zing/gridlet/wake"
)

// spool is a track's frames on their way: each is a file until its piece is merged.
type spool struct {
	*servedTrack
	dir string
	// length is the frames that a piece should have, and least the pieces that there should be.
	length, least int

	// The job's mutex guards these, and the track's keyframes.
	header []byte
	pts    []int64
	sums   []uint32
	// ends has the bytes of all frames up to each, and cut counts the frames that are in pieces.
	ends        []int64
	cut, pieces int

	// early holds pieces that the splice hasn't reached, by their first frame.
	early   map[int]*encoded
	spliced int
	file    *os.File
	splice  *container.Splice
}

func (s *spool) splicedPath() string { return filepath.Join(s.dir, "spliced.mkv") }

func (s *spool) paths(frames gridlet.Span) (paths []string) {
	for n := frames.From; n < frames.To; n++ {
		paths = append(paths, filepath.Join(s.dir, fmt.Sprint(n)))
	}
	return paths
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
			err = j.save(s, nut, frame, pts)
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

func (j *servedJob) save(s *spool, nut *container.NUT, frame []byte, pts int64) error {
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
	s.sums = append(s.sums, crc32.Checksum(frame, gridlet.SumTable()))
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
	grid := j.grid(s)
	unit := servedUnit{s, frames, s.ends[frames.To-1], pieceKey(s.servedTrack, grid, frames, s.sums)}
	s.cut, s.pieces = frames.To, s.pieces+1
	if piece := j.store.find(unit.key, frames); piece != nil && s.checker.check(piece, grid) == nil {
		if err := j.take(s, piece); !errors.As(err, new(*gridlet.Void)) {
			return err
		}
	}
	if frames.From > 0 {
		unit.bytes -= s.ends[frames.From-1]
	}
	j.mutex.Lock()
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
