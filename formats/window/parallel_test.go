package window

import (
	"errors"
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var errDamaged = errors.New("damaged")

// hops is a Sequence in which each byte gives the length of a record that starts there, and 0 is damage.
type hops struct {
	lengths []int64
	here    int64
	starts  []int64
}

func (h *hops) ReadTo(limit int64) (int64, error) {
	for ; h.here < limit; h.here += h.lengths[h.here] {
		if h.lengths[h.here] == 0 {
			return 0, errDamaged
		}
		h.starts = append(h.starts, h.here)
	}
	return h.here, nil
}

func (h *hops) Guess(offset int64) (int64, bool) { return offset + h.lengths[offset], offset%7 > 0 }

func (h *hops) Ahead(start int64) (Sequence, func() error) {
	ahead := &hops{lengths: h.lengths, here: start}
	return ahead, func() error {
		h.here, h.starts = ahead.here, append(h.starts, ahead.starts...)
		return nil
	}
}

func TestGuessesChangeNothing(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		lengths := rapid.SliceOfN(rapid.SampledFrom([]int64{1, 1, 1, 2, 2, 2, 3, 3, 5, 20, 0}), 8, 60).Draw(t, "lengths")
		inTurn, atOnce, end := &hops{lengths: lengths}, &hops{lengths: lengths}, int64(len(lengths))
		_, want := inTurn.ReadTo(end)
		err := readSegments(atOnce, 0, end, rapid.Int64Range(0, maxSegments).Draw(t, "segments"))
		if !errors.Is(err, want) || !slices.Equal(atOnce.starts, inTurn.starts) {
			t.Fatalf("got %v and the error %v, want %v and %v", atOnce.starts, err, inTurn.starts, want)
		}
	})
}
