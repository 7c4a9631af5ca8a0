package ffmpeg

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"zing/gridlet"
)

// Whatever the scenes, the encoder's true slope and the pieces in flight, the bitrate is met and few pieces are made again.
// A job whose last scenes are far from all before them may be left to the plain command.
func TestSteeringMeetsTheBitrate(t *testing.T) {
	const length, bitrate, runs = 250, 1e6, 200
	e := encoder{family: familyX264, options: commandOf(t, "-i a -b:v 1M b").video()}
	var needed, made, failed int
	for seed := range uint64(runs) {
		random := rand.New(rand.NewPCG(seed, 0))
		pieces, slots, slope, scale := 4+random.IntN(30), 1+random.IntN(4), 0.1+0.05*random.Float64(), 2e7*math.Exp(random.NormFloat64()/2)
		complexity := make([]float64, pieces)
		for n := range complexity {
			complexity[n] = 10 * scale * math.Exp(0.3*random.NormFloat64())
		}
		s, _ := newSteering(e, 1e7)
		s.expect(portion{gridlet.Span{To: pieces * length}, float64(10 * pieces), float64(10 * pieces)})
		encode := func(n int) outcome {
			level := s.level()
			return outcome{portion: portion{gridlet.Span{From: n * length, To: (n + 1) * length}, 10, 10}, level: level, bits: complexity[n] * math.Exp(-slope*level)}
		}
		err := s.calibrate(t.Context(), []portion{encode(0).portion}, 1, func(context.Context, gridlet.Span) (float64, []int64, error) {
			sample := encode(pieces / 2)
			return sample.level, []int64{0, int64(sample.bits / 16)}, nil
		})
		var running []outcome
		var spent float64
		for waiting := 0; err == nil && (waiting < pieces || len(running) > 0); running = running[1:] {
			for ; waiting < pieces && len(running) < slots; waiting++ {
				running = append(running, encode(waiting))
			}
			made++
			if err = s.admit(running[0], func() error { return nil }); err == nil {
				spent += running[0].bits
			} else if errors.As(err, new(*gridlet.Void)) {
				running, err = append(running, encode(running[0].frames.From/length)), nil
			}
		}
		if needed += pieces; err != nil {
			t.Logf("seed %d, %d pieces on %d slots: %v", seed, pieces, slots, err)
			failed++
		} else if off := spent/(bitrate*10*float64(pieces)) - 1; math.Abs(off) > bitrateTolerance {
			t.Errorf("seed %d misses by %+.1f%%", seed, 100*off)
		}
	}
	if t.Logf("%d pieces for %d, and %d of %d jobs failed", made, needed, failed, runs); 50*failed > runs || 10*made > 11*needed {
		t.Error("that is too many")
	}
}
