package plan

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/invoke"
)

// join runs the descriptor's command beside the staged file, so that its result needs no copying.
func (j *job) join(ctx context.Context, t *target) error {
	dir, read, err := j.workFolder(filepath.Dir(t.staged))
	defer os.RemoveAll(dir)
	if err != nil {
		return err
	}
	slices.SortFunc(t.pieces, func(a, b resultFile) int { return a.span.From - b.span.From })
	var names []string
	links := map[string]string{}
	for n, file := range t.pieces {
		names = append(names, neutralName("piece", n, t.from))
		links[names[n]] = file.path
	}
	pieces, err := link(dir, links)
	if err != nil {
		return err
	}
	result := j.stagedNames.namerBeside(j.app, j.readFiles()).name("result", 0, t.typed)
	if result != t.typed {
		t.substitutes = append(t.substitutes, result)
	}
	if err := makeFolderFor(dir, result); err != nil {
		return err
	}
	scope := j.scope.With(j.splitter.describe(t.part))
	inView := j.split.View != nil
	if inView {
		scope["piecePrefix"] = dir + "/"
	}
	scope["pieces"], scope["result"], scope["threads"] = names, result, runtime.GOMAXPROCS(0)
	alsoRead, errRead := cmp.Or(t.output.Read, "[]").Strings(scope)
	command, err := invoke.Expand(j.app, &descriptors.Command{Run: t.output.Join}, scope)
	if err := errors.Join(err, errRead); err != nil {
		return err
	}
	stdout, stderr, err := invoke.Capture(ctx, j.runner(inView), command, dir, slices.Concat(read, pieces, j.existing(alsoRead)))
	if err != nil {
		return err
	}
	out := printout{stdout: gridlet.Output{Inline: stdout}, stderr: gridlet.Output{Inline: stderr}, names: &aliases{}, scope: j.spanScope(t.span)}
	out.names.add(result, t.typed)
	if err := j.relay.show(out); err != nil {
		return err
	}
	return os.Rename(filepath.Join(dir, result), t.staged)
}
