// Package timeline works out, from an index of a stream's packets alone, which frames a
// job will show and when, what each piece of it needs, and how finished pieces are spliced.
//
// A Stream gives a Clip of decoded frames. Steps make further Clips from it, and a Pace
// puts the last of them on the output's Grid, whose frames are the units of the job.
package timeline

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"time"
)

// Ratio is an exact positive fraction: seconds per tick, or frames per second.
type Ratio struct{ Num, Den int64 }

var (
	nanosecond  = Ratio{1, int64(time.Second)}
	microsecond = Ratio{1, int64(time.Second / time.Microsecond)}
)

// ParseRatio reads "30000/1001", "12.5" or "25".
func ParseRatio(text string) (Ratio, error) {
	if r, ok := new(big.Rat).SetString(text); ok && r.Sign() > 0 && r.Num().BitLen() < 32 && r.Denom().BitLen() < 32 {
		return Ratio{r.Num().Int64(), r.Denom().Int64()}, nil
	}
	return Ratio{}, fmt.Errorf("%.40q is not a rate or a time base", text)
}

func (r Ratio) String() string { return fmt.Sprintf("%d/%d", r.Num, r.Den) }

// Inverse turns a rate into a tick, and back.
func (r Ratio) Inverse() Ratio { return Ratio{r.Den, r.Num} }

// Float is r's nearest floating-point number.
func (r Ratio) Float() float64 { return float64(r.Num) / float64(r.Den) }

// rescale counts n ticks of one length in ticks of another. Halves round away from zero.
func rescale(n int64, from, to Ratio) int64 {
	if n < 0 {
		return -rescale(-max(n, -math.MaxInt64), from, to)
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
func (r Ratio) Ticks(d time.Duration) int64 { return rescale(int64(d), nanosecond, r) }

// Seconds is how long n ticks of this length take.
func (r Ratio) Seconds(n int64) float64 { return float64(n) * r.Float() }
