package ffmpeg

import "slices"

// roundingOutput comes before the join's own outputs, if it is needed to give copied audio the plain command's times.
//
// ffmpeg makes those exact to the sample. But before release 6.1, it leaves them in the input's ticks if a packet has had
// to wait for the video's encoder, which in the join none does. A stream that is copied twice keeps them too, as
// av_rescale_delta then always finds it a packet ahead. End is a time by which the other outputs are over, or 0.
func (l *verboseLog) roundingOutput(r release, end float64) (args []string) {
	if r.roundsQueuedAudio || !l.audioWaited {
		return nil
	}
	for output := range len(l.outputs) {
		for _, m := range l.outputs[output] {
			if input, _ := m.source.split(); m.encoder == "" && l.kinds[m.source] == "Audio" && matches(`^(matroska|flv|asf)`, l.demuxers[input]) {
				args = append(args, "-map", string(m.source))
			}
		}
	}
	if args == nil {
		return nil
	}
	return slices.Concat(args, []string{"-c", "copy"}, when(end > 0, "-t", seconds(end)), nullFile)
}
