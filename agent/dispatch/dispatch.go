// Package dispatch takes one command from its words to its exit code: it plans it, asks the pool for
// machines, and then has it executed in pieces or runs it whole.
package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"zing/agent/api"
	"zing/agent/calls"
	"zing/agent/circle"
	"zing/agent/donate"
	"zing/agent/execute"
	"zing/agent/home"
	"zing/agent/pool"
	"zing/agent/progress"
	"zing/agent/sandbox"
	"zing/agent/shims"
	"zing/agent/view"
	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/each"
	"zing/gridlet/outputs"
	"zing/gridlet/plain"
	"zing/gridlet/spool"
)

// Dispatcher runs the commands of one agent.
type Dispatcher struct {
	Home        home.Home
	Library     *descriptors.Library
	Membership  *circle.Membership
	Pool        *pool.Pool
	Donor       *donate.Donor
	Views       *view.Library
	Calls       *calls.Balancer
	Shims       *shims.Folders
	Checkpoints execute.Checkpoints
	Log         *slog.Logger
	// Published gives the CID under which the descriptor with that hash was published, if it was.
	Published func(hash string) string

	concurrent concurrentCalls
}

// Request is a command, and the job or step that it belongs to.
type Request struct {
	ID         string
	Submission api.Submission
	Tracker    *progress.Tracker
	// Dir holds what the job needs until it ends, and StateDir the part of that which must outlast the cache.
	Dir, StateDir string
	// Kill ends the tasks that run in place. The end of Run's own context only waits for them.
	Kill context.Context
	// Stored means that the job is on disk. Persist, if set, puts it there once it has pieces to keep.
	Stored  bool
	Persist func() error
	// Values gives the batch of an open bag's values that starts at offset. With wait, it waits for it.
	Values func(ctx context.Context, offset int, wait bool) (batch api.Values, found bool, err error)
	// ReadInput, if set, has the job's owner send its standard input to the spool.
	ReadInput func(*spool.Spool)
	// RunWhole runs the plain command, as a rule by calling here.
	RunWhole func(whole api.Plain, here func() (int, error)) (int, error)
	// HasRoom is as in gridlet.Site.
	HasRoom func(stdout, stderr int64) bool
	Step    Step
}

// Step is what a flow adds to a request.
type Step struct {
	// Allocation has the step's slots reserved. A step that was stopped while it changed files runs again from its start.
	Allocation *pool.Allocation
	// After is how long the flow is expected to go on after it.
	After time.Duration
	// Keep and Holders are as in pool.Work, and Claim, BeforeHere and Observe as in gridlet.Site.
	Keep       bool
	Holders    map[string]int64
	Claim      func(name string) error
	BeforeHere func()
	Observe    gridlet.Observer
}

// Outcome is how a command ended. Err is Zing's own failure, or the reason for which it was stopped.
type Outcome struct {
	Exit     int
	Err      error
	Gridlets []api.ReportEntry
	// WorkTime leaves out the wait for slots.
	WorkTime time.Duration
	// Sources are the files that planning found it to read, and Wrote those that its tasks wrote.
	Sources, Wrote []string
	// Looked are the links that its tasks met on donors, and the paths that they found missing there.
	Looked outputs.Seen
	// Listed are the folders that they listed there, and Unfinished the files that stopped ones left here.
	Listed, Unfinished []string
	// Footprints are those of a step's tasks.
	Footprints []each.Footprint
	// Cheapened means that its fallback made some of it.
	Cheapened bool
}

// Run takes a command as far as it can go.
func (d *Dispatcher) Run(ctx context.Context, request Request) (outcome Outcome) {
	c, err := d.open(ctx, request)
	if err != nil {
		return Outcome{Err: err}
	}
	if s := request.Submission; s.Call {
		d.concurrent.add(s.Argv[0], 1)
		defer d.concurrent.add(s.Argv[0], -1)
	}
	outcome = c.run(ctx)
	if errors.Is(outcome.Err, exec.ErrNotFound) {
		outcome.Exit = plain.ExitNotFound
	}
	if outcome.Err != nil && ctx.Err() != nil {
		outcome.Err = context.Cause(ctx)
	}
	if gone, ok := errors.AsType[*fs.PathError](outcome.Err); ok && errors.Is(gone, fs.ErrNotExist) && strings.HasPrefix(gone.Path, request.Dir) {
		outcome.Err = fmt.Errorf("a result was removed from Zing's cache in mid-job (%w); the job is partly done, so look at its files before you run it again", outcome.Err)
	}
	return outcome
}

func (d *Dispatcher) open(ctx context.Context, request Request) (c *command, err error) {
	s := &request.Submission
	c = &command{
		dispatcher: d, request: request, library: d.Library.At(s.Descriptors),
		sizing: execute.Sizing{Needs: s.Needs, Pieces: s.Pieces, Verify: s.Verify},
		site: gridlet.Site{
			JobID: request.ID, Dir: s.Dir, Env: s.Env, Umask: s.Umask, RemoteOnly: s.RemoteOnly,
			Scratch: scratchIn(request.Dir), StateDir: request.StateDir, CacheDir: filepath.Join(request.Dir, "cache"),
			Stdout: request.Tracker.Stdout, Stderr: request.Tracker.Stderr, Claim: request.Step.Claim, BeforeHere: request.Step.BeforeHere,
			Runner: sandbox.Runner{Env: s.Env, Hide: d.Home.Private()}, HasRoom: request.HasRoom, Observe: request.Step.Observe,
		},
	}
	c.site.Watch = c.watch
	var errs [3]error
	c.requirements, errs[0] = pool.NewRequirements(s.Needs)
	c.circles, errs[1] = d.Circles(s.Circle)
	c.checkpoint, errs[2] = d.Checkpoints.Open(request.ID, request.Persist)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	if c.checkpoint.Changing() {
		if request.Step.Allocation == nil {
			return nil, errors.New("the agent stopped while the outputs were being written; look at them, and run the command again if need be")
		}
		err = c.checkpoint.Reset()
	}
	c.keepAway(ctx)
	return c, errors.Join(err, outputs.Recover(c.site.Scratch), os.RemoveAll(c.site.Scratch), os.MkdirAll(c.site.Scratch, 0o700))
}

func scratchIn(dir string) string { return filepath.Join(dir, "scratch") }

// Recover undoes what a killed run left among the user's files. dir is its request's.
func Recover(dir string) error { return outputs.Recover(scratchIn(dir)) }

// Circles returns the circle with that name or id, or with no name all that aren't open.
func (d *Dispatcher) Circles(name string) ([]circle.Info, error) {
	if name == "" {
		return slices.DeleteFunc(d.Membership.Circles(), isOpen), nil
	}
	named, err := d.Membership.FindCircle(name)
	return []circle.Info{named}, err
}

func isOpen(c circle.Info) bool { return c.Open }

// Admit checks a submission, and fixes the descriptors that it goes by.
func (d *Dispatcher) Admit(s *api.Submission) error {
	if len(s.Argv) == 0 || !filepath.IsAbs(s.Dir) {
		return errors.New("a job needs a command and an absolute folder")
	}
	s.Descriptors = d.Library.Snapshot()
	circles, err := d.Circles(s.Circle)
	if err := cmp.Or(CheckOptions(s), err); err != nil {
		return err
	}
	if len(circles) == 1 && circles[0].Open {
		if s.Each != nil {
			return fmt.Errorf("%s is an open circle, which runs described apps only; leave out --circle", circles[0].Name)
		}
		s.Verify = cmp.Or(s.Verify, api.DefaultVerify)
	}
	return nil
}

// CheckOptions says which of a submission's options don't go together.
func CheckOptions(s *api.Submission) error {
	switch {
	case s.Needs.Together && (s.Each == nil || s.Each.Stream):
		return errors.New("only the listed tasks of a sweep can start together")
	case hasFallback(s) && s.Deadline.IsZero():
		return errors.New("a fallback is used only to meet a deadline; add --deadline")
	case hasFallback(s) && (s.Verify > 0 || s.Each != nil && s.Each.Stream):
		return errors.New("a fallback goes neither with --verify, as its results differ, nor with values that are still arriving")
	}
	return s.Needs.Check()
}

// Explain adds the next step to a failure that has an obvious one.
func Explain(err error) string {
	if diskFull(err) {
		return fmt.Sprintf("the disk is full (%v); free some space and run the command again", err)
	}
	return err.Error()
}

// diskFull goes by the system's wording, which is all that comes back from a command that merges.
func diskFull(err error) bool {
	text := strings.ToLower(err.Error())
	return strings.Contains(text, syscall.ENOSPC.Error()) || strings.Contains(text, syscall.EDQUOT.Error())
}
