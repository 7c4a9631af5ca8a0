package flows

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"zing/agent/dispatch"
	"zing/gridlet"
	"zing/gridlet/flow"
)

// executeApart runs a step so that it replaces no file of a step that it doesn't need, and finds
// which of its foreseen outputs it wrote. Tasks claim each file as it comes back. A described
// command writes in the folder itself, so it claims what it can first, and the rest is checked after.
func (s *step) executeApart(ctx context.Context, o *prepared, foreseen []string, after time.Duration) (did dispatch.Outcome, err error) {
	f := s.flow
	// A command whose outputs are unknown may write any file that it names.
	suspects := func() []string {
		if o.Each != nil || len(foreseen) > 0 {
			return nil
		}
		return f.folder.Mentioned(o.Argv[1:])
	}
	endTurn, err := f.writers.AwaitTurn(ctx, append(f.folder.Names(foreseen), f.writers.Others(s.index, suspects())...))
	if s.stopped = err != nil; s.stopped {
		return did, err
	}
	defer endTurn()
	present := append(f.folder.Find(foreseen), suspects()...)
	var spared []spareCopy
	if o.Each == nil {
		if err := f.writers.Claim(s.index, f.folder.Names(flow.Exact(foreseen))...); err != nil {
			return did, err
		}
		if spared, err = s.spare(f.writers.Others(s.index, present)); err != nil {
			return did, err
		}
	}
	before := f.folder.Stamp(present, o.inputs)
	did, err = s.execute(ctx, o.Submission, after)
	var clash error
	for _, spare := range spared {
		if spare.isStale() {
			clash = f.writers.Claim(s.index, spare.name)
			err = errors.Join(err, spare.putBack())
		}
	}
	changed := func(names []string) []string {
		now := f.folder.Stamp(names, before)
		return slices.DeleteFunc(now.Names(), func(name string) bool {
			old, existed := before[name]
			return existed && old.Modified == now[name].Modified
		})
	}
	if did.Wrote = append(did.Wrote, changed(f.folder.Find(foreseen))...); clash == nil {
		clash = f.writers.Claim(s.index, append(f.folder.Names(did.Wrote), changed(suspects())...)...)
	}
	return did, errors.Join(err, clash)
}

// spareCopy is another step's file, as it was before this step ran.
type spareCopy struct {
	name, path, copy string
	was              os.FileInfo
}

// spare copies files into the step's own folder, which goes when the step ends.
func (s *step) spare(names []string) (copies []spareCopy, err error) {
	dir := filepath.Join(s.workDir(), "spared")
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	for i, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		spare := spareCopy{name: name, path: s.flow.folder.Path(name), copy: filepath.Join(dir, fmt.Sprint(i))}
		if spare.was, err = os.Stat(spare.path); err == nil {
			err = gridlet.Duplicate(spare.path, spare.copy)
		}
		if err != nil {
			return nil, fmt.Errorf("can't keep a copy of another step's file: %w", err)
		}
		copies = append(copies, spare)
	}
	return copies, nil
}

func (c spareCopy) isStale() bool {
	now, err := os.Stat(c.path)
	return err != nil || !now.ModTime().Equal(c.was.ModTime()) || now.Size() != c.was.Size()
}

func (c spareCopy) putBack() error {
	partial := c.path + ".zing-part"
	_ = os.Remove(partial)
	if err := gridlet.Duplicate(c.copy, partial); err != nil {
		return err
	}
	return os.Rename(partial, c.path)
}
