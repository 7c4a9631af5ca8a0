package av

import (
	"errors"
	"math"
	"slices"
	"sort"
	"time"
)

// Clip is a row of frames at one stage of a job, in rising order of time.
type Clip struct {
	// Rate is the frame rate that the clip claims, whatever its Times are.
	TimeBase, Rate Rational
	Times          []int64
	Durations      []int32
	// End is the time at which the last frame is over.
	End int64

	parent *Clip
	// needs gives the parent's frames that a range of this clip's frames is made from.
	needs func(from, to int) (int, int)
}

func newClip(tick, rate Rational, room int) *Clip {
	return &Clip{TimeBase: tick, Rate: rate, Times: make([]int64, 0, room), Durations: make([]int32, 0, room)}
}

func (c *Clip) add(at int64, length int32) {
	c.Times, c.Durations = append(c.Times, at), append(c.Durations, length)
}

// Len is the number of frames.
func (c *Clip) Len() int { return len(c.Times) }

// At is the time of a frame or, for the one after the last, of the clip's end.
func (c *Clip) At(frame int) int64 {
	if frame < c.Len() {
		return c.Times[frame]
	}
	return max(c.End, c.Times[c.Len()-1]+1)
}

// sources follows a range of frames back to the first clip.
func (c *Clip) sources(from, to int) (int, int) {
	for ; c.parent != nil; c = c.parent {
		from, to = c.needs(from, to)
		from, to = max(from, 0), min(to, c.parent.Len())
	}
	return from, to
}

// Excerpt is a part of a clip. Its length counts from the first frame at or after its start.
type Excerpt struct {
	// Start and Duration are nil where there is no limit.
	Start, Duration *time.Duration
}

// Trim keeps the frames of an excerpt, at the times that they had.
func (c *Clip) Trim(excerpt Excerpt) *Clip {
	first, end := 0, c.Len()
	if excerpt.Start != nil {
		first, _ = slices.BinarySearch(c.Times, c.TimeBase.Ticks(*excerpt.Start))
	}
	if excerpt.Duration != nil && first < end {
		end, _ = slices.BinarySearch(c.Times, c.Times[first]+c.TimeBase.Ticks(*excerpt.Duration))
	}
	trimmed := &Clip{TimeBase: c.TimeBase, Rate: c.Rate, Times: c.Times[first:end], Durations: c.Durations[first:end], End: c.End, parent: c}
	if end < c.Len() {
		trimmed.End = c.Times[end]
	}
	trimmed.needs = func(from, to int) (int, int) { return first + from, first + to }
	return trimmed
}

// Neighbours is a filter that looks at so many frames on each side of the one that it changes.
func (c *Clip) Neighbours(before, after int) *Clip {
	same := *c
	same.parent, same.needs = c, func(from, to int) (int, int) { return from - before, to + after }
	return &same
}

// Since is a filter that must have seen every frame from some earlier time on. Both times are in seconds, and rise together.
func (c *Clip) Since(earlier func(at float64) float64) *Clip {
	same := *c
	same.parent, same.needs = c, func(from, to int) (int, int) {
		since := earlier(c.TimeBase.Seconds(c.At(from)))
		return sort.Search(from, func(i int) bool { return c.TimeBase.Seconds(c.Times[i]) >= since }), to
	}
	return &same
}

// Subdivide counts the same times in ticks that are so many times shorter.
func (c *Clip) Subdivide(parts int) *Clip {
	finer := newClip(Rational{c.TimeBase.Num, c.TimeBase.Den * int64(parts)}, c.Rate, c.Len())
	for i, at := range c.Times {
		finer.add(at*int64(parts), c.Durations[i]*int32(parts))
	}
	finer.End, finer.parent = c.End*int64(parts), c
	finer.needs = func(from, to int) (int, int) { return from, to }
	return finer
}

// Fields is ff_yadif_filter_frame by field, which makes two frames of each: the second is halfway to the next.
func (c *Clip) Fields() (*Clip, error) {
	if 2*c.Len() > MaxFrames {
		return nil, errTooLong
	}
	fields := newClip(c.TimeBase, Rational{2 * c.Rate.Num, c.Rate.Den}, 2*c.Len())
	for i, at := range c.Times {
		gap := at - c.Times[max(i-1, 0)]
		if i+1 < c.Len() {
			gap = c.Times[i+1] - at
		}
		fields.add(at, c.Durations[i]/2)
		fields.add(at+gap/2, c.Durations[i]/2)
	}
	fields.End, fields.parent = c.End, c
	fields.needs = func(from, to int) (int, int) { return from / 2, (to + 1) / 2 }
	return fields, nil
}

// SetPTS is the setpts filter, for an expression that rises with PTS. It truncates, as D2TS does.
func (c *Clip) SetPTS(expression func(pts float64) float64) (*Clip, error) {
	moved := newClip(c.TimeBase, c.Rate, c.Len())
	for i, at := range c.Times {
		if moved.add(int64(expression(float64(at))), c.Durations[i]); i > 0 && moved.Times[i] <= moved.Times[i-1] {
			return nil, errors.New("setpts gives two frames the same time")
		}
	}
	moved.End, moved.parent = int64(expression(float64(c.End))), c
	moved.needs = func(from, to int) (int, int) { return from, to }
	return moved, nil
}

// FPS is the fps filter (vf_fps.c), which fills every tick of a new rate with the latest frame that is due by then.
func (c *Clip) FPS(rate Rational) (*Clip, error) {
	even := newClip(rate.Inverse(), rate, 0)
	var picks []int32
	even.End, even.parent = Rescale(c.End, c.TimeBase, even.TimeBase), c
	// A frame is repeated until the next one comes, so that one is needed too.
	even.needs = func(from, to int) (int, int) { return int(picks[from]), int(picks[to-1]) + 2 }
	for i, at := range c.Times {
		until := even.End
		if i+1 < c.Len() {
			until = Rescale(c.Times[i+1], c.TimeBase, even.TimeBase)
		}
		for slot := Rescale(at, c.TimeBase, even.TimeBase); slot < until; slot++ {
			if len(picks) == MaxFrames {
				return nil, errTooLong
			}
			picks = append(picks, int32(i))
			even.add(slot, 1)
		}
	}
	return even, nil
}

// justBefore is a whole microsecond that rounds to the time of a frame, or lies just before it.
func (c *Clip) justBefore(frame int) float64 {
	return math.Floor(c.TimeBase.Seconds(c.At(frame))*1e6-0.01) / 1e6
}
