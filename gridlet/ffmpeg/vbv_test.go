package ffmpeg

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"zing/gridlet"
	"zing/gridlet/ffmpeg/av"
)

// In whatever order pieces come, those that are admitted make a stream whose buffer never runs dry.
func TestAdmittedPiecesKeepTheBuffer(t *testing.T) {
	const pieces, length = 4, 5
	grid := &av.Grid{TimeBase: av.Rational{Num: 1, Den: 10}}
	for pts := range int64(pieces * length) {
		grid.PTS = append(grid.PTS, pts)
	}
	e := encoder{family: familyX264, options: commandOf(t, "-i a -maxrate 8k -bufsize 4k b").video()}
	joined, redone := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		v, _ := newVBV(e)
		sizes := make([][]int64, pieces)
		for _, n := range rapid.Permutation([]int{0, 1, 2, 3}).Draw(t, "order") {
			for most := int64(300); ; most /= 2 {
				sizes[n] = rapid.SliceOfN(rapid.Int64Range(most/4, most), length, length).Draw(t, "sizes")
				err := v.admit(v.drainOf(gridlet.Span{From: n * length, To: (n + 1) * length}, sizes[n], grid))
				if err == nil {
					break
				} else if _, again := errors.AsType[*gridlet.Void](err); !again {
					return
				}
				redone++
			}
		}
		held := 4000.0
		for i, size := range slices.Concat(sizes...) {
			if held -= 8 * float64(size); held < -1e-6 {
				t.Fatalf("it runs dry at frame %d of %v", i, sizes)
			}
			held = min(held+800, 4000)
		}
		joined++
	})
	if joined == 0 || redone == 0 {
		t.Errorf("%d streams were joined and %d pieces redone", joined, redone)
	}
}
