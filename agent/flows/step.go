package flows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"zing/agent/api"
	"zing/agent/dispatch"
	"zing/agent/lease"
	"zing/agent/pool"
	"zing/agent/progress"
	"zing/agent/sandbox"
	"zing/gridlet"
	"zing/gridlet/each"
	"zing/gridlet/flow"
	"zing/gridlet/outputs"
	"zing/gridlet/plain"
	"zing/gridlet/plan"
)

// memo is a step's last run in a folder. It lets a later flow pass over the step, and its own flow resume.
type memo struct {
	flow.Memo
	// Asked is its Command, even if it failed.
	Asked string `cbor:",omitempty"`
	Job   string
	Exit  int
	Error string
	// Printed is the size of its standard output.
	Printed int64 `cbor:",omitempty"`
}

// step is one step of a flow's pass.
type step struct {
	flow.Step
	flow    *flowRun
	index   int
	earlier memo
	// These are set when it is launched.
	id, dir    string
	tracker    *progress.Tracker
	allocation *pool.Allocation

	// These are the flow's goroutine's.
	view        api.Step
	notesPassed int
	printable   bool

	// These are set before the step is sent on ended, and never again.
	result             memo
	unchanged, stopped bool
	reported           []api.ReportEntry
}

// prepared is a step as it would be submitted now.
type prepared struct {
	api.Submission
	command string
	// given are the outputs of the steps that it needs, and inputs all that it reads, those included.
	given, inputs flow.Stamps
	// named are the paths that its command refers to, whether they exist or not.
	named []string
}

func (s *step) key() string { return s.keyIn(string(s.flow.folder)) }

func (s *step) keyIn(dir string) string {
	return strings.Join([]string{dir, filepath.Clean(s.File), s.Name}, "\x00")
}

// described reports whether a step is one command whose app has a descriptor.
func (f *flowRun) described(step flow.Step) bool {
	_, err := f.library.AppFor(filepath.Base(step.Run[0]))
	return err == nil && step.Checkpoint == "" && each.ValuesAt(step.Run) == len(step.Run)
}

// open gives the step its own place in the flow's folder, with the output of a run before a restart.
func (s *step) open() {
	request := &s.flow.request
	s.id = fmt.Sprintf("%s-%05d", request.ID, s.index)
	s.dir = filepath.Join(request.Dir, s.id)
	s.tracker = progress.NewTracker(api.Job{State: api.Running, Started: request.Tracker.Snapshot().Started}, s.dir, nil)
	if s.earlier.Job == request.ID {
		s.tracker.Stdout.Recall(s.earlier.Printed)
		s.tracker.Stderr.Recall(0)
	}
}

func (s *step) workDir() string { return filepath.Join(s.dir, "work") }

func (s *step) stateDir() string { return filepath.Join(s.flow.request.StateDir, s.id) }

// journal is the folder from which Recover restores the files that the step has set aside.
func (s *step) journal() string { return s.dir }

// hasCommitted reports whether some of the step's tasks have put their files in place, and won't run again.
func (s *step) hasCommitted() bool {
	return !s.flow.described(s.Step) && s.flow.runner.dispatcher.Checkpoints.HasPieces(s.id)
}

func (s *step) passNotes() {
	for _, note := range s.tracker.Notes(s.notesPassed) {
		s.flow.request.Tracker.Note("step %s: %s", s.Name, note)
		s.notesPassed++
	}
}

// settle settles a step: by its run before a restart, by an earlier flow's, or by running it.
func (s *step) settle(ctx context.Context, after time.Duration) {
	f := s.flow
	defer func() { f.stored <- s }()
	if s.result = s.earlier; s.earlier.Job == f.request.ID || s.Omitted {
		f.ended <- s
		return
	}
	shelf := f.folder.Shelf(s.key())
	shelf.Journal, shelf.Resumable = s.journal(), !f.described(s.Step)
	err := errors.Join(shelf.Restore(!s.hasCommitted()), outputs.Recover(s.journal()))
	if o, stands := s.stands(ctx); stands && err == nil {
		s.unchanged = true
		f.ended <- s
		return
	} else if err == nil {
		err = s.run(ctx, shelf, o, after)
	}
	s.result.Job, s.result.Printed = f.request.ID, s.tracker.Stdout.Size()
	if errors.Is(err, exec.ErrNotFound) {
		s.result.Exit = plain.ExitNotFound
	}
	if err != nil {
		s.result.Command, s.result.Exit, s.result.Error = "", max(1, s.result.Exit), dispatch.Explain(err)
	}
	f.ended <- s
	if !s.stopped {
		f.runner.warn("store a step's end", errors.Join(f.runner.memos.Put(s.key(), s.result), sandbox.RemoveAll(s.workDir())))
	}
}

// stands reports whether the step's earlier run is as good as a new one. If the step can't be prepared, it isn't.
func (s *step) stands(ctx context.Context) (*prepared, bool) {
	o, err := s.prepare(ctx)
	if err != nil {
		return nil, false
	}
	return o, s.needsAreKnown() && !s.Forced && s.earlier.Holds(s.rerun(), o.command, o.inputs)
}

func (s *step) rerun() flow.Rerun {
	f := s.flow
	return flow.Rerun{In: f.folder, Step: s.Step, Env: f.site.Env, Others: func(name string) bool {
		maker, made := f.makers[name]
		return made && maker != s.index
	}}
}

// needsAreKnown is false after a step with no known outputs. What that did is unknown, so those after it run too.
func (s *step) needsAreKnown() bool {
	return !slices.ContainsFunc(s.Needs, func(i int) bool { return s.flow.steps[i].result.Command == "" })
}

// prepare works out the step's submission and its inputs, from the folder as it is.
func (s *step) prepare(ctx context.Context) (*prepared, error) {
	f := s.flow
	o := &prepared{Submission: f.request.Submission, given: flow.Stamps{}}
	ancestors := f.graph.Ancestors(s.index)
	for _, i := range ancestors {
		maps.Copy(o.given, f.steps[i].result.Wrote)
		maps.Copy(o.given, f.steps[i].result.Maybe)
	}
	o.given = f.folder.Stamp(o.given.Names(), o.given)
	values := each.ValuesAt(s.Run)
	o.Flow, o.Argv, o.Terminal = nil, slices.Concat(s.Run[:values], f.folder.Expand(s.Run[values:])), false
	o.Needs.Require, o.Needs.Prefer = slices.Concat(o.Needs.Require, s.Placing.Require), slices.Concat(o.Needs.Prefer, s.Placing.Prefer)
	o.Needs.Cores, o.Needs.Together = cmp.Or(s.Placing.Cores, o.Needs.Cores), s.Placing.Together
	if !f.request.Submission.Deadline.IsZero() {
		o.Fallback = s.Fallback
	}
	o.command, o.named = f.folder.Command(s.Step, o.Argv, f.site.Env), append(flow.Fields(o.Argv[1:values]), f.folder.Expand(s.With)...)

	var reads []string
	var err error
	if f.described(s.Step) {
		reads, _ = plan.Files(ctx, f.library, o.Argv, f.site)
		reads = slices.Concat(f.folder.Find(slices.Concat(reads, s.With)), f.folder.Mentioned(o.Argv[1:]))
		o.named = append(o.named, reads...)
		if program, err := sandbox.LookPath(o.Argv[0], f.site.Env); err == nil {
			reads = append(reads, f.folder.Name(program))
		}
	} else {
		reads, err = s.prepareTasks(o)
	}
	// The outputs of other steps may lie in a folder that this one names.
	reads = slices.DeleteFunc(reads, func(name string) bool {
		maker, made := f.makers[name]
		return made && maker != s.index && slices.Contains(f.graph.Ancestors(maker), s.index)
	})
	o.inputs = f.folder.Stamp(append(reads, o.given.Names()...), o.given, s.earlier.Read, s.earlier.Wrote)
	return o, cmp.Or(err, dispatch.CheckOptions(&o.Submission))
}

// foresee lists the outputs that the step declares, and those that its descriptor names.
func (s *step) foresee(ctx context.Context, o *prepared) (writes []string, err error) {
	f := s.flow
	if o.Each != nil {
		return s.Outputs, nil
	}
	site := gridlet.Site{Dir: f.site.Dir, Env: f.site.Env, Runner: sandbox.Runner{Env: f.site.Env, Hide: f.runner.dispatcher.Home.Private()}}
	if site.Scratch, err = os.MkdirTemp(f.runner.dispatcher.Home.Scratch(), "step"); err != nil {
		return nil, err
	}
	_, writes = plan.Files(ctx, f.library, o.Argv, site)
	return append(writes, s.Outputs...), sandbox.RemoveAll(site.Scratch)
}

func (s *step) prepareTasks(o *prepared) (reads []string, err error) {
	f := s.flow
	options := each.Options{Dir: f.site.Dir, With: f.folder.Expand(s.With), Fallback: o.Fallback, Checkpoint: s.Checkpoint, Variables: s.Variables}
	words := o.Argv[1:each.ValuesAt(o.Argv)]
	folders := slices.DeleteFunc(f.folder.Parents(words), func(name string) bool { return slices.Contains(s.earlier.Made, name) })
	if o.Each, err = each.Step(o.Argv, slices.Concat(o.given.Names(), f.folder.Mentioned(words), folders), options); err != nil {
		return nil, err
	}
	o.Fallback = nil
	if o.Each.Once {
		o.Each.Share(worthRelaying(o.given))
	}
	bag, err := each.New(o.Each, f.site)
	if err != nil {
		return nil, err
	}
	o.named = append(o.named, bag.Names()...)
	return f.folder.Names(bag.Reads()), nil
}

// run runs the step, and notes in s.result what it read and wrote. o is nil if it could not be prepared.
func (s *step) run(ctx context.Context, shelf flow.Shelf, o *prepared, after time.Duration) (err error) {
	f := s.flow
	s.result.Exit, s.result.Error = 0, ""
	kept, err := s.keepTasks(o)
	if err != nil {
		return err
	}
	var stale []string
	if o != nil {
		stale = slices.DeleteFunc(s.earlier.Stale(f.folder, o.given), func(name string) bool { return kept.wrote[name] })
		shelf.Put(s.toShelve(stale, o.given))
	}
	if o == nil || len(stale) > 0 {
		if o, err = s.prepare(ctx); err != nil {
			return errors.Join(err, shelf.Restore(true))
		}
	}
	kept.omit(o)
	foreseen, err := s.foresee(ctx, o)
	if err != nil {
		return errors.Join(err, shelf.Restore(true))
	}
	did, effects, err := s.executeApart(ctx, o, foreseen, after)
	tasks := f.folder.TaskMemos(did.Footprints, o.inputs)
	failed, shelfErr := s.clearShelf(shelf, ran{did, effects, tasks, o.Each != nil}, err != nil || did.Exit != 0)
	if err = errors.Join(err, shelfErr); failed {
		// What it looked for and didn't write may now be its input, so the next run must find it.
		did.Wrote = append(did.Wrote, slices.DeleteFunc(stale, func(name string) bool {
			was, looked := effects.Looked[name]
			return looked && !was.Exists() && !isSweep(o) && s.earlier.Asked != o.command
		})...)
	}
	kept.credit(&did, s.earlier.Memo)
	s.result = memo{Memo: f.folder.Remember(o.inputs, did.Sources, did.Wrote), Exit: did.Exit, Asked: o.command}
	effects.Add(f.folder, did.Looked, did.Listed)
	s.result.Observed(f.folder, effects, f.site.Env)
	if isSweep(o) && !did.Cheapened {
		maps.Copy(tasks, kept.tasks)
		s.result.Sweep = &flow.Sweep{Basis: f.folder.Basis(s.Step, f.site.Env, o.inputs), Values: valuesOf(o, f.folder), Tasks: tasks}
	}
	s.result.Seconds = did.WorkTime.Seconds()
	if known := o.Each != nil || len(did.Wrote) > 0; known && !failed && !did.Cheapened && !effects.Uncertain {
		s.result.Command = o.command
	}
	return err
}

// execute dispatches the step's command.
func (s *step) execute(ctx context.Context, submission api.Submission, after time.Duration, trace *flow.Trace) (dispatch.Outcome, error) {
	f := s.flow
	var clash error
	step := dispatch.Step{Allocation: s.allocation, After: after, Holders: s.holders(), BeforeHere: trace.Watch, Observe: trace.Observe, Claim: func(typed string) error {
		refused := f.writers.Claim(s.index, f.folder.Name(typed))
		if clash = cmp.Or(clash, refused); refused != nil {
			return errors.New("another step writes it")
		}
		return nil
	}}
	step.Keep = slices.ContainsFunc(f.graph.Steps[s.index:], func(later flow.Step) bool { return slices.Contains(later.Needs, s.index) })
	outcome := f.runner.dispatcher.Run(ctx, dispatch.Request{
		ID: s.id, Submission: submission, Tracker: s.tracker, Dir: s.workDir(),
		StateDir: s.stateDir(), Kill: f.request.Kill, Stored: true, Step: step,
		RunWhole: func(_ api.Plain, here func() (int, error)) (int, error) {
			s.allocation.Release()
			f.plain <- struct{}{} // The others give theirs back when ctx ends.
			defer func() { <-f.plain }()
			trace.Watch()
			return here()
		},
	})
	s.stopped, s.reported = outcome.Err != nil && ctx.Err() != nil, outcome.Gridlets
	for i := range s.reported {
		s.reported[i].Step = s.Name
	}
	return outcome, errors.Join(outcome.Err, clash, s.tracker.Stdout.Close(), s.tracker.Stderr.Close())
}

// holders are the peers that were asked to keep results of earlier steps, with how many bytes they returned.
func (s *step) holders() map[string]int64 {
	holders := map[string]int64{}
	for _, i := range s.flow.graph.Ancestors(s.index) {
		for _, peer := range s.flow.steps[i].tracker.Snapshot().Peers {
			if !peer.Local && peer.BytesReceived >= lease.KeptSize {
				holders[peer.ID] += peer.BytesReceived
			}
		}
	}
	return holders
}

// worthRelaying picks the outputs of earlier steps that donors may have kept.
func worthRelaying(given flow.Stamps) (names []string) {
	// This keeps what a lone task fetches by content well within a donor's cache. The rest travels with it.
	room := int64(2 << 30)
	for _, name := range given.Names() {
		if size := given[name].Size; size >= lease.KeptSize && size <= room {
			names, room = append(names, name), room-size
		}
	}
	return names
}
