package timeline

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
)

func wrap(id uint32, parts ...[]byte) []byte {
	content := slices.Concat(parts...)
	return append(appendHead(nil, id, int64(len(content))), content...)
}

// reelOf makes a file whose frames, at the given milliseconds, each hold their own time. Odd ones are in groups.
func reelOf(codec string, times ...int64) []byte {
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
	return slices.Concat(wrap(idHeader), wrap(idSegment, wrap(idTracks, wrap(idTrack, wrap(idCodec, []byte(codec)))), wrap(idCluster, cluster)))
}

func read(grid *Grid, file []byte, from, to int) (*Reel, error) {
	return grid.ReadReel(bytes.NewReader(file), int64(len(file)), from, to)
}

func TestBadReelsAreRefused(t *testing.T) {
	whole := reelOf("x", 0, 80, 40)
	for want, file := range map[string][]byte{
		"2 frames, not 3":       reelOf("x", 0, 40),
		"frame 2 is at 0.120 s": reelOf("x", 0, 120, 40),
		"keyframe":              bytes.Replace(whole, []byte{0x81, 0, 0, 0x80}, []byte{0x81, 0, 0, 0}, 1),
		"not a whole":           whole[:len(whole)-1],
		"Matroska":              nil,
	} {
		if _, err := read(evenGrid(t, 3), file, 0, 3); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, not %q", err, want)
		}
	}
}

func TestSpliceKeepsEveryFrameInOrder(t *testing.T) {
	const pieces = 2000
	grid := evenGrid(t, 3*pieces)
	var out bytes.Buffer
	splice := grid.Splice(&out)
	for n := range pieces {
		reel, err := read(grid, reelOf("x", 0, 81, 39), 3*n, 3*n+3)
		must(t, err)
		must(t, splice.Add(reel))
	}
	joined, err := read(grid, out.Bytes(), 0, grid.Len())
	must(t, err)
	for i, b := range joined.blocks {
		slot := int64(i/3*3 + []int{0, 2, 1}[i%3])
		if b.time != 1e9+slot*40e6 || b.key != (i%3 == 0) || b.parts[1].size() != 0 {
			t.Fatalf("block %d is %+v", i, b)
		}
	}
	other, err := read(grid, reelOf("y", 0), 0, 1)
	must(t, err)
	if err := splice.Add(other); !errors.Is(err, ErrMixed) {
		t.Errorf("another codec gave %v", err)
	}
}

func TestCheckOutput(t *testing.T) {
	for want, times := range map[string][]int64{"": {7, 87, 47}, "2 frames": {0, 40}, "frame 1": {0, 43, 80}} {
		var packets []Packet
		for _, at := range times {
			packets = append(packets, Packet{Shown: at})
		}
		if err := evenGrid(t, 3).CheckOutput(packets, Ratio{1, 1000}); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%v gave %v, not %q", times, err, want)
		}
	}
}

// A reel comes from another machine. What passes as one must splice to a stream with the same frames.
func FuzzReel(f *testing.F) {
	f.Add(reelOf("x", 0, 80, 40))
	grid := evenGrid(f, 3)
	f.Fuzz(func(t *testing.T, file []byte) {
		reel, err := read(grid, file, 0, 3)
		if err != nil {
			return
		}
		var out bytes.Buffer
		must(t, grid.Splice(&out).Add(reel))
		_, err = read(grid, out.Bytes(), 0, 3)
		must(t, err)
	})
}
