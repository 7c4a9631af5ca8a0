package ffmpeg

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"

	"zing/gridlet"
)

const (
	// levelTag begins the name of a tag by which a piece's log tells its quality. Other threads may print between a name and its value.
	levelTag = "zing_level_"
	// sampleFrames is the length of a sample that is encoded to find the first level.
	sampleFrames = 36
	// drift is how far a piece's size may be from what the best level would give it, as a logarithm.
	drift = 0.3
)

// qualityScale is an encoder's constant quality. A higher level gives fewer bits.
type qualityScale struct {
	best, worst float64
	// usual is the level that takes about a tenth of a bit for a pixel, and slope the share of the bits that one level saves.
	usual, slope float64
	// step is the finest change that the encoder takes.
	step float64
}

// The level of familyMPEG is 8 ln(qscale).
var qualityScales = map[family]qualityScale{
	familyX264:   {1, 51, 24, 0.125, 0.01},
	familyX265:   {1, 51, 22, 0.135, 0.01},
	familyVP9:    {1, 63, 32, 0.06, 1},
	familyAOM:    {1, 63, 28, 0.055, 1},
	familySVTAV1: {1, 63, 32, 0.055, 1},
	familyMPEG:   {5.55, 27.47, 14, 0.12, 0.01},
}

// steering meets a bitrate with one constant quality for all pieces, which it corrects as they come back.
// Pieces that each aimed at the bitrate would spend as much on easy scenes as on hard ones, and lose up to 2 dB.
type steering struct {
	bitrate float64
	family  family
	// option is the user's own, for messages.
	option string

	mutex sync.Mutex
	qualityScale
	whole portion
	// samples were encoded to find a first level. Of the pieces, some were accepted and the others are to be made again.
	samples, accepted, refused []outcome
	redone                     map[int]int
}

// portion is some frames of a video. Its weight is its expected share of the bits, in seconds.
// The whole video has no frames while its end is only a guess.
type portion struct {
	frames          gridlet.Span
	seconds, weight float64
}

// outcome is what a portion took at a level.
type outcome struct {
	portion
	level, bits float64
}

// newSteering returns nil unless the encoder is to meet a bitrate.
func newSteering(e encoder, pixelRate float64) (*steering, error) {
	bitrate, option := e.bitrate()
	if bitrate == 0 {
		return nil, nil
	}
	scale, ok := qualityScales[e.family]
	if !ok || e.name == "mjpeg" {
		return nil, fmt.Errorf("%s shares bits out over the whole file; it splits with -q:v in place of a bitrate", e.name)
	}
	// With a bitrate, the -crf of libvpx and libaom is the best quality to use.
	if floor, ok := e.options.last(named("-crf")).integer(); ok {
		scale.best = min(max(scale.best, float64(floor)), scale.worst)
	}
	scale.usual += math.Log(0.1*pixelRate/bitrate) / scale.slope
	return &steering{bitrate: bitrate, family: e.family, option: option, qualityScale: scale, redone: map[int]int{}}, nil
}

func (s *steering) expect(whole portion) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.whole = whole
}

// args come after the user's own.
func (s *steering) args() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	level := s.level()
	args := []string{"-metadata", fmt.Sprintf("%s%.2f=1", levelTag, level)}
	if s.family == familyMPEG {
		return append(args, "-q:v", fmt.Sprintf("%.2f", math.Exp(level/8)))
	}
	return append(args, "-b:v", "0", "-crf", strconv.FormatFloat(level, 'g', 4, 64))
}

// sum adds outcomes up. Their complexity is their bits at level zero.
func (s *steering) sum(outcomes []outcome) (complexity, bits, weight float64) {
	for _, o := range outcomes {
		complexity, bits, weight = complexity+o.bits*math.Exp(s.slope*o.level), bits+o.bits, weight+o.weight
	}
	return complexity, bits, weight
}

// unseen is the complexity of the frames that no piece has shown yet.
func (s *steering) unseen() float64 {
	pieces := slices.Concat(s.accepted, s.refused)
	_, _, seen := s.sum(pieces)
	complexity, _, weight := s.sum(append(pieces, s.samples...))
	return complexity / weight * max(s.whole.weight-seen, 0)
}

// levelFor is the level at which so much complexity takes so many bits.
func (s *steering) levelFor(complexity, bits float64) float64 {
	return math.Log(max(complexity, 1)/max(bits, 1)) / s.slope
}

// level is as near as the bits that are left allow to the one that would have suited the whole video.
func (s *steering) level() float64 {
	level := s.usual
	if len(s.samples)+len(s.accepted)+len(s.refused) > 0 {
		done, spent, _ := s.sum(s.accepted)
		rest, _, _ := s.sum(s.refused)
		rest += s.unseen()
		budget := s.bitrate * s.whole.seconds
		level = min(max(s.levelFor(done+rest, budget), s.levelFor(rest, 1.01*budget-spent)), s.levelFor(rest, 0.99*budget-spent))
	}
	return min(max(math.Round(level/s.step)*s.step, s.best), s.worst)
}

// calibrate finds the first level from samples. Encode gives the level of one, and its packets' sizes.
func (s *steering) calibrate(ctx context.Context, samples []portion, gop int, encode func(context.Context, gridlet.Span) (float64, []int64, error)) error {
	for round := range 2 {
		var outcomes []outcome
		for _, sample := range samples {
			level, sizes, err := encode(ctx, sample.frames)
			if err != nil {
				return fmt.Errorf("a sample for %s failed: %w", s.option, err)
			}
			var later int64
			for _, size := range sizes[1:] {
				later += size
			}
			// A sample's keyframe would serve a whole group of pictures.
			perFrame := float64(sizes[0])/float64(max(gop, len(sizes))) + float64(later)/float64(max(len(sizes)-1, 1))
			outcomes = append(outcomes, outcome{sample, level, 8 * perFrame * float64(len(sizes))})
		}
		s.mutex.Lock()
		s.samples = outcomes
		level := s.level()
		s.mutex.Unlock()
		if near := math.Abs(level-outcomes[0].level)*s.slope < 2*drift; level >= s.worst && s.family != familyMPEG && (near || round > 0) {
			return fmt.Errorf("%s is near the least that this video can take", s.option)
		} else if near {
			break
		}
	}
	return nil
}

// admit takes a piece if its level serves, and then if fits agrees. Otherwise it has the piece made again.
func (s *steering) admit(piece outcome, fits func() error) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.refused = slices.DeleteFunc(s.refused, func(o outcome) bool {
		if apart := piece.level - o.level; o.frames == piece.frames && math.Abs(apart)*s.slope > 0.05 {
			usual := qualityScales[s.family].slope
			s.slope = min(max(math.Log(o.bits/piece.bits)/apart, usual/4), 2*usual)
		}
		return o.frames.From < piece.frames.To && piece.frames.From < o.frames.To
	})
	s.refused = append(s.refused, piece)
	if !s.serves(piece) {
		if s.redone[piece.frames.From]++; s.redone[piece.frames.From] > maxRedone+1 {
			return errors.New("no level of quality meets " + s.option)
		}
		return &gridlet.Void{Why: "another quality suits " + s.option + " better"}
	}
	if err := fits(); err != nil {
		return err
	}
	s.accepted, s.refused = append(s.accepted, piece), s.refused[:len(s.refused)-1]
	return nil
}

// serves judges the last of the refused pieces.
func (s *steering) serves(piece outcome) bool {
	frames := piece.frames.Len()
	for _, o := range s.accepted {
		frames += o.frames.Len()
	}
	_, spent, _ := s.sum(s.accepted)
	budget, ideal := s.bitrate*s.whole.seconds, s.level()
	spent += piece.bits
	if frames == s.whole.frames.Len() {
		// At an end of the scale, the plain command can do no better.
		off := spent/budget - 1
		atBest := !slices.ContainsFunc(append(s.accepted, piece), func(o outcome) bool { return (o.level-s.best)*s.slope > drift })
		return math.Abs(off) <= bitrateTolerance || off < 0 && atBest && piece.level <= s.best || off > 0 && s.family == familyMPEG && piece.level >= s.worst-s.step
	}
	rest, _, _ := s.sum(s.refused[:len(s.refused)-1])
	rest += s.unseen()
	// The rest must be able to make up for it.
	least, most := spent+rest*math.Exp(-s.slope*ideal-drift/2), spent+rest*math.Exp(-s.slope*ideal+drift/2)
	affordable := least <= 1.02*budget && most >= 0.98*budget || s.whole.frames.Len() == 0
	// Uneven levels cost quality by their variance, so a small part may stray further than a large one.
	apart, share := math.Abs(piece.level-ideal)*s.slope, piece.weight/s.whole.weight
	return apart < 0.04 || s.redone[piece.frames.From] >= 2 || affordable && apart <= drift*min(max(math.Sqrt(0.2/share), 1), 1.5)
}
