// Package av models ffmpeg's timestamps. From a probe's packets alone it works out which frames
// a command will write and when, and which packets each piece of it needs.
//
// A Stream decodes to a Clip. Filters make further Clips from it, and a FrameSync
// puts the last of them on the output's Grid, whose frames are the units of the job.
package av

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"time"
)

// Rational is an exact positive fraction: a time base or a frame rate.
type Rational struct{ Num, Den int64 }

var (
	nanosecond  = Rational{1, int64(time.Second)}
	microsecond = Rational{1, int64(time.Second / time.Microsecond)}
)

// ParseRational reads "30000/1001", "12.5" or "25".
func ParseRational(text string) (Rational, error) {
	if r, ok := new(big.Rat).SetString(text); ok && r.Sign() > 0 && r.Num().BitLen() < 32 && r.Denom().BitLen() < 32 {
		return Rational{r.Num().Int64(), r.Denom().Int64()}, nil
	}
	return Rational{}, fmt.Errorf("%.40q is not a rate or a time base", text)
}

func (r Rational) String() string { return fmt.Sprintf("%d/%d", r.Num, r.Den) }

// Inverse turns a rate into a time base, and back.
func (r Rational) Inverse() Rational { return Rational{r.Den, r.Num} }

// Float is r's nearest floating-point number.
func (r Rational) Float() float64 { return float64(r.Num) / float64(r.Den) }

// Rescale is av_rescale_q: it converts n from one time base to another. Halves round away from zero.
func Rescale(n int64, from, to Rational) int64 {
	if n < 0 {
		return -Rescale(-max(n, -math.MaxInt64), from, to)
	}
	divisor := uint64(from.Den * to.Num)
	high, low := bits.Mul64(uint64(n), uint64(from.Num*to.Den))
	low, carry := bits.Add64(low, divisor/2, 0)
	if high += carry; high >= divisor {
		return math.MaxInt64
	}
	quotient, _ := bits.Div64(high, low, divisor)
	return int64(min(quotient, math.MaxInt64))
}

// Ticks is the whole number of ticks of this length that is nearest to d.
func (r Rational) Ticks(d time.Duration) int64 { return Rescale(int64(d), nanosecond, r) }

// Seconds is how long n ticks of this length take.
func (r Rational) Seconds(n int64) float64 { return float64(n) * r.Float() }
