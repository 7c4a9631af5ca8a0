package av

import (
	"bytes"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type failer interface {
	Helper()
	Fatal(...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// streamOf has frames at the given milliseconds, in the order of decoding, with a keyframe every so many.
func streamOf(t failer, gop int, times ...int64) *Stream {
	var packets []Packet
	for i, at := range times {
		packets = append(packets, Packet{PTS: at, DTS: NoPTS, Duration: 40, Size: int32(1 + at%7*30), Key: i%gop == 0})
	}
	stream, err := NewStream(packets, Decoding{TimeBase: Rational{1, 1000}, Rate: Rational{25, 1}, Seen: []int64{slices.Min(times)}, FlatSize: 150})
	must(t, err)
	return stream
}

func synced(mode Mode) FrameSync {
	return FrameSync{Mode: mode, TimeBase: Rational{1, 25}, Duration: func(own float64) float64 { return own }}
}

func evenGrid(t failer, frames int) *Grid {
	var times []int64
	for i := range frames {
		times = append(times, int64(40*i))
	}
	stream := streamOf(t, 50, times...)
	grid, err := stream.Grid(stream.Frames, synced(CFR))
	must(t, err)
	return grid
}

func TestFrameSync(t *testing.T) {
	for mode, want := range map[Mode]string{
		CFR:   "[0 1 2 3 4 5 6 7 8] [0 0 0 1 2 3 3 4 4]",
		VSCFR: "[2 3 4 5 6 7 8] [0 1 2 3 3 4 4]",
		VFR:   "[2 3 4 8] [0 1 2 4]",
	} {
		stream := streamOf(t, 5, 80, 120, 125, 130, 320)
		grid, err := stream.Grid(stream.Frames, synced(mode))
		must(t, err)
		if got := fmt.Sprint(grid.PTS, grid.picks); got != want {
			t.Errorf("mode %d gave the slots and frames %s, not %s", mode, got, want)
		}
	}
}

func TestAnOpenGroupNeedsTheKeyframeBefore(t *testing.T) {
	// The second keyframe is shown at 200, after two frames that are decoded later than it.
	stream := streamOf(t, 3, 0, 40, 80, 200, 120, 160, 240, 280, 320)
	for frame, want := range map[int]int{2: 0, 3: 0, 4: 0, 5: 3, 6: 6} {
		if got := stream.Cut(frame, frame+1).From; got != want {
			t.Errorf("frame %d is decoded from packet %d, not %d", frame, got, want)
		}
	}
}

func TestUnusableStreamsAreRefused(t *testing.T) {
	at := func(times ...int64) (packets []Packet) {
		for _, at := range times {
			packets = append(packets, Packet{PTS: at, DTS: at, Size: 1})
		}
		return packets
	}
	for want, packets := range map[string][]Packet{
		"repeat": at(0, 40, 40), "jump": at(0, 40, 20_000), "no time": at(0, NoPTS),
		"doesn't decode": at(0, 20, 40), "index lists": nil,
	} {
		_, err := NewStream(packets, Decoding{TimeBase: Rational{1, 1000}, Seen: []int64{0, 40}, MaxGap: 10 * time.Second})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, not %q", err, want)
		}
	}
}

func TestAGridHasALimit(t *testing.T) {
	stream := streamOf(t, 1, 0, 1<<40)
	if _, err := stream.Grid(stream.Frames, synced(CFR)); err == nil {
		t.Error("years were filled with frames")
	}
}

// Whatever the steps and the cuts, a piece's table puts the right frames on the right ticks.
func TestPiecesTileTheGrid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		times := []int64{0}
		for _, gap := range rapid.SliceOfN(rapid.Int64Range(1, 150), 3, 60).Draw(t, "gaps") {
			times = append(times, times[len(times)-1]+gap)
		}
		stream := streamOf(t, rapid.IntRange(1, 20).Draw(t, "gop"), times...)
		clip := stream.Frames
		var err error
		if rapid.Bool().Draw(t, "fields") {
			clip, err = clip.Neighbours(1, 1).Subdivide(2).Fields()
			must(t, err)
		}
		if rapid.Bool().Draw(t, "resample") {
			clip, err = clip.FPS(Rational{rapid.Int64Range(25, 60).Draw(t, "rate"), 1})
			must(t, err)
		}
		mode := rapid.SampledFrom([]Mode{CFR, VSCFR, VFR}).Draw(t, "mode")
		grid, err := stream.Grid(clip, synced(mode))
		must(t, err)
		from := rapid.IntRange(0, grid.Len()-1).Draw(t, "from")
		to := rapid.IntRange(from+1, grid.Len()).Draw(t, "to")
		piece := grid.Piece(from, to)

		var slots []int64
		var shown []int32
		n := 0
		tickOf := func(n int) int64 {
			after, _ := slices.BinarySearchFunc(piece.Table, n+1, func(r Run, n int) int { return r.First - n })
			return piece.Table[after-1].Base + piece.Table[after-1].Step*int64(n)
		}
		repeatUntil := func(tick int64) {
			for mode.Fills() && len(slots) > 0 && slots[len(slots)-1]+1 < grid.PTS[from]+tick {
				slots, shown = append(slots, slots[len(slots)-1]+1), append(shown, shown[len(shown)-1])
			}
		}
		for frame, at := range clip.Times {
			if seconds := clip.TimeBase.Seconds(at); seconds >= piece.KeepFrom && seconds < piece.KeepUntil {
				if tick := tickOf(n); tick != Dropped {
					repeatUntil(tick)
					slots, shown = append(slots, grid.PTS[from]+tick), append(shown, int32(frame))
				}
				n++
			}
		}
		repeatUntil(tickOf(n))
		if !slices.Equal(slots, grid.PTS[from:to]) || !slices.Equal(shown, grid.picks[from:to]) {
			t.Fatalf("the piece shows %v at %v, not %v at %v", shown, slots, grid.picks[from:to], grid.PTS[from:to])
		}
		if piece.Cut.Earliest > piece.Start || slices.ContainsFunc(slices.Concat(piece.Head.Planned, piece.Head.Sample, piece.Tail.Planned), func(at int64) bool {
			return at >= piece.End || at < piece.Cut.Earliest || at > piece.Cut.Latest
		}) {
			t.Fatalf("the piece lacks frames that it needs: %+v", piece)
		}
		if to < grid.Len() && (len(piece.Tail.Planned) == 0 || !slices.Equal(grid.Piece(to, grid.Len()).Head.Planned, piece.Tail.Planned)) {
			t.Fatal("neighbours don't share their seam")
		}
	})
}

func TestNeighboursShareAFrameThatIsNotFlat(t *testing.T) {
	var packets []Packet
	for i := range int64(100) {
		packets = append(packets, Packet{PTS: 40 * i, Duration: 40, Size: 900, Key: i%25 == 0})
		if i >= 45 && i < 60 {
			packets[i].Size = 12
		}
	}
	stream, err := NewStream(packets, Decoding{TimeBase: Rational{1, 1000}, Rate: Rational{25, 1}, Seen: []int64{0}, FlatSize: 200})
	must(t, err)
	grid, err := stream.Grid(stream.Frames, synced(CFR))
	must(t, err)
	for cut, want := range map[int][]int64{25: {1000}, 47: {1880, 1000}, 52: {2080, 2400}} {
		if piece := grid.Piece(0, cut); !slices.Equal(piece.Tail.Planned, want) || piece.Cut.Latest < slices.Max(want) {
			t.Errorf("a cut at %d gives %+v", cut, piece)
		}
	}
}

func TestTablesStayShort(t *testing.T) {
	var times []int64
	for i := range int64(20_000) {
		times = append(times, 200*i+40*(i*i%3))
	}
	stream := streamOf(t, 50, times...)
	grid, err := stream.Grid(stream.Frames, synced(VFR))
	must(t, err)
	most := grid.MaxPiece()
	if runs := len(grid.Piece(7, 7+most).Table); most < maxRuns || runs > maxRuns+3 {
		t.Errorf("a piece of %d frames has %d runs", most, runs)
	}
	if most := evenGrid(t, 20_000).MaxPiece(); most != 0 {
		t.Errorf("an even grid limits pieces to %d frames", most)
	}
}

func TestCutsPreferScenesAndThenKeyframes(t *testing.T) {
	var packets []Packet
	for i := range int64(400) {
		packets = append(packets, Packet{PTS: 40 * i, Duration: 40, Size: 9, Key: i == 0 || i == 100 || i%100 == 30 && i > 100})
	}
	stream, err := NewStream(packets, Decoding{TimeBase: Rational{1, 1000}, Rate: Rational{25, 1}, Seen: []int64{0}})
	must(t, err)
	grid, err := stream.Grid(stream.Frames, synced(CFR))
	must(t, err)
	snap := grid.Snapper()
	if got := []int{snap(105, 30), snap(105, 10), snap(180, 10), snap(3, 10)}; !slices.Equal(got, []int{130, 100, 180, 3}) {
		t.Errorf("the cuts are at %v", got)
	}
}

func TestRescaleIsExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		part := rapid.Int64Range(1, 1<<31-1)
		n, from, to := rapid.Int64Range(0, 1<<50).Draw(t, "n"), Rational{part.Draw(t, "a"), part.Draw(t, "b")}, Rational{part.Draw(t, "c"), part.Draw(t, "d")}
		exact := new(big.Rat).Mul(big.NewRat(n, 1), big.NewRat(from.Num*to.Den, from.Den*to.Num))
		exact.Add(exact, big.NewRat(1, 2))
		if want := new(big.Int).Quo(exact.Num(), exact.Denom()); want.IsInt64() && (Rescale(n, from, to) != want.Int64() || Rescale(-n, from, to) != -want.Int64()) {
			t.Fatalf("got %d, not %s", Rescale(n, from, to), want)
		}
	})
}

func indexText(frames int) []byte {
	var text bytes.Buffer
	text.WriteString(`{"packets": [`)
	for i := range frames {
		fmt.Fprintf(&text, `{"stream_index": 0, "pts": %d, "dts": %d, "duration": 40, "size": "999", "flags": "K_"},`, 40*i, 40*i)
	}
	text.WriteString(`{"stream_index": 1, "size": "7", "flags": "_D"}], "format": {"nb_streams": 2}}`)
	return text.Bytes()
}

func TestReadProbe(t *testing.T) {
	index, err := ReadProbe(bytes.NewReader(indexText(2)))
	must(t, err)
	if index.Packets[0][1] != (Packet{40, 40, 0, 40, 999, true, false}) || index.Packets[1][0] != (Packet{NoPTS, NoPTS, 0, 0, 7, false, true}) ||
		index.Format.Streams != 2 {
		t.Errorf("got %+v", index)
	}
	if _, err := ReadProbe(bytes.NewReader(indexText(2)[:150])); err == nil {
		t.Error("half an index was accepted")
	}
}

// BenchmarkTwoHours plans a film of two hours at 60 frames a second.
func BenchmarkTwoHours(b *testing.B) {
	text := indexText(432_000)
	b.ReportAllocs()
	for b.Loop() {
		index, err := ReadProbe(bytes.NewReader(text))
		must(b, err)
		stream, err := NewStream(index.Packets[0], Decoding{TimeBase: Rational{1, 1000}, Rate: Rational{25, 1}, Seen: []int64{0}})
		must(b, err)
		_, err = stream.Grid(stream.Frames, synced(CFR))
		must(b, err)
	}
}

func TestCheckOutput(t *testing.T) {
	for want, times := range map[string][]int64{"": {7, 87, 47}, "2 frames": {0, 40}, "frame 1": {0, 43, 80}} {
		var packets []Packet
		for _, at := range times {
			packets = append(packets, Packet{PTS: at})
		}
		if err := evenGrid(t, 3).CheckOutput(packets, Rational{1, 1000}); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%v gave %v, not %q", times, err, want)
		}
	}
}
