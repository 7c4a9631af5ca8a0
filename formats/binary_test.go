package formats_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"zing/formats"
)

func words(values ...int) (data []byte) {
	for _, value := range values {
		data = binary.LittleEndian.AppendUint32(data, uint32(value))
	}
	return data
}

func chunk(id string, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return slices.Concat([]byte(id), words(len(body)), body, make([]byte, len(body)%2))
}

func list(id, kind string, parts ...[]byte) []byte {
	return chunk(id, []byte(kind), slices.Concat(parts...))
}

func drawUnits(t *rapid.T, size, most int) [][]byte {
	return rapid.SliceOfN(rapid.SliceOfN(rapid.Byte(), size, size), 0, most).Draw(t, "units")
}

func wav(samples [][]byte, channels, width int, extensible bool) []byte {
	format := words(1|channels<<16, 8000, 8000*channels*width, channels*width|8*width<<16)
	if extensible {
		format = slices.Concat([]byte{0xFE, 0xFF}, format[2:], words(22|8*width<<16, 0, 1, 0x100000, 0xAA000080, 0x719B3800))
	}
	return list("RIFF", "WAVE", chunk("fmt ", format), chunk("odd ", []byte("abc")), chunk("fact", words(len(samples))),
		chunk("data", samples...), list("LIST", "INFO", chunk("INAM", []byte("Tune\x00"))))
}

func TestWAVRoundTrip(t *testing.T) {
	property(t, "wav", func(t *rapid.T, b *bench) {
		channels, width := rapid.IntRange(1, 3).Draw(t, "channels"), rapid.IntRange(1, 3).Draw(t, "width")
		samples, extensible := drawUnits(t, channels*width, 9), rapid.Bool().Draw(t, "extensible")
		piece := func(from, to int) []byte { return wav(samples[from:to], channels, width, extensible) }
		b.roundTrip(t, piece(0, len(samples)), len(samples), piece)
	})
}

func TestWAVWithSloppySizesIsRepaired(t *testing.T) {
	b := newBench(t, shipped(t, "wav"))
	format := chunk("fmt ", words(0x10001, 8000, 8000, 0x80001))
	want := list("RIFF", "WAVE", format, chunk("data", []byte("abc")))
	file := func(riffSize, dataSize int, data string) string {
		return b.save(slices.Concat([]byte("RIFF"), words(riffSize), []byte("WAVE"), format, []byte("data"), words(dataSize), []byte(data)))
	}
	for _, path := range []string{file(39, 3, "abc"), file(39, 3, "abc\x00"), file(48, 3, "abc\x00"), file(-1, -1, "abc")} {
		equalBytes(t, b.load(b.merge([]string{path})), want)
	}
	wantError(t, formats.Check(t.Context(), b.format, file(40, 4, "ab")), "cut short")
	wantError(t, formats.Check(t.Context(), b.format, file(36, 0, "abcd")), "may not have been closed")
}

func TestY4MRoundTrip(t *testing.T) {
	type layout struct {
		parameters string
		frameSize  int
	}
	layouts := []layout{
		{"", 17}, {" C420mpeg2 XYSCSS=420MPEG2", 17}, {" C422", 21}, {" C411", 15},
		{" C444p10", 54}, {" Cmono", 9}, {" Cmono16", 18}, {" C444alpha", 36},
	}
	property(t, "y4m", func(t *rapid.T, b *bench) {
		layout := rapid.SampledFrom(layouts).Draw(t, "layout")
		frames := drawUnits(t, layout.frameSize, 6)
		for i, picture := range frames {
			frames[i] = append([]byte(rapid.SampledFrom([]string{"FRAME\n", "FRAME Itpp\n"}).Draw(t, "marker")), picture...)
		}
		piece := func(from, to int) []byte {
			return append([]byte("YUV4MPEG2 W3 H3 F25:1"+layout.parameters+"\n"), slices.Concat(frames[from:to]...)...)
		}
		b.roundTrip(t, piece(0, len(frames)), len(frames), piece)
	})
}

func TestPNMRoundTrip(t *testing.T) {
	type kind struct {
		header  string
		rowSize int
	}
	kinds := []kind{{"P4\n9 %d\n", 2}, {"P5 # by hand\r\n3\t%d\n#\n255\n", 3}, {"P5 3 %d 256 ", 6}, {"P6\n2 %d\n65535\n", 12}}
	property(t, "pnm", func(t *rapid.T, b *bench) {
		kind := rapid.SampledFrom(kinds).Draw(t, "kind")
		rows := drawUnits(t, kind.rowSize, 25)
		piece := func(from, to int) []byte {
			return append(fmt.Appendf(nil, kind.header, to-from), slices.Concat(rows[from:to]...)...)
		}
		b.roundTrip(t, piece(0, len(rows)), len(rows), piece)
	})
}

// xz stores each block's content uncompressed, with a CRC-32.
func xz(contents [][]byte) []byte {
	checked := func(data []byte) []byte { return slices.Concat(data, words(int(crc32.ChecksumIEEE(data)))) }
	padded := func(data []byte) []byte { return append(data, make([]byte, -len(data)&3)...) }
	flags := []byte{0, 1}
	file := append([]byte("\xFD7zXZ\x00"), checked(flags)...)
	index := binary.AppendUvarint([]byte{0}, uint64(len(contents)))
	for _, content := range contents {
		block := binary.BigEndian.AppendUint16(append(checked([]byte{2, 0, 0x21, 1, 0, 0, 0, 0}), 1), uint16(len(content)-1))
		block = slices.Concat(block, content, []byte{0})
		index = binary.AppendUvarint(binary.AppendUvarint(index, uint64(len(block)+4)), uint64(len(content)))
		file = slices.Concat(file, padded(block), checked(content)[len(content):])
	}
	index = padded(index)
	footer := checked(append(words(len(index)/4), flags...))
	return slices.Concat(file, checked(index), footer[6:], footer[:6], []byte("YZ"))
}

func TestXZRoundTrip(t *testing.T) {
	property(t, "xz", func(t *rapid.T, b *bench) {
		var contents [][]byte
		for _, size := range rapid.SliceOfN(rapid.IntRange(1, 300), 0, 8).Draw(t, "sizes") {
			contents = append(contents, bytes.Repeat([]byte{byte(size)}, size))
		}
		b.roundTrip(t, xz(contents), len(contents), func(from, to int) []byte { return xz(contents[from:to]) })
	})
}
