package plan_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"zing/descriptors"
	"zing/formats/raster"
	"zing/gridlet"
	"zing/gridlet/outputs"
	"zing/gridlet/plan"
)

func TestALongQueryKeepsASearchWhole(t *testing.T) {
	d := newFixture(t)
	d.write("q.fa", ">a\nACGT\n>b\n"+strings.Repeat("ACGTACGTAC\n", 30_000))
	if decision := d.whole("blastx -query q.fa -subject in -outfmt 6", plan.Request{Share: true}); !strings.Contains(decision.Why, "over 19400 letters") {
		t.Error(decision.Why)
	}
	d.job("blastn -query q.fa -subject in -outfmt 6")
}

func TestAModelsOtherLanguagesAreSent(t *testing.T) {
	d := newFixture(t)
	contents := "\x18\x00\x00\x00" + strings.Repeat("\xff", 24*8)
	d.write("data/one.traineddata", contents+"tessedit_load_sublangs two+~three\n")
	d.write("data/two.traineddata", contents+"tessedit_load_sublangs one\n")
	d.write("data/full.traineddata", contents[:28]+"\xc4\x00\x00\x00\x00\x00\x00\x00"+contents[36:])
	d.write("a.png", "")
	d.write("pages.txt", "a.png\na.png\n")
	job, _ := d.job("tesseract pages.txt text --tessdata-dir data -l one")
	if !slices.ContainsFunc(job.Outline().Shared, func(file gridlet.Shared) bool { return file.Name == "tessdata/two.traineddata" }) {
		t.Errorf("it sends %v", job.Outline().Shared)
	}
	if decision := d.whole("tesseract pages.txt text --tessdata-dir data -l full", plan.Request{Share: true}); !strings.Contains(decision.Why, "older engine") {
		t.Error(decision.Why)
	}
	d.job("tesseract pages.txt text --tessdata-dir data -l full --oem 1")
}

func TestAnInvalidQueryEndsASplitWhoseReportWouldDiffer(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs BLAST")
	}
	d := newFixture(t)
	d.write("q.fa", ">a\nMKTAYIAKQRQ\n>b\nXXXXXXXXXXX\n")
	if err := d.run("blastp -query q.fa -subject q.fa -outfmt 7"); err == nil || !strings.Contains(err.Error(), "invalid") {
		t.Errorf("got %v", err)
	}
}

func TestGzippedSequencesAreCutIntoGzippedPieces(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs gzip")
	}
	d := newFixture(t)
	d.library = d.library.With(descriptors.NewSource("zcat.yaml", []byte(`version: 1
app:
  name: zcat
  operands: {source: {role: input}}
  split: {files: source, format: fasta, run: [zcat, '{inputs}'], outputs: {to: out, merge: concatenate}}
`)))
	const sequences = ">a\nAC\n>b\nGT\n>c\nTT\n"
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(sequences))
	d.must(errors.Join(err, w.Close()))
	d.write("q.fa.gz", packed.String())
	if job, _ := d.job("zcat q.fa.gz"); job.Outline().Units != 3 {
		t.Errorf("it has %d units", job.Outline().Units)
	}
	d.must(d.run("zcat q.fa.gz"))
	d.expect("out", sequences, 0o640)
}

func TestMatesOfUnequalLengthAreNotCut(t *testing.T) {
	d := newFixture(t)
	const read = "@r\nACGT\n+\nIIII\n"
	d.write("a.fq", strings.Repeat(read, 4))
	d.write("b.fq", strings.Repeat(read, 3))
	if why := d.whole("minimap2 -x sr in a.fq b.fq", plan.Request{Share: true}).Why; !strings.Contains(why, `"a.fq" has 4 records and "b.fq" has 3`) {
		t.Error(why)
	}
}

func TestAPNGRecordsWhenTheUsersOwnFileChanged(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs ImageMagick")
	}
	d := newFixture(t)
	d.write("a.pgm", "P2 1 1 255 7\n")
	d.write("b.pgm", "P2 1 1 255 9\n")
	changed := time.Unix(0, outputs.Stat(d.at("a.pgm")).Changed)
	// A piece's copy must be made in another second.
	time.Sleep(time.Until(changed.Truncate(time.Second).Add(1020 * time.Millisecond)))
	for _, options := range []string{"", "-compress Zip"} {
		d.must(d.run("mogrify -format png " + options + " a.pgm b.pgm"))
		image, err := raster.Open(d.at("a.png"))
		d.must(err)
		items, err := image.Metadata()
		date := "date:create\x00" + changed.UTC().Format("2006-01-02T15:04:05+00:00")
		if d.must(err); !slices.ContainsFunc(items, func(item string) bool { return strings.HasSuffix(item, date) }) {
			t.Errorf("with %q, it holds %q", options, items)
		}
	}
}

func TestAToolOfMagickGoesByItsOwnDescriptor(t *testing.T) {
	d := newFixture(t)
	for _, name := range []string{"bin/magick", "bin/convert", "a.png", "b.png"} {
		d.write(name, "")
	}
	d.must(os.Link(d.at("bin/magick"), d.at("bin/mogrify")))
	d.site.Env = []string{"PATH=" + d.at("bin")}
	job, err := d.decide("magick mogrify -negate a.png b.png", plan.Request{Share: true}).SplitJob()
	d.must(err)
	if outline := job.Outline(); outline.App != "mogrify" || outline.Units != 2 {
		t.Errorf("got %+v", outline)
	}
	d.must(job.Close())
	// This convert is another program than magick.
	if why := d.whole("magick convert a.png -blur 0x1 c.png", plan.Request{Share: true}).Why; !strings.Contains(why, "another tool") {
		t.Error(why)
	}
}

func TestAllOptionsAtFaultAreNamedWithTheNearestCommand(t *testing.T) {
	d := newFixture(t)
	for command, want := range map[string]string{
		"sed -e s/a/b/ --debug --to out --posix=1 --number in": `"--debug" and "--posix=1" are not known to be safe, and "--number" counts lines; ` +
			"the nearest command that may split is: sed -e s/a/b/ --to out in",
		"sed -e y/a/b/ --to out in":        `"-e y/a/b/" is not known to be safe; the nearest command that may split is: sed --to out in`,
		"sed -l 7 -z --to out in":          `"-l 7" and "-z" are not known to be safe; the nearest command that may split is: sed --to out in`,
		"sed --debug --follow --to out no": `"--debug" and "--follow" are not known to be safe`,
	} {
		if why := d.whole(command, plan.Request{}).Why; why != want {
			t.Errorf("%s:\n got %s\nwant %s", command, why, want)
		}
	}
}
