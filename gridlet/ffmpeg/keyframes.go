package ffmpeg

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"zing/gridlet"
	"zing/gridlet/ffmpeg/av"
	"zing/gridlet/ffmpeg/container"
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
	// pinned means that all keyframes must be the plain command's. Scout is set if only the encoder can tell them.
	pinned bool
	scout  *scout
	// seen counts the frames that it has followed.
	seen int
}

// newKeyframes reads the options of an encoder, and those of its output. Sar is the shape of its pixels.
func newKeyframes(e encoder, muxer, sar string, output options) (k keyframes, err error) {
	given := e.options.last(keyed(keyKeyframes))
	scouts := e.family == familyX264 || e.family == familyX265
	if given != nil {
		switch k.interval, k.times = readForced(given.value); {
		case k.interval > 0 || k.times != nil:
		case scouts && strings.HasPrefix(given.value, "expr:") && e.pass == 0:
			return k.scouted(), nil
		default:
			return k, errForced
		}
	}
	fixed := e.fixedGOP()
	segment, segmented := segmentLength(muxer, output)
	// A segment starts at the first keyframe that is late enough, and so would move to a cut.
	k.pinned = segmented && e.family != familyIntra && e.name != "mjpeg" || losesPixels(e, sar)
	// Whoever gives an interval and turns scenes off wants it kept, as for streaming.
	if k.gop = 1; k.pinned || e.givenGOP() > 0 && matches(` -sc_threshold\S* 0 |[ :](scenecut=0|no-scenecut(=1)?)[ :]`, e.said()) {
		k.gop = e.gop()
	}
	switch {
	case k.interval > 0 && (!k.pinned || fixed > 0 || segment > 0 && math.Mod(segment, k.interval) == 0):
		k.atForced = k.gop > 1
	case !k.pinned || fixed > 0 && given == nil:
	case scouts:
		k = k.scouted()
	default:
		return k, fmt.Errorf("segments of %s split only with keyframes at fixed times; add -force_key_frames '%s'", e.name, forcedEvery(cmp.Or(segment, 2)))
	}
	return k, nil
}

var errForced = errors.New("-force_key_frames splits only as expr:gte(t,n_forced*SECONDS), or as a list of times")

// scouted has pieces start only at the keyframes that a scout finds.
func (k keyframes) scouted() keyframes {
	k.gop, k.atForced, k.pinned, k.scout = 1, true, true, &scout{}
	return k
}

func forcedEvery(seconds float64) string { return fmt.Sprintf("expr:gte(t,n_forced*%g)", seconds) }

// readForced gives nothing for a value of -force_key_frames that it doesn't know.
func readForced(value string) (interval float64, times []time.Duration) {
	if m := groups(`^expr:gte\(t, ?(?:0\+)?(?:n_forced ?\* ?([\d.]+)|([\d.]+)\*n_forced|(n_forced))\)$`, value); m != nil {
		interval, _ = strconv.ParseFloat(cmp.Or(m[1]+m[2], "1"), 64) // It stays zero if it is no number.
	} else if matches(`^[\d:.,]+$`, value) {
		for text := range strings.SplitSeq(value, ",") {
			if at, err := parseTime(text); err == nil {
				times = append(times, *at)
			}
		}
		slices.Sort(times)
	}
	return interval, times
}

// losesPixels tells a lossless encode that isn't quite. ffmpeg's reconfig_encoder rounds an aspect ratio to terms of at most 4096,
// finds it changed at every frame, and so undoes some of x264's lossless settings. What is lost depends on where the keyframes are.
func losesPixels(e encoder, sar string) bool {
	ratio, err := av.ParseRational(strings.Replace(sar, ":", "/", 1))
	return err == nil && e.family == familyX264 && e.isLossless() && max(ratio.Num, ratio.Den) > 4096
}

// segmentLength is the seconds of a muxer's segments, if it writes any, or 0 if they have no one length.
func segmentLength(muxer string, output options) (seconds float64, segmented bool) {
	found, segmented := map[string][2]string{"hls": {"-hls_time", "2"}, "dash": {"-seg_duration", "5"}, "segment": {"-segment_time", "2"}}[strings.TrimPrefix(muxer, "stream_")]
	if output.last(named("-hls_init_time", "-segment_times", "-segment_frames", "-segment_time_delta")) != nil {
		return 0, segmented
	}
	seconds, _ = strconv.ParseFloat(cmp.Or(output.last(named(found[0])).text(), found[1]), 64) // It stays zero if there is none.
	return seconds, segmented
}

// wanted lists the frames that must be keyframes, as far as they are known.
func (k keyframes) wanted() []int {
	if k.scout != nil {
		return k.scout.found()
	}
	return k.forced
}

func (k keyframes) within(frames gridlet.Span) []int {
	wanted := k.wanted()
	from, _ := slices.BinarySearch(wanted, frames.From)
	to, _ := slices.BinarySearch(wanted, frames.To)
	return wanted[from:to]
}

// check holds a piece to the keyframes that a scout found.
func (k *keyframes) check(piece *encoded, grid *av.Grid) error {
	if k.scout == nil {
		return nil
	}
	var want []int64
	for _, frame := range (keyframes{scout: k.scout}).within(piece.frames) {
		want = append(want, grid.PTS[frame])
	}
	return piece.withSegment(grid, func(segment *container.Segment) error {
		if !slices.Equal(segment.Keyframes(), want) {
			return errors.New("its keyframes are not the plain command's")
		}
		return nil
	})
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
	var times []string
	for _, frame := range k.within(frames) {
		times = append(times, seconds(max(0, secondsOf(frame)-1e-6)))
	}
	return when(len(times) > 0, "-force_key_frames", strings.Join(times, ","))
}

// startNear is the start of a unit that is after one and about so many frames from it, or else the number of frames.
func (k keyframes) startNear(from, length, frames int) int {
	if !k.atForced {
		return min(from+k.gop*max((length+k.gop/2)/k.gop, 1), frames)
	}
	if k.starts = k.wanted(); k.starts == nil {
		return frames
	}
	at, _ := slices.BinarySearch(k.starts, from+length)
	if at > 0 && k.starts[at-1] > from && from+length < frames && k.frameOf(at, frames)-from-length > from+length-k.starts[at-1] {
		at--
	}
	return k.frameOf(at, frames)
}
