package ffmpeg

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"zing/gridlet"
	"zing/gridlet/ffmpeg/av"
	"zing/gridlet/ffmpeg/x264"
)

const (
	defaultPassLog = "ffmpeg2pass"
	// bitrateTolerance is the part by which the output may miss the bitrate, or the plain command runs.
	bitrateTolerance = 0.025
)

// firstPass is what an earlier run of libx264 over the whole video left, and the shares of the bits that follow from it.
type firstPass struct {
	*x264.Stats
	// files are its log and its macroblock tree.
	files      []gridlet.Shared
	log, tree  *os.File
	recordSize int64
	// bitrate is what the user asked for, and bits what that comes to for the whole video.
	bitrate, bits float64
}

// findFirstPass returns nil unless the command is a second pass.
func findFirstPass(c *command, t tools) (*firstPass, error) {
	if c.pass() == "" {
		return nil, nil
	}
	p, prefix := &firstPass{}, cmp.Or(c.global.last(keyed(keyPassLog)).text(), defaultPassLog)
	for _, suffix := range []string{"-0.log", "-0.log.mbtree"} {
		path := t.absolute(prefix + suffix)
		if !isRegular(path) {
			return nil, fmt.Errorf("the first pass left no %s", filepath.Base(path))
		}
		p.files = append(p.files, gridlet.Shared{Name: defaultPassLog + suffix, Path: path})
	}
	var err error
	if p.bitrate, err = parseBits(c.video().last(named("-b", "-vb")).text()); err != nil {
		return nil, errors.New("a second pass splits only with -b:v")
	}
	return p, nil
}

// shareBits reads the first pass, and finds the qscale that meets the bitrate.
func (p *firstPass) shareBits(grid *av.Grid) (err error) {
	frames := grid.Len()
	if grid.PTS[frames-1]-grid.PTS[0] != int64(frames-1) {
		return errors.New("a second pass splits only at a constant frame rate")
	}
	var logSize, treeSize int64
	if p.log, logSize, err = openSized(p.files[0].Path); err != nil {
		return err
	}
	if p.tree, treeSize, err = openSized(p.files[1].Path); err != nil {
		return err
	}
	if p.Stats, err = x264.ReadStats(p.log, logSize, frames); err != nil {
		return fmt.Errorf("the first pass can't be cut: %w", err)
	}
	_, records := p.Records(0, frames)
	if records == 0 || treeSize%int64(records) != 0 {
		return errors.New("the two files of the first pass don't belong together")
	}
	p.recordSize, p.bits = treeSize/int64(records), p.bitrate*grid.TimeBase.Seconds(int64(frames))
	if err := p.Spend(p.bits); err != nil {
		return err
	}
	if p.QScale < 1 || p.QScale > 75 {
		return errors.New("the bitrate is near the most or the least that this video can take")
	}
	return nil
}

func (p *firstPass) treeOf(frames gridlet.Span) *io.SectionReader {
	from, to := p.Records(frames.From, frames.To)
	return io.NewSectionReader(p.tree, int64(from)*p.recordSize, int64(to-from)*p.recordSize)
}

// inputs are a piece's parts of the log and the tree.
func (p *firstPass) inputs(frames gridlet.Span) []gridlet.Input {
	return []gridlet.Input{
		{Name: p.files[0].Name, Write: func(w io.Writer) error { return p.WriteLog(w, frames.From, frames.To) }},
		{Name: p.files[1].Name, Write: func(w io.Writer) error {
			_, err := io.Copy(w, p.treeOf(frames))
			return err
		}},
	}
}

// args give a piece its share. The level would otherwise follow each piece's own bitrate.
func (p *firstPass) args(frames gridlet.Span, timeBase av.Rational, level string) []string {
	bitrate := p.Bits(frames.From, frames.To) / timeBase.Seconds(int64(frames.Len()))
	return []string{"-b:v", fmt.Sprintf("%.0fk", max(1, math.Round(bitrate/1000))), "-level:v", level}
}

// checkSize holds the output's packets to the bitrate.
func (p *firstPass) checkSize(packets []av.Packet) error {
	var bits float64
	for _, packet := range packets {
		bits += 8 * float64(packet.Size)
	}
	if off := bits/p.bits - 1; math.Abs(off) > bitrateTolerance {
		return fmt.Errorf("it misses the bitrate by %+.1f%%", 100*off)
	}
	return nil
}

func (p *firstPass) close() (err error) {
	for _, file := range []*os.File{p.log, p.tree} {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}
