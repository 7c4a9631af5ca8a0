package ffmpeg_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"zing/gridlet"
)

// stopped runs a piece, and leaves a share of its file as a donor would have sent it while it ran.
func stopped(t *testing.T, job gridlet.Job, span gridlet.Span, share float64) gridlet.Result {
	t.Helper()
	result := runPiece(t, job, span)
	path := filepath.Join(result.Dir, "piece.mkv")
	info, err := os.Stat(path)
	must(t, err)
	must(t, os.Truncate(path, int64(share*float64(info.Size()))))
	return result
}

func TestAStoppedPieceGoesOnElsewhere(t *testing.T) {
	for name, c := range map[string]struct {
		options string
		elapsed time.Duration
		// every is what the number of salvaged units must be a multiple of.
		every int
	}{
		"at a keyframe":     {"-qp 0 -preset veryfast -x264-params keyint=20:min-keyint=20:scenecut=1", time.Second, 20},
		"with no keyframe":  {"-c:v libx265 -preset ultrafast -x265-params lossless=1:log-level=0", time.Hour, 1},
		"in fixed groups":   {"-qp 0 -preset veryfast -g 12 -sc_threshold 0 -vf yadif=1,fps=40", time.Hour, 1},
		"of a lone encoder": {"-c:v ffv1", time.Second, 12},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, command := t.TempDir(), "ffmpeg -i in.mp4 "+c.options
			shell(t, dir, clip+command+" plain.mkv")
			job, err := planned(t, dir, command+" ours.mkv")
			must(t, err)
			must(t, job.(gridlet.Starter).Start(t.Context()))
			all := gridlet.Span{To: job.Outline().Units}
			partial := stopped(t, job, all, 0.6)
			partial.Elapsed = c.elapsed
			units, start, err := job.(gridlet.Salvager).Salvage(t.Context(), all, partial)
			if err != nil || units < all.To/3 || units > all.To*2/3 || units%c.every != 0 {
				t.Fatalf("%d of %d units were kept: %v", units, all.To, err)
			}
			rest := gridlet.Span{From: units, To: all.To}
			for span, result := range map[gridlet.Span]gridlet.Result{{To: units}: start, rest: runPiece(t, job, rest)} {
				must(t, job.Check(t.Context(), span, result))
				must(t, job.Merge(t.Context(), span, result))
			}
			_, err = job.Finish(t.Context())
			must(t, err)
			if !slices.Equal(describe(t, dir, "plain.mkv", false), describe(t, dir, "ours.mkv", false)) {
				t.Error("the output differs from the plain command's")
			}
		})
	}
}

func TestAPiecesFileOnlyGrows(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	shell(t, dir, clip)
	job, err := planned(t, dir, "ffmpeg -i in.mp4 -preset ultrafast out.mkv")
	must(t, err)
	segment, err := os.ReadFile(filepath.Join(runPiece(t, job, gridlet.Span{To: 30}).Dir, "piece.mkv"))
	must(t, err)
	const segmentOfUnknownSize = "\x18\x53\x80\x67\x01\xff\xff\xff\xff\xff\xff\xff"
	if !bytes.Contains(segment[:100], []byte(segmentOfUnknownSize)) {
		t.Error("ffmpeg went back to fill in its size")
	}
}

func TestNothingUncheckedIsSalvaged(t *testing.T) {
	t.Parallel()
	dir, all := t.TempDir(), gridlet.Span{To: 90}
	shell(t, dir, clip)
	job, err := planned(t, dir, "ffmpeg -i in.mp4 -preset ultrafast -g 10 out.mkv")
	must(t, err)
	saying := func(pattern, text string) gridlet.Result {
		result := stopped(t, job, all, 0.6)
		result.Stderr.Inline = regexp.MustCompile(pattern).ReplaceAll(result.Stderr.Inline, []byte(text))
		return result
	}
	for name, partial := range map[string]gridlet.Result{
		"no file": {Dir: t.TempDir()}, "a torn header": stopped(t, job, all, 0.001),
		"no log": saying(`(?s).*`, ""), "flat frames": saying(`stdev:\[[^\]]*`, "stdev:[0.0 0.0 0.0"),
	} {
		if units, _, err := job.(gridlet.Salvager).Salvage(t.Context(), all, partial); units != 0 || err != nil {
			t.Errorf("%s gave %d units, %v", name, units, err)
		}
	}

	units, start, err := job.(gridlet.Salvager).Salvage(t.Context(), all, saying(`\bchecksum:\w+`, "checksum:00000000"))
	must(t, err)
	rest := gridlet.Span{From: units, To: all.To}
	must(t, job.(gridlet.Starter).Start(t.Context()))
	must(t, job.Merge(t.Context(), gridlet.Span{To: units}, start))
	if err = job.Merge(t.Context(), rest, runPiece(t, job, rest)); err == nil {
		_, err = job.Finish(t.Context())
	}
	if err == nil {
		t.Error("a salvaged start that decoded other pictures was joined")
	}
}
