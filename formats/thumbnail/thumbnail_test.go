package thumbnail

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"testing"
)

func TestBandsFillInWhereTheyBelong(t *testing.T) {
	// Only rows 20 to 30 of the file count, and they are white.
	file := image.NewGray(image.Rect(0, 0, 80, 40))
	for i := 20 * 80; i < 30*80; i++ {
		file.Pix[i] = 255
	}
	var encoded bytes.Buffer
	path := filepath.Join(t.TempDir(), "band.png")
	if png.Encode(&encoded, file) != nil || os.WriteFile(path, encoded.Bytes(), 0o600) != nil {
		t.Fatal("can't write the band")
	}

	var s Thumbnail
	if s.Add(Part{Image: "a", Path: "thumbnail.go", Bottom: 1}); s.PNG() != nil {
		t.Error("a file that is no image was shown")
	}
	s.Add(Part{Image: "b", Path: path, Skip: 20, Rows: 10, Top: 0.5, Bottom: 0.75})
	shown, err := png.Decode(bytes.NewReader(s.PNG()))
	if err != nil || shown.Bounds() != image.Rect(0, 0, side, side/2) {
		t.Fatalf("the thumbnail lacks the whole image's shape: %v", err)
	}
	for y, want := range map[int]color.NRGBA{110: {}, 150: {255, 255, 255, 255}, 190: {}} {
		if got := shown.At(5, y); got != want {
			t.Errorf("row %d is %v, want %v", y, got, want)
		}
	}
}
