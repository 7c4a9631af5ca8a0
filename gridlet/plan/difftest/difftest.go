// Package difftest tests a descriptor: it runs one command plainly and in pieces, and compares
// the files, their metadata, standard output and standard error.
package difftest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/invoke"
	"zing/gridlet/plan"
	"zing/gridlet/vet"
)

// pieces is how many an example is cut into.
const pieces = 4

// Inputs are dated to this day in 2001, which shows when an app copies the date to an output.
const inputDate = 1_000_000_000

// ErrWhole means that an example would not be split.
var ErrWhole = errors.New("it would not be split")

type testCase struct {
	library *descriptors.Library
	app     *descriptors.App
	example descriptors.Example
	runner  gridlet.Runner
	dir     string
	// plainStderr and zingStderr are what the user would see of each run.
	plainStderr, zingStderr bytes.Buffer
}

// Run says how an example's result through Zing differs from the plain command's. It works in dir, which must be empty.
// It leaves the two results there, in the folders plain and zing.
func Run(ctx context.Context, library *descriptors.Library, app *descriptors.App, example descriptors.Example, runner gridlet.Runner, dir string) error {
	t := testCase{library: library, app: app, example: example, runner: runner, dir: dir}
	for _, name := range []string{"zing", "scratch", "pieces"} {
		if err := os.Mkdir(t.at(name), 0o777); err != nil {
			return err
		}
	}
	if err := t.prepare(ctx); err != nil {
		return fmt.Errorf("preparing the inputs: %w", err)
	}
	if example.Whole {
		return t.expectWhole(ctx)
	}
	if err := t.runPlain(ctx); err != nil {
		return fmt.Errorf("the plain command: %w", err)
	}
	if err := t.runSplit(ctx); err != nil {
		return err
	}
	errStderr := compareStderr(t.plainStderr.String(), t.zingStderr.String(), app)
	if errStderr != nil {
		errStderr = fmt.Errorf("standard error differs from the plain command's: %w", errStderr)
	}
	return errors.Join(t.compareFolders(ctx), t.compareStdout(ctx), errStderr)
}

func (t *testCase) at(names ...string) string { return filepath.Join(t.dir, filepath.Join(names...)) }

func (t *testCase) prepare(ctx context.Context) error {
	root, err := os.OpenRoot(t.at("zing"))
	if err != nil {
		return err
	}
	defer root.Close()
	if err := vet.WriteFiles(root, t.example.Files); err != nil {
		return err
	}
	for _, step := range t.example.Prepare {
		command, err := invoke.Standalone(t.app, t.app.Programs[0], &step, nil)
		if err != nil {
			return err
		}
		if err := t.succeed(ctx, command, nil, new(bytes.Buffer)); err != nil {
			return err
		}
	}
	return nil
}

func (t *testCase) succeed(ctx context.Context, command gridlet.Command, stdout io.Writer, stderr *bytes.Buffer) error {
	exit, err := invoke.Execute(ctx, t.runner, command, gridlet.Run{Dir: t.at("zing"), Stdout: stdout, Stderr: stderr})
	if err == nil && exit != 0 {
		return failure(command.Argv, exit, stderr.Bytes())
	}
	return err
}

// runPlain works at the path where the split job will, since inputs may hold absolute paths.
func (t *testCase) runPlain(ctx context.Context) error {
	if err := copyInputs(t.at("zing"), t.at("inputs")); err != nil {
		return err
	}
	stdout, err := os.Create(t.at("plain.stdout"))
	if err != nil {
		return err
	}
	defer stdout.Close()
	command, err := invoke.Literal(t.app, t.example.Run)
	if err != nil {
		return err
	}
	// A writer that is no file reaches the command as a pipe.
	if err := t.succeed(ctx, command, struct{ io.Writer }{stdout}, &t.plainStderr); err != nil {
		return err
	}
	return errors.Join(os.Rename(t.at("zing"), t.at("plain")), os.Rename(t.at("inputs"), t.at("zing")))
}

func copyInputs(from, to string) error {
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		return err
	}
	files, err := list(from)
	date := time.Unix(inputDate, 0)
	for name, info := range files {
		if info.Mode().IsRegular() {
			original, copied := filepath.Join(from, name), filepath.Join(to, name)
			err = errors.Join(err, os.Chmod(copied, info.Mode()), os.Chtimes(original, date, date), os.Chtimes(copied, date, date))
		}
	}
	return err
}

func (t *testCase) plan(ctx context.Context, stdout io.Writer) (plan.Decision, error) {
	// The folder was made with every permission asked for, so it shows the umask.
	info, err := os.Stat(t.at("scratch"))
	if err != nil {
		return plan.Decision{}, err
	}
	site := gridlet.Site{
		JobID: "example", Dir: t.at("zing"), Env: []string{"HOME=" + t.at("scratch"), "PATH=" + os.Getenv("PATH")}, Umask: fs.ModePerm &^ info.Mode(),
		Scratch: t.at("scratch"), Stdout: stdout, Stderr: &t.zingStderr, Runner: t.runner,
	}
	return plan.Decide(ctx, t.library, plan.Request{Argv: t.example.Run, Share: true, Pieces: pieces, View: true}, site)
}

func (t *testCase) expectWhole(ctx context.Context) error {
	decision, err := t.plan(ctx, io.Discard)
	switch decision.Action {
	case plan.Split:
		return errors.Join(errors.New("it would be split, but must run whole"), decision.Job.Close())
	case plan.Move:
		return decision.Job.Close()
	case plan.Ask, plan.Refuse:
		return errors.New(decision.Why)
	}
	return err
}

func (t *testCase) runSplit(ctx context.Context) (err error) {
	stdout, err := os.Create(t.at("zing.stdout"))
	if err != nil {
		return err
	}
	defer stdout.Close()
	decision, err := t.plan(ctx, stdout)
	if err != nil {
		return err
	}
	// An app with no way to split is tested as the one piece that moves to a peer.
	moves := len(t.app.Splits) == 0 && decision.Action == plan.Move
	if moves {
		decision.Action = plan.Split
	}
	job, err := decision.SplitJob()
	if err != nil {
		return fmt.Errorf("%w: %w", ErrWhole, err)
	}
	defer func() { err = errors.Join(err, job.Close()) }()
	spans := Spans(job.Outline().Shape, pieces)
	if len(spans) < 2 && !moves {
		return fmt.Errorf("%w: its input is too short to cut, so nothing would be tested", ErrWhole)
	}
	exit, err := Drive(ctx, job, t.app, spans, t.runner, t.at("pieces"))
	if err == nil && exit != 0 {
		return fmt.Errorf("it ended with code %d", exit)
	}
	return err
}

func (t *testCase) compareFolders(ctx context.Context) error {
	want, errPlain := list(t.at("plain"))
	got, errZing := list(t.at("zing"))
	if err := errors.Join(errPlain, errZing); err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(want))
	if ours := slices.Sorted(maps.Keys(got)); !slices.Equal(names, ours) {
		return fmt.Errorf("it leaves the files %q, and the plain command leaves %q", ours, names)
	}
	for _, name := range names {
		plain, ours := want[name], got[name]
		switch {
		case plain.Mode() != ours.Mode():
			return fmt.Errorf("%s has the mode %v, and the plain command gives it %v", name, ours.Mode(), plain.Mode())
		case !plain.Mode().IsRegular():
		case (plain.ModTime().Unix() == inputDate) != (ours.ModTime().Unix() == inputDate):
			return fmt.Errorf("%s is dated %v, and the plain command dates it %v", name, ours.ModTime(), plain.ModTime())
		default:
			if err := t.compare(ctx, name, t.at("plain", name), t.at("zing", name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// PrintsLog reports whether an app's standard output differs between any two runs.
func PrintsLog(app *descriptors.App) bool {
	var outputs []descriptors.Output
	for _, split := range app.Splits {
		outputs = append(outputs, split.Outputs...)
	}
	if app.Unsplit != nil {
		outputs = append(outputs, app.Unsplit.Outputs...)
	}
	return slices.ContainsFunc(outputs, func(o descriptors.Output) bool { return o.Varies && o.To == descriptors.StandardOutput })
}

func (t *testCase) compareStdout(ctx context.Context) error {
	if PrintsLog(t.app) {
		return nil
	}
	return t.compare(ctx, descriptors.StandardOutput, t.at("plain.stdout"), t.at("zing.stdout"))
}

func (t *testCase) compare(ctx context.Context, name, plain, ours string) error {
	same, err := plan.Agree(ctx, t.app, t.runner, t.at("scratch"), name, plain, ours)
	if err != nil {
		return err
	}
	if !same {
		return fmt.Errorf("the output %q differs from the plain command's: %s", name, firstDifference(ctx, plain, ours))
	}
	if err := compareMetadata(plain, ours); err != nil {
		return fmt.Errorf("the metadata of %q differs from the plain command's: %w", name, err)
	}
	return nil
}
