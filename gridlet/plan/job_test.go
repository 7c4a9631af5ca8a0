package plan_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/plan"
	"zing/gridlet/plan/difftest"
)

// editor describes sed, for scripts that may run on any stretch of lines, with a few options of its own.
const editor = `version: 1
app:
  name: sed
  options:
    script: {names: [-e], value: 's/\w/\w/'}
    ask: {names: [--ask], only: user}
    target: {names: [--to], role: output, only: user}
    numbered: {names: [--number], whole: counts lines}
  operands:
    source: {role: input}
  overwrite: 'ask ? "ask" : "replace"'
  relay: ^warning
  reject: ^broken
  split:
    - files: source
      format: lines
      run: [sed, '{options}', '{inputs}']
      agree: 'written("") contains "odd"'
      outputs: [{to: '{target}', merge: concatenate, mkdir: true}]
  unsplit:
    run: [sed, '{args}']
    outputs: [{to: '{target}'}]
`

// counter describes seq as a range with overlap. Its value "ring" is a mistake that only one option reaches.
const counter = `version: 1
app:
  name: seq
  options:
    reach: {names: [--reach], value: '\d', context: int(value), only: user}
    faulty: {names: [--faulty], only: user}
  operands:
    numbers: {value: '\d+', repeat: true}
  let: {ring: other + 1, other: ring + 1}
  split:
    range: 'faulty ? ring : int(numbers[0])'
    step: 3
    run: [seq, '{start}', '{from}', '{to}', '{end}']
    outputs: {to: '-', merge: concatenate}
`

// fixture is a user's folder, in which commands are planned.
type fixture struct {
	*testing.T
	library *descriptors.Library
	site    gridlet.Site
	stderr  bytes.Buffer
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	own := t.TempDir()
	d := &fixture{T: t, library: descriptors.NewLibrary(own)}
	d.site = gridlet.Site{JobID: "j1", Dir: t.TempDir(), Scratch: t.TempDir(), Umask: 0o027, Stdout: io.Discard, Stderr: &d.stderr, Runner: runner}
	d.must(os.WriteFile(filepath.Join(own, "sed.yaml"), []byte(editor), 0o600))
	d.must(os.WriteFile(filepath.Join(own, "seq.yaml"), []byte(counter), 0o600))
	d.write("in", "a1\na2\na3\na4\n")
	return d
}

func (d *fixture) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *fixture) at(name string) string { return filepath.Join(d.site.Dir, name) }

func (d *fixture) write(name, text string) {
	d.must(os.MkdirAll(filepath.Dir(d.at(name)), 0o755))
	d.must(os.WriteFile(d.at(name), []byte(text), 0o600))
}

func (d *fixture) expect(name, text string, mode fs.FileMode) {
	d.Helper()
	content, err := os.ReadFile(d.at(name))
	d.must(err)
	info, err := os.Stat(d.at(name))
	d.must(err)
	if string(content) != text || info.Mode() != mode {
		d.Errorf("%s holds %q with the mode %v, want %q with %v", name, content, info.Mode(), text, mode)
	}
}

func (d *fixture) expectOnly(names ...string) {
	d.Helper()
	entries, err := os.ReadDir(d.site.Dir)
	d.must(err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, names) {
		d.Errorf("the folder holds %q, want %q", got, names)
	}
}

func (d *fixture) decide(command string, request plan.Request) plan.Decision {
	d.Helper()
	if request.Argv == nil {
		request.Argv = strings.Fields(command)
	}
	decision, err := plan.Decide(d.Context(), d.library, request, d.site)
	d.must(err)
	return decision
}

func (d *fixture) make(command string, request plan.Request) (gridlet.Job, error) {
	return d.decide(command, request).SplitJob()
}

func (d *fixture) job(command string) (gridlet.Job, *descriptors.App) {
	d.Helper()
	job, err := d.make(command, plan.Request{Share: true})
	d.must(err)
	d.Cleanup(func() { d.must(job.Close()) })
	app, err := d.library.App(job.Outline().App)
	d.must(err)
	return job, app
}

func (d *fixture) run(command string) error {
	d.Helper()
	job, app := d.job(command)
	_, err := difftest.Drive(d.Context(), job, app, difftest.Spans(job.Outline().Shape, 3), runner, d.TempDir())
	return errors.Join(err, job.Close())
}

func (d *fixture) whole(command string, request plan.Request) plan.Decision {
	d.Helper()
	whole := d.decide(command, request)
	if whole.Action != plan.RunHere && whole.Action != plan.Move {
		d.Fatalf("%s: got %+v, want it to run whole", command, whole)
	}
	return whole
}

const edited = "b1\nb2\nb3\nb4\n"

func TestANewOutputFollowsTheUsersUmask(t *testing.T) {
	d := newFixture(t)
	d.must(d.run("sed -e s/a/b/ in --to new/folder/out"))
	d.expect("new/folder/out", edited, 0o640)
	if info, err := os.Stat(d.at("new/folder")); err != nil || info.Mode().Perm() != 0o750 {
		t.Errorf("the new folder is %v (%v)", info.Mode(), err)
	}
	d.expectOnly("in", "new")
}

func TestAnOutputLikeAMissingFileIsAnOrdinaryNewOne(t *testing.T) {
	d := newFixture(t)
	d.library = d.library.With(descriptors.NewSource("sed.yaml", []byte(strings.Replace(editor, "mkdir: true", "like: missing", 1))))
	d.must(d.run("sed -e s/a/b/ in --to out"))
	d.expect("out", edited, 0o640)
}

func TestAnOutputIsWrittenThroughItsLinkAndKeepsItsMode(t *testing.T) {
	d := newFixture(t)
	d.write("far/real", "old")
	d.must(os.Symlink("far/real", d.at("out")))
	d.must(d.run("sed -e s/a/b/ in --to out"))
	d.expect("far/real", edited, 0o600)
	if _, err := os.Readlink(d.at("out")); err != nil {
		t.Error(err)
	}
}

func TestAnUnfinishedJobLeavesTheEarlierOutputAndNothingElse(t *testing.T) {
	d := newFixture(t)
	d.write("out", "old")
	d.write(".zing-j1/left by a crash", "")
	job, app := d.job("sed -e s/a/b/ in --to out")
	if _, err := difftest.Drive(t.Context(), job, app, []gridlet.Span{{To: 2}}, runner, t.TempDir()); err == nil {
		t.Error("half a job was finished")
	}
	d.must(job.Close())
	d.expect("out", "old", 0o600)
	d.expectOnly("in", "out")
}

func TestPlanningAndCuttingWriteNothingBesideTheOutput(t *testing.T) {
	d := newFixture(t)
	d.write("-secret name.txt", "a\nb\n")
	job, err := d.make("", plan.Request{Argv: []string{"sed", "--to", "out", "-e", "s/a/b/", "--", "-secret name.txt"}})
	d.must(err)
	defer job.Close()
	piece, err := job.Cut(t.Context(), gridlet.Span{From: 1, To: 2}, 1)
	d.must(err)
	if got := strings.Join(piece.Command.Argv, " "); got != "sed -e s/a/b/ part0.txt" {
		t.Errorf("the piece's command is %q", got)
	}
	d.expectOnly("-secret name.txt", "in")
}

func TestPiecesThatDisagreeAreNotDelivered(t *testing.T) {
	d := newFixture(t)
	d.write("in", "even\nodd\neven\n")
	if err := d.run("sed -e s/a/b/ in --to out"); err == nil || !strings.Contains(err.Error(), "don't fit together") {
		t.Errorf("got %v", err)
	}
	d.expectOnly("in")
}

func printing(stdout, stderr string) gridlet.Result {
	return gridlet.Result{Stdout: gridlet.Output{Inline: []byte(stdout)}, Stderr: gridlet.Output{Inline: []byte(stderr)}}
}

func TestAPiecesMessagesAreRelayedOnceOrFailIt(t *testing.T) {
	d := newFixture(t)
	job, _ := d.job("sed -e s/a/b/ in --to out")
	long := strings.Repeat("x", 200_000)
	if err := job.Check(t.Context(), gridlet.Span{To: 1}, printing("", long+"\nbroken pipe\n")); err == nil || !strings.Contains(err.Error(), "broken pipe") {
		t.Errorf("got %v", err)
	}
	for unit := range 2 {
		d.must(job.Merge(t.Context(), gridlet.Span{From: unit, To: unit + 1}, printing("", "chatter\nwarning: \x1b[2Jodd\n")))
	}
	if got := d.stderr.String(); got != "warning: [2Jodd\n" {
		t.Errorf("the user sees %q", got)
	}
}

func TestResultsAreComparedByTheirOutputsAlone(t *testing.T) {
	d := newFixture(t)
	job, _ := d.job("sed -e s/a/b/ in --to out")
	for other, want := range map[string]bool{"b1\n": true, "b2\n": false} {
		same, err := job.(gridlet.Comparer).Same(t.Context(), gridlet.Span{To: 1}, printing("b1\n", "one"), printing(other, "two"))
		if err != nil || same != want {
			t.Errorf("against %q: got %v, %v", other, same, err)
		}
	}
}

func TestAResultWithoutItsFileIsRefused(t *testing.T) {
	d := newFixture(t)
	job, _ := d.job("bzip2 in")
	result := gridlet.Result{Dir: t.TempDir(), Files: []gridlet.File{{Name: "other.bz2"}}}
	if err := job.Check(t.Context(), gridlet.Span{To: 1}, result); err == nil || !strings.Contains(err.Error(), "did not write") {
		t.Errorf("got %v", err)
	}
}

func TestAnAppThatAsksBeforeOverwritingStillDoes(t *testing.T) {
	d := newFixture(t)
	d.write("out", "old")
	const command = "sed --ask -e s/a/b/ in --to out"
	if got := d.decide(command, plan.Request{}); got.Action != plan.Ask || got.Exists != "out" {
		t.Errorf("got %+v", got)
	}
	job, err := d.make(command, plan.Request{Overwrite: true})
	d.must(err)
	d.must(job.Close())
}

func TestWhatIsInDoubtRunsWhole(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs ImageMagick")
	}
	d := newFixture(t)
	for _, name := range []string{"out", "in.xz", "twice", "a.png"} {
		d.write(name, "old")
	}
	d.must(os.Link(d.at("twice"), d.at("twice too")))
	d.must(os.Symlink("nowhere", d.at("dangling")))
	d.site.Env = []string{"GZIP=-9"}
	for _, c := range []struct {
		command, why string
		fails        bool
		outputs      []string
	}{
		{"nosuchapp in", "no descriptor", false, nil},
		{"./sed in", "./sed is not one", false, nil},
		{"sed -z in --to out", `"-z" is not known`, false, nil},
		{"sed -e 1d in --to out", `"-e 1d" is not known`, false, []string{d.at("out")}},
		{"sed -e 1d in --to in", `"-e 1d" is not known`, false, nil},
		{"sed lost --to out", "does not exist", true, nil},
		{"sed - --to out", "standard input", false, nil},
		{"sed /dev/stdin --to out", "not a plain file", false, nil},
		{"sed http://host/in --to out", "not a plain file", false, nil},
		{"sed in --to /dev/null", "not a plain file", false, nil},
		{"sed in --to dangling", "not a plain file", false, []string{d.at("dangling")}},
		{"sed in --to twice", "hard links", false, []string{d.at("twice")}},
		{"seq --faulty 3", "depends on itself", false, nil},
		{"seq 2000000", "can't be split", false, nil},
		{"xz in", "already exists", true, nil},
		{"xz --version", "only prints", true, nil},
		{"xz", "no input", false, nil},
		{"xz twice", "is a link", false, nil},
		{"gzip in", "GZIP", false, nil},
		{"zstd in -o no/folder", "no folder", true, []string{d.at("no/folder")}},
		{"bzip2 in ./in", "twice", false, []string{d.at("in.bz2"), d.site.Dir + "/./in.bz2"}},
		{"convert a.png -blur 0x2 out.png", "ended with code 1", false, []string{d.at("out.png")}},
	} {
		whole := d.whole(c.command, plan.Request{Share: true})
		if !strings.Contains(whole.Why, c.why) || whole.Fails != c.fails || !slices.Equal(whole.Outputs, c.outputs) || whole.Job != nil {
			t.Errorf("%s: got %+v", c.command, whole)
		}
	}
	if got := plan.Outputs(d.library, strings.Fields("xz -f in"), d.site); !slices.Equal(got, []string{d.at("in.xz")}) {
		t.Errorf("xz -f replaces %q", got)
	}
}

func TestACommandThatCannotBeSplitMayStillTravel(t *testing.T) {
	d := newFixture(t)
	whole := d.whole("sed --number in --to out", plan.Request{Share: true})
	if whole.Job == nil {
		t.Fatalf("%q comes with no job", whole.Why)
	}
	defer whole.Job.Close()
	outline := whole.Job.Outline()
	if outline.Units != 1 || len(outline.Shared) != 1 || outline.Shared[0].Name != "in" {
		t.Errorf("the job is %+v", outline)
	}
}

type noRunner struct{ t *testing.T }

func (r noRunner) Run(_ context.Context, run gridlet.Run) (int, error) {
	r.t.Errorf("planning started %q", run.Argv)
	return 1, nil
}

func TestSmallJobsAreToldWithoutStartingAProgram(t *testing.T) {
	d := newFixture(t)
	d.site.Runner = noRunner{t}
	for _, name := range []string{"a.png", "s.pov", "s.blend", "db.pin"} {
		d.write(name, "")
	}
	d.write("q.fa", ">a\nMK\n>b\nMK\n")
	d.write("scan.tif", "II*\x00")
	d.write("long.pdf", strings.Repeat(" ", 1<<20))
	d.write("long.jpg", strings.Repeat(" ", 1<<20))
	for _, command := range []string{
		"xz in", "zstd in", "gzip in", "bzip2 in", "convert a.png -blur 0x2 b.png", "mogrify -negate a.png",
		"povray s.pov +W64 +H64", "povray s.pov +W800 +H600", "blender -b s.blend -f 1", "blender -b s.blend -s 7 -e 7 -a",
		"blastp -query q.fa -db db", "tesseract scan.tif out", "pdftoppm -f 3 -l 5 long.pdf out", "convert long.jpg -gamma 2 -level 5% b.jpg",
	} {
		if whole := d.whole(command, plan.Request{}); !strings.Contains(whole.Why, "too small") {
			t.Errorf("%s: %s", command, whole.Why)
		}
	}
	if whole := d.whole("blender -b s.blend -a", plan.Request{Alone: true}); !strings.Contains(whole.Why, "no peer is online") {
		t.Error(whole.Why)
	}
}

func TestGzipStoresTheInputsNameAndDate(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs gzip")
	}
	d := newFixture(t)
	date := time.Unix(1_200_000_000, 0)
	d.write("logs/day.log", strings.Repeat("line\n", 50_000))
	d.must(os.Chtimes(d.at("logs/day.log"), date, date))
	d.must(d.run("gzip logs/day.log"))
	packed, err := os.ReadFile(d.at("logs/day.log.gz"))
	d.must(err)
	header, err := gzip.NewReader(bytes.NewReader(packed))
	d.must(err)
	if header.Name != "day.log" || !header.ModTime.Equal(date) {
		t.Errorf("the header holds %q and %v", header.Name, header.ModTime)
	}
}

func TestARegionReachesAsFarAsItsOptionsNeedButNotPastItsEdges(t *testing.T) {
	d := newFixture(t)
	job, _ := d.job("seq --reach 1 --reach 1 10")
	for unit, want := range []string{"0 0 3 5", "1 3 6 8", "4 6 9 10", "7 9 10 10"} {
		piece, err := job.Cut(t.Context(), gridlet.Span{From: unit, To: unit + 1}, 1)
		d.must(err)
		if got := strings.Join(piece.Command.Argv[1:], " "); got != want {
			t.Errorf("unit %d has the bounds %s, want %s", unit, got, want)
		}
	}
}

func TestCostsAddUpAndGrowAcrossFiles(t *testing.T) {
	d := newFixture(t)
	d.write("empty", "")
	d.write("big", strings.Repeat("x", 300_000))
	job, _ := d.job("xz big empty in")
	shape := job.Outline().Shape
	var before gridlet.Cost
	for to := 1; to <= shape.Units; to++ {
		cost := shape.Cost(gridlet.Span{To: to})
		if cost.CPU <= before.CPU || cost.Up < before.Up {
			t.Errorf("%d units cost %+v, and one fewer %+v", to, cost, before)
		}
		before = cost
	}
	if shape.Units != 7 || before.Up != 300_012 {
		t.Errorf("%d units send %d bytes", shape.Units, before.Up)
	}
}
