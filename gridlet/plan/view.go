package plan

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/invoke"
)

// viewPrefix starts the names of all that a piece writes in a view, where its folder is the user's own.
const viewPrefix = ".zing-piece-"

// viewJob is a job whose pieces see the user's files at their own paths: through a view on a donor,
// and read-only on this machine. Only their outputs have other names.
type viewJob struct {
	*job
	spec gridlet.ViewSpec
}

func (j *job) inView() (gridlet.Job, error) {
	view := j.split.View
	why, errWhy := view.Why.Expand(j.scope)
	files, errFiles := cmp.Or(view.Files, "[]").Strings(j.scope)
	first, errCommand := j.command(gridlet.Span{To: 1}, 1, viewPrefix)
	if err := errors.Join(errWhy, errFiles, errCommand); err != nil {
		return nil, err
	}
	if !j.request.View {
		return nil, needsView(why + ", so it needs your own files")
	}
	program, err := j.user.lookPath(first.Command.Argv[0])
	if err != nil {
		return nil, err
	}
	v := &viewJob{job: j, spec: gridlet.ViewSpec{Program: program, With: files, Variables: view.Variables}}
	for arg := range j.line.All() {
		if arg.Option.Role != descriptors.RoleOutput {
			v.spec.Words = append(v.spec.Words, arg.Values...)
		}
	}
	for _, typed := range slices.Concat(j.readFiles(), files) {
		if info := j.user.stat(typed); info != nil && info.Mode().IsRegular() {
			j.summary.Sources = append(j.summary.Sources, j.user.path(typed))
		}
	}
	// To a donor, the pieces are tasks of a program that the submitter brings.
	j.summary.App, j.summary.Program = "", filepath.Base(program)
	j.summary.HereOnly = why + ", so it needs this machine's own " + j.program
	return v, nil
}

func needsView(why string) error {
	return whole("%s, and only peers on Linux in a private circle can be shown those", why)
}

// ViewSpec implements gridlet.Viewer.
func (v *viewJob) ViewSpec() gridlet.ViewSpec { return v.spec }

// Cut refuses, since a piece has no meaning in a folder of its own.
func (v *viewJob) Cut(context.Context, gridlet.Span, int) (gridlet.Gridlet, error) {
	return gridlet.Gridlet{}, &gridlet.Void{Why: v.summary.HereOnly, Here: !v.site.RemoteOnly}
}

// CutForView implements gridlet.Viewer.
func (v *viewJob) CutForView(_ context.Context, span gridlet.Span, threads int) (gridlet.Gridlet, error) {
	piece, err := v.command(span, threads, viewPrefix)
	piece.Command.Umask = &v.site.Umask
	return piece, err
}

// RunHere implements gridlet.InPlace. The piece writes in dir, and nowhere else.
func (v *viewJob) RunHere(ctx context.Context, span gridlet.Span, threads int, dir string) (result gridlet.Result, err error) {
	result = gridlet.Result{Dir: filepath.Join(dir, "files"), Started: time.Now()}
	piece, err := v.command(span, threads, filepath.Join(result.Dir, viewPrefix))
	if err = cmp.Or(err, os.MkdirAll(result.Dir, 0o700)); err != nil {
		return result, err
	}
	stdout, stderr := &gridlet.Spool{Path: filepath.Join(dir, "stdout")}, &gridlet.Spool{Path: filepath.Join(dir, "stderr")}
	var errs [4]error
	result.Exit, errs[0] = invoke.Execute(ctx, hereRunner{v.planner}, piece.Command, gridlet.Run{Dir: result.Dir, Stdout: stdout, Stderr: stderr})
	result.Elapsed = time.Since(result.Started)
	result.Stdout, errs[1] = stdout.Close()
	result.Stderr, errs[2] = stderr.Close()
	result.Files, errs[3] = listFiles(result.Dir)
	return result, errors.Join(errs[:]...)
}

// listFiles describes the plain files below a folder, in the order of their names.
func listFiles(dir string) (files []gridlet.File, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		sum := crc32.New(gridlet.SumTable())
		err = gridlet.CopyFile(sum, filepath.Join(dir, name))
		files = append(files, gridlet.File{Name: name, Mode: info.Mode(), ModTime: info.ModTime(), Size: info.Size(), Sum: sum.Sum32()})
		return err
	})
	slices.SortFunc(files, func(a, b gridlet.File) int { return strings.Compare(a.Name, b.Name) })
	return files, err
}

// hereRunner starts a command as the user's own would: in their folder, with their variables, and able to
// read their files. It is still in the sandbox, so it has no network and writes only in the Run's Dir.
type hereRunner struct{ *planner }

func (h hereRunner) Run(ctx context.Context, run gridlet.Run) (int, error) {
	entries, err := os.ReadDir("/")
	if err != nil {
		return 0, err
	}
	for _, entry := range entries {
		// The sandbox has its own of these.
		if !slices.Contains([]string{"dev", "proc", "sys", "run"}, entry.Name()) {
			run.Read = append(run.Read, "/"+entry.Name())
		}
	}
	run.Read, run.Cwd = append(run.Read, "/run/media", h.site.Dir), h.site.Dir
	temp, err := os.MkdirTemp(run.Dir, "temp")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(temp)
	run.Env = slices.Concat(h.site.Env, []string{"TMPDIR=" + temp}, run.Env)
	return h.site.Runner.Run(ctx, run)
}
