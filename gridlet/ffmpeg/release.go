package ffmpeg

import (
	"errors"
	"slices"
)

// release is how one release of ffmpeg differs from others, as far as pieces must imitate or allow for it.
type release struct {
	name string
	// lavf is the version of libavformat that it came with, as 1000 × major + minor.
	lavf int

	// rateMeansCFR: -r on an output makes its frame rate constant, whatever the format.
	rateMeansCFR bool
	// countsMuxedFrames: progress counts frames as they leave the encoder, not as they enter its look-ahead.
	countsMuxedFrames bool
	// namesDecoders: -debug_ts tells the frames of one input from those of another.
	namesDecoders bool
	// queuesStreams: -shortest and -frames end all streams at one time (sync_queue.c), however far an encoder lags.
	queuesStreams bool
	// keepsDurations: frames carry their exact durations through the filters, and a time on a tick isn't nudged.
	keepsDurations bool
	// roundsQueuedAudio: copied audio is exact to the sample even where it has waited for the video's encoder.
	roundsQueuedAudio bool
	// movIsVFR: MP4 and MOV get a variable frame rate by default.
	movIsVFR bool
	// stretchesLastFrame: the decoder distrusts a last frame of one tick (video_duration_estimate).
	stretchesLastFrame bool
	// setptsStrips: setpts drops the frames' durations or the frame rate, in ways that vary by patch release.
	setptsStrips bool
	// threaded: every stage has its own thread (ffmpeg_sched.c). The same release logs timestamp
	// discontinuities as warnings, and gives bitstream filters the time base of their input.
	threaded bool
}

// releases has a row for each release that changed something. Later ones behave as the last.
var releases = []release{
	{name: "5.1", lavf: 59027},
	{name: "6.0", lavf: 60000, rateMeansCFR: true, countsMuxedFrames: true, namesDecoders: true, queuesStreams: true},
	{
		name: "6.1", lavf: 60016, rateMeansCFR: true, countsMuxedFrames: true, namesDecoders: true, queuesStreams: true, keepsDurations: true,
		roundsQueuedAudio: true,
	},
	{
		name: "7.0", lavf: 61000, rateMeansCFR: true, countsMuxedFrames: true, namesDecoders: true, queuesStreams: true, keepsDurations: true,
		roundsQueuedAudio: true, movIsVFR: true, stretchesLastFrame: true, setptsStrips: true, threaded: true,
	},
	{
		name: "8.1", lavf: 62012, rateMeansCFR: true, countsMuxedFrames: true, namesDecoders: true, queuesStreams: true, keepsDurations: true,
		roundsQueuedAudio: true, movIsVFR: true, stretchesLastFrame: true, threaded: true,
	},
}

func releaseOf(lavf int) (release, error) {
	for _, r := range slices.Backward(releases) {
		if lavf >= r.lavf {
			return r, nil
		}
	}
	return release{}, errors.New("ffmpeg splits from version " + releases[0].name + " on")
}

// isConstant reports whether a muxer gets a constant frame rate by default.
func (r release) isConstant(muxer string) bool {
	return !muxers[muxer].variable && (muxer != "mp4" && muxer != "mov" || !r.movIsVFR)
}
