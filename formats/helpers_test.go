package formats_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"zing/descriptors"
	"zing/formats"
)

// TestMain seeds the property tests. -rapid.seed=0 tries other cases.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// failer is what *testing.T and *rapid.T share.
type failer interface {
	Helper()
	Skip(args ...any)
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func shipped(t failer, name string) *descriptors.Format {
	t.Helper()
	format, err := descriptors.NewLibrary("").Format(name)
	must(t, err)
	return format
}

// bench works on files of one format, in a folder of its own.
type bench struct {
	tb     testing.TB
	t      failer
	format *descriptors.Format
	dir    string
	files  int
}

func newBench(tb testing.TB, format *descriptors.Format) *bench {
	return &bench{tb: tb, t: tb, format: format, dir: tb.TempDir()}
}

// property checks a claim about a shipped format on many generated cases.
func property(t *testing.T, name string, claim func(*rapid.T, *bench)) {
	b := newBench(t, shipped(t, name))
	rapid.Check(t, func(t *rapid.T) {
		b.t = t
		claim(t, b)
	})
}

func (b *bench) newPath() string {
	b.files++
	return filepath.Join(b.dir, fmt.Sprintf("%d.%s", b.files, b.format.Name))
}

func (b *bench) save(data []byte) string {
	path := b.newPath()
	must(b.t, os.WriteFile(path, data, 0o600))
	return path
}

func (b *bench) load(path string) []byte {
	data, err := os.ReadFile(path)
	must(b.t, err)
	return data
}

func (b *bench) open(path string) *formats.File {
	b.t.Helper()
	file, err := formats.Open(b.tb.Context(), b.format, path)
	must(b.t, err)
	b.tb.Cleanup(func() { _ = file.Close() })
	return file
}

// cut saves the pieces between the bounds, and checks that each parses and has its units.
func (b *bench) cut(file *formats.File, cuts []int) (paths []string) {
	b.t.Helper()
	paths = b.split(file, cuts)
	for i, to := range cuts[1:] {
		piece := b.open(paths[i])
		if piece.Units() != to-cuts[i] {
			b.t.Fatalf("the piece from %d to %d has %d units", cuts[i], to, piece.Units())
		}
		must(b.t, piece.Close())
	}
	return paths
}

func (b *bench) split(file *formats.File, cuts []int) (paths []string) {
	for range cuts[1:] {
		paths = append(paths, b.newPath())
	}
	must(b.t, file.Split(b.tb.Context(), cuts, func(i int) (*os.File, error) { return os.Create(paths[i]) }))
	return paths
}

func mergeTo(ctx context.Context, format *descriptors.Format, pieces []string, path string) error {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	defer out.Close()
	return formats.Merge(ctx, format, pieces, out)
}

// tryMerge adds the pieces in the given order, or else in their own.
func (b *bench) tryMerge(pieces []string, order ...int) (string, error) {
	out := b.newPath()
	if order == nil {
		return out, mergeTo(b.tb.Context(), b.format, pieces, out)
	}
	file, err := os.Create(out)
	must(b.t, err)
	defer file.Close()
	merger, err := formats.NewMerger(b.format, file)
	must(b.t, err)
	defer merger.Close()
	for _, position := range order {
		if err := merger.Add(b.tb.Context(), position, pieces[position]); err != nil {
			return out, err
		}
	}
	return out, merger.Finish(b.tb.Context())
}

func (b *bench) merge(pieces []string, order ...int) string {
	b.t.Helper()
	out, err := b.tryMerge(pieces, order...)
	must(b.t, err)
	return out
}

// roundTrip cuts data at random places, and merges the pieces in a random order. Each piece
// must equal what piece makes of its units, and the merged file what it makes of all.
func (b *bench) roundTrip(t *rapid.T, data []byte, units int, piece func(from, to int) []byte) {
	file := b.open(b.save(data))
	defer file.Close()
	if file.Units() != units {
		t.Fatalf("%q has %d units, want %d", data, file.Units(), units)
	}
	cuts := []int{0}
	order := []int{0}
	for unit := 1; unit < units; unit++ {
		if file.CanStart(unit) && rapid.Bool().Draw(t, "cut") {
			order, cuts = append(order, len(cuts)), append(cuts, unit)
		}
	}
	cuts = append(cuts, units)
	pieces := b.cut(file, cuts)
	for i, path := range pieces {
		equalBytes(t, b.load(path), piece(cuts[i], cuts[i+1]))
	}
	equalBytes(t, b.load(b.merge(pieces, rapid.Permutation(order).Draw(t, "order")...)), piece(0, units))
}

func equalBytes(t failer, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		t.Fatalf("got %d bytes, want %d:\n got %.900q\nwant %.900q", len(got), len(want), got, want)
	}
}

func wantError(t failer, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got the error %v, want one with %q", err, words)
	}
}

func skipIfShort(t failer, why string) {
	if testing.Short() {
		t.Skip(why)
	}
}

// tool runs a command line without quotes, followed by more arguments, and fails on any complaint.
func tool(t failer, line string, more ...string) []byte {
	t.Helper()
	argv := append(strings.Fields(line), more...)
	skipIfShort(t, "needs "+argv[0])
	command := exec.Command(argv[0], argv[1:]...)
	var complaints bytes.Buffer
	command.Stderr = &complaints
	out, err := command.Output()
	if err != nil || complaints.Len() > 0 {
		t.Fatalf("%v: %v: %s", argv, err, &complaints)
	}
	return out
}
