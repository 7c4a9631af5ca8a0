package submit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"zing/agent/api"
	"zing/agent/sandbox"
	"zing/gridlet"
)

// Claimed lists the outputs that unfinished jobs from forms will make.
func (m *Manager) Claimed() (outputs []string) {
	for _, info := range m.List() {
		if info.Origin != nil && !info.State.Ended() {
			outputs = append(outputs, info.Origin.Output)
		}
	}
	return outputs
}

// awaitTurn holds a job from a form back while an earlier one of its batch runs.
// Its output's name was free when it was chosen, which may be long ago.
func (m *Manager) awaitTurn(ctx context.Context, j *job, origin *api.Origin) error {
	for _, earlier := range slices.Backward(m.all()) {
		for earlier.started.Before(j.started) {
			changed := earlier.changed.Next()
			if info := earlier.snapshot(); info.State != api.Running || info.Origin == nil || info.Origin.Batch != origin.Batch {
				break
			}
			if !j.snapshot().Waiting {
				j.update(func() { j.info.Waiting = true })
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
	j.update(func() {
		if j.info.Waiting && j.info.Gridlets == 0 {
			j.info.Started = time.Now()
		}
		j.info.Waiting = false
	})
	return vacant(origin.Output)
}

func vacant(output string) error {
	if _, err := os.Lstat(output); err == nil {
		return fmt.Errorf("%s has appeared meanwhile, and Zing won't replace it; try again for a new name", filepath.Base(output))
	}
	return nil
}

// runConfined runs a form's command whole in the sandbox, in an empty folder. Only its output comes out.
func (r *run) runConfined(ctx context.Context) (exit int, err error) {
	work, err := os.MkdirTemp(r.Dir, ".zing-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, sandbox.RemoveAll(work)) }()
	input, name := r.Origin.Order.Paths[0], filepath.Base(r.Origin.Output)
	// An input beside the output is named without its folder. Some apps refuse a link.
	if filepath.Dir(input) == r.Dir {
		if err := gridlet.Duplicate(input, filepath.Join(work, filepath.Base(input))); err != nil {
			return 0, err
		}
	}
	exit, err = r.site.Runner.Run(ctx, gridlet.Run{
		Argv: r.Argv, Dir: work, Read: append([]string{input}, r.Origin.Reads...), Stdout: r.job.stdout, Stderr: r.job.stderr,
	})
	if exit != 0 || err != nil {
		return exit, err
	}
	if info, err := os.Lstat(filepath.Join(work, name)); err != nil || !info.Mode().IsRegular() && !info.IsDir() {
		return 0, fmt.Errorf("%s ended without making %s; check its arguments", r.Argv[0], name)
	}
	if err := vacant(r.Origin.Output); err != nil {
		return 0, err
	}
	return 0, os.Rename(filepath.Join(work, name), r.Origin.Output)
}
