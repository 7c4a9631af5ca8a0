package timeline

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"time"
)

// Mode is how frames are put on the output's ticks.
type Mode string

// The modes of pacing.
const (
	// Constant fills every tick from zero on, by repeating and dropping frames.
	Constant Mode = "constant"
	// ConstantFromFirst is Constant from the first frame's own time on.
	ConstantFromFirst Mode = "constant-from-first"
	// Variable leaves gaps, and drops the frames that crowd.
	Variable Mode = "variable"
	// Nearest moves each frame to the nearest tick.
	Nearest Mode = "nearest"
)

// Fills reports whether the mode leaves no tick without a frame.
func (m Mode) Fills() bool { return m == Constant || m == ConstantFromFirst }

// How far, in ticks, a frame may end from where it is due before the pacing acts.
const (
	constantSlack = 1.1
	variableSlack = 0.6
)

// Pace says how an app turns a clip into the frames of its output.
type Pace struct {
	Mode Mode
	Tick Ratio
	// Excerpt is the part that is kept. Its start becomes time zero.
	Excerpt Excerpt
	// Length says how long the app takes a frame to last, from the frame's own length. Both are in the output's ticks.
	Length func(own float64) (float64, error)
	// NudgeWhole means that a time that falls on a tick is nudged, as all others are, to break ties.
	NudgeWhole bool
}

// Grid is the frames of a job's output.
type Grid struct {
	Tick Ratio
	// Slots holds the time of each frame.
	Slots []int64
	// picks holds the frame of clip that each one shows.
	picks  []int32
	clip   *Clip
	stream *Stream
}

// Grid paces clip, which steps have made from the stream's frames.
func (s *Stream) Grid(clip *Clip, pace Pace) (*Grid, error) {
	if modes := []Mode{Constant, ConstantFromFirst, Variable, Nearest}; pace.Mode != "" && !slices.Contains(modes, pace.Mode) {
		return nil, fmt.Errorf("the descriptor's pace has the mode %q, which is none of %q", pace.Mode, modes)
	}
	clip = clip.Trim(pace.Excerpt)
	p := pacer{Pace: pace, grid: &Grid{Tick: pace.Tick, clip: clip, stream: s}}
	for i, at := range clip.Times {
		length, err := pace.Length(float64(clip.Lengths[i]) * clip.Tick.Float() / pace.Tick.Float())
		if err != nil {
			return nil, err
		}
		if err := p.place(i, p.due(at, clip.Tick), length); err != nil {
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
	return p.grid, nil
}

type pacer struct {
	Pace
	grid *Grid
	// next is the first tick that is still free.
	next int64
	// held is for how many more ticks each of the last three frames was held.
	held [3]int64
}

// due is a frame's time in the output's ticks, to a fraction that both sides of a tie agree on.
func (p *pacer) due(at int64, tick Ratio) float64 {
	precision := min(max(30-bits.Len64(uint64(p.Tick.Den)), 0), 16)
	fine := Ratio{p.Tick.Num, p.Tick.Den << precision}
	count := rescale(at, tick, fine)
	if start := p.Excerpt.Start; start != nil {
		count -= rescale(start.Microseconds(), microsecond, fine)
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

func (p *pacer) place(frame int, due, length float64) error {
	late := due - float64(p.next)
	over := late + length
	if late < 0 && over > 0 && p.Mode != Nearest {
		due, length, late = float64(p.next), length+late, 0
	}
	if p.Mode == ConstantFromFirst && p.grid.Len() == 0 && late >= 0.5 {
		p.next, over, late = nearest(due), length, 0
	}
	count, held := int64(1), int64(0)
	switch fills := p.Mode.Fills(); {
	case p.Mode == Nearest, !fills && over > variableSlack:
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

func (p *pacer) emit(frame int, count int64) error {
	g := p.grid
	for ; count > 0 && !p.past(p.Excerpt.Length); count-- {
		if g.Len() == MaxFrames {
			return errTooLong
		}
		if g.Len() > 0 && p.next <= g.Slots[g.Len()-1] {
			return errors.New("two frames would have the same time")
		}
		g.Slots, g.picks = append(g.Slots, p.next), append(g.picks, int32(frame))
		p.next++
	}
	return nil
}

func (p *pacer) past(limit *time.Duration) bool {
	if limit == nil || p.next < 0 {
		return false
	}
	high, low := bits.Mul64(uint64(p.next), uint64(p.Tick.Num*microsecond.Den))
	limitHigh, limitLow := bits.Mul64(uint64(limit.Microseconds()), uint64(p.Tick.Den))
	return high > limitHigh || high == limitHigh && low >= limitLow
}
