package timeline

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// maxHeader bounds the description of a track, which is held in memory.
const maxHeader = 1 << 20

// Reel is a finished piece: a Matroska file with one track. Its frames stay on disk.
type Reel struct {
	// Codec is the codec's name and headers, and the size, shape and colour of the picture.
	// Reels can be spliced only if theirs are equal.
	Codec []byte

	file           io.ReaderAt
	header, tracks []byte
	scale          time.Duration
	blocks         []block
}

type block struct {
	id uint32
	// parts is the block's content, less its duration, which is in the reel's own scale.
	parts [2]extent
	// offset is the block's time within its cluster, and time its time within the reel.
	offset, time int64
	key          bool
	// slot is its time in the job's output.
	slot int64
}

// ReadReel reads a piece from another machine, and checks that it holds the frames from up to to.
func (g *Grid) ReadReel(file io.ReaderAt, size int64, from, to int) (*Reel, error) {
	reel := &Reel{file: file, scale: time.Millisecond}
	err := children(file, extent{0, size}, func(e element) (err error) {
		switch e.id {
		case idHeader:
			reel.header, err = readExtent(file, e.whole, maxHeader)
		case idSegment:
			err = children(file, e.body, reel.readSection)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if reel.header == nil || reel.tracks == nil {
		return nil, errMalformed
	}
	return reel, reel.fit(g.Slots[from:to], g.Tick)
}

func (r *Reel) readSection(section element) (err error) {
	switch section.id {
	case idInfo:
		return children(r.file, section.body, func(e element) error {
			if e.id != idTimeScale {
				return nil
			}
			scale, err := readNumber(r.file, e)
			r.scale = time.Duration(scale)
			return err
		})
	case idTracks:
		if r.tracks, err = readExtent(r.file, section.whole, maxHeader); err != nil {
			return err
		}
		return children(r.file, section.body, r.readTrack)
	case idCluster:
		return r.readCluster(section)
	}
	return nil
}

func (r *Reel) readTrack(track element) error {
	if track.id != idTrack {
		return nil
	}
	if r.Codec != nil {
		return errors.New("it has more than one track")
	}
	return children(r.file, track.body, func(e element) error {
		if e.id != idCodec && e.id != idCodecHeaders && e.id != idVideo {
			return nil
		}
		data, err := readExtent(r.file, e.whole, maxHeader-int64(len(r.Codec)))
		r.Codec = append(r.Codec, data...)
		return err
	})
}

func (r *Reel) readCluster(cluster element) error {
	var start int64
	return children(r.file, cluster.body, func(e element) (err error) {
		b := block{id: uint32(e.id), parts: [2]extent{e.body}}
		switch e.id {
		case idTime:
			start, err = readNumber(r.file, e)
			return err
		case idSimpleBlock:
			err = b.readHead(r.file, e.body)
		case idBlockGroup:
			err = b.readGroup(r.file, e.body)
		default:
			return nil
		}
		if len(r.blocks) == MaxFrames {
			return errTooLong
		}
		b.time = start + b.offset
		r.blocks = append(r.blocks, b)
		return err
	})
}

func (b *block) readHead(r io.ReaderAt, body extent) error {
	const firstTrack, keyFlag, lacing = 0x81, 0x80, 0x06
	head, err := readExtent(r, extent{body.start, min(body.end, body.start+4)}, 4)
	if err != nil || len(head) < 4 || head[0] != firstTrack || head[3]&lacing != 0 {
		return cmp.Or(err, errMalformed)
	}
	b.offset, b.key = int64(int16(bigEndian(head[1:3]))), head[3]&keyFlag != 0
	return nil
}

func (b *block) readGroup(r io.ReaderAt, body extent) error {
	frames, leans := 0, false
	err := children(r, body, func(e element) error {
		switch e.id {
		case idBlock:
			frames++
			return b.readHead(r, e.body)
		case idReference:
			leans = true
		case idBlockDuration:
			b.parts = [2]extent{{body.start, e.whole.start}, {e.whole.end, body.end}}
		}
		return nil
	})
	if b.key = !leans; frames != 1 {
		return cmp.Or(err, errMalformed)
	}
	return err
}

// fit gives each block the slot that its own, rounded time stands for.
func (r *Reel) fit(slots []int64, tick Ratio) error {
	if len(r.blocks) != len(slots) {
		return fmt.Errorf("it has %d frames, not %d", len(r.blocks), len(slots))
	}
	if !r.blocks[0].key {
		return errors.New("it doesn't begin with a keyframe")
	}
	if r.scale <= 0 || r.scale > time.Millisecond {
		return errors.New("its times are too coarse")
	}
	shown := make([]*block, len(r.blocks))
	for i := range r.blocks {
		shown[i] = &r.blocks[i]
	}
	slices.SortStableFunc(shown, func(a, b *block) int { return cmp.Compare(a.time, b.time) })
	scale := Ratio{int64(r.scale), nanosecond.Den}
	for i, b := range shown {
		want := rescale(slots[i]-slots[0], tick, scale)
		if off := b.time - shown[0].time - want; off < -1 || off > 1 {
			return fmt.Errorf("its frame %d is at %.3f s, not %.3f s", i, scale.Seconds(b.time-shown[0].time), scale.Seconds(want))
		}
		b.slot = slots[i]
	}
	return nil
}

// Splice writes reels, in order, as one Matroska stream whose times are exact to the nanosecond.
// The stream begins at one second, whatever the grid's first slot.
type Splice struct {
	grid  *Grid
	out   io.Writer
	codec []byte
}

// Splice writes nothing yet.
func (g *Grid) Splice(out io.Writer) *Splice { return &Splice{grid: g, out: out} }

// ErrMixed means that two reels can't be one stream.
var ErrMixed = errors.New("its codec headers differ from those of other pieces")

// Add appends the next reel.
func (s *Splice) Add(reel *Reel) error {
	var head []byte
	if s.codec == nil {
		s.codec = reel.Codec
		scale := appendNumber(nil, idTimeScale, 1)
		head = slices.Concat(reel.header, appendHead(nil, idSegment, unknownSize), appendHead(nil, idInfo, int64(len(scale))), scale, reel.tracks)
	}
	if !bytes.Equal(s.codec, reel.Codec) {
		return ErrMixed
	}
	buffer := make([]byte, 64<<10)
	for _, b := range reel.blocks {
		// A cluster for each block lets the block's own bytes, with its offset, stay as they are.
		at := int64(time.Second) + rescale(b.slot-s.grid.Slots[0], s.grid.Tick, nanosecond)
		size := b.parts[0].size() + b.parts[1].size()
		start := appendHead(appendNumber(nil, idTime, at-b.offset), b.id, size)
		head = append(appendHead(head, idCluster, int64(len(start))+size), start...)
		content := io.MultiReader(bytes.NewReader(head),
			io.NewSectionReader(reel.file, b.parts[0].start, b.parts[0].size()),
			io.NewSectionReader(reel.file, b.parts[1].start, b.parts[1].size()))
		// Hiding WriteTo keeps the copy from making a new buffer for each block.
		if _, err := io.CopyBuffer(s.out, struct{ io.Reader }{content}, buffer); err != nil {
			return err
		}
		head = head[:0]
	}
	return nil
}

// CheckOutput says how the packets of a merged file, timed in tick, depart from the grid.
func (g *Grid) CheckOutput(packets []Packet, tick Ratio) error {
	if len(packets) != g.Len() {
		return fmt.Errorf("it has %d frames, not %d", len(packets), g.Len())
	}
	if !Timed(packets) {
		return nil
	}
	times := make([]int64, len(packets))
	for i, p := range packets {
		times[i] = p.Shown
	}
	slices.Sort(times)
	last := len(times) - 1
	for i, at := range times {
		want := times[last] - rescale(g.Slots[last]-g.Slots[i], g.Tick, tick)
		// A format that can't start late shows its first frame early.
		if at > want+1 || at < want-1 && i > 0 {
			return fmt.Errorf("its frame %d is at %.3f s, not %.3f s", i, tick.Seconds(at), tick.Seconds(want))
		}
	}
	return nil
}
