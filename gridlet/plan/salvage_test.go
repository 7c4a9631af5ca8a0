package plan_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/plan/difftest"
)

// cutShort is what a lost attempt might have sent of a result: the start of each stream and of each growing file.
func (d *fixture) cutShort(whole gridlet.Result, growing []string, keep func(name string, size int) int) gridlet.Result {
	start := func(name string, data []byte) []byte { return data[:keep(name, len(data))] }
	partial := gridlet.Result{Dir: d.TempDir(), Exit: 137}
	partial.Stdout.Inline, partial.Stderr.Inline = start("stdout", whole.Stdout.Inline), start("stderr", whole.Stderr.Inline)
	for _, file := range whole.Files {
		if slices.ContainsFunc(growing, func(pattern string) bool { ok, _ := path.Match(pattern, file.Name); return ok }) {
			data, err := os.ReadFile(filepath.Join(whole.Dir, file.Name))
			d.must(err)
			d.must(os.MkdirAll(filepath.Join(partial.Dir, path.Dir(file.Name)), 0o700))
			d.must(os.WriteFile(filepath.Join(partial.Dir, file.Name), start(file.Name, data), 0o600))
			partial.Files = append(partial.Files, file)
		}
	}
	return partial
}

// withoutTimings drops the lines of HMMER's report that differ between runs.
func withoutTimings(text string) string {
	return strings.Join(slices.DeleteFunc(strings.SplitAfter(text, "\n"), func(line string) bool {
		return strings.HasPrefix(line, "# CPU time") || strings.HasPrefix(line, "# Mc/sec")
	}), "")
}

func TestATextCutAnywhereMergesToThePlainOutput(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs BLAST and HMMER")
	}
	const queries = 6
	for _, command := range []string{
		"blastp -query q.fa -subject q.fa -evalue 1e-4 -outfmt 6", "blastp -query q.fa -subject q.fa -evalue 1e-4 -outfmt 10",
		"blastp -query q.fa -subject q.fa -evalue 1e-4 -outfmt 7", "hmmscan --cpu 0 p.hmm q.fa",
	} {
		t.Run(command, func(t *testing.T) {
			d, random := newFixture(t), rand.New(rand.NewPCG(1, 2))
			var fasta strings.Builder
			for n := range queries {
				// The short ones have no hits, and so no lines in a table.
				fmt.Fprintf(&fasta, ">q%d more\n%s\n", n, []string{"MKTAYIAKQRQISFVKSHFSRQLEERLGLIEVQ", "MKT", "GSHMWCDEYRKNPLTFHHCQWMEDYAGRK"}[n%3])
			}
			d.write("q.fa", fasta.String())
			d.write("p.fa", ">p\nMKTAYIAKQRQISFVKSHFSRQLEERLGLIEVQ\n")
			var plain bytes.Buffer
			for _, step := range []string{"hmmbuild --amino --EmN 20 --EvN 20 --EfN 20 p.hmm p.fa", "hmmpress p.hmm", command} {
				plain.Reset()
				if exit, err := runner.Run(t.Context(), gridlet.Run{Dir: d.site.Dir, Argv: strings.Fields(step), Stdout: &plain}); exit != 0 || err != nil {
					t.Fatal(step, exit, err)
				}
			}
			all, rests := gridlet.Span{To: queries}, map[int]gridlet.Result{}
			for range 25 {
				var merged bytes.Buffer
				d.site.Stdout = &merged
				job, app := d.job(command)
				if _, ran := rests[0]; !ran {
					rests[0] = d.piece(job, app, all)
				}
				piece, err := job.Cut(t.Context(), all, 1)
				d.must(err)
				partial := d.cutShort(rests[0], piece.Growing, func(_ string, size int) int { return random.IntN(size + 1) })
				counted := job.(gridlet.Counter).Count(all, partial)
				units, kept, err := job.(gridlet.Salvager).Salvage(t.Context(), all, partial)
				if d.must(err); units != counted {
					t.Fatalf("it counts %d units and keeps %d", counted, units)
				} else if units == 0 {
					continue
				}
				start, rest := gridlet.Span{To: units}, gridlet.Span{From: units, To: queries}
				if _, ran := rests[units]; !ran {
					rests[units] = d.piece(job, app, rest)
				}
				d.must(job.Check(t.Context(), start, kept))
				d.must(job.Merge(t.Context(), start, kept))
				d.must(job.Merge(t.Context(), rest, rests[units]))
				_, err = job.Finish(t.Context())
				if d.must(errors.Join(err, job.Close())); withoutTimings(merged.String()) != withoutTimings(plain.String()) {
					t.Fatalf("with %d units kept, it prints\n%s\nwant\n%s", units, &merged, &plain)
				}
			}
			if len(rests) < 3 {
				t.Errorf("only %d different starts were kept", len(rests)-1)
			}
		})
	}
}

func TestQueriesOfOneNameAreNotSalvaged(t *testing.T) {
	d := newFixture(t)
	d.write("q.fa", ">a\nMK\n>b\nMK\n>a\nMK\n>c\nMK\n")
	job, _ := d.job("blastp -query q.fa -subject in -outfmt 6")
	d.write("partial/zing-report", "b\tx\na\tx\n")
	partial := gridlet.Result{Dir: d.at("partial"), Files: []gridlet.File{{Name: "zing-report"}}}
	if units, _, err := job.(gridlet.Salvager).Salvage(t.Context(), gridlet.Span{To: 4}, partial); units != 0 || err != nil {
		t.Errorf("it keeps %d units (%v)", units, err)
	}
}

// checkSalvagedFiles runs the first three units of a command, and cuts the file of each in turn.
func (d *fixture) checkSalvagedFiles(command string) {
	d.Helper()
	job, app := d.job(command)
	span := gridlet.Span{To: 3}
	piece, err := job.Cut(d.Context(), span, 1)
	if d.must(err); !job.Outline().Salvageable || len(piece.Growing) != 1 {
		d.Fatalf("%s: the growing files are %q", command, piece.Growing)
	}
	whole, err := difftest.RunPiece(d.Context(), job, app, span, runner, d.TempDir())
	d.must(err)
	for want, short := range []string{whole.Files[0].Name, whole.Files[1].Name, whole.Files[2].Name, "none"} {
		partial := d.cutShort(whole, piece.Growing, func(name string, size int) int {
			if name == short {
				return size - 1
			}
			return size
		})
		units, kept, err := job.(gridlet.Salvager).Salvage(d.Context(), span, partial)
		if d.must(err); units != want {
			d.Fatalf("%s: with %s cut short it keeps %d units", command, short, units)
		}
		if units == 2 {
			d.must(job.Check(d.Context(), gridlet.Span{To: units}, kept))
			d.must(job.Merge(d.Context(), gridlet.Span{To: units}, kept))
		}
	}
}

func TestOnlyWholeFramesAreSalvaged(t *testing.T) {
	d := newFixture(t)
	var log bytes.Buffer
	d.site.Stdout = &log
	d.blender("scene.frame_end = 3")
	d.checkSalvagedFiles("blender -b s.blend -o //f# -a")
	if _, err := os.Stat(d.at("f2.png")); err != nil || !strings.Contains(log.String(), "Saved: '"+d.at("f2.png")) {
		t.Errorf("%v; the log is\n%s", err, &log)
	}
}

func TestFilesThatAreReplacedInPlaceAreNotSalvaged(t *testing.T) {
	d := newBatch(t)
	d.library = d.library.With(descriptors.NewSource("sed.yaml", []byte(inPlace+"  salvage: {finished: 'true'}\n")))
	if job, _ := d.job("sed -i -e s/x/y/ a1 b1"); job.Outline().Salvageable {
		t.Error("an input would pass for its output")
	}
}
