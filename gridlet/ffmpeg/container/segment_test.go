package container

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"zing/gridlet/ffmpeg/av"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func evenGrid(frames int) *av.Grid {
	grid := &av.Grid{TimeBase: av.Rational{Num: 1, Den: 25}}
	for pts := range int64(frames) {
		grid.PTS = append(grid.PTS, pts)
	}
	return grid
}

func wrap(id uint32, parts ...[]byte) []byte {
	content := slices.Concat(parts...)
	return append(appendHead(nil, id, int64(len(content))), content...)
}

// segmentOf makes a file whose frames, at the given milliseconds, each hold their own time. Odd ones are in groups.
func segmentOf(codec string, times ...int64) []byte {
	cluster := appendNumber(nil, idTime, 0)
	for i, at := range times {
		frame := []byte{0x81, byte(at >> 8), byte(at), 0, byte(at)}
		if i == 0 {
			frame[3] = 0x80
		}
		if i%2 == 0 {
			cluster = append(cluster, wrap(idSimpleBlock, frame)...)
		} else {
			cluster = append(cluster, wrap(idBlockGroup, wrap(idBlock, frame), appendNumber(nil, idBlockDuration, 40), appendNumber(nil, idReference, 1))...)
		}
	}
	return slices.Concat(wrap(idHeader), wrap(idSegment, wrap(idTracks, wrap(idTrack, wrap(idCodec, []byte(codec)), wrap(idVideo, appendNumber(nil, idDisplayWidth, 9)))), wrap(idCluster, cluster)))
}

func read(grid *av.Grid, file []byte, from, to int) (*Segment, error) {
	return ReadSegment(bytes.NewReader(file), int64(len(file)), grid.PTS[from:to], grid.TimeBase)
}

func TestBadSegmentsAreRefused(t *testing.T) {
	whole := segmentOf("x", 0, 80, 40)
	for want, file := range map[string][]byte{
		"2 frames, not 3":       segmentOf("x", 0, 40),
		"frame 2 is at 0.120 s": segmentOf("x", 0, 120, 40),
		"keyframe":              bytes.Replace(whole, []byte{0x81, 0, 0, 0x80}, []byte{0x81, 0, 0, 0}, 1),
		"not a whole":           whole[:len(whole)-1],
		"Matroska":              nil,
	} {
		if _, err := read(evenGrid(3), file, 0, 3); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, not %q", err, want)
		}
	}
}

func TestSpliceKeepsEveryFrameInOrder(t *testing.T) {
	const pieces = 2000
	grid := evenGrid(3 * pieces)
	var out bytes.Buffer
	splice := NewSplice(&out, grid)
	for n := range pieces {
		segment, err := read(grid, segmentOf("x", 0, 81, 39), 3*n, 3*n+3)
		must(t, err)
		must(t, splice.Add(segment))
	}
	joined, err := read(grid, out.Bytes(), 0, grid.Len())
	must(t, err)
	for i, b := range joined.blocks {
		slot := int64(i/3*3 + []int{0, 2, 1}[i%3])
		if b.time != 1e9+slot*40e6 || b.key != (i%3 == 0) || b.parts[1].size() != 0 {
			t.Fatalf("block %d is %+v", i, b)
		}
	}
	other, err := read(grid, segmentOf("y", 0), 0, 1)
	must(t, err)
	if err := splice.Add(other); !errors.Is(err, ErrMixed) {
		t.Errorf("another codec gave %v", err)
	}
}

// A segment comes from another machine. What passes as one must splice to a stream with the same frames.
func FuzzSegment(f *testing.F) {
	f.Add(segmentOf("x", 0, 80, 40))
	grid := evenGrid(3)
	f.Fuzz(func(t *testing.T, file []byte) {
		segment, err := read(grid, file, 0, 3)
		if err != nil {
			return
		}
		var out bytes.Buffer
		splice := NewSplice(&out, grid)
		if splice.DAR = (av.Rational{Num: 16, Den: 9}); splice.Add(segment) != nil {
			return
		}
		_, err = read(grid, out.Bytes(), 0, 3)
		must(t, err)
	})
}
