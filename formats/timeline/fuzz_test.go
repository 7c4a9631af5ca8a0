package timeline

import (
	"bytes"
	"math"
	"regexp"
	"strings"
	"testing"
)

// An index tells of any file that a user has. Whatever gives a grid must give pieces whose packets exist.
func FuzzIndex(f *testing.F) {
	f.Add(`{"packets":[{"pts":0,"dts":-40,"duration":40,"size":"9","flags":"K"},{"pts":80,"dts":0,"flags":"_"},{"pts":40,"dts":40},{"pts":120,"dts":80,"flags":"K"}]}`, "30", uint8(0))
	f.Add(`{"packets":[{"dts":0,"flags":"K"},{"dts":40,"flags":"D"},{"dts":90}],"format":{}}`, "25/2", uint8(13))
	f.Fuzz(func(t *testing.T, text, rateText string, choice uint8) {
		index, err := ReadIndex(strings.NewReader(text))
		rate, errRate := ParseRatio(rateText)
		if err != nil || errRate != nil || len(index.Packets[0]) == 0 {
			return
		}
		packets := index.Packets[0]
		stream, err := NewStream(packets, Playback{Tick: Ratio{1, 1000}, Rate: Ratio{25, 1}, Delay: int(choice >> 4 & 1), Seen: []int64{packets[0].time()}})
		if err != nil {
			return
		}
		clip := stream.Frames
		if choice&4 != 0 {
			clip, err = clip.Neighbours(1, 1).Subdivide(2).Fields()
		}
		if err == nil && choice&8 != 0 {
			clip, err = clip.Resample(rate)
		}
		if err != nil {
			return
		}
		grid, err := stream.Grid(clip, paced([]Mode{Constant, ConstantFromFirst, Variable, Nearest}[choice&3]))
		if err != nil {
			return
		}
		middle := grid.Snapper()(grid.Len()/2, grid.Len()/4)
		for _, span := range [][2]int{{0, max(middle, 1)}, {middle, grid.Len()}} {
			if cut := grid.Piece(span[0], span[1]).Cut; cut.From < 0 || cut.From >= cut.To || cut.To > len(packets) {
				t.Fatalf("the frames %v are cut as %+v", span, cut)
			}
		}
	})
}

// The shares of a log's parts add up to the whole, and each part is a log of its own frames.
func FuzzBudget(f *testing.F) {
	f.Add([]byte("#\n0 K\n2 -\n1 -\n3 K\n4 -\n"), uint8(5))
	form := LogForm{
		Header: regexp.MustCompile(`^#`), Line: regexp.MustCompile(`^(?P<number>-?\d+) (.)`), Powers: []float64{1},
		Read: func(match []string) (LogEntry, error) {
			return LogEntry{Key: match[2] == "K", Weights: []float64{float64(match[2][0]) + 1}}, nil
		},
	}
	f.Fuzz(func(t *testing.T, log []byte, frames uint8) {
		budget, err := ReadBudget(bytes.NewReader(log), int64(len(log)), form, int(frames))
		if err != nil || budget.Spend(1000) != nil {
			return
		}
		last, end := budget.Starts[len(budget.Starts)-1], int(frames)
		if sum := budget.Bits(0, last) + budget.Bits(last, end); math.Abs(sum-1000) > 1 {
			t.Errorf("the shares add up to %f", sum)
		}
		var part bytes.Buffer
		must(t, budget.WriteLog(&part, last, end))
		if lines := bytes.Count(part.Bytes(), []byte("\n")); lines != 1+end-last {
			t.Errorf("the last %d frames have the log %q", end-last, part.Bytes())
		}
	})
}
