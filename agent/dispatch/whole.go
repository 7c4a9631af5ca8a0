package dispatch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"zing/agent/api"
	"zing/agent/sandbox"
	"zing/gridlet"
	"zing/gridlet/outputs"
	"zing/gridlet/plain"
	"zing/gridlet/plan"
)

// runWhole is the one way in which a command runs as it was typed.
func (c *command) runWhole(ctx context.Context, decision plan.Decision) (outcome Outcome) {
	tracker := c.request.Tracker
	if c.request.Stored || c.checkpoint.Saved() {
		if err := c.checkpoint.MarkChanging(); err != nil {
			return Outcome{Err: err}
		}
	}
	tracker.Update(func(info *api.Job) {
		info.Whole, info.Preview, info.Peers = decision.Why, "", nil
		info.Fraction, info.SecondsLeft, info.Gridlets, info.PlainSeconds = 0, 0, 0, 0
	})
	tracker.ClearTrail()
	whole := api.Plain{Argv: c.request.Submission.Argv, Why: decision.Why, Protect: decision.Outputs, Exists: decision.Exists}
	if whole.Call = c.request.Submission.Call && c.input == nil && whole.Exists == ""; !whole.Call {
		stay, moved := c.place(ctx, whole.Why)
		if stay == nil {
			return moved
		}
		defer func() {
			if outcome.Err != nil || decision.Fails {
				stay.End(1)
			} else {
				stay.End(outcome.Exit)
			}
		}()
	} else if !anyExists(whole.Protect) {
		whole.Protect = nil
	}
	began := time.Now()
	outcome.Exit, outcome.Err = c.request.RunWhole(whole, func() (int, error) {
		tracker.Note("running whole: %s", whole.Why)
		began = time.Now()
		exit, err := c.runPlain(ctx, whole)
		return exit, errors.Join(err, ctx.Err())
	})
	outcome.WorkTime = time.Since(began)
	outcome.Gridlets = []api.ReportEntry{{
		Span: gridlet.Span{To: 1}, Peer: c.dispatcher.Membership.Self().String(), Exit: outcome.Exit, Seconds: tracker.Snapshot().Seconds,
	}}
	return outcome
}

// runPlain runs the command under the agent. Nobody watches it, so it leaves no half of a file.
func (c *command) runPlain(ctx context.Context, whole api.Plain) (int, error) {
	s := &c.request.Submission
	path, err := programPath(s)
	switch {
	case err != nil:
		return 0, err
	case s.Origin != nil && s.Origin.Confined:
		return c.runConfined(ctx, s.Origin)
	case s.Origin != nil:
		whole.Protect = append(whole.Protect, s.Origin.Output)
	}
	command := plain.Command{
		Path: AsTyped(s.Argv[0], path), Argv: s.Argv, Dir: s.Dir, Env: s.Env, Stdout: c.site.Stdout, Stderr: c.site.Stderr,
		Protect: whole.Protect, ProtectNew: s.Origin != nil, Journal: c.site.Scratch, Background: true, Umask: &c.site.Umask,
	}
	if c.site.Observe != nil {
		command.Watch = func(cmd *exec.Cmd) func() { return c.watch(cmd, gridlet.Naming{}, c.site.Observe) }
	}
	return command.Run(ctx)
}

// runConfined runs a form's command in the sandbox, in an empty folder. Only its output comes out.
func (c *command) runConfined(ctx context.Context, origin *api.Origin) (exit int, err error) {
	staging := outputs.Staging{JobID: c.site.JobID, Journal: c.site.Scratch}
	work, err := staging.Folder(c.site.Dir)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, sandbox.RemoveAll(work), staging.Close()) }()
	argv, input, name := c.request.Submission.Argv, origin.Order.Paths[0], filepath.Base(origin.Output)
	// An input beside the output is named without its folder. Some apps refuse a link.
	if filepath.Dir(input) == c.site.Dir {
		if err := gridlet.Duplicate(input, filepath.Join(work, filepath.Base(input))); err != nil {
			return 0, err
		}
	}
	exit, err = c.site.Runner.Run(ctx, gridlet.Run{
		Argv: argv, Dir: work, Read: append([]string{input}, origin.Reads...), Stdout: c.site.Stdout, Stderr: c.site.Stderr,
	})
	if exit != 0 || err != nil {
		return exit, err
	}
	if info, err := os.Lstat(filepath.Join(work, name)); err != nil || !info.Mode().IsRegular() && !info.IsDir() {
		return 0, fmt.Errorf("%s ended without making %s; check its arguments", argv[0], name)
	}
	if err := CheckVacant(origin.Output); err != nil {
		return 0, err
	}
	return 0, outputs.PlaceNew(filepath.Join(work, name), origin.Output)
}

// CheckVacant fails if the name chosen for a form's output has been taken since.
func CheckVacant(output string) error {
	if outputs.Lstat(output).Exists() {
		return fmt.Errorf("%s has appeared meanwhile, and Zing won't replace it; try again for a new name", filepath.Base(output))
	}
	return nil
}
