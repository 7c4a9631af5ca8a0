package formats_test

import (
	"bytes"
	"io"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"zing/descriptors"
	"zing/formats"
)

// frame is a picture, and the 16-bit sound stored after it.
type frame struct {
	picture, sound []byte
	key            bool
}

// aviStyle is one of the ways in which writers lay an AVI file out.
type aviStyle int

const (
	plainAVI aviStyle = iota
	absoluteOffsets
	groupedChunks
	openDML
)

func aviHeader(frames, samples int, more []byte) []byte {
	return list("LIST", "hdrl", chunk("avih", words(40000, 0, 0, 0x110, frames, 0, 2, 0, 16, 16, 0, 0, 0, 0)),
		list("LIST", "strl", chunk("strh", []byte("auds"), words(0, 0, 0, 0, 1, 8000, 0, samples, 0, 0, 2, 0, 0)), chunk("strf", words(0x10001, 8000, 16000, 0x100002))),
		list("LIST", "strl", chunk("strh", []byte("vidsMJPG"), words(0, 0, 0, 1, 25, 0, frames, 0, 0, 0, 0, 0)), chunk("strf", words(40, 16, 16)), more))
}

// movie lays out the chunks of a movi list whose name lies at origin, and both kinds of index.
func movie(frames []frame, style aviStyle, origin int) (chunks, oldIndex, openIndex []byte) {
	if style != absoluteOffsets && style != openDML {
		origin = 0
	}
	add := func(id string, flags int, data []byte) {
		oldIndex = append(append(oldIndex, id...), words(flags, origin+4+len(chunks), len(data))...)
		chunks = append(chunks, chunk(id, data)...)
	}
	for _, f := range frames {
		if style == groupedChunks {
			oldIndex = slices.Concat(oldIndex, []byte("rec "), words(1, 4+len(chunks), 0))
			chunks = slices.Concat(chunks, []byte("LIST"), words(4+len(chunk("01dc", f.picture))), []byte("rec "))
		}
		flags, delta := 16, 0
		if !f.key {
			flags, delta = 0, 1<<31
		}
		openIndex = append(openIndex, words(len(chunks)+8, len(f.picture)|delta)...)
		add("01dc", flags, f.picture)
		if style == groupedChunks {
			chunks = append(chunks, chunk("JUNK", []byte("x"))...)
		}
		if len(f.sound) > 0 {
			add("00wb", 0, f.sound)
		}
	}
	return chunks, oldIndex, chunk("ix01", words(0x01000002, len(frames)), []byte("01dc"), words(origin+4, 0, 0), openIndex)
}

// avi makes a file. With superIndex, its header has a chunk of that name in the place of OpenDML's.
func avi(frames []frame, style aviStyle, superIndex string) []byte {
	var more []byte
	if superIndex != "" {
		more = chunk(superIndex, words(4, 0), []byte("01dc"), words(0, 0, 0))
	}
	samples := 0
	for _, f := range frames {
		samples += len(f.sound) / 2
	}
	header := aviHeader(len(frames), samples, more)
	if style != openDML {
		chunks, index, _ := movie(frames, style, 20+len(header))
		return list("RIFF", "AVI ", header, list("LIST", "movi", chunks), chunk("idx1", index))
	}
	chunks, _, index := movie(frames[:len(frames)/2], style, 20+len(header))
	first := list("RIFF", "AVI ", header, list("LIST", "movi", chunks, index))
	chunks, _, index = movie(frames[len(frames)/2:], style, len(first)+20)
	return append(first, list("RIFF", "AVIX", list("LIST", "movi", chunks, index))...)
}

var anyFrame = rapid.Custom(func(t *rapid.T) frame {
	return frame{rapid.SliceOfN(rapid.Byte(), 0, 5).Draw(t, "picture"), make([]byte, 2*rapid.IntRange(0, 2).Draw(t, "samples")), rapid.Bool().Draw(t, "key")}
})

func TestAVIRoundTrip(t *testing.T) {
	property(t, "avi", func(t *rapid.T, b *bench) {
		frames := rapid.SliceOfN(anyFrame, 1, 10).Draw(t, "frames")
		style := aviStyle(rapid.IntRange(0, int(openDML)).Draw(t, "style"))
		before, after := "", ""
		if style == openDML {
			before, after = "indx", "JUNK"
		}
		data := avi(frames, style, before)
		file := b.open(b.save(data))
		for i, f := range frames {
			if want := i == 0 || f.key && len(f.picture) > 0; file.CanStart(i) != want || file.Fact(i, "size") != int64(len(f.picture)) {
				t.Fatalf("frame %d: can start %v, size %d", i, file.CanStart(i), file.Fact(i, "size"))
			}
		}
		b.roundTrip(t, data, len(frames), func(from, to int) []byte { return avi(frames[from:to], plainAVI, after) })
	})
}

var sampleFrames = []frame{{[]byte("one"), []byte("ss"), true}, {[]byte("two!"), nil, false}, {nil, nil, false}, {[]byte("four"), []byte("tt"), true}}

func TestAVIPiecesStartAtKeyframesAndEndAnywhere(t *testing.T) {
	b := newBench(t, shipped(t, "avi"))
	file := b.open(b.save(avi(sampleFrames, plainAVI, "")))
	var piece bytes.Buffer
	must(t, file.WritePiece(&piece, 0, 2))
	equalBytes(t, piece.Bytes(), avi(sampleFrames[:2], plainAVI, ""))
	wantError(t, file.WritePiece(io.Discard, 1, 3), "can't start at unit 1")
	wantError(t, file.WritePiece(io.Discard, 3, 5), "no units 3 to 5")
	if cuts := file.Cuts(4); !slices.Equal(cuts, []int{0, 3, 4}) {
		t.Errorf("cuts are %v", cuts)
	}
	fields := file.Fields()
	for name, want := range map[string]any{"videoStream": 1, "videoRate": 25, "videoScale": 1, "videoCodec": "MJPG", "width": 16} {
		if fields[name] != want {
			t.Errorf("%s is %v, want %v", name, fields[name], want)
		}
	}
}

func TestAVIThatCannotBeCutSafelyIsRefused(t *testing.T) {
	b := newBench(t, shipped(t, "avi"))
	whole := avi(sampleFrames, plainAVI, "")
	replace := func(old, with []byte) []byte { return bytes.Replace(whole, old, with, 1) }
	for want, data := range map[string][]byte{
		"has no index":           replace([]byte("idx1"), []byte("JUNK")),
		"has no video stream":    replace([]byte("vids"), []byte("txts")),
		"the palette changes":    replace([]byte("00wb"), []byte("01pc")),
		"belongs to no stream":   replace([]byte("00wb"), []byte("07wb")),
		"where no record starts": replace(words(16, 4, 3), words(16, 6, 3)),
		"twice":                  replace(words(0, 16, 2), words(0, 4, 2)),
		"offset 8: body needs":   whole[:len(whole)-1],
	} {
		wantError(t, formats.Check(t.Context(), b.format, b.save(data)), want)
	}
}

// aviInRuns writes OpenDML from so many bytes on, as the shipped grammar does from 4 GiB.
func aviInRuns(t *testing.T, runSize int) *bench {
	format := *shipped(t, "avi")
	format.Units.Run = descriptors.Formula(strconv.Itoa(runSize))
	return newBench(t, &format)
}

func TestAVIWrittenAsOpenDMLHoldsTheSameFrames(t *testing.T) {
	small, plain := aviInRuns(t, 40), newBench(t, shipped(t, "avi"))
	rapid.Check(t, func(t *rapid.T) {
		small.t, plain.t = t, t
		frames := rapid.SliceOfN(anyFrame, 1, 20).Draw(t, "frames")
		file := small.open(small.save(avi(frames, plainAVI, "")))
		merged := plain.open(small.merge(small.cut(file, file.Cuts(rapid.IntRange(1, 3).Draw(t, "pieces")))))
		var again bytes.Buffer
		must(t, merged.WritePiece(&again, 0, merged.Units()))
		_, got, _ := bytes.Cut(again.Bytes(), []byte("movi"))
		_, want, _ := bytes.Cut(avi(frames, plainAVI, ""), []byte("movi"))
		equalBytes(t, got, want)
	})
}

func TestFFmpegFindsEveryPacketThroughAnOpenDMLIndex(t *testing.T) {
	b := aviInRuns(t, 9000)
	source := b.newPath()
	tool(t, ffmpeg+"-f lavfi -i testsrc2=s=66x50:r=10:d=3 -f lavfi -i sine=r=8000:d=3 -c:v mpeg4 -g 4 -c:a pcm_s16le -f avi", source)
	merged := b.merge(b.cutInThree(source))
	if runs := bytes.Count(b.load(merged), []byte("AVIXLIST")); runs < 5 {
		t.Fatalf("it has %d further RIFF chunks", runs)
	}
	const packets = "ffprobe -v warning -show_data_hash crc32 -show_entries packet=stream_index,dts,flags,data_hash:stream=nb_frames -of csv"
	// With sortdts, ffmpeg reads by the index alone. A seek uses its keyframes.
	for _, options := range []string{"", " -fflags sortdts", " -read_intervals 2.5"} {
		equalBytes(t, tool(t, packets+options, merged), tool(t, packets+options, source))
	}
}
