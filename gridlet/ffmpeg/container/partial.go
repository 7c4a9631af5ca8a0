package container

import (
	"io"
	"os"
	"time"

	"zing/gridlet/ffmpeg/av"
)

// Prefix is a start of an unfinished segment that is a whole segment by itself.
type Prefix struct {
	Frames int
	// Size is where the file must be cut off.
	Size int64
	// BeforeKey means that a keyframe follows, so that a cut here costs nothing.
	BeforeKey bool
}

// Prefixes lists, shortest first, the starts of an unfinished file that hold exactly the first frames of pts.
// It marks the file as one of unknown length, so that it can be cut off. Written counts all its frames.
func Prefixes(file *os.File, pts []int64, timeBase av.Rational) (prefixes []Prefix, written int, err error) {
	info, err := file.Stat()
	if err != nil {
		return nil, 0, err
	}
	// The file ends anywhere, so what is malformed is only not there yet.
	var header element
	_ = children(file, extent{0, info.Size()}, func(e element) error { header = e; return io.EOF })
	open := appendHead(nil, idSegment, unknownSize)
	if header.id != idHeader || header.whole.end+int64(len(open)) > info.Size() {
		return nil, 0, nil
	}
	if _, err := file.WriteAt(open, header.whole.end); err != nil {
		return nil, 0, err
	}
	segment, latest, seen := &Segment{file: file, scale: time.Millisecond}, int64(0), 0
	_ = children(file, extent{header.whole.end + int64(len(open)), info.Size()}, func(section element) error {
		if err := segment.readSection(section); err != nil || len(segment.blocks) > len(pts) || segment.scale <= 0 || segment.scale > time.Millisecond {
			return errMalformed
		}
		added := segment.blocks[seen:]
		if len(added) == 0 {
			return nil
		}
		if last := len(prefixes) - 1; last >= 0 && prefixes[last].Frames == seen {
			prefixes[last].BeforeKey = added[0].key
		}
		for _, b := range added {
			latest = max(latest, b.time-segment.blocks[0].time)
		}
		// If the latest frame so far is the one that their number says, none before it is still to come.
		seen = len(segment.blocks)
		if due := av.Rescale(pts[seen-1]-pts[0], timeBase, av.Rational{Num: int64(segment.scale), Den: nanosecond.Den}); latest <= due+1 {
			prefixes = append(prefixes, Prefix{Frames: seen, Size: section.whole.end})
		}
		return nil
	})
	return prefixes, seen, nil
}
