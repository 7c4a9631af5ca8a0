// Package ffmpeg is the driver that splits a transcode by ranges of its output's frames.
//
// Planning probes the input and, beside that, tries the plain command on its first frames.
// Each piece is sent its own packets and told which frames to encode. The finished segments are
// spliced, in order, into one run of ffmpeg that copies them and does all else as the plain command would.
//
// Where no index tells what the frames will be, a frame server makes them on the submitter, and pieces only encode.
package ffmpeg

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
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
// An input or output that is no file loses its role, and is left to Plan.
func (Driver) Normalize(line cmdline.Line) {
	formats := map[int]string{}
	for i, arg := range line.Args {
		if arg.Name == "-f" {
			formats[arg.File] = arg.Value()
		}
		if arg.Key == keyInput && (formats[arg.File] == "lavfi" || strings.HasPrefix(arg.Value(), concatProtocol)) ||
			arg.Key == keyTarget && isDiscarded(formats[arg.File], arg.Value()) {
			line.Args[i].Option = &descriptors.Option{Names: arg.Option.Names, Values: []descriptors.Regex{".*"}, Only: descriptors.OnlyUser}
		} else if arg.Option.Role != "" && len(arg.Values) > 0 {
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
	if err != nil || c.output.options.last(named("-vn")) != nil || !isRegular(c.inputs[0].Path) {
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

// Plan cuts the source if it can, since donors then decode and filter too, and are sent far less.
func (Driver) Plan(ctx context.Context, request driver.Request) (gridlet.Job, error) {
	tables, err := readTables(request.Split)
	if err != nil {
		return nil, err
	}
	c, err := readCommand(request)
	if err == nil {
		err = c.findFiles(tools{request.Site})
	}
	if err != nil {
		return nil, err
	}
	if last := c.outputs[len(c.outputs)-1]; last.Name == "" {
		muxer := last.options.last(named("-f")).text()
		// Without -y, ffmpeg asks before it replaces /dev/null.
		if c.pass() != "1" || muxer != "null" && c.global.last(keyed("replace")) == nil {
			return nil, fmt.Errorf("%s keeps no video, so it splits only in a first pass, with -y", last.typed)
		}
		c.output.Name = "discarded"
	}
	// Indexing a whole film would take longer than making a thumbnail of it.
	if limit := c.video().last(keyed(keyFrames)); limit != nil && atoi(limit.value) < 2*leastIntraFrames {
		return nil, fmt.Errorf("%s leaves too few frames to share", limit.name)
	}
	hasPasses := c.pass() != ""
	job, err := planCuts(ctx, request, c, tables)
	if _, final := errors.AsType[finalError](err); err == nil || final || errors.Is(err, driver.ErrFails) || hasPasses || ctx.Err() != nil {
		return job, err
	}
	return planServed(ctx, request, c, tables)
}

// finalError is a reason to run whole that a frame server wouldn't overcome.
type finalError struct{ error }

// planCuts works out every frame of the output.
func planCuts(ctx context.Context, request driver.Request, c *command, tables *tables) (_ gridlet.Job, err error) {
	if err := c.checkCuttable(tables); err != nil {
		return nil, err
	}
	t := &transcode{tools: tools{request.Site}, command: c}
	j := &job{transcode: t, argv: request.Argv, env: request.Env}
	j.life, j.stop = context.WithCancel(context.WithoutCancel(ctx))
	if c.pass() != "1" {
		j.joiner, err = newJoiner(t, request)
	}
	if err == nil {
		err = t.plan(ctx, request, tables)
	}
	if err != nil {
		return nil, errors.Join(err, j.Close())
	}
	if j.describe(request.Outline); j.joiner == nil {
		return newFirstPassJob(j, request.Stage)
	}
	return j, nil
}

// checkCuttable refuses what the model of ffmpeg's timestamps doesn't know.
func (c *command) checkCuttable(tables *tables) error {
	first, playlist := c.inputs[0], c.output.written.playlist
	given := func(name string) string { return c.output.options.last(named(name)).text() }
	switch {
	case len(c.outputs) > 1:
		return errors.New("there are several outputs")
	case matches(`(?i)\.(mpd|mxf)$`, c.output.typed):
		return errors.New("the output's format is written only from served frames")
	case first.images != nil && first.start != nil:
		return errors.New("-ss comes before a sequence of images")
	case playlist && (given("-hls_playlist_type") == "" && given("-hls_list_size") != "0" || given("-hls_segment_type") == "fmp4" || isPattern(c.output.typed)),
		playlist && (len(c.output.written.folders) > 1 || given("-hls_base_url")+given("-master_pl_name") != "" || strings.Contains(given("-hls_flags"), "file")):
		return errors.New("the playlist doesn't lead to all its MPEG-TS segments")
	}
	for n, input := range c.inputs {
		if input.images == nil && !slices.Equal(input.parts, []gridlet.Shared{input.Shared}) || input.images != nil && n > 0 {
			return fmt.Errorf("%q is not a plain file", input.typed)
		}
		if o := input.options.last(func(o option) bool {
			return !keyed(keyInput, keyExcerpt, "probing", "sequence", "muxer")(o) && o.name != "-accurate_seek" && (o.key != keyMuxFlags || strings.Contains(o.value, "bitexact"))
		}); o != nil {
			return fmt.Errorf("%s comes before an input", o.name)
		}
	}
	for _, o := range c.output.options {
		if o.isUnmodelled() || matches(`^:\d`, o.specifier) && !keyed(keyCodec, keyLabels)(o) {
			return fmt.Errorf("%s is not known to be safe in pieces", o.words[0])
		}
		if o.key == keyFilters {
			if err := tables.vetGraph(o.value, tables.local...); err != nil {
				return err
			}
		}
	}
	return nil
}

// transcode is all that planning finds out. It doesn't change afterwards.
type transcode struct {
	track
	tools   tools
	command *command
	filters *filters
	// userGraph is their graph, as it goes into a piece's.
	userGraph string
	trial     *trial
	source    *source
	// target is the output's format.
	target *format
	sync   av.FrameSync
	grid   *av.Grid
	// fonts is nil unless text is drawn, and earlier unless the command is a second pass.
	earlier *earlierPass
	fonts   *fonts
}

// plan asks first what needs no process.
func (t *transcode) plan(ctx context.Context, request driver.Request, tables *tables) (err error) {
	if t.filters, err = readFilters(ctx, t.command, tables, t.tools); err != nil {
		return err
	}
	if t.earlier, err = findEarlierPass(t.command, t.tools); err != nil {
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
	if err := t.chooseEncoder(tables); err != nil {
		return finalError{err}
	}
	if t.encoder.pass != 1 {
		if t.target, err = outputFormat(t.trial, t.command); err != nil {
			return err
		}
	}
	if probing.Wait(); errSource != nil {
		return errSource
	}
	if err := t.source.open(ctx, request.Library, t.command, t.trial); err != nil {
		return fmt.Errorf("%s can't be cut: %w", filepath.Base(t.source.file.Path), err)
	}
	return t.layOut(ctx)
}

func (t *transcode) chooseEncoder(tables *tables) (err error) {
	c, trial := t.command, t.trial
	if t.encoder, err = newEncoder(trial.mappings[trial.place].encoder, c.video(), tables); err != nil {
		return err
	}
	if t.encoder.pass > 0 && (t.encoder.family != guessEncoder(c).family || trial.place != 0) {
		return errors.New("-pass splits only if -c:v names the encoder, and the video is the first stream")
	}
	t.x264Level, t.timecode = trial.x264Level, c.output.options.last(named("-timecode")).text()
	var errKeyframes error
	t.keyframes, errKeyframes = newKeyframes(t.encoder, trial.muxer, c.output.options)
	return together(errKeyframes, t.controlRate(float64(trial.picture.width*trial.picture.height)/trial.timeBase.Float()))
}

// together is errors.Join in one line, so that the user hears of all that is in the way at once.
func together(errs ...error) (all error) {
	for _, err := range errs {
		switch {
		case all == nil:
			all = err
		case err != nil && !strings.Contains(all.Error(), err.Error()):
			all = fmt.Errorf("%w; and %w", all, err)
		}
	}
	return all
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
		return finalError{errors.New("-ss after the input makes ffmpeg decode all that it skips; put it before -i")}
	}
	// Where the other streams then end depends on how far the encoder lags.
	if t.sync.Limit == t.grid.Len() && len(t.trial.mappings) > 1 {
		return errors.New("-frames ends the other streams at a time that no index tells")
	}
	if t.earlier != nil {
		err := t.earlier.read(t)
		if t.firstPass = t.earlier.x264; err != nil {
			return err
		} else if t.firstPass != nil {
			t.keyframes.starts, t.keyframes.atForced = t.firstPass.Keyframes, false
		}
	}
	if t.userGraph, err = t.filters.embedded(t.trial, t.command.isComplex()); err != nil {
		return err
	}
	t.keyframes.gop, t.disposition = min(t.keyframes.gop, t.grid.Len()), t.sourceDisposition()
	t.keyframes.follow(t.grid)
	t.fonts, err = findFonts(ctx, t, decoded)
	return err
}

// frameSeconds is the time that one core takes to encode a frame, and to decode one.
func (t *transcode) frameSeconds() (encode, decode float64) {
	pixels := float64(t.trial.picture.width * t.trial.picture.height)
	return pixels * t.encoder.pixelSeconds(), pixels * decodePixelSeconds
}

// sideFiles are what the plain command reads besides its inputs.
func (t *transcode) sideFiles() []gridlet.Shared {
	files := slices.Clone(t.filters.files)
	if t.earlier != nil {
		files = append(files, t.earlier.files...)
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
