package timed

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strconv"

	"zing/descriptors/expression"
	"zing/formats/timeline"
	"zing/gridlet"
)

// maxClaims bounds what is remembered of one piece's messages.
const maxClaims = 256

// Check implements gridlet.Job: the piece has the span's frames at their times, and was made as the others were.
func (j *Job) Check(_ context.Context, span gridlet.Span, result gridlet.Result) error {
	said, err := j.readMessages(result)
	if err != nil {
		return err
	}
	return j.withReel(finished{span: j.framesOf(span), folder: result.Dir}, func(reel *timeline.Reel) error {
		j.mu.Lock()
		defer j.mu.Unlock()
		for subject, claim := range said.claims {
			if earlier, ok := j.agreed[subject]; ok && earlier != claim {
				return fmt.Errorf("for %.80q it used %.80q, where other pieces used %.80q", subject, claim, earlier)
			}
		}
		if j.codec != nil && !bytes.Equal(j.codec, reel.Codec) {
			return timeline.ErrMixed
		}
		j.codec = reel.Codec
		maps.Copy(j.agreed, said.claims)
		return nil
	})
}

// Same implements gridlet.Comparer.
func (j *Job) Same(ctx context.Context, _ gridlet.Span, a, b gridlet.Result) (bool, error) {
	likeness := j.Timeline.Piece.Likeness
	folder, err := os.MkdirTemp(j.Site.Scratch, "compare")
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(folder)
	figures, least := 0, math.Inf(1)
	err = pipe(func(w io.Writer) error {
		return j.run(ctx, likeness.Run, expression.Scope{"a": "a.mkv", "b": "b.mkv"}, gridlet.Run{Dir: folder, Stdout: w},
			gridlet.Shared{Name: "a.mkv", Path: filepath.Join(a.Dir, reelName)}, gridlet.Shared{Name: "b.mkv", Path: filepath.Join(b.Dir, reelName)})
	}, func(r io.Reader) error {
		lines := bufio.NewScanner(r)
		for lines.Scan() {
			if match := likeness.Figure.Compiled().FindStringSubmatch(lines.Text()); match != nil {
				figure, err := strconv.ParseFloat(match[len(match)-1], 64)
				if err != nil {
					return err
				}
				figures, least = figures+1, min(least, figure)
			}
		}
		return lines.Err()
	})
	return err == nil && figures > 0 && least >= likeness.Least, err
}

func (j *Job) withReel(piece finished, use func(*timeline.Reel) error) error {
	file, err := os.OpenInRoot(piece.folder, reelName)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	reel, err := j.grid.ReadReel(file, info.Size(), piece.span.From, piece.span.To)
	if err != nil {
		return err
	}
	return use(reel)
}

// messages is what a piece says of itself on standard error.
type messages struct {
	// seams are the checksums of the source frames that it has in common with the pieces before and after it.
	seams  [2]string
	claims map[string]string
}

func (j *Job) readMessages(result gridlet.Result) (said messages, err error) {
	stderr, err := result.Stderr.Open()
	if err != nil {
		return said, err
	}
	defer stderr.Close()
	said.claims = map[string]string{}
	piece, lines := j.Timeline.Piece, bufio.NewScanner(stderr)
	choices := map[string][]string{}
	for lines.Buffer(nil, maxLine); lines.Scan(); {
		if err := j.hold(choices, lines.Bytes()); err != nil {
			return said, err
		}
		if match := piece.Seam.Compiled().FindSubmatch(lines.Bytes()); match != nil {
			said.seams[1] = string(match[len(match)-1])
			said.seams[0] = cmp.Or(said.seams[0], said.seams[1])
		}
		for _, pattern := range piece.Agree {
			if match := pattern.Compiled().FindSubmatch(lines.Bytes()); match != nil && len(said.claims) < maxClaims {
				said.claims[string(match[1])] = string(match[2])
			}
		}
	}
	if lines.Err() == nil && said.seams[0] == "" {
		return said, errors.New("it didn't decode its first frame")
	}
	return said, lines.Err()
}
