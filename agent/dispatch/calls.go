package dispatch

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"zing/agent/api"
	"zing/agent/calls"
	"zing/agent/pool"
	"zing/agent/sandbox"
	"zing/agent/shims"
	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/each"
	"zing/gridlet/outputs"
	"zing/gridlet/plain"
	"zing/gridlet/plan"
)

const amongMany = "it is one of several short commands, which keep the machines busy uncut"

// SearchPath is the PATH in an environment.
func SearchPath(env []string) (path string) {
	for _, pair := range env {
		if value, found := strings.CutPrefix(pair, "PATH="); found {
			path = value
		}
	}
	return path
}

// programPath is the file that the plain command would run.
func programPath(s *api.Submission) (string, error) {
	name, env := s.Argv[0], s.Env
	if filepath.Base(name) != name && !filepath.IsAbs(name) {
		name = filepath.Join(s.Dir, name)
	}
	if folders := filepath.SplitList(SearchPath(env)); slices.ContainsFunc(folders, func(dir string) bool { return !filepath.IsAbs(dir) }) {
		for i, dir := range folders {
			if !filepath.IsAbs(dir) {
				folders[i] = filepath.Join(s.Dir, dir)
			}
		}
		env = []string{"PATH=" + strings.Join(folders, string(filepath.ListSeparator))}
	}
	path, err := sandbox.LookPath(name, env)
	if err != nil {
		return "", plain.NotInstalled(s.Argv[0])
	}
	return path, nil
}

// AsTyped is the path by which a shell would start a program, and so what a script finds in $0.
func AsTyped(typed, found string) string {
	if runtime.GOOS != "windows" && filepath.Base(typed) != typed {
		return typed
	}
	return found
}

// Call describes a command that runs whole.
func (d *Dispatcher) Call(s *api.Submission) (call calls.Call, err error) {
	call = calls.Call{Argv: s.Argv, Dir: s.Dir, Env: s.Env, Umask: s.Umask, Streams: s.Streams, With: s.With, Variables: s.Variables}
	if call.Program, err = programPath(s); err == nil && s.Movable && calls.CanMove(s.Argv, s.Streams) {
		call.Circles, err = d.Circles(s.Circle)
	}
	return call, err
}

// CircleSlots counts those that a caller's own calls could use.
func (d *Dispatcher) CircleSlots(ctx context.Context, caller calls.Call) int {
	caller.Circles, _ = d.Circles("") // Only a name can be wrong.
	return d.Calls.CircleSlots(ctx, caller)
}

// refusingRunner notes that planning has wanted a process.
type refusingRunner struct{ asked atomic.Bool }

func (r *refusingRunner) Run(context.Context, gridlet.Run) (int, error) {
	r.asked.Store(true)
	return 0, errors.ErrUnsupported
}

// Glance returns why a command runs whole, or nothing if it takes a job to tell, or to protect its outputs.
// parallel reports whether its caller has other calls under way.
func (d *Dispatcher) Glance(ctx context.Context, s *api.Submission, program string, parallel func() bool) (why string) {
	library, name := d.Library.Now(), filepath.Base(s.Argv[0])
	if _, err := library.AppFor(name); errors.Is(err, descriptors.ErrNotFound) {
		if shims.IsCaller(name) {
			return name + " stays here, and its calls are placed one by one"
		}
		return "no descriptor says how to split " + name
	} else if err != nil || s.Piped {
		return ""
	}
	runner := &refusingRunner{}
	site := gridlet.Site{JobID: "glance", Dir: s.Dir, Env: s.Env, Umask: s.Umask, Runner: runner}
	if typical := d.Calls.Typical(program); typical > 0 && typical < shortWhole && parallel() {
		if anyExists(plan.Outputs(library, s.Argv, site)) {
			return ""
		}
		return amongMany
	}
	var err error
	if site.Scratch, err = os.MkdirTemp(d.Home.Scratch(), "glance"); err != nil {
		return ""
	}
	defer os.RemoveAll(site.Scratch)
	circles, _ := d.Circles("") // Only a name can be wrong.
	decision, err := plan.Decide(ctx, library, plan.Request{Argv: s.Argv, Terminal: s.Terminal, Alone: d.Pool.Alone(ctx, circles)}, site)
	if decision.Job != nil {
		err = decision.Job.Close()
	}
	if err != nil || runner.asked.Load() || decision.Action != plan.RunHere || anyExists(decision.Outputs) {
		return ""
	}
	return decision.Why
}

// anyExists reports whether a call has an output to protect. It leaves a new one as the plain command does.
func anyExists(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return outputs.Lstat(path).Exists() })
}

// concurrentCalls counts, by program, the jobs under way that could be calls.
type concurrentCalls struct {
	mu    sync.Mutex
	count map[string]int
}

func (c *concurrentCalls) add(program string, n int) (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.count == nil {
		c.count = map[string]int{}
	}
	if count = c.count[program] + n; count == 0 {
		delete(c.count, program)
	} else {
		c.count[program] = count
	}
	return count
}

// isAmongMany reports whether a command that could be cut had better run whole, as others like it fill the slots.
func (c *command) isAmongMany(status pool.Status) bool {
	const several = 3
	s := &c.request.Submission
	return s.Call && c.dispatcher.concurrent.add(s.Argv[0], 0) >= several && c.sizing.PlainTime(status) < shortWhole
}

// moveOrStay leaves a command that doesn't split to run whole, unless it must run on a donor. It is then one task.
func (c *command) moveOrStay(ctx context.Context, whole plan.Decision) (plan.Decision, error) {
	s := &c.request.Submission
	whole.Job, c.mayMove = nil, s.Origin == nil && c.request.Step.Allocation == nil && c.input == nil
	if !c.site.RemoteOnly || !c.mayMove || len(c.circles) == 0 || !calls.CanMove(s.Argv, s.Streams) {
		return whole, c.permitHere(whole.Why)
	}
	if !s.Movable {
		if !plan.ReadsStdin(c.library, s.Argv, c.site) {
			whole.Why += ", and it has standard input, which doesn't travel (add </dev/null if it reads none)"
		}
		return whole, c.permitHere(whole.Why)
	}
	c.close()
	spec, err := each.Call(s.Argv, s.Dir, s.Streams)
	if err == nil {
		c.bag, err = each.New(spec, c.site)
	}
	if err != nil {
		c.bag = nil
		return whole, c.permitHere(whole.Why)
	}
	c.jobs, c.viewer, c.sizing.Outline = append(c.jobs, c.bag), c.bag, c.bag.Outline()
	c.recruit(ctx, c.sizing.Outline)
	status, err := c.peers.Await(ctx, pool.ProbeWait)
	if err != nil {
		return whole, err
	}
	if !slices.ContainsFunc(status.Machines, func(m pool.Machine) bool { return m.InView }) {
		c.bag, c.sizing.Outline = nil, gridlet.Outline{}
		return whole, c.permitHere(whole.Why + ", and no peer runs members' own programs (`zing allow --any` there)")
	}
	s.Each = spec
	c.request.Tracker.Note("running whole on a peer: %s", whole.Why)
	return plan.Decision{Action: plan.Move, Job: c.bag}, nil
}

// place runs a job's whole command on a donor, or else returns its slot here.
func (c *command) place(ctx context.Context, why string) (*calls.Stay, Outcome) {
	call, err := c.dispatcher.Call(&c.request.Submission)
	if err != nil {
		return nil, Outcome{Err: err}
	}
	if !c.mayMove || c.requirements != nil || slices.ContainsFunc(call.Circles, isOpen) {
		call.Circles = nil
	}
	call.Stdout, call.Stderr, call.HasRoom = c.site.Stdout, c.site.Stderr, c.site.HasRoom
	call.Waiting, call.Leaving, call.Committing = func() {}, func() {}, func() {}
	began := time.Now()
	placement, err := c.dispatcher.Calls.Place(ctx, call)
	if placement.Stay != nil {
		return placement.Stay, Outcome{}
	}
	c.request.Tracker.Note("ran whole on %s: %s", placement.PeerName, why)
	return nil, Outcome{Exit: placement.Exit, Err: err, WorkTime: time.Since(began), Gridlets: []api.ReportEntry{{
		Span: gridlet.Span{To: 1}, Peer: placement.Peer, Exit: placement.Exit, Seconds: placement.Elapsed.Seconds(),
	}}}
}
