package ffmpeg

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"zing/gridlet"
	"zing/gridlet/ffmpeg/av"
	"zing/gridlet/ffmpeg/x264"
)

// bitrateTolerance is the part by which the output may miss the bitrate, or the plain command runs.
const bitrateTolerance = 0.025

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

func readFirstPass(files []gridlet.Shared, e encoder, grid *av.Grid) (*firstPass, error) {
	p := &firstPass{files: files}
	if p.bitrate, _ = e.bitrate(); p.bitrate == 0 {
		return nil, errors.New("a second pass of libx264 splits only with -b:v")
	}
	return p, p.shareBits(grid)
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

// args give a piece its share.
func (p *firstPass) args(frames gridlet.Span, timeBase av.Rational) []string {
	bitrate := p.Bits(frames.From, frames.To) / timeBase.Seconds(int64(frames.Len()))
	return []string{"-b:v", fmt.Sprintf("%.0fk", max(1, math.Round(bitrate/1000)))}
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
