package ffmpeg_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"zing/gridlet"
)

const halfMinute = "ffmpeg -v error -f lavfi -i testsrc2=s=32x32:r=10:d=30 -f lavfi -i sine=d=30:r=32000"

func TestWhatEarlierFramesLeaveIsKept(t *testing.T) {
	// Each line begins before the last one ends, so the rows alternate from the first on.
	const chain = halfMinute + ` -an -s 96x96 -preset ultrafast in.mp4
		for n in $(seq 10 27); do printf '%d\n00:00:%02d,000 --> 00:00:%02d,500\nline %d\n\n' $n $((n*3/2-14)) $((n*3/2-12)) $n; done > s.srt`
	overlapping := losslessly(chain, "-i in.mp4 -vf subtitles=s.srt:force_style=Fontsize=40", "mkv")
	overlapping.cuts = []float64{0.5, 0.55, 0.8}
	for name, c := range map[string]example{
		"audio after a seek":   losslessly(halfMinute+h264+"in.mp4", "-ss 2 -i in.mp4", "mp4"),
		"audio in a broadcast": losslessly(halfMinute+" -c:v libx264 -g 20 -c:a mp2 in.ts", "-i in.ts -ss 1 -t 25", "mkv"),
		"fragmented output":    losslessly(halfMinute+h264+"in.mp4", "-i in.mp4 -movflags frag_keyframe+empty_moov", "mp4"),
		// At this width, only the keyframes of x264 are truly lossless.
		"nearly square pixels":    losslessly("ffmpeg -v error -f lavfi -i testsrc2=s=1920x804:d=0.2 -preset ultrafast in.mp4", "-i in.mp4 -vf scale=-2:480 -g 1", "mp4"),
		"overlapping lines":       overlapping,
		"a dip to black":          losslessly(sources+" -vf \"drawbox=t=fill:enable='between(t,0.6,2)'\""+h264+"in.mp4", "-i in.mp4 -vf yadif -r 25", "mp4"),
		"slices of BGR":           losslessly("ffmpeg -v error -f lavfi -i testsrc2=s=64x48:d=1 %d.bmp", "-i %d.bmp -vf fade=in:d=1 -pix_fmt yuv420p", "mkv"),
		"a seek into an open GOP": losslessly(sources+" -an -c:v libx264 -g 20 -x264-params open-gop=1:bframes=3:b-adapt=0:scenecut=0 in.ts", "-ss 1 -i in.ts", "mp4"),
		"torn Matroska":           losslessly(sources+h264+"all.mkv; head -c 30000 all.mkv > in.mkv", "-i in.mkv -an", "mp4"),
		"MPEG-2 timecodes":        encoded("-c:v mpeg2video -q:v 2 -g 1 -timecode '10:00:58;20' -an", "ts"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.run(t)
		})
	}
}

func TestMPEG4FramesKeepTheirOwnTimes(t *testing.T) {
	t.Parallel()
	const command = "ffmpeg -i in.mp4 -an -c:v mpeg4 -q:v 2 -g 1 -threads 1 "
	dir := t.TempDir()
	shell(t, dir, clip+command+"plain.mp4")
	job, err := planned(t, dir, command+"ours.mp4")
	must(t, err)
	must(t, runInPieces(t, job, []float64{0.5}))
	if sums := strings.Fields(shell(t, dir, "for f in plain ours; do ffmpeg -v error -i $f.mp4 -c copy -f md5 -; done")); sums[0] != sums[1] {
		t.Errorf("the streams differ: %s", sums)
	}
}

func TestLightLevelsStatedOnceAreNotLost(t *testing.T) {
	t.Parallel()
	const prefixSEI, firstParameterSet = 39, 32
	dir := t.TempDir()
	shell(t, dir, `ffmpeg -v error -f lavfi -i testsrc2=s=64x64:d=2 -vf setparams=color_primaries=bt2020:color_trc=smpte2084:colorspace=bt2020nc -pix_fmt yuv420p10le \
		-c:v libx265 -preset ultrafast -x265-params log-level=0:keyint=10:bframes=0:open-gop=1:repeat-headers=1:max-cll=400,100 every.ts
		ffmpeg -v error -i every.ts -c copy every.hevc`)
	stream, err := os.ReadFile(filepath.Join(dir, "every.hevc"))
	must(t, err)
	startCode, begun := []byte{0, 0, 1}, false
	units := slices.DeleteFunc(bytes.Split(stream, startCode), func(unit []byte) bool {
		begun = begun || len(unit) > 2 && unit[0]>>1 < firstParameterSet
		return begun && unit[0]>>1 == prefixSEI
	})
	must(t, os.WriteFile(filepath.Join(dir, "once.hevc"), bytes.Join(units, startCode), 0o600))
	shell(t, dir, "ffmpeg -v error -i once.hevc -c copy -bsf:v setts=ts=N/25/TB once.ts")
	for input, want := range map[string]string{"every.ts": "", "once.ts": "another picture|headers differ"} {
		c := losslessly("cp "+filepath.Join(dir, input)+" .", "-i "+input+" -vf format=gbrpf32le,tonemap=hable,format=yuv420p", "mkv")
		c.whole = want
		c.run(t)
	}
}

func TestTheFirstPieceDecodesWhatIsSkipped(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	shell(t, dir, clip)
	job, err := planned(t, dir, "ffmpeg -i in.mp4 -ss 2 out.mp4")
	must(t, err)
	piece, err := job.Cut(t.Context(), gridlet.Span{To: 1}, 1)
	must(t, err)
	var cut bytes.Buffer
	must(t, piece.Inputs[0].Write(&cut))
	if !bytes.Contains(cut.Bytes(), []byte("x264 - core")) {
		t.Error("it lacks the encoder's note in the first packet")
	}
}

func TestDamageIsToldAtTheUsersLevel(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	shell(t, dir, sources+" -an -c:v mpeg2video -q:v 2 -g 10 a.mkv; ffmpeg -v error -i a.mkv -c copy -bsf 'noise=amount=20*eq(n\\,55)' 'my film.mkv'")
	for level, want := range map[string][]string{"fatal": nil, "error": {"[mpeg2video @ "}, "24": {"[mpeg2video @ ", "corrupt decoded frame"}} {
		job, err := planned(t, dir, "ffmpeg -y -v "+level+" -i 'my film.mkv' -preset ultrafast out.mp4")
		must(t, err)
		must(t, runInPieces(t, job, []float64{0.3}))
		said := shell(t, dir, "touch .stderr; cat .stderr; rm .stderr")
		if slices.ContainsFunc(want, func(text string) bool { return !strings.Contains(said, text) }) || want == nil && said != "" ||
			level == "error" && strings.Contains(said, "corrupt decoded") || strings.Contains(said, "zing-cut") {
			t.Errorf("at -v %s it said %q", level, said)
		}
	}
}

func TestAudioFarFromItsVideoIsNotDelivered(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	shell(t, dir, halfMinute+h264+"in.mp4")
	// With no room to wait for the video, the muxer writes the audio as it comes.
	c := losslessly("cp "+filepath.Join(dir, "in.mp4")+" .", "-i in.mp4 -max_interleave_delta 1 -c:a copy", "mp4")
	c.whole = "its audio is stored"
	c.run(t)
}

// In AVI, the frame that is flushed at the end of a cut takes the time of a B-frame that the cut leaves out.
func TestACutMayFallAnywhereAmongPackedFrames(t *testing.T) {
	t.Parallel()
	example := losslessly("ffmpeg -f lavfi -i testsrc2=s=64x64:d=4 -c:v $(ffmpeg -v error -encoders | grep -om1 libxvid | head -1 | grep . || echo mpeg4) -bf 2 -g 99 -q:v 4 in.avi", "-i in.avi", "mkv")
	for _, frame := range []float64{12, 28, 44, 61, 77, 93} {
		example.cuts = append(example.cuts, (frame+0.5)/100)
	}
	example.run(t)
}
