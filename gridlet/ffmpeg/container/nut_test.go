package container

import (
	"bytes"
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"
)

// Sound streams give their frames at their times, and no other makes the reader hang or panic.
func FuzzNUT(f *testing.F) {
	if testing.Short() {
		f.Skip("it needs ffmpeg")
	}
	// Frames are small enough to share a syncpoint, and ever further apart.
	const command = "-v error -f lavfi -i testsrc2=s=8x8:d=1.6,setpts=N*N -fps_mode passthrough -pix_fmt gray -c:v rawvideo -f nut -"
	sound, err := exec.CommandContext(f.Context(), "ffmpeg", strings.Fields(command)...).Output()
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sound)
	f.Add(sound[:len(sound)/2])
	f.Fuzz(func(t *testing.T, data []byte) {
		nut, isSound := NewNUT(bytes.NewReader(data)), bytes.Equal(data, sound)
		for n := 0; ; n++ {
			frame, pts, err := nut.Next(nil)
			if err != nil {
				if isSound && (n != 40 || !errors.Is(err, io.EOF)) {
					t.Errorf("after %d frames: %v", n, err)
				}
				return
			}
			if isSound && (len(frame) != 64 || pts*25*nut.TimeBase.Num != int64(n*n)*nut.TimeBase.Den) {
				t.Fatalf("frame %d has %d bytes, at %d of %s", n, len(frame), pts, nut.TimeBase)
			}
		}
	})
}
