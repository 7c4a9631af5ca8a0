package ffmpeg

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	"zing/descriptors/expression"
	"zing/gridlet"
	"zing/gridlet/ffmpeg/av"
)

const (
	// pieceOccupancy is how full a piece after the first takes the buffer to be.
	pieceOccupancy = 0.5
	// maxRedone bounds the times that pieces at one cut are made again.
	maxRedone = 3
)

// vbv holds the joined stream to -maxrate and -bufsize: a player that fills its buffer at that rate must never run dry.
type vbv struct {
	rate, size float64
	// constant means that the bitrate is the rate. The buffer alone then steers the encoder, in a piece as in the whole.
	constant bool

	mutex sync.Mutex
	// from and to hold the merged pieces, by their first frame and by the one after their last.
	from, to map[int]*drain
	// occupancy is what a piece that starts at a frame may count on, where that is less than usual.
	occupancy map[int]float64
	// redone counts the pieces that were refused at each cut, and slowed those that left too little before it.
	redone, slowed map[int]int
}

// drain is what a piece does to the buffer. Given at least need bits, it leaves min(most, those + gain).
type drain struct {
	frames           gridlet.Span
	need, most, gain float64
}

// parseBits reads a number with one of ffmpeg's suffixes.
func parseBits(text string) (float64, error) {
	return strconv.ParseFloat(strings.NewReplacer("k", "e3", "K", "e3", "M", "e6", "G", "e9").Replace(text), 64)
}

// liftBuffer spells the buffer in x264's or x265's own parameters as -maxrate and -bufsize, which they outrank.
func liftBuffer(all options) options {
	const parameter expression.Regex = `(?:^|:)vbv[-_](maxrate|bufsize)=(\d+)\b`
	var lifted options
	for i, o := range all {
		found := parameter.Compiled().FindAllStringSubmatch(o.value, -1)
		if !named("-x264-params", "-x264opts", "-x265-params")(o) || found == nil {
			continue
		}
		for _, m := range found {
			lifted = append(lifted, newOption(keyBitrate, "-"+m[1], cmp.Or(o.specifier, ":v"), m[2]+"k"))
		}
		all[i] = o.withoutParams(parameter)
	}
	return append(all, lifted...)
}

// newVBV returns nil if the command sets no limit.
func newVBV(e encoder) (*vbv, error) {
	rate, _ := parseBits(e.options.last(named("-maxrate")).text()) // One that is missing is zero.
	size, _ := parseBits(e.options.last(named("-bufsize")).text())
	least, _ := parseBits(e.options.last(named("-minrate")).text())
	bitrate, option := e.bitrate()
	switch {
	case e.family.isVPX() && least > 0 && least == rate && rate == bitrate:
		return nil, fmt.Errorf("-minrate and -maxrate ask %s for a constant bitrate; it splits without -minrate", e.name)
	case e.pass == 1, e.family.isVPX():
		// At any other bitrate, libvpx and libaom model no buffer.
		return nil, nil
	case size == 0 && (rate == 0 || e.family == familyX264 || bitrate > 0 && e.family != familySVTAV1):
		// Without a buffer, -maxrate limits nothing.
		return nil, nil
	case rate == 0 && bitrate > 0 && e.family == familyX264:
		rate = bitrate
	}
	switch {
	case rate == 0 || size == 0:
		return nil, errors.New("-maxrate and -bufsize split only together")
	case e.family != familyX264 && e.family != familyX265 || e.options.last(named("-qp")) != nil:
		return nil, errors.New("-bufsize splits only with libx264 or libx265, and -crf or -b:v")
	case bitrate > rate:
		return nil, fmt.Errorf("%s is above -maxrate; it splits with the lower of the two", option)
	}
	return &vbv{
		rate: rate, size: size, constant: bitrate == rate, from: map[int]*drain{}, to: map[int]*drain{},
		occupancy: map[int]float64{}, redone: map[int]int{}, slowed: map[int]int{},
	}, nil
}

// args come after the user's own. A piece that is slowed refills the buffer for the next.
func (v *vbv) args(frames gridlet.Span) []string {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	occupancy, lowered := v.occupancy[frames.From]
	if !lowered {
		occupancy = pieceOccupancy * v.size
	}
	args := when(frames.From > 0, "-rc_init_occupancy", fmt.Sprintf("%.0f", max(occupancy, 2)))
	rate := fmt.Sprintf("%.0f", v.rate*math.Pow(0.9, float64(v.slowed[frames.To])))
	return append(append(args, "-maxrate:v", rate), when(v.constant, "-b:v", rate)...)
}

// drainOf takes the sizes of a piece's packets in the order of decoding.
func (v *vbv) drainOf(frames gridlet.Span, sizes []int64, grid *av.Grid) *drain {
	d := &drain{frames: frames, most: v.size}
	for i, size := range sizes {
		d.most, d.gain = d.most-8*float64(size), d.gain-8*float64(size)
		if d.need = max(d.need, -d.gain); d.most < 0 {
			d.need = math.Inf(1)
		}
		if frame := frames.From + i; frame+1 < grid.Len() {
			refill := v.rate * grid.TimeBase.Seconds(grid.PTS[frame+1]-grid.PTS[frame])
			d.most, d.gain = min(d.most+refill, v.size), d.gain+refill
		}
	}
	return d
}

// before is the fewest bits that the buffer can hold when a piece starts, by the pieces merged so far.
func (v *vbv) before(d *drain) float64 {
	earlier := v.to[d.frames.From]
	switch {
	case d.frames.From == 0:
		// A player can wait until it is full.
		return v.size
	case earlier == nil:
		// Whichever piece comes there will be held to this.
		return min(d.need, v.size)
	}
	return min(earlier.most, v.before(earlier)+earlier.gain)
}

// admit takes a piece, or has it made again if it doesn't fit its neighbours.
func (v *vbv) admit(d *drain) error {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	start, later, cut := v.before(d), v.from[d.frames.To], d.frames.From
	switch {
	case start < d.need && (cut == 0 || d.need > v.size):
		return errors.New("the encoder can't keep to -maxrate and -bufsize")
	case start < d.need:
		v.occupancy[cut] = min(start, pieceOccupancy*v.size) * math.Pow(0.8, float64(v.redone[cut]+1))
	case later != nil && min(d.most, start+d.gain) < later.need:
		cut = d.frames.To
		v.slowed[cut]++
	default:
		v.from[d.frames.From], v.to[d.frames.To] = d, d
		return nil
	}
	if v.redone[cut]++; v.redone[cut] > maxRedone {
		return fmt.Errorf("the buffer of -bufsize keeps running dry after frame %d", cut)
	}
	return &gridlet.Void{Why: "the buffer of -bufsize would run dry"}
}
