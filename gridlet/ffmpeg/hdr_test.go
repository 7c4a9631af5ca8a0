package ffmpeg_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// mastered makes an MP4 file whose mastering display and light level are in its boxes, and nowhere in the video itself.
func mastered(t *testing.T) string {
	const boxes = "\x00\x00\x00\x20mdcv\x33\xc2\x86\xc4\x1d\x4c\x0b\xb8\x84\xd0\x3e\x80\x3d\x13\x40\x42\x00\x98\x96\x80\x00\x00\x00\x32" +
		"\x00\x00\x00\x0cclli\x03\xe8\x01\x90"
	path := filepath.Join(t.TempDir(), "hdr.mp4")
	shell(t, filepath.Dir(path), sources+h264+"-an -pix_fmt yuv420p10le -vf setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc hdr.mp4")
	file, err := os.ReadFile(path)
	must(t, err)
	for _, parent := range strings.Fields("moov trak mdia minf stbl stsd avc1") {
		size := file[bytes.LastIndex(file, []byte(parent))-4:]
		binary.BigEndian.PutUint32(size, binary.BigEndian.Uint32(size)+uint32(len(boxes)))
	}
	must(t, os.WriteFile(path, slices.Insert(file, bytes.LastIndex(file, []byte("avcC"))-4, []byte(boxes)...), 0o600))
	return path
}

func TestHDRMetadataOfTheContainerIsKept(t *testing.T) {
	t.Parallel()
	source := mastered(t)
	for from, to := range map[string]string{"mp4": "mkv", "mkv": "mp4"} {
		prepare := "ffmpeg -v error -i " + source + " -c copy in." + from
		if from == "mp4" {
			prepare = "cp " + source + " in.mp4"
		}
		losslessly(prepare+"\nffprobe -v error -show_streams in."+from+" | grep -q max_content=1000", "-i in."+from, to).run(t)
	}
}
