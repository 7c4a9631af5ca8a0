package raster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func save(dir string, content []byte) string {
	file := must(os.CreateTemp(dir, ""))
	defer file.Close()
	must(file.Write(content))
	return file.Name()
}

func encode(picture image.Image) []byte {
	var out bytes.Buffer
	if err := png.Encode(&out, picture); err != nil {
		panic(err)
	}
	return out.Bytes()
}

// noisy is a picture that Go's encoder, which shares no code with this package, saves in the nth layout.
func noisy(kind, width, height int, seed uint64) image.Image {
	random, bounds := rand.New(rand.NewPCG(seed, 0)), image.Rect(0, 0, width, height)
	picture := []draw.Image{
		image.NewGray(bounds), image.NewGray16(bounds), image.NewRGBA(bounds), image.NewRGBA64(bounds),
		image.NewNRGBA(bounds), image.NewNRGBA64(bounds),
		image.NewPaletted(bounds, color.Palette{color.Black, color.White}),
		image.NewPaletted(bounds, color.Palette{color.NRGBA{R: 200, A: 100}, color.Black, color.NRGBA{G: uint8(seed), A: 255}}),
	}[kind]
	for i := range width * height {
		// A slope with some noise makes the encoder use every filter.
		sample := func() uint16 { return uint16(i%width*900 + i/width*700 + random.IntN(1500)) }
		pixel := color.NRGBA64{R: sample(), G: sample(), B: sample(), A: 0xffff}
		if kind == 4 || kind == 5 {
			pixel.A = sample()
		}
		if paletted, ok := picture.(*image.Paletted); ok {
			paletted.Pix[i] = uint8(random.IntN(len(paletted.Palette)))
		} else {
			picture.Set(i%width, i/width, pixel)
		}
	}
	return picture
}

func rowsOf(picture image.Image, from, to int) (pixels []color.NRGBA64) {
	for y := from; y < to; y++ {
		for x := range picture.Bounds().Dx() {
			pixels = append(pixels, unmultiplied(picture.At(x, y)))
		}
	}
	return pixels
}

func TestStripsOfAnyLayoutsStitchInAnyOrder(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		width, kinds := rapid.IntRange(1, 19).Draw(t, "width"), rapid.SliceOfN(rapid.IntRange(0, 7), 1, 2).Draw(t, "kinds")
		var want []color.NRGBA64
		var strips []Strip
		var positions []int
		for position := range rapid.IntRange(1, 4).Draw(t, "strips") {
			height := rapid.IntRange(1, 12).Draw(t, "height")
			from := rapid.IntRange(0, height-1).Draw(t, "from")
			to := rapid.IntRange(from+1, height).Draw(t, "to")
			picture := noisy(rapid.SampledFrom(kinds).Draw(t, "kind"), width, height, rapid.Uint64().Draw(t, "seed"))
			want, positions = append(want, rowsOf(picture, from, to)...), append(positions, position)
			strips = append(strips, Strip{must(Open(save(dir, encode(picture)))), from, to})
			defer strips[position].Image.Close()
		}
		var s Stitcher
		if rapid.Bool().Draw(t, "scratch") {
			s.Scratch = must(os.CreateTemp(dir, ""))
			defer s.Scratch.Close()
		}
		for _, position := range rapid.Permutation(positions).Draw(t, "order") {
			if err := s.Add(context.Background(), position, strips[position]); err != nil {
				t.Fatal(err)
			}
		}
		var out bytes.Buffer
		if err := s.Finish(context.Background(), &out); err != nil {
			t.Fatal(err)
		}
		if got := must(png.Decode(&out)); !slices.Equal(rowsOf(got, 0, got.Bounds().Dy()), want) {
			t.Fatal("the pixels differ")
		}
	})
}

func TestAdlerSumsOfLongStripsCombine(t *testing.T) {
	m := must(Open(save(t.TempDir(), encode(noisy(5, 300, 200, 1)))))
	defer m.Close()
	var paths []string
	for _, cut := range [][2]int{{0, 90}, {90, 91}, {60, 200}} {
		var piece bytes.Buffer
		if err := m.WritePiece(&piece, cut[0], cut[1]); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, save(t.TempDir(), piece.Bytes()))
	}
	var out bytes.Buffer
	if err := Join(t.Context(), paths, &out); err != nil {
		t.Fatal(err)
	}
	if got, err := png.Decode(&out); err != nil || got.Bounds().Dy() != 231 {
		t.Fatal(err)
	}
}

func convert(t testing.TB, dir, args string) string {
	if testing.Short() {
		t.Skip("needs ImageMagick")
	}
	words := strings.Fields(args)
	cmd := exec.CommandContext(t.Context(), "convert", words...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("convert %s: %v\n%s", args, err, out)
	}
	return filepath.Join(dir, words[len(words)-1])
}

// ImageMagick saves a white strip with one bit, a grey one as grey, and one with a hole with a transparent colour.
func TestStripsThatAnEncoderNarrowedGiveTheWhole(t *testing.T) {
	for _, rest := range []string{"gradient:", "plasma:", "gradient: plasma:", "( plasma: -fill red -fuzz 30% -opaque gray -transparent red )"} {
		dir := t.TempDir()
		whole := convert(t, dir, "-seed 1 -size 40x30 xc:white "+rest+" -append +repage -depth 8 whole.png")
		convert(t, dir, "whole.png -crop 40x30 +repage strip%d.png")
		var out bytes.Buffer
		if err := Join(t.Context(), must(filepath.Glob(filepath.Join(dir, "strip*"))), &out); err != nil {
			t.Fatal(err)
		}
		if err := Same(t.Context(), whole, save(dir, out.Bytes())); err != nil {
			t.Errorf("%s: %v", rest, err)
		}
	}
}

func TestMetadataIsKept(t *testing.T) {
	plain := encode(noisy(2, 4, 4, 1))
	const headerEnd, endSize = 33, 12
	var before []byte
	for _, name := range []string{"gAMA", "sRGB", "sBIT", "pHYs"} {
		before = appendChunk(before, name, []byte(name))
	}
	after := appendChunk(nil, "tEXt", []byte("a\x00b"))
	m := must(Open(save(t.TempDir(), slices.Concat(plain[:headerEnd], before, plain[headerEnd:len(plain)-endSize], after, plain[len(plain)-endSize:]))))
	defer m.Close()
	var out bytes.Buffer
	if err := m.WritePiece(&out, 1, 3); err != nil {
		t.Fatal(err)
	}
	if piece := out.Bytes(); !bytes.HasPrefix(piece[headerEnd:], before) || !bytes.HasSuffix(piece[:len(piece)-endSize], after) {
		t.Errorf("the piece is %q", piece)
	}
}

func TestSameNamesTheFirstRowThatDiffers(t *testing.T) {
	dir := t.TempDir()
	for _, ext := range []string{"png", "ppm", "tga", "bmp"} {
		a := convert(t, dir, "-seed 1 -size 30x20 plasma: -orient TopLeft a."+ext)
		b := convert(t, dir, "-seed 1 -size 30x20 plasma: -orient TopLeft -region 1x1+3+5 -negate b."+ext)
		if err := Same(t.Context(), a, b); err == nil || !strings.Contains(err.Error(), "row 5") {
			t.Errorf("%s gave %v", ext, err)
		}
	}
}

func FuzzCut(f *testing.F) {
	dir := f.TempDir()
	for i, args := range []string{".png", "-interlace PNG .png", "-colors 3 .png", ".ppm", ".pbm", ".bmp", ".tga", "-compress RLE .tga"} {
		f.Add(must(os.ReadFile(convert(f, dir, "-seed 1 -size 5x4 plasma: -strip "+strings.Replace(args, ".", fmt.Sprint(i, "."), 1)))))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		// The checksums are mended, or no change to a PNG would get past them.
		if rest, isPNG := bytes.CutPrefix(content, []byte(pngSignature)); isPNG {
			for content = []byte(pngSignature); len(rest) >= chunkFrame && int(big.Uint32(rest)) <= len(rest)-chunkFrame; {
				size := int(big.Uint32(rest))
				content, rest = appendChunk(content, string(rest[4:8]), rest[8:8+size]), rest[size+chunkFrame:]
			}
		}
		path := save(dir, content)
		defer os.Remove(path)
		m, err := Open(path)
		if err != nil {
			return
		}
		defer m.Close()
		var piece bytes.Buffer
		if m.WritePiece(&piece, 0, m.Height) != nil {
			return
		}
		copied := save(dir, piece.Bytes())
		defer os.Remove(copied)
		if err := Same(t.Context(), path, copied); err != nil {
			t.Error(err)
		}
	})
}

// BenchmarkStitch times a 4K picture in 16 strips, and reports the part that is left for the end of a job.
func BenchmarkStitch(b *testing.B) {
	dir := b.TempDir()
	m := must(Open(save(dir, encode(noisy(2, 3840, 135, 1)))))
	b.SetBytes(3 * 3840 * 2160)
	var tail time.Duration
	for b.Loop() {
		s := Stitcher{Scratch: must(os.CreateTemp(dir, ""))}
		for position := range 16 {
			if err := s.Add(b.Context(), position, Strip{m, 0, m.Height}); err != nil {
				b.Fatal(err)
			}
		}
		began := time.Now()
		if err := errors.Join(s.Finish(b.Context(), io.Discard), s.Scratch.Close()); err != nil {
			b.Fatal(err)
		}
		tail += time.Since(began)
	}
	b.ReportMetric(tail.Seconds()*1000/float64(b.N), "finish-ms")
}
