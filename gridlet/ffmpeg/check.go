package ffmpeg

import (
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
	"sync"

	"zing/descriptors/expression"
	"zing/gridlet"
	"zing/gridlet/ffmpeg/av"
	"zing/gridlet/ffmpeg/container"
)

// leastSSIM is how alike each frame of two right results is, though other processors and thread counts give other bytes.
const leastSSIM = 0.85

// encoderVersions each have two groups: an encoder, and its version.
var encoderVersions = []expression.Regex{
	`(264) - core (\d+ \S+)`,
	`(HEVC encoder|SVT-AV1 Encoder Lib) (?:version )?(\S+)`,
	`^\[(libvpx-vp9|libaom-av1) @ \w+\] (v?\d\S*)$`,
}

// encoded is the result of a piece, with what its log says.
type encoded struct {
	frames gridlet.Span
	dir    string
	// seams are the checksums of the source frames that it has in common with the pieces before and after it.
	seams    [2]string
	versions map[string]string
}

func (t *transcode) readResult(frames gridlet.Span, result gridlet.Result) (*encoded, error) {
	stderr, err := result.Stderr.Open()
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	piece, fonts := &encoded{frames: frames, dir: result.Dir, versions: map[string]string{}}, choices{}
	err = eachLine(stderr, func(line string) error {
		if m := groups(` checksum:([0-9A-F]{8})`, line); m != nil {
			piece.seams = [2]string{cmp.Or(piece.seams[0], m[1]), m[1]}
		}
		for _, pattern := range encoderVersions {
			if m := groups(pattern, line); m != nil {
				piece.versions[m[1]] = m[2]
			}
		}
		if t.fonts == nil {
			return nil
		}
		return t.fonts.hold(fonts, line)
	})
	if err == nil && piece.seams[0] == "" {
		return nil, errors.New("it didn't decode its first frame")
	}
	return piece, err
}

// withSegment opens the piece's file, which must have exactly its frames, each at its time.
func (e *encoded) withSegment(grid *av.Grid, use func(*container.Segment) error) error {
	file, err := os.OpenInRoot(e.dir, segmentName)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	segment, err := container.ReadSegment(file, info.Size(), grid.PTS[e.frames.From:e.frames.To], grid.TimeBase)
	if err != nil {
		return err
	}
	return use(segment)
}

// checker holds every piece to the first that passed.
type checker struct {
	mutex    sync.Mutex
	codec    []byte
	versions map[string]string
}

func (c *checker) check(piece *encoded, grid *av.Grid) error {
	return piece.withSegment(grid, func(segment *container.Segment) error {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if c.codec == nil {
			c.codec, c.versions = segment.Codec, map[string]string{}
		}
		for encoder, version := range piece.versions {
			if earlier, ok := c.versions[encoder]; ok && earlier != version {
				return fmt.Errorf("for %.80q it used %.80q, where other pieces used %.80q", encoder, version, earlier)
			}
		}
		if !bytes.Equal(c.codec, segment.Codec) {
			return container.ErrMixed
		}
		maps.Copy(c.versions, piece.versions)
		return nil
	})
}

// lookAlike compares the segments in two folders by their least alike frame.
func lookAlike(ctx context.Context, t tools, a, b string) (bool, error) {
	argv := []string{"ffmpeg", "-nostdin", "-nostats", "-i", "a.mkv", "-i", "b.mkv", "-lavfi", "ssim=stats_file=-", "-f", "null", "-"}
	files := []gridlet.Shared{{Name: "a.mkv", Path: filepath.Join(a, segmentName)}, {Name: "b.mkv", Path: filepath.Join(b, segmentName)}}
	least := math.Inf(1)
	err := t.inFolder(func(dir string) error {
		return pipe(func(w io.Writer) error {
			return t.run(ctx, gridlet.Run{Argv: argv, Dir: dir, Stdout: w}, files...)
		}, func(r io.Reader) error {
			return eachLine(r, func(line string) error {
				m := groups(`All:([\d.]+)`, line)
				if m == nil {
					return nil
				}
				ssim, err := strconv.ParseFloat(m[1], 64)
				least = min(least, ssim)
				return err
			})
		})
	})
	return err == nil && least >= leastSSIM && !math.IsInf(least, 1), err
}
