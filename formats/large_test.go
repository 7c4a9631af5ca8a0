package formats_test

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// large is enough for a file to be read in two stretches at once.
const large = 66 << 20

func onTwoCores(t *testing.T) {
	before := runtime.GOMAXPROCS(2)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

func TestLargeTextIsReadAsIfInTurn(t *testing.T) {
	skipIfShort(t, "takes seconds")
	onTwoCores(t)
	letters := strings.Repeat("ACGT", 500)
	for _, c := range []struct{ name, format, header, record, fault, cause string }{
		{"wrapped sequences", "fasta", "", ">s%d\n" + letters + "\n" + letters + "\n", "", ""},
		{"qualities that start like a record", "fastq", "", "@r%d\n" + letters + "\n+\n@" + letters[1:] + "\n", "oops\n", "must start with"},
		{"cells that hold rows", "csv", "id,text\r\n", "%d,\"" + strings.Repeat("1,"+letters[:98]+"\r\n", 40) + "\"\r\n", "1,\"open\r\n", "never closed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBench(t, shipped(t, c.format))
			data, units := []byte(c.header), 0
			for ; len(data) < large; units++ {
				data = fmt.Appendf(data, c.record, units)
			}
			file := b.open(b.save(data))
			if file.Units() != units {
				t.Fatalf("it has %d units, want %d", file.Units(), units)
			}
			for _, unit := range []int{units/2 - 1, units / 2, units/2 + 2, units - 1} {
				var piece bytes.Buffer
				must(t, file.WritePiece(&piece, unit, unit+1))
				equalBytes(t, piece.Bytes(), fmt.Appendf([]byte(c.header), c.record, unit))
			}
			if c.fault != "" {
				_, err := b.tryMerge([]string{b.save(append(data, c.fault...))})
				wantError(t, err, fmt.Sprintf("line %d: ", bytes.Count(data, []byte("\n"))+1))
				wantError(t, err, c.cause)
			}
		})
	}
}

func TestLargeAVIIsReadAsIfInTurn(t *testing.T) {
	skipIfShort(t, "takes seconds")
	onTwoCores(t)
	// A guess that lands in a picture made of chunks is misled, and its stretch is read again.
	for name, picture := range map[string][]byte{
		"plain pictures":     make([]byte, 20_001),
		"pictures of chunks": bytes.Repeat(chunk("01dc", make([]byte, 92)), 200),
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, shipped(t, "avi"))
			frames := make([]frame, large/len(picture))
			for i := range frames {
				frames[i] = frame{picture, make([]byte, i%3*2), i%5 == 0}
			}
			data := avi(frames, plainAVI, "")
			file := b.open(b.save(data))
			if file.Units() != len(frames) {
				t.Fatalf("it has %d frames, want %d", file.Units(), len(frames))
			}
			from := len(frames) / 10 * 5
			var piece bytes.Buffer
			must(t, file.WritePiece(&piece, from, from+20))
			equalBytes(t, piece.Bytes(), avi(frames[from:from+20], plainAVI, ""))

			at := bytes.LastIndex(data, chunk("01dc", picture))
			_, err := b.tryMerge([]string{b.save(slices.Replace(data, at, at+2, '?', '?'))})
			wantError(t, err, "belongs to no stream")
			wantError(t, err, fmt.Sprintf("offset %d", at+8))
		})
	}
}
