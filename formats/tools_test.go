package formats_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"zing/formats"
)

const ffmpeg = "ffmpeg -v error -nostdin -threads 1 "

// cutInThree also checks that there were three places to start.
func (b *bench) cutInThree(path string) []string {
	file := b.open(path)
	pieces := b.cut(file, file.Cuts(3))
	if len(pieces) != 3 {
		b.t.Fatalf("%d pieces", len(pieces))
	}
	return pieces
}

func TestFFmpegDecodesPiecesAsTheWhole(t *testing.T) {
	const picture, sound = "-f lavfi -i testsrc2=s=66x50:r=10:d=1.5 ", "-f lavfi -i sine=r=8000:d=1.5 "
	for _, c := range []struct{ format, make, decode string }{
		{"avi", picture + sound + "-c:v mpeg4 -g 4 -c:a pcm_s16le -f avi", "-f rawvideo"},
		{"avi", sound + picture + "-map 0 -map 1 -c:v mjpeg -c:a pcm_u8 -f avi", "-f s16le"},
		{"wav", sound + "-ac 3 -c:a pcm_s24le -f wav", "-f s32le"},
		{"wav", sound + "-c:a pcm_f32le -seekable 0 -f wav", "-f f32le"},
		{"y4m", picture + "-vf scale=33:25 -f yuv4mpegpipe", "-f rawvideo"},
		{"y4m", picture + "-pix_fmt yuv422p10le -strict -1 -f yuv4mpegpipe", "-f rawvideo"},
	} {
		t.Run(c.format, func(t *testing.T) {
			t.Parallel()
			b := newBench(t, shipped(t, c.format))
			decode := func(path string) []byte {
				return tool(t, ffmpeg+"-i", slices.Concat([]string{path}, strings.Fields(c.decode+" -"))...)
			}
			source := b.newPath()
			tool(t, ffmpeg+c.make, source)
			want, pieces := decode(source), b.cutInThree(source)
			equalBytes(t, slices.Concat(decode(pieces[0]), decode(pieces[1]), decode(pieces[2])), want)
			equalBytes(t, decode(b.merge(pieces)), want)
		})
	}
}

func TestImageMagickStacksStripsIntoTheWhole(t *testing.T) {
	b := newBench(t, shipped(t, "pnm"))
	for _, kind := range []string{"pbm", "pgm", "ppm"} {
		source := b.newPath()
		tool(t, "convert rose: -set comment cut -depth 16", kind+":"+source)
		pieces := b.cutInThree(source)
		equalBytes(t, tool(t, "convert", append(pieces, "-append", "rgb:-")...), tool(t, "convert", source, "rgb:-"))
		equalBytes(t, b.load(b.merge(pieces)), b.load(source))
	}
}

func TestXZReadsMergedPiecesAsOneStream(t *testing.T) {
	b := newBench(t, shipped(t, "xz"))
	text := tool(t, "seq 40000")
	compress := func(options string, data []byte) string { return b.save(tool(t, "xz -0c "+options, b.save(data))) }
	merged := b.merge([]string{compress("-T1", text[:1001]), compress("-T1", nil), compress("-T2 --block-size=1000", text[1001:])}, 2, 0, 1)
	equalBytes(t, tool(t, "xz -dc --single-stream", merged), text)
	equalBytes(t, tool(t, "xz -dc", b.cutInThree(merged)...), text)

	_, err := b.tryMerge([]string{merged, compress("--check=sha256", text[:9])})
	wantError(t, err, "its checkType is 10, but the first piece's is 4")
	one := b.load(merged)
	wantError(t, formats.Check(t.Context(), b.format, b.save(bytes.Repeat(one, 2))), "several files joined")
	one[len(one)-13] ^= 1
	must(t, os.WriteFile(merged, one, 0o600))
	wantError(t, formats.Check(t.Context(), b.format, merged), "indexCRC is")
}
