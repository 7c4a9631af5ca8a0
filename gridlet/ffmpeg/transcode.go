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

	"zing/gridlet"
	"zing/gridlet/driver"
	"zing/gridlet/ffmpeg/av"
)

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
	if err == nil && !request.Share {
		err = t.steering.checkWorth(t.grid.Len())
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
	case isServedOnly(c.output.typed):
		return errors.New("the output's format is written only from served frames")
	case first.images != nil && first.start != nil:
		return errors.New("-ss comes before a sequence of images")
	case playlist && (given("-hls_playlist_type") == "" && given("-hls_list_size") != "0" || given("-hls_segment_type") == "fmp4" || isPattern(c.output.typed)),
		playlist && (len(c.output.written.folders) > 1 || given("-hls_base_url")+given("-master_pl_name") != "" || matches(`file|endlist|discont`, given("-hls_flags"))):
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
	} else if t.keyframes.scout != nil {
		return errors.New("only the encoder can tell where its keyframes go; add -g and turn its scene cuts off")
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
	if t.encoder.pass == 1 && t.encoder.family == familyX265 && sizeOf([]gridlet.Shared{{Path: filepath.Join(trial.dir, t.encoder.pieceLog())}}) == 0 {
		return errors.New("this ffmpeg doesn't tell libx265 of -pass; use -x265-params pass=1")
	}
	if t.encoder.pass > 0 && (t.encoder.family != guessEncoder(c).family || trial.place != 0) {
		return errors.New("-pass splits only if -c:v names the encoder, and the video is the first stream")
	}
	t.x264Level, t.timecode = trial.x264Level, c.output.options.last(named("-timecode")).text()
	var errKeyframes error
	t.keyframes, errKeyframes = newKeyframes(t.encoder, trial.muxer, trial.shape, c.output.options)
	if t.saturation = newSaturation(t.encoder, trial.outputPixels, trial.timeBase.Float()); t.saturation != nil {
		return errKeyframes
	}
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
	// Where the other streams then end depends on how far the encoder lags. From release 6 on, they end with the video even if that is shorter.
	if (t.sync.Limit == t.grid.Len() || t.sync.Limit > 0 && t.trial.release.queuesStreams) && len(t.trial.mappings) > 1 {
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
