package av

import (
	"cmp"
	"errors"
	"slices"
	"sort"
	"time"
)

// maxReorder is the most packets by which any codec shows a frame early or late.
const maxReorder = 16

// Decoding says how ffmpeg reads a stream.
type Decoding struct {
	TimeBase, Rate Rational
	// Delay is how many packets the decoder takes in before it gives out a frame.
	// It matters only where packets have no PTS.
	Delay int
	// Offset is added to every time, in ticks.
	Offset int64
	// Seen holds the times, after Offset, of the first frames that ffmpeg decodes.
	Seen []int64
	// Seeks means that ffmpeg starts at the keyframe before those frames, and not at the first packet.
	Seeks bool
	// Stretch means that a last frame's length of one tick is a guess, which a longer gap before it overrules.
	Stretch bool
	// MaxGap, if not 0, is the longest pause that ffmpeg leaves as it is.
	MaxGap time.Duration
	// FlatSize is the size below which a packet may be a picture of one colour.
	FlatSize int64
}

// Stream is the packets of a source, and the frames that they decode to.
type Stream struct {
	Decoding
	// Frames are in presentation order.
	Frames  *Clip
	packets []Packet
	// packetOf gives the packet that each frame comes out of the decoder with, or from.
	packetOf []int32
	keys     []key
	// bytes[i] is the size of the packets before i.
	bytes []int64
}

// key is a packet at which decoding can start. Frames from clean on then come out right.
type key struct {
	packet int
	clean  int64
	// witness is the first of those frames whose packet is too large to be flat, or the number of frames.
	witness int
}

// NewStream orders the frames of packets. Its error says, for a user, why they can't be cut.
func NewStream(packets []Packet, decoding Decoding) (*Stream, error) {
	s := &Stream{Decoding: decoding, packets: packets, bytes: make([]int64, len(packets)+1)}
	for i, p := range packets {
		s.bytes[i+1] = s.bytes[i] + int64(p.Size)
	}
	if HasPTS(packets) {
		s.orderByPTS()
	} else if err := s.orderByDTS(); err != nil {
		return nil, err
	}
	if err := s.checkTimes(); err != nil {
		return nil, err
	}
	frames := s.Frames
	first := -1
	if len(s.Seen) > 0 {
		first = slices.Index(frames.Times, s.Seen[0])
	}
	if first < 0 || !slices.Equal(s.Seen, frames.Times[first:min(first+len(s.Seen), frames.Len())]) {
		return nil, errors.New("it doesn't decode to the frames that its index lists")
	}
	frames.Times, frames.Durations, s.packetOf = frames.Times[first:], frames.Durations[first:], s.packetOf[first:]
	frames.End = s.end()
	s.findWitnesses()
	return s, nil
}

func (s *Stream) findWitnesses() {
	least, frame := min(s.FlatSize, s.bytes[len(s.packets)]/int64(len(s.packets))), 0
	for i := range s.keys {
		for frame < s.Frames.Len() && (s.Frames.Times[frame] < s.keys[i].clean || int64(s.packets[s.packetOf[frame]].Size) < least) {
			frame++
		}
		s.keys[i].witness = frame
	}
}

// keyBefore is where decoding must start for a frame to come out right. Before the first keyframe, that is the first packet.
func (s *Stream) keyBefore(frame int) key {
	if after := sort.Search(len(s.keys), func(i int) bool { return s.keys[i].clean > s.Frames.Times[frame] }); after > 0 {
		return s.keys[after-1]
	}
	return key{witness: frame}
}

// HasPTS reports whether every packet has a PTS.
func HasPTS(packets []Packet) bool {
	return !slices.ContainsFunc(packets, func(p Packet) bool { return p.PTS == NoPTS })
}

func (s *Stream) orderByPTS() {
	// Some decoders ignore the discard flag.
	ignoresDiscard := slices.ContainsFunc(s.packets, func(p Packet) bool { return p.Discard && slices.Contains(s.Seen, p.PTS+s.Offset) })
	for i, p := range s.packets {
		if ignoresDiscard || !p.Discard {
			s.packetOf = append(s.packetOf, int32(i))
		}
		if p.Key {
			s.keys = append(s.keys, key{packet: i, clean: p.PTS + s.Offset})
		}
	}
	slices.SortStableFunc(s.packetOf, func(a, b int32) int { return cmp.Compare(s.packets[a].PTS, s.packets[b].PTS) })
	s.Frames = newClip(s.TimeBase, s.Rate, len(s.packetOf))
	for _, i := range s.packetOf {
		s.Frames.add(s.packets[i].PTS+s.Offset, s.packets[i].Duration)
	}
}

// orderByDTS gives each frame the time of the packet that pushes it out of the decoder.
func (s *Stream) orderByDTS() error {
	s.Frames = newClip(s.TimeBase, s.Rate, len(s.packets))
	// The frames that a keyframe's packets begin with may refer to earlier ones, and nothing says which.
	unsure := 0
	if s.Delay > 0 {
		unsure = maxReorder
	}
	for i, p := range s.packets {
		if p.DTS == NoPTS {
			return errors.New("some of its frames have no time")
		}
		if p.Key && i+unsure < len(s.packets) {
			s.keys = append(s.keys, key{packet: i, clean: s.packets[i+unsure].DTS + s.Offset})
		}
		if i >= s.Delay {
			s.packetOf = append(s.packetOf, int32(i))
			s.Frames.add(p.DTS+s.Offset, p.Duration)
		}
	}
	if len(s.packetOf) == 0 {
		return errors.New("it has too few frames")
	}
	// The frames that are still held at the end follow on from the last.
	for range s.Delay {
		last := len(s.packets) - 1
		s.packetOf = append(s.packetOf, int32(last))
		s.Frames.add(s.end(), s.packets[last].Duration)
	}
	return nil
}

// end is when the last frame so far is over.
func (s *Stream) end() int64 {
	last := s.Frames.Len() - 1
	at, length := s.Frames.Times[last], int64(s.Frames.Durations[last])
	if gap := at - s.Frames.Times[max(last-1, 0)]; s.Stretch && length <= 1 && gap > 2*length {
		length = gap
	}
	return at + max(length, 1)
}

func (s *Stream) checkTimes() error {
	times, longest := s.Frames.Times, s.TimeBase.Ticks(s.MaxGap)
	for i := 1; i < len(times); i++ {
		switch gap := times[i] - times[i-1]; {
		case gap <= 0 || s.packetOf[i] < s.packetOf[i-1]-8*maxReorder:
			return errors.New("its timestamps repeat or go backwards")
		case longest > 0 && gap > longest:
			return errors.New("its timestamps jump")
		}
	}
	if !slices.IsSortedFunc(s.keys, func(a, b key) int { return cmp.Compare(a.clean, b.clean) }) {
		return errors.New("its timestamps go backwards")
	}
	return nil
}

// Cut is the packets from From up to To. Its times are the file's own, in ticks.
type Cut struct {
	From, To int
	// DTS and LastDTS are those of its first and last packet.
	DTS, LastDTS int64
	// Earliest and Latest bound the times at which its frames are shown.
	Earliest, Latest int64
}

// Cut finds the packets that decode to the frames from up to to, at their right times.
func (s *Stream) Cut(from, to int) Cut {
	start, end := s.packetRange(from, to)
	first := s.packets[start]
	cut := Cut{From: start, To: end, DTS: first.DTS, LastDTS: s.packets[end-1].DTS, Earliest: first.time(), Latest: first.time()}
	for _, p := range s.packets[start:end] {
		cut.Earliest, cut.Latest = min(cut.Earliest, p.time()), max(cut.Latest, p.time())
	}
	if cut.DTS == NoPTS {
		cut.DTS = cut.Earliest
	}
	return cut
}

func (p Packet) time() int64 {
	if p.PTS == NoPTS {
		return p.DTS
	}
	return p.PTS
}

func (s *Stream) packetRange(from, to int) (start, end int) {
	if from > 0 || s.Seeks {
		start = s.keyBefore(from).packet
	}
	// One frame more, since what follows the last frame tells how long it lasts.
	to = min(to+1, s.Frames.Len())
	if to == s.Frames.Len() {
		return start, len(s.packets)
	}
	return start, int(slices.Max(s.packetOf[max(from, to-8*maxReorder):to])) + 1
}

// Weigh counts the packets that Cut would give, and their bytes, in logarithmic time.
func (s *Stream) Weigh(from, to int) (packets int, bytes int64) {
	start, end := s.packetRange(from, to)
	return end - start, s.bytes[end] - s.bytes[start]
}

// KeyWeight is how many average packets a keyframe is the size of.
func (s *Stream) KeyWeight() float64 {
	var size float64
	for _, k := range s.keys {
		size += float64(s.packets[k.packet].Size)
	}
	return max(1, size*float64(len(s.packets))/max(1, float64(len(s.keys))*float64(s.bytes[len(s.packets)])))
}

// entries lists the frames that are cheapest to start at, and those of them that seem to
// begin a scene: an encoder puts in a keyframe before it is due only when the picture changes.
func (s *Stream) entries() (all, scenes []int) {
	longest := 0
	for i := 1; i < len(s.keys); i++ {
		longest = max(longest, s.keys[i].packet-s.keys[i-1].packet)
	}
	for i, k := range s.keys {
		frame, _ := slices.BinarySearch(s.Frames.Times, k.clean)
		all = append(all, frame)
		if i > 0 && k.packet-s.keys[i-1].packet < longest*3/4 {
			scenes = append(scenes, frame)
		}
	}
	return all, scenes
}
