package timed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/gridlet"
)

// pipe runs both ends of a stream. If both fail, the writer's error is the cause unless the reader gave up first.
func pipe(write func(io.Writer) error, read func(io.Reader) error) error {
	r, w := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := write(w)
		w.CloseWithError(err)
		written <- err
	}()
	err := read(r)
	if err == nil {
		_, err = io.Copy(io.Discard, r)
	}
	r.CloseWithError(err)
	return cmp.Or(err, <-written)
}

// exitError is a command's failure, with the last line that it wrote.
type exitError struct {
	program string
	code    int
	said    string
}

func (e exitError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s exited with %d: %s", e.program, e.code, e.said), ": ")
}

// lastLine is a writer that remembers little.
type lastLine []byte

func (l *lastLine) Write(data []byte) (int, error) {
	const most = 400
	*l = append(*l, data...)
	*l = slices.Clone((*l)[max(0, len(*l)-most):])
	return len(data), nil
}

func (l lastLine) String() string {
	text := strings.TrimSpace(string(l))
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// run runs one of the descriptor's commands here, in a folder with links to the files that it reads.
func (j *Job) run(ctx context.Context, command []descriptors.Template, scope expression.Scope, run gridlet.Run, files ...gridlet.Shared) (err error) {
	if run.Argv, err = expression.Argv(command, scope); err != nil {
		return err
	}
	if len(run.Argv) == 0 {
		return errors.New("the descriptor gives an empty command")
	}
	for i, file := range files {
		if slices.Contains(files[:i], file) {
			continue
		}
		link := filepath.Join(run.Dir, file.Name)
		target, err := filepath.EvalSymlinks(file.Path)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(target, link)); err != nil {
			return err
		}
		run.Read = append(run.Read, target)
	}
	var said lastLine
	run.Stderr = io.MultiWriter(&said, cmp.Or(run.Stderr, io.Discard))
	code, err := j.Site.Runner.Run(ctx, run)
	if err == nil && code != 0 {
		return exitError{run.Argv[0], code, said.String()}
	}
	return err
}

// files are all that the plain command reads.
func (j *Job) files() []gridlet.Shared {
	files := slices.Concat(j.Inputs, j.sideFiles)
	if j.pass != nil {
		files = append(files, j.pass.files...)
	}
	return files
}

// absolute finds a path as the user's command would. It isn't cleaned, since link/.. need not be the folder above.
func (j *Job) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return j.Site.Dir + string(filepath.Separator) + path
}

// open opens a file until the job is closed.
func (j *Job) open(path string) (file *os.File, size int64, err error) {
	if file, err = os.Open(path); err != nil {
		return nil, 0, err
	}
	j.opened = append(j.opened, file)
	info, err := file.Stat()
	if err != nil {
		return nil, 0, err
	}
	return file, info.Size(), nil
}
