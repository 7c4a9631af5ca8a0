package splice

import (
	"bytes"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"math/rand/v2"
	"os/exec"
	"slices"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func join(joiner func(io.Writer) Joiner, pieces ...[]byte) ([]byte, error) {
	var out bytes.Buffer
	j := joiner(&out)
	for _, piece := range pieces {
		if err := j.Append(iotest.HalfReader(bytes.NewReader(piece))); err != nil {
			return nil, err
		}
	}
	err := j.Finish()
	return out.Bytes(), err
}

// sample mixes text, noise and runs, which take different kinds of block.
func sample(seed uint64, size int) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	var data []byte
	for len(data) < size {
		kind := random.IntN(4)
		for range random.IntN(size/8 + 2) {
			switch kind {
			case 0:
				data = append(data, byte(random.Uint32()))
			case 1:
				data = append(data, 'z')
			default:
				data = fmt.Appendf(data, "%d ", int(random.ExpFloat64()*300))
			}
		}
	}
	return data[:size]
}

func deflated(data []byte, level int, header gzip.Header) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, level)
	w.Header = header
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

// firstMember is all that a reader gets which stops after one.
func firstMember(data []byte) ([]byte, gzip.Header, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, gzip.Header{}, err
	}
	r.Multistream(false)
	content, err := io.ReadAll(r)
	return content, r.Header, err
}

func run(t testing.TB, input []byte, argv ...string) []byte {
	t.Helper()
	if testing.Short() {
		t.Skip("needs " + argv[0])
	}
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Stdin = bytes.NewReader(input)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v", argv, err)
	}
	return out
}

func TestGzipPiecesBecomeOneMember(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want []byte
		var pieces [][]byte
		for i := range rapid.IntRange(1, 5).Draw(t, "pieces") {
			data := sample(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(0, 100_000).Draw(t, "size"))
			header := gzip.Header{Name: fmt.Sprint("piece", i), Comment: "c", Extra: []byte("xy\x00\x00")}
			want, pieces = append(want, data...), append(pieces, deflated(data, rapid.IntRange(-2, 6).Draw(t, "level"), header))
		}
		joined, errJoin := join(Gzip, pieces...)
		got, header, errRead := firstMember(joined)
		if err := cmp.Or(errJoin, errRead); err != nil || !bytes.Equal(got, want) || header.Name != "piece0" {
			t.Fatalf("%d of %d bytes, named %q: %v", len(got), len(want), header.Name, err)
		}
	})
}

// The tools end their last block at any bit, and the sizes are such that all eight occur.
func TestPiecesFromTheToolsBecomeOneStream(t *testing.T) {
	for tool, joiner := range map[string]func(io.Writer) Joiner{"gzip": Gzip, "bzip2": Bzip2, "xz": XZ} {
		var want []byte
		var pieces [][]byte
		// A block of these bytes has a symbol map that spells bzip2's mark.
		inputs := [][]byte{sample(1, 1_500_000), nil, bytes.Repeat([]byte("\"#')/1347:=>ACFGIKLO"), 9)}
		for size := range 40 {
			inputs = append(inputs, sample(uint64(size), 1+size*size))
		}
		for _, data := range inputs {
			piece := run(t, data, tool, "-1")
			if alone, err := join(joiner, piece); err != nil || !bytes.Equal(alone, piece) {
				t.Fatalf("%s: a single piece of %d bytes was changed: %v", tool, len(data), err)
			}
			want, pieces = append(want, data...), append(pieces, piece)
		}
		joined, err := join(joiner, pieces...)
		if err != nil || !bytes.Equal(run(t, joined, tool, "-d"), want) {
			t.Fatalf("%s unpacks other bytes: %v", tool, err)
		}
		// Only a file of one stream is taken as a piece.
		if _, err := join(joiner, joined); err != nil {
			t.Errorf("%s: %v", tool, err)
		}
		one := pieces[5]
		for _, bad := range [][]byte{slices.Concat(pieces[0], one), slices.Concat(one, one), slices.Concat(pieces[1], one), one[:len(one)-1], one[:len(one)/2], one[1:], nil} {
			if _, err := join(joiner, bad); err == nil {
				t.Errorf("%s: a bad piece of %d bytes was taken", tool, len(bad))
			}
		}
	}
}

func TestBzip2PiecesMustHaveOneBlockSize(t *testing.T) {
	if _, err := join(Bzip2, run(t, []byte("a"), "bzip2", "-1"), run(t, []byte("a"), "bzip2", "-9")); err == nil {
		t.Error("they were joined")
	}
}

func TestAFalseBzip2MarkIsNotCounted(t *testing.T) {
	crcs := []uint32{0x12345678, 0x9abcdef0, 0x0badf00d}
	want := bits.RotateLeft32(crcs[0], 2) ^ bits.RotateLeft32(crcs[1], 1) ^ crcs[2]
	for i := range 4 {
		f := blockFinder{crcs: slices.Insert(slices.Clone(crcs), i, 77)}
		if count, ok := f.count(want); count != 3 || !ok {
			t.Errorf("with a false mark at %d: %d, %t", i, count, ok)
		}
	}
}

func TestCRCsCombinePastFourGibibytes(t *testing.T) {
	a, b := []byte("first"), sample(1, 1000)
	if got := combineCRC(crc32.ChecksumIEEE(a), crc32.ChecksumIEEE(b), 1000); got != crc32.ChecksumIEEE(slices.Concat(a, b)) {
		t.Errorf("got %x", got)
	}
	if combineCRC(combineCRC(7, 0, 3<<30), 0, 3<<30) != combineCRC(7, 0, 6<<30) {
		t.Error("two steps differ from one")
	}
}

func FuzzGzip(f *testing.F) {
	for level := range 3 {
		f.Add(deflated(sample(1, 400), level, gzip.Header{Name: "a"}))
	}
	f.Fuzz(func(t *testing.T, piece []byte) {
		joined, err := join(Gzip, piece, piece)
		if want, _, errAlone := firstMember(piece); err == nil && errAlone == nil {
			if got, _, err := firstMember(joined); err != nil || !bytes.Equal(got, slices.Concat(want, want)) {
				t.Fatalf("%d bytes from twice %d: %v", len(got), len(want), err)
			}
		}
	})
}

func FuzzXZ(f *testing.F) {
	f.Add(run(f, []byte("zing zing"), "xz"))
	f.Add(run(f, sample(1, 400), "xz", "-T2", "--block-size=100", "-Csha256"))
	f.Fuzz(func(t *testing.T, piece []byte) {
		joined, err := join(XZ, piece, piece)
		if err != nil {
			return
		}
		if again, err := join(XZ, joined); err != nil || !bytes.Equal(again, joined) {
			t.Fatalf("what was joined is not one stream: %v", err)
		}
	})
}

func FuzzBzip2(f *testing.F) {
	f.Add(run(f, []byte("zing zing"), "bzip2"))
	f.Fuzz(func(t *testing.T, piece []byte) {
		joined, err := join(Bzip2, piece, piece)
		if err != nil {
			return
		}
		if want, err := io.ReadAll(bzip2.NewReader(bytes.NewReader(piece))); err == nil {
			if got, err := io.ReadAll(bzip2.NewReader(bytes.NewReader(joined))); err == nil && !bytes.Equal(got, slices.Concat(want, want)) {
				t.Fatalf("%d bytes from twice %d", len(got), len(want))
			}
		}
	})
}

// BenchmarkJoin counts unpacked bytes, for comparison with the compressor's speed.
func BenchmarkJoin(b *testing.B) {
	data := sample(1, 4<<20)
	for tool, joiner := range map[string]func(io.Writer) Joiner{"gzip": Gzip, "bzip2": Bzip2, "xz": XZ} {
		b.Run(tool, func(b *testing.B) {
			piece, j := run(b, data, tool), joiner(io.Discard)
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if err := j.Append(bytes.NewReader(piece)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
