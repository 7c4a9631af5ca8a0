package av

import (
	"strings"
	"testing"
)

// An index tells of any file that a user has. Whatever gives a grid must give pieces whose packets exist.
func FuzzProbe(f *testing.F) {
	f.Add(`{"packets":[{"pts":0,"dts":-40,"duration":40,"size":"9","flags":"K"},{"pts":80,"dts":0,"flags":"_"},{"pts":40,"dts":40},{"pts":120,"dts":80,"flags":"K"}]}`, "30", uint8(0))
	f.Add(`{"packets":[{"dts":0,"flags":"K"},{"dts":40,"flags":"D"},{"dts":90}],"format":{}}`, "25/2", uint8(13))
	f.Fuzz(func(t *testing.T, text, rateText string, choice uint8) {
		index, err := ReadProbe(strings.NewReader(text))
		rate, errRate := ParseRational(rateText)
		if err != nil || errRate != nil || len(index.Packets[0]) == 0 {
			return
		}
		packets := index.Packets[0]
		stream, err := NewStream(packets, Decoding{TimeBase: Rational{1, 1000}, Rate: Rational{25, 1}, Delay: int(choice >> 4 & 1), Seen: []int64{packets[0].time()}})
		if err != nil {
			return
		}
		clip := stream.Frames
		if choice&4 != 0 {
			clip, err = clip.Neighbours(1, 1).Subdivide(2).Fields()
		}
		if err == nil && choice&8 != 0 {
			clip, err = clip.FPS(rate)
		}
		if err != nil {
			return
		}
		grid, err := stream.Grid(clip, synced([]Mode{CFR, VSCFR, VFR, Passthrough}[choice&3]))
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
