package formats_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"zing/formats"
)

const bom = "\xEF\xBB\xBF"

// textRoundTrip takes records with \n for a line break, and saves them as any system might.
func textRoundTrip(t *rapid.T, b *bench, breaks []string, preamble, header string, records []string) {
	lineBreak := rapid.SampledFrom(breaks).Draw(t, "break")
	if n := len(records); n > 0 && !strings.HasSuffix("\n"+records[n-1], "\n\n") && rapid.Bool().Draw(t, "unterminated") {
		records[n-1] = strings.TrimSuffix(records[n-1], "\n")
	}
	piece := func(from, to int) []byte {
		text := header + strings.Join(records[from:to], "")
		if from == 0 {
			text = preamble + text
		}
		return []byte(strings.ReplaceAll(text, "\n", lineBreak))
	}
	b.roundTrip(t, piece(0, len(records)), len(records), piece)
}

var allBreaks = []string{"\n", "\r\n", "\r"}

func drawRecords(t *rapid.T, pattern string) []string {
	return rapid.SliceOfN(rapid.StringMatching(pattern), 0, 8).Draw(t, "records")
}

func TestLinesRoundTrip(t *testing.T) {
	property(t, "lines", func(t *rapid.T, b *bench) {
		textRoundTrip(t, b, allBreaks[:2], "", "", drawRecords(t, `[a"\r\x00é ]{0,5}\n`))
	})
}

func TestFASTARoundTrip(t *testing.T) {
	property(t, "fasta", func(t *rapid.T, b *bench) {
		preamble := rapid.SampledFrom([]string{"", bom, "\n\n", "; a > comment\n"}).Draw(t, "preamble")
		textRoundTrip(t, b, allBreaks, preamble, "", drawRecords(t, `>[a> ]{0,4}\n([ACGT]{0,6}\n){0,3}`))
	})
}

func TestFASTQRoundTrip(t *testing.T) {
	property(t, "fastq", func(t *rapid.T, b *bench) {
		preamble := rapid.SampledFrom([]string{"", bom, "\n"}).Draw(t, "preamble")
		textRoundTrip(t, b, allBreaks, preamble, "", drawRecords(t, `@r\n[ACGT]{3}\n\+r?\n[@+I]{3}\n\n?`))
	})
}

func TestTablesRoundTrip(t *testing.T) {
	for name, separators := range map[string][]rune{"csv": {',', ';', '\t', '|'}, "tsv": {'\t'}} {
		t.Run(name, func(t *testing.T) {
			property(t, name, func(t *rapid.T, b *bench) {
				separator := rapid.SampledFrom(separators).Draw(t, "separator")
				var records []string
				for _, cells := range rapid.SliceOfN(rapid.SliceOfN(rapid.StringMatching(`[a,;\t" \n]{0,4}`), 2, 2), 1, 8).Draw(t, "rows") {
					if records == nil {
						cells = []string{"id", rapid.SampledFrom([]string{"name", "a,b;c", "two\nlines", `5" wide`}).Draw(t, "heading")}
					}
					var row strings.Builder
					writer := csv.NewWriter(&row)
					writer.Comma = separator
					must(t, writer.WriteAll([][]string{cells}))
					records = append(records, row.String())
				}
				mark := rapid.SampledFrom([]string{"", bom, "\n", "sep=;\n"}).Draw(t, "mark")
				textRoundTrip(t, b, allBreaks, "", mark+records[0], records[1:])
			})
		})
	}
}

func TestBytesRoundTrip(t *testing.T) {
	const block = 64 << 10
	content := bytes.Repeat([]byte("0123456789a"), block/2)
	property(t, "bytes", func(t *rapid.T, b *bench) {
		data := content[:max(0, rapid.IntRange(0, 3).Draw(t, "blocks")*block+rapid.IntRange(-1, 1).Draw(t, "more"))]
		b.roundTrip(t, data, (len(data)+block-1)/block, func(from, to int) []byte { return data[from*block : min(to*block, len(data))] })
	})
}

func TestTextAsPeopleTypeIt(t *testing.T) {
	for _, c := range []struct {
		format, head string
		units        []string
	}{
		{"csv", "item,size\n", []string{"disk,5\" wide\n", "tape,8\" wide\n"}},
		{"csv", "a,b\n", []string{"1, \"x\ny\"\n", "\"Hi\" there,2\n"}},
		{"csv", "a,b\n", []string{"1,stray\rreturn\n", "\n", "2,3"}},
		{"csv", "name\n", []string{"\"Smith, J\"\n", "Jones\n"}},
		{"csv", ",value\n", []string{"0,1\n", "1,2\n"}},
		{"csv", bom + "\"a\nb\";c\r", []string{"1;2\r", "3;4\r\n", "5;6\r"}},
		{"csv", "id,,name\n", []string{"1,x,a\n", "2,y,b\n"}},
		{"csv", "only,header", nil},
		{"csv", "", nil},
		{"fastq", "", []string{"@a\n\n+\n\n", "@b\nA\n+\n@\n \n"}},
	} {
		b := newBench(t, shipped(t, c.format))
		file := b.open(b.save([]byte(c.head + strings.Join(c.units, ""))))
		if file.Units() != len(c.units) {
			t.Fatalf("%q%q has %d units", c.head, c.units, file.Units())
		}
		for i, unit := range c.units {
			var piece bytes.Buffer
			must(t, file.WritePiece(&piece, i, i+1))
			equalBytes(t, piece.Bytes(), []byte(c.head+unit))
		}
	}
}

func TestFaultyTextIsRefusedWithItsLine(t *testing.T) {
	for _, c := range []struct{ format, text, want string }{
		{"csv", "a,b\n1,2\n3,\"open\n4,5\n", "line 3: this quote is never closed"},
		{"csv", "a,b\n1,\"open\n4,\"x\ny\"\n", "line 2: this quote seems to close"},
		{"csv", "Sales report\n\nid,name\n1,a\n", "line 2: the row above has one cell"},
		{"csv", "Sales report;;\r\n;;\r\nid;name;sum\r\n", "line 2: the row above has one cell"},
		{"csv", "Person,,Sales,\nid,name,sum,date\n1,a,2,3\n", "line 2: this row and the one above may both be headers"},
		{"tsv", "\xFF\xFEa\x00\n\x00", "line 1: the file is in UTF-16"},
		{"fasta", "ACGT\n>a\nAC\n", "line 1: a sequence must start"},
		{"fastq", "@a\nAC\nGT\n+\nIIII\n", `line 3: line 3 of a record must start with "+"`},
		{"fastq", "@a\nA\n+\nI\n@b\nA\n", "line 5: the last record has only 2"},
	} {
		b := newBench(t, shipped(t, c.format))
		wantError(t, formats.Check(t.Context(), b.format, b.save([]byte(c.text))), c.want)
	}
}

func TestMergeKeepsUnterminatedLinesApart(t *testing.T) {
	for _, c := range []struct {
		format string
		pieces []string
		want   string
	}{
		{"lines", []string{"a", "", "b\r\nc", "d"}, "a\nb\r\nc\r\nd"},
		{"fasta", []string{">a\nAC", bom + ">b\nGT\n"}, ">a\nAC\n>b\nGT\n"},
		{"csv", []string{"a,b", "a,b\n1,2", bom + "a,b\r\n3,4\r\n"}, "a,b\n1,2\n3,4\r\n"},
	} {
		b := newBench(t, shipped(t, c.format))
		var paths []string
		for _, piece := range c.pieces {
			paths = append(paths, b.save([]byte(piece)))
		}
		equalBytes(t, b.load(b.merge(paths)), []byte(c.want))
	}
}

// In a large file only some records' offsets are kept, and one record may outgrow any buffer.
func TestLargeTextIsCutExactly(t *testing.T) {
	skipIfShort(t, "takes seconds")
	records := []string{">long\n" + strings.Repeat("ACGT", 200_000) + "\n"}
	for i := range 100_000 {
		records = append(records, fmt.Sprintf(">%d\nA\n", i))
	}
	slices.Reverse(records[:50_000])
	b := newBench(t, shipped(t, "fasta"))
	file := b.open(b.save([]byte(strings.Join(records, ""))))
	cuts := []int{0, 1, 2, 49_999, 50_000, 77_777, len(records)}
	for i, path := range b.cut(file, cuts) {
		equalBytes(t, b.load(path), []byte(strings.Join(records[cuts[i]:cuts[i+1]], "")))
	}
}
