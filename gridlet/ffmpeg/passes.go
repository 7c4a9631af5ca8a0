package ffmpeg

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"zing/gridlet"
	"zing/gridlet/ffmpeg/vpx"
	"zing/gridlet/ffmpeg/x264"
)

const (
	defaultPassLog = "ffmpeg2pass"
	// logSuffix follows the name that -passlogfile gives, for the first stream, and treeSuffix follows that for x264.
	logSuffix, treeSuffix = "-0.log", ".mbtree"
)

// pass is the number that -pass or x265's own parameter gives, or empty.
func (c *command) pass() string {
	if m := groups(`(?:^|:)pass=(\d)`, c.video().last(named("-x265-params")).text()); m != nil {
		return m[1]
	}
	return c.output.options.last(keyed(keyPasses)).text()
}

// passLog is the first pass's log, as typed.
func (c *command) passLog() string {
	params := c.video().last(named("-x265-params")).text()
	if m := groups(`(?:^|:)stats=([^:]+)`, params); m != nil {
		return m[1]
	} else if matches(`(^|:)pass=`, params) {
		return "x265_2pass.log"
	}
	return cmp.Or(c.global.last(keyed(keyPassLog)).text(), defaultPassLog) + logSuffix
}

// isDiscarded tells the output of a first pass that is of no use.
func isDiscarded(muxer, name string) bool {
	return muxer == "null" || muxer != "" && (name == "/dev/null" || name == "NUL" && runtime.GOOS == "windows")
}

// earlierPass is what a second pass reads.
type earlierPass struct {
	// files are what the trial needs of it.
	files []gridlet.Shared
	// At most one of these is set, by the encoder. Weights sums up the frames' complexity, for a steering.
	x264    *firstPass
	vpx     *vpx.Stats
	weights []float64
}

// findEarlierPass returns nil unless the command is a second pass. It takes x265's passes out of the command,
// since pieces at one quality serve as well as its log, which can't be cut.
func findEarlierPass(c *command, t tools) (*earlierPass, error) {
	family := guessEncoder(c).family
	switch pass := c.pass(); {
	case pass == "":
		return nil, nil
	case pass == "1" && !isDiscarded(c.output.options.last(named("-f")).text(), c.output.typed):
		return nil, errors.New("a first pass splits only if it writes no video; end it with -f null -")
	case pass == "1" && (family == familyX264 || family == familyVP9):
		return nil, nil
	case pass != "2" || family == "" || family == familySVTAV1 || family == familyAOM:
		return nil, errors.New("only both passes of libx264 and libvpx-vp9 split, and the second of libx265")
	}
	p := &earlierPass{}
	for _, suffix := range append([]string{""}, when(family == familyX264, treeSuffix)...) {
		path := t.absolute(c.passLog() + suffix)
		if !isRegular(path) {
			return nil, fmt.Errorf("the first pass left no %s", filepath.Base(path))
		}
		p.files = append(p.files, gridlet.Shared{Name: defaultPassLog + logSuffix + suffix, Path: path})
	}
	if family == familyX265 {
		c.output.options = c.output.options.without(keyed(keyPasses))
		for i, o := range c.output.options {
			if o.name == "-x265-params" {
				o.value = cmp.Or(trimmed(`(^|:)(pass|stats|(no-)?slow-firstpass)(=[^:]*)?`, o.value), "info=0")
				c.output.options[i].value, c.output.options[i].words = o.value, []string{o.words[0], o.value}
			}
		}
	}
	return p, nil
}

// read holds the log to the video's frames.
func (p *earlierPass) read(t *transcode) (err error) {
	if t.encoder.family == familyX264 {
		p.x264, err = readFirstPass(p.files, t.encoder, t.grid)
		return err
	}
	log, size, err := openSized(p.files[0].Path)
	if err != nil {
		return err
	}
	defer log.Close()
	if t.encoder.family != familyX265 {
		p.vpx, err = vpx.Read(log, t.grid.Len())
	} else if size > 0 {
		// Older releases don't tell x265 of -pass, and leave an empty log.
		p.weights, err = x264.Weights(log, t.grid.Len())
	}
	if err != nil {
		return fmt.Errorf("the first pass can't be cut: %w", err)
	}
	return nil
}

// inputs are a piece's parts of it.
func (p *earlierPass) inputs(frames gridlet.Span) []gridlet.Input {
	switch {
	case p.x264 != nil:
		return p.x264.inputs(frames)
	case p.vpx != nil:
		return []gridlet.Input{{Name: p.files[0].Name, Write: p.vpx.Slice(frames.From, frames.To).Write}}
	}
	return nil
}

// readIn reads a file of a result.
func readIn(dir, name string, read func(io.Reader) error) error {
	file, err := os.OpenInRoot(dir, name)
	if err != nil {
		return err
	}
	defer file.Close()
	return read(file)
}
