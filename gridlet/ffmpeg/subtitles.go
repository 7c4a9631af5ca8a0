package ffmpeg

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sort"

	"zing/gridlet"
	"zing/gridlet/ffmpeg/av"
)

// maxOverlapSeconds bounds the video that a piece decodes only so that its subtitles fall into place.
const maxOverlapSeconds = 120

// interval is in seconds.
type interval struct{ start, end float64 }

// subtitleStage starts each piece where the run of overlapping lines that it falls in began,
// since libass puts a line on the first row that is free when it appears.
func subtitleStage(ctx context.Context, t tools, file gridlet.Shared, options map[string]string) stage {
	return func(clip *av.Clip) (*av.Clip, error) {
		streams := "s"
		if number := cmp.Or(options["si"], options["stream_index"]); matches(`^\d+$`, number) {
			streams += ":" + number
		}
		probe, err := t.probe(ctx, file, "-select_streams", streams, "-show_entries", "packet=stream_index,pts,duration:stream=index,time_base")
		if err != nil {
			return nil, err
		}
		var runs []interval
		for _, stream := range probe.Streams {
			timeBase, err := av.ParseRational(stream.TimeBase)
			if err != nil {
				return nil, err
			}
			runs = append(runs, unite(lineTimes(probe.Packets[stream.Index], timeBase), 2)...)
		}
		runs = unite(runs, 1)
		first, end := clip.TimeBase.Seconds(clip.At(0)), clip.TimeBase.Seconds(clip.At(clip.Len()))
		if slices.ContainsFunc(runs, func(run interval) bool { return min(run.end, end)-max(run.start, first) > maxOverlapSeconds }) {
			return nil, fmt.Errorf("lines of the subtitles overlap for more than %d s on end", maxOverlapSeconds)
		}
		return clip.Since(func(at float64) float64 {
			// The filter rounds times to milliseconds, and ASS to hundredths.
			const margin = 0.02
			if i := sort.Search(len(runs), func(i int) bool { return runs[i].end+margin > at }); i < len(runs) {
				return min(at, runs[i].start-margin)
			}
			return at
		}), nil
	}
}

// lineTimes takes a line with no duration to last until the next.
func lineTimes(packets []av.Packet, timeBase av.Rational) (lines []interval) {
	for i, p := range packets {
		line := interval{timeBase.Seconds(p.PTS), timeBase.Seconds(p.PTS + int64(p.Duration))}
		if p.Duration == 0 && i+1 < len(packets) {
			line.end = math.Max(line.end, timeBase.Seconds(packets[i+1].PTS))
		}
		if p.PTS != av.NoPTS {
			lines = append(lines, line)
		}
	}
	return lines
}

// unite returns, in order, the unions of at least so many intervals that overlap in a chain.
func unite(intervals []interval, least int) (unions []interval) {
	slices.SortFunc(intervals, func(a, b interval) int { return cmp.Compare(a.start, b.start) })
	for len(intervals) > 0 {
		union, count := intervals[0], 1
		for ; count < len(intervals) && intervals[count].start < union.end; count++ {
			union.end = max(union.end, intervals[count].end)
		}
		if intervals = intervals[count:]; count >= least {
			unions = append(unions, union)
		}
	}
	return unions
}
