package av

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"time"
)

// Mode is a value of -fps_mode.
type Mode int

// The modes, under the names of ffmpeg's VideoSyncMethod.
const (
	// CFR fills every tick from zero on, by repeating and dropping frames.
	CFR Mode = iota
	// VSCFR is CFR from the first frame's own time on.
	VSCFR
	// VFR leaves gaps, and drops the frames that crowd.
	VFR
	// Passthrough moves each frame to the nearest tick.
	Passthrough
)

// Fills reports whether the mode leaves no tick without a frame.
func (m Mode) Fills() bool { return m == CFR || m == VSCFR }

// How far, in ticks, a frame may end from where it is due before it is repeated or dropped.
const (
	constantSlack = 1.1
	variableSlack = 0.6
)

// FrameSync says how a clip becomes the frames of the output.
// It copies ffmpeg's video_sync_process, which was do_video_out before release 6.
type FrameSync struct {
	Mode     Mode
	TimeBase Rational
	// Excerpt is the part that is kept. Its start becomes time zero.
	Excerpt Excerpt
	// Duration says how long ffmpeg takes a frame to last, from the frame's own length. Both are in the output's ticks.
	Duration func(own float64) float64
	// Limit, if not 0, is the most frames to write.
	Limit int
	// NudgeWhole means that a time that falls on a tick is nudged, as all others are, to break ties.
	NudgeWhole bool
}

// Grid is the frames of a job's output.
type Grid struct {
	TimeBase Rational
	// PTS holds the time of each frame.
	PTS []int64
	// Repeated and Dropped count the frames that were.
	Repeated, Dropped int
	// picks holds the frame of clip that each one shows.
	picks  []int32
	clip   *Clip
	stream *Stream
}

// Grid syncs clip, which filters have made from the stream's frames.
func (s *Stream) Grid(clip *Clip, sync FrameSync) (*Grid, error) {
	clip = clip.Trim(sync.Excerpt)
	p := syncer{FrameSync: sync, grid: &Grid{TimeBase: sync.TimeBase, clip: clip, stream: s}}
	for i, at := range clip.Times {
		length := sync.Duration(float64(clip.Durations[i]) * clip.TimeBase.Float() / sync.TimeBase.Float())
		if err := p.place(i, p.due(at, clip.TimeBase), length); err != nil {
			return nil, err
		}
	}
	// The last frame is held for as long as recent frames were.
	slices.Sort(p.held[:])
	if err := p.emit(clip.Len()-1, p.held[1]); err != nil {
		return nil, err
	}
	if p.grid.Len() == 0 {
		return nil, errors.New("no frame would be written")
	}
	picks := p.grid.picks
	shown := len(slices.Compact(slices.Clone(picks)))
	p.grid.Repeated, p.grid.Dropped = len(picks)-shown, int(picks[len(picks)-1])+1-shown
	return p.grid, nil
}

type syncer struct {
	FrameSync
	grid *Grid
	// next is the first tick that is still free.
	next int64
	// held is for how many more ticks each of the last three frames was held.
	held [3]int64
}

// due is adjust_frame_pts_to_encoder_tb: a frame's time in the output's ticks, with a fraction.
func (p *syncer) due(at int64, tick Rational) float64 {
	precision := min(max(30-bits.Len64(uint64(p.TimeBase.Den)), 0), 16)
	fine := Rational{p.TimeBase.Num, p.TimeBase.Den << precision}
	count := Rescale(at, tick, fine)
	if start := p.Excerpt.Start; start != nil {
		count -= Rescale(start.Microseconds(), microsecond, fine)
	}
	due := math.Ldexp(float64(count), -precision)
	switch nudge := math.Ldexp(1, -17); {
	case due == math.Trunc(due) && !p.NudgeWhole:
		return due
	case due > 0:
		return due + nudge
	default:
		return due - nudge
	}
}

func (p *syncer) place(frame int, due, length float64) error {
	late := due - float64(p.next)
	over := late + length
	if late < 0 && over > 0 && p.Mode != Passthrough {
		due, length, late = float64(p.next), length+late, 0
	}
	if p.Mode == VSCFR && p.grid.Len() == 0 && late >= 0.5 {
		p.next, over, late = nearest(due), length, 0
	}
	count, held := int64(1), int64(0)
	switch fills := p.Mode.Fills(); {
	case p.Mode == Passthrough, !fills && over > variableSlack:
		p.next = nearest(due)
	case !fills && over <= -variableSlack, fills && over < -constantSlack:
		count = 0
	case fills && over > constantSlack:
		count = nearest(float64(float32(over)))
		if late > constantSlack {
			held = min(count, nearest(float64(float32(late-variableSlack))))
		}
	}
	p.held = [3]int64{held, p.held[0], p.held[1]}
	return errors.Join(p.emit(max(frame-1, 0), held), p.emit(frame, count-held))
}

func nearest(x float64) int64 { return int64(math.RoundToEven(x)) }

func (p *syncer) emit(frame int, count int64) error {
	g := p.grid
	for ; count > 0 && !p.past(p.Excerpt.Duration) && (p.Limit == 0 || g.Len() < p.Limit); count-- {
		if g.Len() == MaxFrames {
			return errTooLong
		}
		if g.Len() > 0 && p.next <= g.PTS[g.Len()-1] {
			return errors.New("two frames would have the same time")
		}
		g.PTS, g.picks = append(g.PTS, p.next), append(g.picks, int32(frame))
		p.next++
	}
	return nil
}

func (p *syncer) past(limit *time.Duration) bool {
	if limit == nil || p.next < 0 {
		return false
	}
	high, low := bits.Mul64(uint64(p.next), uint64(p.TimeBase.Num*microsecond.Den))
	limitHigh, limitLow := bits.Mul64(uint64(limit.Microseconds()), uint64(p.TimeBase.Den))
	return high > limitHigh || high == limitHigh && low >= limitLow
}

// CheckOutput says how the packets of a merged file, timed in timeBase, depart from the grid.
func (g *Grid) CheckOutput(packets []Packet, timeBase Rational) error {
	if len(packets) != g.Len() {
		return fmt.Errorf("it has %d frames, not %d", len(packets), g.Len())
	}
	if !HasPTS(packets) {
		return nil
	}
	times := make([]int64, len(packets))
	for i, p := range packets {
		times[i] = p.PTS
	}
	slices.Sort(times)
	last := len(times) - 1
	for i, at := range times {
		want := times[last] - Rescale(g.PTS[last]-g.PTS[i], g.TimeBase, timeBase)
		// A format that can't start late shows its first frame early.
		if at > want+1 || at < want-1 && i > 0 {
			return fmt.Errorf("its frame %d is at %.3f s, not %.3f s", i, timeBase.Seconds(at), timeBase.Seconds(want))
		}
	}
	return nil
}
