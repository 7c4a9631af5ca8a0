package formats_test

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"zing/descriptors"
	"zing/formats"
)

func parseFormat(body string) (*descriptors.Format, error) {
	descriptor, err := descriptors.NewSource("own.yaml", []byte("version: 1\nformat:\n  name: own\n  "+strings.ReplaceAll(body, "\n", "\n  "))).Load()
	if err != nil {
		return nil, err
	}
	return descriptor.Format, nil
}

func ownFormat(t *testing.T, body string) *bench {
	t.Helper()
	format, err := parseFormat(body)
	must(t, err)
	return newBench(t, format)
}

func TestEachEditChangesTheTree(t *testing.T) {
	b := ownFormat(t, `
grammar:
  - {name: head, fields: [{name: flag, pattern: "[a-z]", repeat: peek(1) != ":"}]}
  - is: ":"
  - type: units
types:
  origin: [{is: "@"}, {name: first, type: decimal, value: from}]
  mark: [{is: "!"}]
units: {size: 1}
edits:
  - {delete: flag, where: flag == "b"}
  - {update: flag, to: '"C"', where: flag == "c"}
  - {insert: mark, after: flag, where: flag == "a"}
  - {create: origin, in: head}
  - {create: mark}`)
	var piece strings.Builder
	must(t, b.open(b.save([]byte("abcd:0123"))).WritePiece(&piece, 2, 4))
	equalBytes(t, []byte(piece.String()), []byte("a!Cd@2:23!"))
}

func TestWaysToStartAMerge(t *testing.T) {
	for start, want := range map[string]string{"first": "a3:123", "arrival": "c3:123", "empty": "3:123"} {
		b := ownFormat(t, `
grammar: [{pattern: "[a-z]?"}, {name: total, type: decimal, value: units}, {is: ":"}, {type: units}]
units: {size: 1}
mergeFrom: `+start)
		pieces := []string{b.save([]byte("a1:1")), b.save([]byte("b1:2")), b.save([]byte("c1:3"))}
		equalBytes(t, b.load(b.merge(pieces, 2, 0, 1)), []byte(want))
	}
}

// The header here is longer with one piece than with two, and holds a checksum of the units.
func TestMergeMovesUnitsWhenTheHeaderShrinks(t *testing.T) {
	b := ownFormat(t, `
grammar:
  - {name: sum, type: u32le, value: crc32(data), verify: true}
  - {name: room, type: decimal, value: 3000000 - units}
  - is: ":"
  - {name: data, type: units}
units: {size: 1}`)
	file := func(data string) []byte {
		return fmt.Appendf(words(int(crc32.ChecksumIEEE([]byte(data)))), "%d:%s", 3_000_000-len(data), data)
	}
	long := strings.Repeat("0123456", 400_000)
	equalBytes(t, b.load(b.merge([]string{b.save(file("ab")), b.save(file(long))})), file("ab"+long))
}

func TestMergeIsIncrementalAndRemembersAFault(t *testing.T) {
	b := newBench(t, shipped(t, "csv"))
	out := b.newPath()
	merge := func(pieces ...string) error {
		file, err := os.Create(out)
		must(t, err)
		defer file.Close()
		merger, err := formats.NewMerger(b.format, file)
		must(t, err)
		for position, content := range pieces {
			if content != "" {
				path := b.save([]byte(content))
				// Finish must report a fault again, even if this report was ignored.
				_ = merger.Add(t.Context(), position, path)
				must(t, os.Remove(path))
			}
		}
		return merger.Finish(t.Context())
	}
	wantError(t, merge("a,b\n1,2\n", "a,c\n3,4\n"), `its header is "a,c", but the first piece's is "a,b"`)
	wantError(t, merge("a,b\n1,2\n", "", "a,b\n3,4\n"), "piece 1 of the merge is missing")
	wantError(t, merge(), "piece 0 of the merge is missing")
	must(t, merge("a,b\n1,2\n", "a,b\n3,4\n"))
	equalBytes(t, b.load(out), []byte("a,b\n1,2\n3,4\n"))
	if entries, _ := os.ReadDir(b.dir); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
}

func TestANumberTooLargeForItsFieldIsRefused(t *testing.T) {
	b := ownFormat(t, "grammar: [{name: total, type: u8, value: units}, {type: units}]\nunits: {size: 1}")
	piece := b.save(append([]byte{200}, make([]byte, 200)...))
	_, err := b.tryMerge([]string{piece, piece})
	wantError(t, err, "total would be 400, which this format can't hold")
}

func TestCutsGiveAsManyPiecesAsThereIsRoomFor(t *testing.T) {
	property(t, "lines", func(t *rapid.T, b *bench) {
		lines := rapid.SliceOfN(rapid.StringMatching(`(a|a{90})\n`), 1, 12).Draw(t, "lines")
		n := rapid.IntRange(1, 14).Draw(t, "pieces")
		cuts := b.open(b.save([]byte(strings.Join(lines, "")))).Cuts(n)
		if len(slices.Compact(slices.Clone(cuts))) != min(n, len(lines))+1 || !slices.IsSorted(cuts) || cuts[0] != 0 || cuts[len(cuts)-1] != len(lines) {
			t.Fatalf("cuts are %v", cuts)
		}
	})
	b := newBench(t, shipped(t, "lines"))
	if cuts := b.open(b.save([]byte("aaaaaaa\nb\nb\nb\nb\nccc\nccc\n"))).Cuts(3); !slices.Equal(cuts, []int{0, 1, 5, 7}) {
		t.Errorf("uneven cuts: %v", cuts)
	}
}

func TestFaultyDescriptorsAreRefusedWithTheirLine(t *testing.T) {
	const rest = "\n  - type: units\nunits: {size: 1}"
	for body, want := range map[string]string{
		"grammar:\n  - {type: text}" + rest:                                         `own.yaml:5: grammar: a field of type text needs "size"`,
		"grammar:\n  - {type: bytes, size: 4 / 2}" + rest:                           "own.yaml:5: size: in `4 / 2`: a grammar has no fractions",
		"grammar:\n  - {type: u32}" + rest:                                          `own.yaml:5: format: unknown type "u32"; did you mean`,
		"grammar:\n  - {name: width, type: u8, if: widht > 0}" + rest:               "own.yaml:5: format: in `widht > 0`: " + `unknown field "widht"; did you mean "width"?`,
		"grammar:\n  - {type: u8}\nunits: {size: 1}":                                "needs a field of type units",
		"grammar:\n  - {type: units}":                                               "say where units end",
		"grammar:\n  - {type: u8}" + rest + "\nedits: [{delete: a, update: b}]":     "own.yaml:8: edits: an edit has one of",
		"grammar:\n  - {name: a, type: u8}" + rest + "\nedits: [{create: nothing}]": `own.yaml:8: format: in an edit: unknown type "nothing"`,
	} {
		_, err := parseFormat(body)
		wantError(t, err, want)
	}
}

func TestRunawayDescriptorsAreStopped(t *testing.T) {
	const rest = ", {type: units}]\nunits: {size: 1}\n"
	for body, want := range map[string]string{
		"grammar: [{type: a}" + rest + "types: {a: [{type: a}]}":                                             "more than 200 deep",
		"grammar: [{pattern: 'z?', repeat: true}" + rest:                                                     "repeats without reading anything",
		"grammar: [{name: a, type: u8, value: b}, {name: b, type: u8, value: a}" + rest:                      "depends on itself",
		"grammar: [{name: a, type: u8, value: crc32(a)}" + rest:                                              "depends on itself",
		"grammar: [{type: text, size: 9223372036854775807}" + rest:                                           "but 4 are left",
		"grammar: [{type: bytes, size: 4611686018427387904 * 4}" + rest:                                      "the number is too large",
		"grammar: [{type: padding, size: 'units * 1000000000'}" + rest:                                       "padding may have up to",
		"grammar: [{type: u8}" + rest + "types: {a: [{type: a}, {type: a}]}\nedits: [{create: a}]":           "more than 200 deep",
		"grammar: [{type: a}" + rest + "types: {a: [{type: b, if: count(a) < 99999}], b: [{type: a}]}":       "more than 200 deep",
		"grammar: [{type: u8}" + rest + "types: {a: [{type: u8}]}\nedits: [{create: a, times: 99999999999}]": "more than 65536 fields",
		"grammar: [{type: units}]\nunits: {record: [{name: a, value: 1}]}":                                   "a record has no bytes",
		"grammar: [{type: units}]\nunits: {record: [{type: u8}], key: '" + nestedCounts(14) + " > 0'}":       "far more work",
		"grammar: [{name: all, fields: [{type: units}]}]\nunits: {size: 1}\nedits: [{delete: all}]":          "no place for the units",
	} {
		b := ownFormat(t, body)
		file, err := formats.Open(t.Context(), b.format, b.save([]byte("abcd")))
		if err == nil {
			err = errors.Join(file.WritePiece(io.Discard, 0, 1), file.Close())
		}
		wantError(t, err, want)
	}
}

func nestedCounts(depth int) string {
	return strings.Repeat("sum(records, ", depth) + "1" + strings.Repeat(")", depth)
}

func TestCancellationAndShrinkingFilesAreReported(t *testing.T) {
	b := newBench(t, shipped(t, "lines"))
	path := b.save([]byte("a\nb\nc\n"))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := formats.Check(ctx, b.format, path); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	file := b.open(path)
	must(t, os.Truncate(path, 3))
	wantError(t, file.WritePiece(io.Discard, 1, 3), "became shorter")
	wantError(t, formats.Check(t.Context(), b.format, b.dir), "not an ordinary file")
}

func TestTheManualsExampleWorks(t *testing.T) {
	manual, err := os.ReadFile("../docs/formats.md")
	must(t, err)
	_, example, _ := strings.Cut(string(manual), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	descriptor, err := descriptors.NewSource("readings.yaml", []byte(example)).Load()
	must(t, err)
	b := newBench(t, descriptor.Format)
	readings := [][]byte{[]byte("\x02ab"), {0}, []byte("\x01c")}
	piece := func(from, to int) []byte {
		data := slices.Concat(readings[from:to]...)
		return slices.Concat([]byte("TEMP\x07\x00"), words(to-from), data, words(int(crc32.ChecksumIEEE(data))))
	}
	rapid.Check(t, func(t *rapid.T) { b.roundTrip(t, piece(0, 3), 3, piece) })
}

func TestEveryRunNeedsAFieldToHoldIt(t *testing.T) {
	const start = "grammar: [{type: units}]\nunits: {record: [{type: u8}], run: 2}\n"
	b := ownFormat(t, start+"types: {more: [{type: decimal, value: count(records)}, {type: units}]}\nedits: [{create: more, times: runs - 1}]")
	equalBytes(t, b.load(b.merge([]string{b.save([]byte("abc")), b.save([]byte("de"))})), []byte("ab2cd1e"))
	b = ownFormat(t, start)
	_, err := b.tryMerge([]string{b.save([]byte("abcde"))})
	wantError(t, err, "no place for the last of 3 runs")
}
