package plan

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"

	"zing/descriptors"
	"zing/gridlet"
)

// Digest sums up an output of the app, the same for any two that agree by its descriptor.
// The name says which comparison applies, and path is where the content is.
func Digest(ctx context.Context, app *descriptors.App, runner gridlet.Runner, scratch, name, path string) ([]byte, error) {
	sum := sha256.New()
	i := slices.IndexFunc(app.Compare, func(c descriptors.Comparison) bool { return c.Files.Compiled().MatchString(name) })
	if i < 0 {
		err := copyFile(sum, path)
		return sum.Sum(nil), err
	}
	dir, err := os.MkdirTemp(scratch, "compare")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	file := neutralName("file", 0, name)
	read, err := link(dir, map[string]string{file: path})
	if err != nil {
		return nil, err
	}
	scope := descriptors.Scope{"file": file, "program": app.Programs[0], "threads": 1, "env": noEnvironment}
	command, err := expandCommand(app, &descriptors.Command{Run: app.Compare[i].Run}, scope)
	if err != nil {
		return nil, err
	}
	exit, err := Execute(ctx, runner, command, gridlet.Run{Dir: dir, Read: read, Stdout: sum})
	if err == nil && exit != 0 {
		err = fmt.Errorf("%s ended with code %d on %s", command.Argv[0], exit, name)
	}
	return sum.Sum(nil), err
}

// Same compares what the job takes from two results, and nothing else in them.
func (j *job) Same(ctx context.Context, span gridlet.Span, a, b gridlet.Result) (bool, error) {
	var digests [2][]byte
	for i, result := range []gridlet.Result{a, b} {
		err := j.eachPiece(span, result, func(t *target, file resultFile) error {
			if t.output.Varies {
				return nil
			}
			digest, err := Digest(ctx, j.app, j.site.Runner, j.site.Scratch, t.from, file.path)
			digests[i] = append(digests[i], digest...)
			return err
		})
		if err != nil {
			return false, err
		}
	}
	return bytes.Equal(digests[0], digests[1]), nil
}
