package container

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"zing/gridlet/ffmpeg/av"
)

// maxMovieHeader bounds the boxes of a movie that are held in memory. Tables of samples are not among them.
const maxMovieHeader = 4 << 20

// ErrUnusual means that a movie's packets can't simply be copied into a new one.
var ErrUnusual = errors.New("it is not a movie with one plain video track")

// Movie is an MP4 or QuickTime file, which is cut by writing new tables for some of its packets.
// All that describes the pictures stays as it is, and no program has to start.
type Movie struct {
	file    io.ReaderAt
	packets []av.Packet
	// Each of these is the boxes that are kept at one level, from the outermost in.
	top, movie, track, media, information, table []byte
}

// ReadMovie reads the description of a file's only video track, whose packets are given.
func ReadMovie(file io.ReaderAt, size int64, packets []av.Packet) (*Movie, error) {
	for i, p := range packets {
		if p.Pos <= 0 || p.Size <= 0 || p.Pos > size-int64(p.Size) || p.DTS == av.NoPTS || !fitsTable(p.DTS, p.PTS) ||
			i > 0 && !fitsTable(packets[i-1].DTS+1, p.DTS) {
			return nil, ErrUnusual
		}
	}
	m, r := &Movie{file: file, packets: packets}, boxReader{file: file}
	whole := extent{0, size}
	movie := r.only(whole, "moov")
	var tracks []extent
	for _, track := range r.find(movie, "trak") {
		if r.text(r.only(r.only(track.body, "mdia"), "hdlr"), 8) == "vide" {
			tracks = append(tracks, track.body)
		}
	}
	if len(tracks) != 1 {
		return nil, ErrUnusual
	}
	media := r.only(tracks[0], "mdia")
	information := r.only(media, "minf")
	table := r.only(information, "stbl")
	m.top, m.movie, m.track = r.copy(whole, "ftyp"), r.copy(movie, "mvhd"), r.copy(tracks[0], "tkhd", "tapt")
	m.media, m.information, m.table = r.copy(media, "mdhd", "hdlr"), r.copy(information, "vmhd", "dinf"), r.copy(table, "stsd")
	// With several descriptions of the codec, the index doesn't say which one a packet has.
	if descriptions := r.text(r.only(table, "stsd"), 4); r.failed || descriptions != "\x00\x00\x00\x01" {
		return nil, ErrUnusual
	}
	return m, nil
}

func fitsTable(from, to int64) bool { return from <= to && uint64(to-from) < math.MaxInt32 }

// WriteCut writes a movie of the cut's packets. The first is decoded at zero, and none is discarded.
func (m *Movie) WriteCut(w io.Writer, cut av.Cut) error {
	const dataHead = 16
	packets, size := m.packets[cut.From:cut.To], uint64(dataHead)
	for _, p := range packets {
		size += uint64(p.Size)
	}
	header := m.header(packets, 0)
	header = m.header(packets, len(header)+dataHead)
	header = binary.BigEndian.AppendUint64(append(header, "\x00\x00\x00\x01mdat"...), size)
	out := bufio.NewWriterSize(w, 128<<10)
	if _, err := out.Write(header); err != nil {
		return err
	}
	for _, p := range packets {
		if _, err := io.CopyN(out, io.NewSectionReader(m.file, p.Pos, int64(p.Size)), int64(p.Size)); err != nil {
			return err
		}
	}
	return out.Flush()
}

// header describes packets that lie in one chunk, at the given offset.
func (m *Movie) header(packets []av.Packet, offset int) []byte {
	var lengths, delays, keys, sizes []uint32
	for i, p := range packets {
		length := int64(max(p.Duration, 1))
		if i+1 < len(packets) {
			length = packets[i+1].DTS - p.DTS
		}
		lengths, delays = append(lengths, 1, uint32(length)), append(delays, 1, uint32(p.PTS-p.DTS))
		if sizes = append(sizes, uint32(p.Size)); p.Key {
			keys = append(keys, uint32(i+1))
		}
	}
	count := uint32(len(packets))
	// A reader that finds a table of delays may guess how long packets last, so one of zeros is left out.
	var reordering []byte
	if slices.ContainsFunc(packets, func(p av.Packet) bool { return p.PTS != p.DTS }) {
		reordering = newTable("ctts", delays, count)
	}
	table := newBox("stbl", m.table,
		newTable("stts", lengths, count), reordering, newTable("stss", keys, uint32(len(keys))),
		newTable("stsc", []uint32{1, count, 1}, 1), newTable("stsz", sizes, 0, count), newTable("stco", []uint32{uint32(offset)}, 1))
	track := newBox("trak", m.track, newBox("mdia", m.media, newBox("minf", m.information, table)))
	return slices.Concat(m.top, newBox("moov", m.movie, track))
}

func newBox(kind string, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(8+len(body))), []byte(kind), body)
}

func newTable(kind string, entries []uint32, head ...uint32) []byte {
	const versionAndFlags = 4
	body := make([]byte, versionAndFlags)
	for _, number := range slices.Concat(head, entries) {
		body = binary.BigEndian.AppendUint32(body, number)
	}
	return newBox(kind, body)
}

type box struct {
	kind string
	body extent
}

// boxReader finds boxes, and remembers if one was missing or couldn't be read.
type boxReader struct {
	file   io.ReaderAt
	copied int64
	failed bool
}

// find lists the boxes of some kinds in parent. Like a player, it stops at one that is torn.
func (r *boxReader) find(parent extent, kinds ...string) (found []box) {
	const mostFound = 1024
	for at := parent.start; parent.end-at >= 8; {
		var head [16]byte
		if n, _ := r.file.ReadAt(head[:], at); n < 8 || len(found) == mostFound {
			r.failed = true
			break
		}
		size, body := int64(bigEndian(head[:4])), at+8
		switch size {
		case 0:
			size = parent.end - at
		case 1:
			size, body = int64(bigEndian(head[8:])), at+16
		}
		if size < body-at || size > parent.end-at {
			break
		}
		if slices.Contains(kinds, string(head[4:8])) {
			found = append(found, box{string(head[4:8]), extent{body, at + size}})
		}
		at += size
	}
	return found
}

func (r *boxReader) only(parent extent, kind string) extent {
	found := r.find(parent, kind)
	if len(found) != 1 {
		r.failed = true
		return extent{}
	}
	return found[0].body
}

func (r *boxReader) copy(parent extent, kinds ...string) (boxes []byte) {
	for _, box := range r.find(parent, kinds...) {
		data, err := readExtent(r.file, box.body, maxMovieHeader-r.copied)
		r.copied, r.failed = r.copied+int64(len(data)), r.failed || err != nil
		boxes = append(boxes, newBox(box.kind, data)...)
	}
	return boxes
}

// text is the four bytes at an offset in a box, or fewer if it is too short.
func (r *boxReader) text(body extent, at int64) string {
	data, err := readExtent(r.file, extent{min(body.start+at, body.end), min(body.start+at+4, body.end)}, 4)
	r.failed = r.failed || err != nil
	return string(data)
}
