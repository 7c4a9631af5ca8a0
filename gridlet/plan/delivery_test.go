package plan_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/outputs"
	"zing/gridlet/plan"
	"zing/gridlet/plan/difftest"
)

// inPlace describes sed -i, which is wrong if applied twice.
const inPlace = `version: 1
app:
  name: sed
  options:
    inPlace: {pattern: '-i(\.\w+)?'}
    script: {names: [-e], value: .+}
  operands:
    sources: {role: input, repeat: true}
  scratch: '.*\.tmp'
  split:
    files: sources
    run: [sed, '{options}', '{inputs}']
    outputs: {from: '{piece}', to: '{file}', anew: 'true'}
`

// toucher describes an app that makes a file for each number, and refuses to replace one.
const toucher = `version: 1
app:
  name: touch
  operands:
    names: {value: 'f\d', repeat: true}
  overwrite: '"refuse"'
  whole: [{when: 'any(names, exists(#) || stat(#).kind != "none")', why: a file exists}]
  split:
    range: len(names)
    run: [touch, '{names[from:to]}']
    outputs: {from: '{names[n]}', to: '{names[n]}'}
`

type deliverer interface {
	Delivered() bool
	Remainder() []string
}

func newBatch(t *testing.T) *fixture {
	d := newFixture(t)
	d.library = d.library.With(descriptors.NewSource("sed.yaml", []byte(inPlace))).With(descriptors.NewSource("touch.yaml", []byte(toucher)))
	d.site.StateDir = t.TempDir() + "/state"
	for _, name := range []string{"a1", "b1", "c1"} {
		d.write(name, "x\n")
	}
	return d
}

func unit(n int) gridlet.Span { return gridlet.Span{From: n, To: n + 1} }

func (d *fixture) piece(job gridlet.Job, app *descriptors.App, span gridlet.Span) gridlet.Result {
	d.Helper()
	result, err := difftest.RunPiece(d.Context(), job, app, span, runner, d.TempDir())
	d.must(err)
	return result
}

func TestAResumedBatchAppliesNothingTwice(t *testing.T) {
	d := newBatch(t)
	const command = "sed -i -e s/x/xx/ a1 b1 c1"
	job, app := d.job(command)
	sources := outputs.StampFiles(job.Outline().Sources)
	if job.(deliverer).Delivered() {
		t.Error("nothing is delivered yet")
	}
	result := d.piece(job, app, unit(1))
	for range 2 {
		d.must(job.Merge(t.Context(), unit(1), result))
	}
	d.must(job.Close())
	d.expect("b1", "xx\n", 0o640)
	d.expectOnly("a1", "b1", "c1", "in")
	if outputs.StampFiles(job.Outline().Sources) != sources {
		t.Error("the job's own output counts as a changed input")
	}
	const rest = "sed -i -e s/x/xx/ a1 c1"
	for _, argv := range [][]string{job.(deliverer).Remainder(), plan.Remainder(d.site, strings.Fields(command))} {
		if got := strings.Join(argv, " "); got != rest || !job.(deliverer).Delivered() {
			t.Fatalf("what remains is %q", got)
		}
	}
	d.must(d.run(rest))
	if outputs.StampFiles(job.Outline().Sources) == sources {
		t.Error("the first run's pieces would pass for the second's")
	}
	for _, name := range []string{"a1", "b1", "c1"} {
		d.expect(name, "xx\n", 0o640)
	}
	if argv := plan.Remainder(d.site, strings.Fields(command)); argv != nil {
		t.Errorf("%q remains of a finished job", argv)
	}
}

func TestARemovedInputIsLeftOutThoughItsOutputWasMoved(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs gzip")
	}
	d := newBatch(t)
	job, app := d.job("gzip a1 b1 c1")
	d.must(job.Merge(t.Context(), unit(0), d.piece(job, app, unit(0))))
	d.must(job.Close())
	d.expectOnly("a1.gz", "b1", "c1", "in")
	d.must(os.Remove(d.at("a1.gz")))
	if got := plan.Remainder(d.site, strings.Fields("gzip a1 b1 c1")); !slices.Equal(got, []string{"gzip", "b1", "c1"}) {
		t.Errorf("what remains is %q", got)
	}
}

func TestAnInputThatChangedMeanwhileIsKept(t *testing.T) {
	d := newBatch(t)
	job, app := d.job("sed -i -e s/x/xx/ a1 b1")
	result := d.piece(job, app, unit(0))
	d.write("a1", "y\n")
	if err := job.Merge(t.Context(), unit(0), result); err == nil || job.(deliverer).Delivered() {
		t.Errorf("got %v", err)
	}
	d.expect("a1", "y\n", 0o600)
}

func TestWithNoJournalInputsAreReplacedOnlyAtTheEnd(t *testing.T) {
	d := newBatch(t)
	d.site.StateDir = ""
	job, app := d.job("sed -i -e s/x/xx/ a1 b1")
	d.must(job.Merge(t.Context(), unit(0), d.piece(job, app, unit(0))))
	d.expect("a1", "x\n", 0o600)
}

func TestAResumedRangeNeitherRefusesNorReplacesItsOwnOutputs(t *testing.T) {
	d := newBatch(t)
	job, app := d.job("touch f1 f2 f3")
	first := d.piece(job, app, unit(0))
	d.must(job.Merge(t.Context(), unit(0), first))
	d.must(job.Close())
	d.expect("f1", "", 0o640)
	if job := job.(deliverer); !job.Delivered() || job.Remainder() != nil {
		t.Error("the plain command would now refuse")
	}
	d.write("f1", "retouched")

	job, app = d.job("touch f1 f2 f3")
	if !job.(deliverer).Delivered() {
		t.Error("the first run's output is forgotten")
	}
	rest := gridlet.Span{From: 1, To: 3}
	d.must(job.Merge(t.Context(), unit(0), first))
	d.must(job.Merge(t.Context(), rest, d.piece(job, app, rest)))
	_, err := job.Finish(t.Context())
	d.must(err)
	d.expect("f1", "retouched", 0o640)
	d.expect("f3", "", 0o640)
}

func TestNoChangeThatAPieceMakesIsDropped(t *testing.T) {
	d := newBatch(t)
	if err := d.run("sed -i.bak -e s/x/xx/ a1 b1"); err == nil || !strings.Contains(err.Error(), `also writes "b1.bak"`) {
		t.Errorf("got %v", err)
	}
	d.expect("b1", "x\n", 0o600)
	job, app := d.job("sed -i.tmp -e s/x/xx/ a1 b1")
	result := d.piece(job, app, unit(0))
	d.must(job.Merge(t.Context(), unit(0), result))
	result = d.piece(job, app, unit(1))
	result.Removed = []string{"other"}
	if err := job.Merge(t.Context(), unit(1), result); err == nil || !strings.Contains(err.Error(), "also removes") {
		t.Errorf("got %v", err)
	}
}

func TestOutputsCarryTheUsersNames(t *testing.T) {
	d := newBatch(t)
	names := []string{"./a1", "Café photos/it's (1).txt"}
	d.write(names[1], "x\n")
	d.must(d.runArgv(append([]string{"sed", "-i", "-e", "F"}, names...)))
	for _, name := range names {
		d.expect(name, name+"\nx\n", 0o640)
	}
	if err := d.run("sed -i -e F " + d.at("b1")); err == nil || !strings.Contains(err.Error(), "records a file's name") {
		t.Errorf("got %v", err)
	}
	d.expect("b1", "x\n", 0o600)
}

func TestMessagesComeInOrderWithTheUsersNames(t *testing.T) {
	d := newBatch(t)
	d.write("odd*.txt", "x\n")
	job, app := d.job("sed -i -e s/x/y/ odd*.txt " + d.at("b1"))
	for n, text := range slices.Backward([]string{
		"banner\n`part0.txt' is odd, not apart0.txt or part0.txt.gz\r50%\ragain\nagain\n",
		"banner\npart1/b1: see /work/x/part1/b1.\r\nagain\n",
	}) {
		result := d.piece(job, app, unit(n))
		result.Stderr = gridlet.Output{Inline: []byte(text)}
		d.must(job.Merge(t.Context(), unit(n), result))
	}
	want := "banner\n`odd*.txt' is odd, not apart0.txt or part0.txt.gz\n50%\nagain\nagain\n" + d.at("b1") + ": see " + d.at("b1") + ".\n"
	if got := d.stderr.String(); got != want {
		t.Errorf("the user sees %q, want %q", got, want)
	}
}

func (d *fixture) runArgv(argv []string) error {
	d.Helper()
	job, err := d.make("", plan.Request{Argv: argv, Share: true})
	d.must(err)
	app, err := d.library.App(job.Outline().App)
	d.must(err)
	_, err = difftest.Drive(d.Context(), job, app, difftest.Spans(job.Outline().Shape, 3), runner, d.TempDir())
	return errors.Join(err, job.Close())
}
