package x264

import (
	"bytes"
	"fmt"
	"math"
	"testing"
)

// The shares of a log's parts add up to the whole, and each part is a log of its own frames.
func FuzzStats(f *testing.F) {
	log := []byte("#options: 64x48 intra_refresh=0 rc=abr mbtree=1 bitrate=70\n")
	for i, kind := range "IPbIP" {
		log = fmt.Appendf(log, "in:%d out:%d type:%c dur:2 q:23.50 aq:20.1 tex:900 mv:80 misc:40 imb:12 ref:;\n", i, i, kind)
	}
	f.Add(log, uint8(5))
	f.Fuzz(func(t *testing.T, text []byte, frames uint8) {
		stats, err := ReadStats(bytes.NewReader(text), int64(len(text)), int(frames))
		if err != nil || stats.Spend(1000) != nil {
			if bytes.Equal(text, log) && frames == 5 {
				t.Fatalf("a sound log was refused: %v", err)
			}
			return
		}
		last, end := stats.Keyframes[len(stats.Keyframes)-1], int(frames)
		if sum := stats.Bits(0, last) + stats.Bits(last, end); math.Abs(sum-1000) > 1 {
			t.Errorf("the shares add up to %f", sum)
		}
		var part bytes.Buffer
		if err := stats.WriteLog(&part, last, end); err != nil || bytes.Count(part.Bytes(), []byte("\n")) != 1+end-last {
			t.Errorf("the last %d frames have the log %q, %v", end-last, part.Bytes(), err)
		}
	})
}
