package vpx

import (
	"bytes"
	"slices"
	"testing"
)

// A log that is cut in two and joined again has the same frames.
func FuzzStats(f *testing.F) {
	var sound bytes.Buffer
	if err := (&Stats{2, []float64{0, 5, 1, 7, 2, 9}}).Write(&sound); err != nil {
		f.Fatal(err)
	}
	f.Add(sound.Bytes(), uint8(3))
	f.Add(sound.Bytes(), uint8(1))
	f.Fuzz(func(t *testing.T, text []byte, count uint8) {
		frames := int(count)
		stats, err := Read(bytes.NewReader(text), frames)
		if bytes.Equal(text, sound.Bytes()) && (err == nil) != (frames == 3) {
			t.Fatalf("a log of 3 frames, read as %d, gave %v", frames, err)
		}
		if err != nil || frames < 2 {
			return
		}
		var joined Stats
		for _, cut := range [][2]int{{0, 1}, {1, frames}} {
			var log bytes.Buffer
			_ = stats.Slice(cut[0], cut[1]).Write(&log)
			if part, err := Read(&log, cut[1]-cut[0]); err != nil || joined.Append(part) != nil {
				t.Fatalf("frames %d can't be read back: %v", cut, err)
			}
		}
		var want, got bytes.Buffer
		if _, _ = stats.Write(&want), joined.Write(&got); !slices.Equal(want.Bytes(), got.Bytes()) {
			t.Error("the joined log differs")
		}
	})
}
