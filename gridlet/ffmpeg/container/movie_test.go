package container

import (
	"bytes"
	"errors"
	"testing"

	"zing/gridlet/ffmpeg/av"
)

// movieOf makes a file with three packets of two bytes, and the given tracks.
func movieOf(tracks ...[]byte) (file []byte, packets []av.Packet) {
	file = append(newBox("mdat", []byte("aa--bbcc")), newBox("moov", tracks...)...)
	for i, offset := range []int64{8, 12, 14} {
		packets = append(packets, av.Packet{DTS: int64(i), PTS: int64(i + 1), Pos: offset, Size: 2, Key: i == 0})
	}
	return file, packets
}

func trackOf(handler string, descriptions uint32) []byte {
	table := newBox("stbl", newTable("stsd", nil, descriptions), newTable("stsz", nil, 0, 99))
	return newBox("trak", newBox("edts"), newBox("mdia", newBox("hdlr", make([]byte, 8), []byte(handler)), newBox("minf", table)))
}

func TestAMoviesCutHoldsOnlyItsPackets(t *testing.T) {
	file, packets := movieOf(trackOf("soun", 1), trackOf("vide", 1))
	movie, err := ReadMovie(bytes.NewReader(file), int64(len(file)), packets)
	must(t, err)
	var cut bytes.Buffer
	must(t, movie.WriteCut(&cut, av.Cut{To: 2}))
	if text := cut.Bytes(); !bytes.HasSuffix(text, []byte("aabb")) || bytes.Contains(text, []byte("soun")) || bytes.Contains(text, []byte("edts")) {
		t.Errorf("the cut is %q", text)
	}
}

func TestUnusualMoviesAreLeftToACommand(t *testing.T) {
	video := trackOf("vide", 1)
	for name, c := range map[string]struct {
		tracks [][]byte
		change func([]av.Packet)
	}{
		"two videos":       {tracks: [][]byte{video, video}},
		"two descriptions": {tracks: [][]byte{trackOf("vide", 2)}},
		"a large header":   {tracks: [][]byte{video, newBox("mvhd", make([]byte, maxMovieHeader))}},
		"no offset":        {[][]byte{video}, func(p []av.Packet) { p[1].Pos = 0 }},
		"torn off":         {[][]byte{video}, func(p []av.Packet) { p[2].Size = 999 }},
		"back in time":     {[][]byte{video}, func(p []av.Packet) { p[2].DTS = 1 }},
	} {
		file, packets := movieOf(c.tracks...)
		if c.change != nil {
			c.change(packets)
		}
		if _, err := ReadMovie(bytes.NewReader(file), int64(len(file)), packets); !errors.Is(err, ErrUnusual) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

// The cut of whatever passes as a movie must pass as one too.
func FuzzMovie(f *testing.F) {
	file, packets := movieOf(trackOf("soun", 1), trackOf("vide", 1))
	f.Add(file)
	f.Fuzz(func(t *testing.T, file []byte) {
		movie, err := ReadMovie(bytes.NewReader(file), int64(len(file)), packets)
		if err != nil {
			return
		}
		var cut bytes.Buffer
		must(t, movie.WriteCut(&cut, av.Cut{To: len(packets)}))
		_, err = ReadMovie(bytes.NewReader(cut.Bytes()), int64(cut.Len()), packets)
		must(t, err)
	})
}
