package plan

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"zing/descriptors"
	"zing/formats/raster"
	"zing/gridlet"
	"zing/gridlet/invoke"
)

// Agree reports whether the files a and b are the same output of an app. The output's name says how they are compared.
func Agree(ctx context.Context, app *descriptors.App, runner gridlet.Runner, scratch, name, a, b string) (bool, error) {
	same, err := sameStream(a, b, gridlet.CopyFile)
	i := slices.IndexFunc(app.Compare, func(c descriptors.Comparison) bool { return c.Files.Compiled().MatchString(name) })
	if same || err != nil || i < 0 {
		return same, err
	}
	// Comparisons that share the first pattern to match must all hold.
	for _, comparison := range app.Compare {
		if comparison.Files != app.Compare[i].Files {
			continue
		}
		if same, err := agreeBy(ctx, comparison, app, runner, scratch, name, a, b); !same {
			return false, err
		}
	}
	return true, nil
}

func agreeBy(ctx context.Context, comparison descriptors.Comparison, app *descriptors.App, runner gridlet.Runner, scratch, name, a, b string) (bool, error) {
	if comparison.Pixels {
		return raster.Same(ctx, a, b) == nil, ctx.Err()
	}
	file := neutralName("file", 0, name)
	command, err := invoke.Standalone(app, app.Programs[0], &descriptors.Command{Run: comparison.Run}, descriptors.Scope{"file": file})
	if err != nil {
		return false, err
	}
	return sameStream(a, b, func(w io.Writer, path string) error {
		dir, err := os.MkdirTemp(scratch, "compare")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		read, err := link(dir, map[string]string{file: path})
		if err != nil {
			return err
		}
		exit, err := invoke.Execute(ctx, runner, command, gridlet.Run{Dir: dir, Read: read, Stdout: w})
		if err == nil && exit != 0 {
			return fmt.Errorf("%s ended with code %d on %s", command.Argv[0], exit, name)
		}
		return err
	})
}

func sameStream(a, b string, stream func(w io.Writer, path string) error) (bool, error) {
	sumA, sumB := sha256.New(), sha256.New()
	err := errors.Join(stream(sumA, a), stream(sumB, b))
	return err == nil && bytes.Equal(sumA.Sum(nil), sumB.Sum(nil)), err
}

// Same compares what the job takes from two results, and nothing else in them.
func (j *job) Same(ctx context.Context, span gridlet.Span, a, b gridlet.Result) (bool, error) {
	same := true
	err := j.eachPiece(span, a, func(t *target, file resultFile) error {
		if t.output.Varies || !same {
			return nil
		}
		other, err := j.locate(b, t.from)
		if err == nil {
			same, err = Agree(ctx, j.app, j.site.Runner, j.site.Scratch, t.from, file.path, other)
		}
		return err
	})
	return same && err == nil, err
}
