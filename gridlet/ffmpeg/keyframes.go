package ffmpeg

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"zing/gridlet"
	"zing/gridlet/ffmpeg/av"
)

// keyframes is where the output must have keyframes, and so where it may be cut.
type keyframes struct {
	// forced are the frames that -force_key_frames picks: one every so many seconds, or one for each of times.
	forced   []int
	interval float64
	times    []time.Duration
	// atForced means that a piece may start only at those.
	atForced bool
	// starts, if set, are the only frames at which a piece may start. Otherwise those are the multiples of gop.
	starts []int
	gop    int
	// seen counts the frames that it has followed.
	seen int
}

// newKeyframes reads the options of an encoder, and those of its output.
func newKeyframes(e encoder, muxer string, output options) (k keyframes, err error) {
	k.gop = e.fixedGOP()
	if given := e.options.last(keyed(keyKeyframes)); given != nil {
		if m := groups(`^expr:gte\(t, ?(?:0\+)?(?:n_forced ?\* ?([\d.]+)|([\d.]+)\*n_forced|(n_forced))\)$`, given.value); m != nil {
			k.interval, _ = strconv.ParseFloat(cmp.Or(m[1]+m[2], "1"), 64) // It stays zero if it is no number.
		} else if matches(`^[\d:.,]+$`, given.value) {
			for text := range strings.SplitSeq(given.value, ",") {
				if at, err := parseTime(text); err == nil {
					k.times = append(k.times, *at)
				}
			}
			slices.Sort(k.times)
		}
		if k.interval <= 0 && k.times == nil {
			return k, fmt.Errorf("%s splits only as expr:gte(t,n_forced*SECONDS), or as a list of times", given.name)
		}
	}
	option, usual := segmentOption(muxer)
	segment, _ := strconv.ParseFloat(cmp.Or(output.last(named(option)).text(), usual), 64)
	k.atForced = k.interval > 0 && (k.gop > 1 || option != "" && math.Mod(segment, k.interval) == 0)
	if option != "" && !k.atForced && k.gop == 1 && e.family != familyIntra {
		// A segment starts at the first keyframe that is late enough, and so would move to a cut.
		return k, fmt.Errorf("segments split only with keyframes at fixed times; add -force_key_frames 'expr:gte(t,n_forced*%g)'", segment)
	}
	return k, nil
}

// segmentOption sets the length of a muxer's segments. It is empty for a muxer that writes none.
func segmentOption(muxer string) (name, usual string) {
	found := map[string][2]string{"hls": {"-hls_time", "2"}, "dash": {"-seg_duration", "5"}, "segment": {"-segment_time", "2"}}[muxer]
	return found[0], found[1]
}

// follow takes in the frames that a grid has gained. This is forced_kf_apply, with its rounding.
func (k *keyframes) follow(grid *av.Grid) {
	for ; k.seen < grid.Len(); k.seen++ {
		pts, n := grid.PTS[k.seen], len(k.forced)
		if k.interval > 0 && grid.TimeBase.Seconds(pts-grid.PTS[0]) >= float64(n)*k.interval || n < len(k.times) && pts >= grid.TimeBase.Ticks(k.times[n]) {
			k.forced = append(k.forced, k.seen)
		}
	}
	if k.atForced {
		k.starts = k.forced
	}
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

// startNear is the start of a unit that is after one and about so many frames from it, or else the number of frames.
func (k keyframes) startNear(from, length, frames int) int {
	if !k.atForced {
		return min(from+k.gop*max((length+k.gop/2)/k.gop, 1), frames)
	}
	at, _ := slices.BinarySearch(k.starts, from+length)
	if at > 0 && k.starts[at-1] > from && from+length < frames && k.frameOf(at, frames)-from-length > from+length-k.starts[at-1] {
		at--
	}
	return k.frameOf(at, frames)
}
