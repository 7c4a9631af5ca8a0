package difftest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/invoke"
	"zing/gridlet/outputs"
	"zing/gridlet/vet"
)

// Spans cuts a job evenly into so many pieces, or into as many as it allows.
func Spans(shape gridlet.Shape, pieces int) []gridlet.Span {
	if shape.MaxUnits > 0 {
		pieces = max(pieces, (shape.Units+shape.MaxUnits-1)/shape.MaxUnits)
	}
	pieces = min(pieces, shape.Units)
	spans := make([]gridlet.Span, pieces)
	for i := range spans {
		spans[i] = gridlet.Span{From: i * shape.Units / pieces, To: (i + 1) * shape.Units / pieces}
	}
	return spans
}

// Drive takes a job from its start to its finish on this machine, with each gridlet in a folder of its own in dir.
// Like a donor, it runs only what the descriptor permits. It merges the last piece first. A Feeder chooses its own spans. The caller closes the job.
func Drive(ctx context.Context, job gridlet.Job, app *descriptors.App, spans []gridlet.Span, runner gridlet.Runner, dir string) (exit int, err error) {
	if starter, ok := job.(gridlet.Starter); ok {
		if err := starter.Start(ctx); err != nil {
			return 0, err
		}
	}
	if feeder, ok := job.(gridlet.Feeder); ok {
		var shape gridlet.Shape
		if err := feeder.Feed(ctx, func(units int, _ bool) { shape.Units = units }); err != nil {
			return 0, err
		}
		spans = Spans(shape, shape.Units)
	}
	run := func(ctx context.Context, span gridlet.Span) (gridlet.Result, error) {
		result, err := RunPiece(ctx, job, app, span, runner, dir)
		if err == nil {
			err = job.Check(ctx, span, result)
		}
		if err != nil {
			return result, fmt.Errorf("piece %s: %w", span, err)
		}
		return result, nil
	}
	results := make([]gridlet.Result, len(spans))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, span := range spans {
		group.Go(func() (err error) {
			results[i], err = run(groupCtx, span)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	for i, span := range slices.Backward(spans) {
		err := job.Merge(ctx, span, results[i])
		for errors.As(err, new(*gridlet.Void)) {
			if results[i], err = run(ctx, span); err == nil {
				err = job.Merge(ctx, span, results[i])
			}
		}
		if err != nil {
			return 0, fmt.Errorf("merging piece %s: %w", span, err)
		}
	}
	return job.Finish(ctx)
}

// RunPiece cuts one gridlet and runs it in a new folder in parent.
func RunPiece(ctx context.Context, job gridlet.Job, app *descriptors.App, span gridlet.Span, runner gridlet.Runner, parent string) (gridlet.Result, error) {
	if here, ok := job.(gridlet.InPlace); ok {
		result, err := here.RunHere(ctx, span, 1, filepath.Join(parent, span.String()))
		if err == nil && result.Exit != 0 {
			var stderr bytes.Buffer
			_, err = result.Stderr.WriteTo(&stderr)
			err = errors.Join(err, failure([]string{app.Name}, result.Exit, stderr.Bytes()))
		}
		return result, err
	}
	piece, err := job.Cut(ctx, span, 1)
	if err == nil {
		err = vet.Permit(app, piece.Command)
	}
	if err != nil {
		return gridlet.Result{}, err
	}
	var stdout, stderr bytes.Buffer
	run := gridlet.Run{Stdout: &stdout, Stderr: &stderr}
	if run.Dir, err = os.MkdirTemp(parent, "piece"); err != nil {
		return gridlet.Result{}, err
	}
	if run.Read, err = stageInputs(run.Dir, piece.Inputs, job.Outline().Shared); err != nil {
		return gridlet.Result{}, err
	}
	before, err := list(run.Dir)
	if err != nil {
		return gridlet.Result{}, err
	}
	exit, err := invoke.Execute(ctx, runner, piece.Command, run)
	if err == nil && exit != 0 {
		err = failure(piece.Command.Argv, exit, stderr.Bytes())
	}
	if err != nil {
		return gridlet.Result{}, err
	}
	result := gridlet.Result{Dir: run.Dir, Stdout: inline(stdout.Bytes()), Stderr: inline(stderr.Bytes())}
	files, err := list(run.Dir)
	for name, info := range files {
		if old := before[name]; info.Mode().IsRegular() && (old == nil || outputs.StampOf(old) != outputs.StampOf(info)) {
			result.Files = append(result.Files, gridlet.File{Name: name, Mode: info.Mode(), ModTime: info.ModTime(), Size: info.Size()})
		}
	}
	for _, input := range piece.Inputs {
		if input.Write != nil && files[path.Clean(input.Name)] == nil {
			result.Removed = append(result.Removed, input.Name)
		}
	}
	slices.SortFunc(result.Files, func(a, b gridlet.File) int { return strings.Compare(a.Name, b.Name) })
	return result, err
}

func inline(data []byte) gridlet.Output { return gridlet.Output{Inline: data, Size: int64(len(data))} }

func failure(argv []string, exit int, stderr []byte) error {
	const tail = 600
	return fmt.Errorf("%.300q ended with code %d: %q", argv, exit, stderr[max(len(stderr)-tail, 0):])
}

// stageInputs fills a gridlet's folder, and returns the shared files that its links lead to.
func stageInputs(dir string, inputs []gridlet.Input, shared []gridlet.Shared) (read []string, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, input := range inputs {
		if err := writeInput(root, input); err != nil {
			return nil, err
		}
	}
	for _, file := range shared {
		if err := errors.Join(root.MkdirAll(filepath.Dir(file.Name), 0o777), root.Symlink(file.Path, file.Name)); err != nil {
			return nil, err
		}
		read = append(read, file.Path)
	}
	return read, nil
}

func writeInput(root *os.Root, input gridlet.Input) error {
	if input.Write == nil {
		return root.MkdirAll(input.Name, 0o777)
	}
	if err := root.MkdirAll(filepath.Dir(input.Name), 0o777); err != nil {
		return err
	}
	file, err := root.Create(input.Name)
	if err != nil {
		return err
	}
	return errors.Join(input.Write(file), file.Close(), root.Chtimes(input.Name, input.ModTime, input.ModTime))
}

// list describes all that is below a folder, by slash-separated name. It follows no link.
func list(dir string) (map[string]fs.FileInfo, error) {
	files := map[string]fs.FileInfo{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && name != "." {
			files[name], err = entry.Info()
		}
		return err
	})
	return files, err
}
