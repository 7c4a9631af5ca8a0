package ffmpeg

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// family is encoders that are cut, tuned and costed alike.
type family string

const (
	familyX264   family = "x264"
	familyX265   family = "x265"
	familySVTAV1 family = "svtav1"
	familyAOM    family = "aom"
	familyVP9    family = "vp9"
	// familyMPEG is those of mpegvideo_enc.c, and familyIntra those whose every frame is a keyframe.
	familyMPEG  family = "mpeg"
	familyIntra family = "intra"
)

// leastIntraFrames is the shortest piece of any encoder.
const leastIntraFrames = 4

var families = []family{familyX264, familyX265, familySVTAV1, familyAOM, familyVP9, familyMPEG, familyIntra}

// x264Presets has each preset's time as a multiple of medium's, and the frames of its look-ahead.
var x264Presets = map[string]struct {
	time      float64
	lookAhead int
}{
	"ultrafast": {0.15, 0}, "superfast": {0.25, 4}, "veryfast": {0.4, 14}, "faster": {0.6, 24}, "fast": {0.8, 34},
	"medium": {1, 44}, "slow": {1.7, 54}, "slower": {3.5, 64}, "veryslow": {7, 68}, "placebo": {25, 76},
}

// encoder is the video's encoder, with the user's options for it.
type encoder struct {
	name       string
	family     family
	options    options
	secondPass bool
}

// guessEncoder goes by the command alone. Its family is empty if that doesn't tell.
func guessEncoder(c *command) encoder {
	e := encoder{options: c.video(), name: c.output.options.last(func(o option) bool {
		return o.name == "-vcodec" || o.key == keyCodec && matches(`^:[vV]`, o.specifier)
	}).text()}
	if e.name == "" {
		byExtension := map[string]string{".webm": "vp9", ".avi": "mpeg4", ".ts": "mpeg2video", ".mts": "mpeg2video", ".m2ts": "mpeg2video", ".flv": "flv", ".png": "png", ".jpg": "mjpeg"}
		e.name = cmp.Or(byExtension[strings.ToLower(filepath.Ext(c.output.typed))], "h264")
	}
	if match := groups(`x264|x265|svtav1|aom|vp9`, strings.NewReplacer("h264", "x264", "hevc", "x265").Replace(e.name)); match != nil {
		e.family = family(match[0])
	}
	return e
}

// checkRateControl refuses what shares bits out over the whole file.
func checkRateControl(c *command) error {
	limits := c.video().only(func(o option) bool { return o.key == keyBitrate && o.value != "0" })
	switch bitrate := limits.last(named("-b", "-vb", "-minrate")); {
	case c.pass() != "" && guessEncoder(c).family != familyX264:
		return errors.New("only a second pass of libx264 splits")
	case c.pass() == "" && bitrate != nil:
		return fmt.Errorf("%s can't be split in one pass; -crf splits, with -maxrate too, and so does the second of two passes of libx264", bitrate.words[0])
	}
	return nil
}

func chooseEncoder(c *command, t *trial, tables *tables) (encoder, error) {
	name := t.mappings[t.place].encoder
	e := encoder{name: name, family: tables.families[name], options: c.video(), secondPass: c.pass() != ""}
	switch {
	case e.family == "":
		return e, fmt.Errorf("the encoder %s is not known to be safe in pieces", name)
	case e.secondPass && (name != "libx264" || t.place != 0):
		return e, errors.New("only a second pass of libx264 splits, with the video as the first stream")
	case e.family == familyMPEG && e.options.last(keyed(keyQuality)) == nil:
		return e, fmt.Errorf("without -q:v, %s shares bits out over the whole file", name)
	}
	return e, nil
}

func (e encoder) preset() *option { return e.options.last(named("-preset", "-cpu-used", "-speed")) }

// pixelSeconds is the time that one core takes to encode a pixel.
func (e encoder) pixelSeconds() float64 {
	named, haste := cmp.Or(x264Presets[e.preset().text()].time, 1), 1.0
	if e.options.last(func(o option) bool { return o.value == "realtime" }) != nil {
		haste = 0.2
	}
	// speedUp is the effect of a numbered preset, each step of which takes this share of the time.
	speedUp := func(share float64, usual, most int) float64 {
		if level, ok := e.preset().integer(); ok && level >= 0 {
			return math.Pow(share, float64(min(level, most)-usual))
		}
		return 1
	}
	switch e.family {
	case familyX264:
		return 35e-9 * named
	case familyX265:
		return 120e-9 * named
	case familySVTAV1:
		return 60e-9 * speedUp(0.65, 9, 13)
	case familyAOM:
		return 3000e-9 * haste * speedUp(0.55, 1, 7)
	case familyVP9:
		return 300e-9 * haste * speedUp(0.7, 1, 5)
	case familyIntra:
		return 25e-9
	}
	return 5e-9
}

// lookAhead is how many frames it takes in before it gives one out.
func (e encoder) lookAhead() int {
	if e.family != familyX264 {
		return map[family]int{familyX265: 25, familySVTAV1: 60, familyAOM: 35, familyVP9: 25}[e.family]
	}
	if preset, ok := x264Presets[e.preset().text()]; ok {
		return preset.lookAhead
	}
	return x264Presets["medium"].lookAhead
}

func (e encoder) isLossless() bool {
	return e.options.last(func(o option) bool {
		return e.family == familyX264 && named("-qp", "-crf")(o) && o.value == "0" || o.name == "-lossless" && o.value == "1" || strings.Contains(o.value, "lossless=1")
	}) != nil
}

// pieceLimits gives the fewest frames of a piece, and the most pieces or 0 for any. A cut costs up to
// a keyframe in size (keyWeight average frames), and some quality while the encoder finds its level again.
func (e encoder) pieceLimits(frames int, keyWeight float64) (least, most int) {
	average := 160
	switch {
	case e.family == familyIntra || e.name == "mjpeg":
		return leastIntraFrames, 0
	case e.secondPass:
		return 250, max(1, frames/750)
	case e.isLossless():
		average = 30
	}
	return 24, max(2, min(frames/average, 1+int(0.03*float64(frames)/keyWeight)))
}

// fixedGOP is the interval of keyframes that must stay where they are, as streaming wants them, or else 1.
func (e encoder) fixedGOP() int {
	said := " " + strings.Join(e.options.words(), " ") + " "
	interval := groups(`.*(?: -g\S* |[ :]keyint=)(\d+)[ :]`, said)
	if interval == nil || !matches(` -sc_threshold\S* 0 |[ :](scenecut=0|no-scenecut(=1)?)[ :]`, said) {
		return 1
	}
	return max(atoi(interval[1]), 1)
}

// args are those for a piece of so many frames. Every piece must get the same codec headers, on any number of threads.
func (e encoder) args(frames, threads int) []string {
	count, params := strconv.Itoa(threads), "-"+string(e.family)+"-params"
	own := map[family]string{familyX264: "stitchable=1", familyX265: "info=0:pools=" + count, familySVTAV1: "lp=" + count}[e.family]
	args := slices.Concat([]string{"-c:v", e.name}, e.options.without(func(o option) bool {
		return keyed(keyFilters, keyFrameRate, keySync, keyThreads, keyKeyframes, keyFrames)(o) || e.secondPass && o.key == keyBitrate || own != "" && o.name == params
	}).words())
	if own != "" {
		given := strings.TrimSuffix(e.options.last(named(params)).text(), ":")
		args = append(args, params, strings.TrimPrefix(given+":"+own, ":"))
	}
	// Unless the user set the interval, a piece that runs a little past it doesn't pay for another keyframe.
	usual := map[family]float64{familyX264: 250, familyX265: 250, familyVP9: 128}[e.family]
	if usual > 0 && e.options.last(func(o option) bool {
		return named("-g", "-pass", "-force_key_frames")(o) || strings.Contains(o.value, "keyint")
	}) == nil {
		gop := math.Ceil(float64(frames) / max(1, math.Round(float64(frames)/usual)))
		args = append(args, "-g", strconv.Itoa(int(max(usual, gop))))
	}
	if e.family == familyMPEG {
		// Each thread makes a slice, and so changes the stream.
		count = "1"
	}
	return append(args, "-threads", count)
}
