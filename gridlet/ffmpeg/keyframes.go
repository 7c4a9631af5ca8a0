package ffmpeg

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"zing/gridlet"
)

// keyframes is where the output must have keyframes, and so where it may be cut.
type keyframes struct {
	// forced are the frames that -force_key_frames picks, every so many seconds.
	forced   []int
	interval float64
	// starts, if set, are the only frames at which a piece may start. Otherwise those are the multiples of gop.
	starts []int
	gop    int
}

func (t *transcode) placeKeyframes() (k keyframes, err error) {
	k.gop = min(t.encoder.fixedGOP(), t.grid.Len())
	if given := t.encoder.options.last(keyed(keyKeyframes)); given != nil {
		m := groups(`^expr:gte\(t, ?(?:0\+)?(?:n_forced\*([\d.]+)|([\d.]+)\*n_forced)\)$`, given.value)
		if m != nil {
			k.interval, _ = strconv.ParseFloat(m[1]+m[2], 64) // It stays zero if it is no number.
		}
		if k.interval <= 0 {
			return k, fmt.Errorf("%s splits only as expr:gte(t,n_forced*SECONDS)", given.name)
		}
		// This is forced_kf_apply, with its rounding.
		for frame, pts := range t.grid.PTS {
			if t.grid.TimeBase.Seconds(pts-t.grid.PTS[0]) >= float64(len(k.forced))*k.interval {
				k.forced = append(k.forced, frame)
			}
		}
	}
	segmented := t.trial.muxer == "hls"
	switch segment, _ := strconv.ParseFloat(cmp.Or(t.command.output.options.last(named("-hls_time")).text(), "2"), 64); {
	case t.firstPass != nil:
		k.starts = t.firstPass.Keyframes
	case k.forced != nil && (k.gop > 1 || segmented && math.Mod(segment, k.interval) == 0):
		k.starts = k.forced
	case segmented && k.gop == 1:
		// A segment starts at the first keyframe that is late enough, and so would move to a cut.
		return k, errors.New("HLS splits only with keyframes at fixed times; add -force_key_frames 'expr:gte(t,n_forced*N)', where N is -hls_time")
	}
	return k, nil
}

// units counts those of so many frames.
func (k keyframes) units(frames int) int {
	if k.starts != nil {
		return len(k.starts)
	}
	return (frames + k.gop - 1) / k.gop
}

// frameOf is the first frame of a unit or, past the last, the number of frames.
func (k keyframes) frameOf(unit, frames int) int {
	switch {
	case k.starts == nil:
		return min(unit*k.gop, frames)
	case unit < len(k.starts):
		return k.starts[unit]
	}
	return frames
}

// unitAt is the inverse of frameOf, for a frame that starts a unit.
func (k keyframes) unitAt(frame, frames int) (unit int, starts bool) {
	switch {
	case frame == frames:
		return k.units(frames), true
	case k.starts != nil:
		return slices.BinarySearch(k.starts, frame)
	}
	return frame / k.gop, frame%k.gop == 0
}

// args force a piece's keyframes, given the seconds at which it encodes each frame.
func (k keyframes) args(frames gridlet.Span, secondsOf func(frame int) float64) []string {
	from, _ := slices.BinarySearch(k.forced, frames.From)
	to, _ := slices.BinarySearch(k.forced, frames.To)
	var times []string
	for _, frame := range k.forced[from:to] {
		times = append(times, seconds(max(0, secondsOf(frame)-1e-6)))
	}
	return when(len(times) > 0, "-force_key_frames", strings.Join(times, ","))
}
