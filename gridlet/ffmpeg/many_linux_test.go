package ffmpeg_test

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"zing/gridlet"
)

// It isn't parallel, since the limit holds for the whole process.
func TestTwoThousandPiecesMergeWithFewOpenFiles(t *testing.T) {
	const pieces, openFiles = 2000, 64
	dir := t.TempDir()
	shell(t, dir, "ffmpeg -v error -f lavfi -i color=s=16x16:d=80 -preset ultrafast -qp 0 in.mp4")
	job, err := planned(t, dir, "ffmpeg -i in.mp4 -c:v ffv1 out.mkv")
	must(t, err)
	// All frames are alike, so one result can stand for each piece.
	result := runPiece(t, job, gridlet.Span{To: 1})

	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: openFiles, Max: limit.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()

	must(t, job.(gridlet.Starter).Start(t.Context()))
	shown := regexp.MustCompile(`eq\(pts,(\d+)\)`)
	// The first piece comes last, so that all the others wait for it.
	for n := pieces; n > 0; n-- {
		span := gridlet.Span{From: n - 1, To: n}
		piece, err := job.Cut(t.Context(), span, 1)
		must(t, err)
		result.Stderr.Inline = nil
		for _, shared := range shown.FindAllStringSubmatch(strings.Join(piece.Command.Argv, " "), -1) {
			result.Stderr.Inline = fmt.Appendf(result.Stderr.Inline, "n: 0 pts: %s fmt:yuv420p sar:1/1 s:16x16 i:P checksum:00000000\n", shared[1])
		}
		must(t, job.Check(t.Context(), span, result))
		must(t, job.Merge(t.Context(), span, result))
	}
	_, err = job.Finish(t.Context())
	must(t, err)
	if frames := shell(t, dir, "ffmpeg -v error -i out.mkv -f framecrc - | grep -c '^0,'"); frames != "2000\n" {
		t.Errorf("the output has %s frames", frames)
	}
}
