// Package ffmpeg is the driver that splits a transcode by ranges of its output's frames.
//
// Planning probes the input and, beside that, tries the plain command on its first frames.
// Each piece is sent its own packets and told which frames to encode. The finished segments are
// spliced, in order, into one run of ffmpeg that copies them and does all else as the plain command would.
package ffmpeg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/driver"
	"zing/gridlet/ffmpeg/av"
	"zing/gridlet/plan/cmdline"
)

// Name is what a descriptor calls this driver.
const Name = "ffmpeg"

// Driver implements driver.Driver.
type Driver struct{}

// Normalize drops the file: protocol, which programs put before a name so that it can't be taken for another.
func (Driver) Normalize(line cmdline.Line) {
	for _, arg := range line.Args {
		if arg.Option.Role != "" && len(arg.Values) > 0 {
			arg.Values[0] = strings.TrimPrefix(arg.Values[0], "file:")
		}
	}
}

// Vet holds filter graphs to the tables, unless the descriptor gives the option a pattern of its own.
func (Driver) Vet(split *descriptors.Split, line cmdline.Line) error {
	tables, err := readTables(split)
	if err != nil {
		return err
	}
	for _, arg := range line.Args {
		if arg.Key == keyFilters && (len(arg.Option.Values) == 0 || arg.Option.Values[0] == ".*") {
			if err := tables.vetGraph(arg.Value()); err != nil {
				return fmt.Errorf("in %s, %w", arg.Name, err)
			}
		}
	}
	return nil
}

// Seconds has no trial to go by, and guesses the encoder from the command. An unknown one counts as quick.
func (Driver) Seconds(ctx context.Context, request driver.Request) (float64, error) {
	c, err := readCommand(request)
	if err != nil || c.output.options.last(named("-vn")) != nil {
		return 0, err
	}
	input := c.inputs[0]
	probe, err := tools{request.Site}.probe(ctx, input.Shared, "-select_streams", "V:0", "-show_entries", "stream=width,height,avg_frame_rate:format=duration")
	if err != nil || len(probe.Streams) == 0 {
		return 0, err
	}
	video, seconds := probe.Streams[0], probe.Format.Duration-orZero(input.start).Seconds()
	for _, length := range []optionalTime{input.length, c.output.length} {
		if length != nil {
			seconds = min(seconds, length.Seconds())
		}
	}
	var frames float64
	if rate, err := av.ParseRational(video.AverageRate); err == nil {
		frames = max(seconds*rate.Float(), 0)
	}
	if limit, ok := c.output.options.last(named("-frames", "-vframes")).integer(); ok {
		frames = min(frames, float64(limit))
	}
	return frames * float64(video.Width*video.Height) * guessEncoder(c).pixelSeconds(), nil
}

// Plan works out every frame of the output.
func (Driver) Plan(ctx context.Context, request driver.Request) (_ gridlet.Job, err error) {
	t := &transcode{tools: tools{request.Site}}
	j := &job{transcode: t, argv: request.Argv, env: request.Env}
	j.life, j.stop = context.WithCancel(context.WithoutCancel(ctx))
	if t.command, err = readCommand(request); err == nil {
		err = t.command.findFiles()
	}
	if err == nil {
		j.joiner, err = newJoiner(t, request)
	}
	if err == nil {
		err = t.plan(ctx, request)
	}
	if err != nil {
		return nil, errors.Join(err, j.Close())
	}
	j.describe(request.Outline)
	return j, nil
}

// transcode is all that planning finds out. It doesn't change afterwards.
type transcode struct {
	tools   tools
	command *command
	filters *filters
	// userGraph is their graph, as it goes into a piece's.
	userGraph string
	trial     *trial
	encoder   encoder
	source    *source
	// target is the output's format.
	target *format
	sync   av.FrameSync
	grid   *av.Grid
	// fonts is nil unless text is drawn, and firstPass unless the command is a second pass.
	fonts     *fonts
	firstPass *firstPass
	keyframes keyframes
	// vbv is nil unless the command limits a buffer. It alone changes, as pieces are merged.
	vbv *vbv
}

// plan asks first what needs no process.
func (t *transcode) plan(ctx context.Context, request driver.Request) error {
	tables, err := readTables(request.Split)
	if err != nil {
		return err
	}
	// Indexing a whole film would take longer than making a thumbnail of it.
	if limit := t.command.video().last(keyed(keyFrames)); limit != nil && atoi(limit.value) < 2*leastIntraFrames {
		return fmt.Errorf("%s leaves too few frames to share", limit.name)
	}
	// The user hears of both at once.
	errRate := checkRateControl(t.command)
	if t.filters, err = readFilters(ctx, t.command, tables, t.tools); errRate != nil && err != nil {
		return fmt.Errorf("%w, and %w", err, errRate)
	} else if err := cmp.Or(errRate, err); err != nil {
		return err
	}
	if t.firstPass, err = findFirstPass(t.command, t.tools); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	var probing sync.WaitGroup
	defer probing.Wait()
	defer cancel()
	var errSource error
	probing.Go(func() { t.source, errSource = probeSource(ctx, t.tools, t.command.inputs[0]) })
	if t.trial, err = runTrial(ctx, t); err != nil {
		return err
	}
	if t.encoder, err = chooseEncoder(t.command, t.trial, tables); err != nil {
		return err
	}
	if t.vbv, err = newVBV(t.encoder); err != nil {
		return err
	}
	if t.target, err = outputFormat(t.trial, t.command); err != nil {
		return err
	}
	if probing.Wait(); errSource != nil {
		return errSource
	}
	if err := t.source.open(ctx, request.Library, t.command, t.trial); err != nil {
		return fmt.Errorf("%s can't be cut: %w", filepath.Base(t.source.file.Path), err)
	}
	return t.layOut(ctx)
}

// layOut follows the source's frames through the filters and the frame sync.
func (t *transcode) layOut(ctx context.Context) error {
	input := t.command.inputs[0]
	excerpt := av.Excerpt{Duration: input.length}
	if input.start != nil {
		// The seek has made its time zero.
		excerpt.Start = new(time.Duration)
	}
	decoded := t.source.stream.Frames.Trim(excerpt)
	filtered, err := t.filters.apply(decoded)
	if err == nil {
		t.sync = t.frameSync(filtered)
		t.grid, err = t.source.stream.Grid(filtered, t.sync)
	}
	if err != nil {
		return fmt.Errorf("the output can't be made in pieces: %w", err)
	}
	// The first piece decodes alone what -ss skips, which the plain command does on all cores.
	if encode, decode := t.frameSeconds(); decode*float64(t.grid.Skipped()) > max(2, encode*float64(t.grid.Len())/8) {
		return errors.New("-ss after the input makes ffmpeg decode all that it skips; put it before -i")
	}
	if t.firstPass != nil {
		if err := t.firstPass.shareBits(t.grid); err != nil {
			return err
		}
	}
	if t.userGraph, err = t.filters.embedded(t.trial, t.command.isComplex()); err != nil {
		return err
	}
	if t.keyframes, err = t.placeKeyframes(); err != nil {
		return err
	}
	t.fonts, err = findFonts(ctx, t, decoded)
	return err
}

// frameSeconds is the time that one core takes to encode a frame, and to decode one.
func (t *transcode) frameSeconds() (encode, decode float64) {
	pixels := float64(t.trial.picture.width * t.trial.picture.height)
	return pixels * t.encoder.pixelSeconds(), pixels * decodePixelSeconds
}

// files are all that the plain command reads.
func (t *transcode) files() []gridlet.Shared {
	files := append(t.command.inputFiles(), t.filters.files...)
	if t.firstPass != nil {
		files = append(files, t.firstPass.files...)
	}
	return files
}

func (t *transcode) close() (err error) {
	if t.source != nil {
		err = t.source.close()
	}
	if t.firstPass != nil {
		err = errors.Join(err, t.firstPass.close())
	}
	return err
}
