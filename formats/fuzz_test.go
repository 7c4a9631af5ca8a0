package formats_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"zing/descriptors"
	"zing/formats/grammar"
)

type sample struct {
	format string
	data   []byte
}

func samples() []sample {
	return []sample{
		{"avi", avi(sampleFrames, groupedChunks, "")},
		{"avi", avi(sampleFrames, openDML, "indx")},
		{"bytes", []byte("abc")},
		{"csv", []byte(bom + "a,b\r\n1,\"x\n\"\"y\"\r\n2,3")},
		{"fasta", []byte(";c\n>a\nAC\n>b\nGT\n")},
		{"fastq", []byte("@a\nAC\n+\n@I\n\n@b\nG\n+\nI\n")},
		{"lines", []byte("a\n\nb")},
		{"pnm", []byte("P5 #c\n2 2\n255\nabcd")},
		{"tsv", []byte("a\tb\r1\t2\r")},
		{"wav", wav([][]byte{{1}, {2}, {3}}, 1, 1, true)},
		{"xz", xz([][]byte{[]byte("one"), []byte("three")})},
		{"y4m", []byte("YUV4MPEG2 W2 H1 Cmono\nFRAME\nabFRAME Ip\ncd")},
	}
}

var place = regexp.MustCompile(`^(offset|line) \d+: `)

// exercise reads data from memory and, if that works, writes its last piece.
// It returns a nil Document for data that is refused.
func exercise(t *testing.T, g *grammar.Grammar, data []byte) (document *grammar.Document, from int, piece []byte, err error) {
	document, err = g.Read(t.Context(), bytes.NewReader(data), int64(len(data)))
	if err != nil {
		if !place.MatchString(err.Error()) {
			t.Fatalf("the error has no place: %v", err)
		}
		return nil, 0, nil, nil
	}
	for from = document.Units() / 2; !document.CanStart(from); from-- {
	}
	var out bytes.Buffer
	err = document.WritePiece(&out, from, document.Units())
	return document, from, out.Bytes(), err
}

func compiled(t failer, format *descriptors.Format) *grammar.Grammar {
	g, err := grammar.Compile(format)
	must(t, err)
	return g
}

func TestEveryDamagedByteAndLengthIsSurvived(t *testing.T) {
	skipIfShort(t, "takes seconds")
	for _, s := range samples() {
		g := compiled(t, shipped(t, s.format))
		if document, _, _, err := exercise(t, g, s.data); document == nil || err != nil {
			t.Fatalf("the %s sample is refused: %v", s.format, err)
		}
		for i := range s.data {
			checkDamaged(t, g, s.data[:i])
			for _, flip := range []byte{1, 0x80, 0xFF} {
				damaged := bytes.Clone(s.data)
				damaged[i] ^= flip
				checkDamaged(t, g, damaged)
			}
		}
	}
}

// checkDamaged wants an error with a place, an error in writing, or a piece with the right units.
func checkDamaged(t *testing.T, g *grammar.Grammar, data []byte) {
	document, from, piece, err := exercise(t, g, data)
	if document == nil || err != nil {
		return
	}
	if again, _, _, _ := exercise(t, g, piece); again != nil && again.Units() != document.Units()-from {
		t.Fatalf("%q: the piece from unit %d of %d has %d", data, from, document.Units(), again.Units())
	}
}

func FuzzFile(f *testing.F) {
	var grammars []*grammar.Grammar
	for i, s := range samples() {
		grammars = append(grammars, compiled(f, shipped(f, s.format)))
		f.Add(uint8(i), s.data)
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		checkDamaged(t, grammars[int(which)%len(grammars)], data)
	})
}

func FuzzDescriptor(f *testing.F) {
	for _, s := range samples() {
		paths, _ := filepath.Glob("../descriptors/library/formats/" + s.format + ".*")
		source, err := os.ReadFile(paths[0])
		must(f, err)
		f.Add(filepath.Ext(paths[0]) == ".xml", source, s.data)
	}
	out, err := os.Create(filepath.Join(f.TempDir(), "merged"))
	must(f, err)
	defer out.Close()
	f.Fuzz(func(t *testing.T, isXML bool, source, data []byte) {
		descriptor, err := descriptors.NewSource(map[bool]string{true: "own.xml", false: "own.yaml"}[isXML], source).Load()
		if err != nil || descriptor.Format == nil || descriptor.Format.Grammar == nil {
			return
		}
		g := compiled(t, descriptor.Format)
		document, _, _, _ := exercise(t, g, data)
		if document == nil {
			return
		}
		for _, base := range []*grammar.Document{document, nil} {
			if merge := g.NewMerge(out, base); merge.Append(t.Context(), document) == nil {
				_ = merge.Finish(t.Context())
			}
		}
	})
}
