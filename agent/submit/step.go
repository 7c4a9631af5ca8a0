package submit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"zing/agent/api"
	"zing/agent/sandbox"
	"zing/gridlet"
	"zing/gridlet/each"
	"zing/gridlet/flow"
	"zing/gridlet/plain"
	"zing/gridlet/plan"
	"zing/gridlet/wake"
)

// memo is a step's last run in a folder. It lets a later flow pass over the step, and its own flow resume.
type memo struct {
	flow.Memo
	Job   string
	Exit  int
	Error string
}

// step is one step of a flow's pass.
type step struct {
	flow.Step
	flow    *flowRun
	index   int
	earlier memo
	job     *job
	seat    *seat

	// These are the flow's goroutine's.
	view        api.Step
	notesPassed int
	printable   bool

	// These are set before the step is sent on ended, and never again.
	result             memo
	unchanged, stopped bool
	reported           []reportEntry
}

// order is a step as it would be submitted now.
type order struct {
	api.Submission
	command string
	// given are the outputs of the steps that it needs, and inputs all that it reads, those included.
	given, inputs flow.Stamps
}

func (s *step) key() string {
	return strings.Join([]string{s.flow.Dir, filepath.Clean(s.File), s.Name}, "\x00")
}

// described reports whether a step is one command whose app has a descriptor.
func (f *flowRun) described(step flow.Step) bool {
	_, err := f.Library.AppFor(filepath.Base(step.Run[0]))
	return err == nil && each.ValuesAt(step.Run) == len(step.Run)
}

// moveInto makes j a part of a flow: it is stored, watched and removed only with that.
func (j *job) moveInto(flow *job) {
	j.dir, j.stored, j.everyJob = filepath.Join(flow.workDir(), j.id), true, &wake.Broadcast{}
	j.stdout.path, j.stderr.path = filepath.Join(j.dir, "stdout"), filepath.Join(j.dir, "stderr")
}

func (s *step) passNotes() {
	s.job.mu.Lock()
	notes := s.job.notes[s.notesPassed:]
	s.job.mu.Unlock()
	for _, note := range notes {
		s.flow.job.note("step %s: %s", s.Name, note)
	}
	s.notesPassed += len(notes)
}

// carry settles a step: by its run before a restart, by an earlier flow's, or by running it.
func (s *step) carry(ctx context.Context, after time.Duration) {
	f := s.flow
	defer func() { f.stored <- s }()
	if s.result = s.earlier; s.earlier.Job == f.job.id {
		f.ended <- s
		return
	}
	shelf := f.folder.Shelf(s.key())
	err := shelf.Restore(true)
	if o, stands := s.stands(ctx); stands && err == nil {
		s.unchanged = true
		f.ended <- s
		return
	} else if err == nil {
		err = s.run(ctx, shelf, o, after)
	}
	s.result.Job = f.job.id
	if err != nil {
		s.result.Command, s.result.Exit, s.result.Error = "", max(1, s.result.Exit), explain(err)
	}
	f.ended <- s
	if !s.stopped {
		f.warn("store a step's end", errors.Join(f.memos.Put(s.key(), s.result), os.RemoveAll(s.job.workDir())))
	}
}

// stands reports whether the step's earlier run is as good as a new one. If the step can't be prepared, it isn't.
func (s *step) stands(ctx context.Context) (*order, bool) {
	o, err := s.prepare(ctx)
	if err != nil {
		return nil, false
	}
	// What a step with no known outputs did is unknown, so those after it run too.
	certain := !slices.ContainsFunc(s.Needs, func(i int) bool { return s.flow.steps[i].result.Command == "" })
	return o, certain && s.earlier.Holds(s.flow.folder, o.command, o.inputs)
}

// prepare works out the step's submission and its inputs, from the folder as it is.
func (s *step) prepare(ctx context.Context) (*order, error) {
	f := s.flow
	o := &order{Submission: f.Submission, given: flow.Stamps{}}
	ancestors := f.Flow.Ancestors(s.index)
	for _, i := range ancestors {
		maps.Copy(o.given, f.steps[i].result.Wrote)
	}
	o.given = f.folder.Stamp(o.given.Names(), o.given)
	values := each.ValuesAt(s.Run)
	o.Flow, o.Argv, o.Terminal = nil, slices.Concat(s.Run[:values], f.folder.Expand(s.Run[values:])), false
	o.Needs.Require, o.Needs.Prefer = slices.Concat(f.Needs.Require, s.Placing.Require), slices.Concat(f.Needs.Prefer, s.Placing.Prefer)
	o.Needs.Cores, o.Needs.Together = cmp.Or(s.Placing.Cores, f.Needs.Cores), s.Placing.Together
	if !f.Deadline.IsZero() {
		o.Fallback = s.Fallback
	}
	o.command = flow.Command(s.Step, o.Argv)

	var reads []string
	var err error
	if f.described(s.Step) {
		reads, _ = plan.Files(ctx, f.Library, o.Argv, gridlet.Site{Dir: f.Dir, Env: f.Env})
		reads = slices.Concat(f.folder.Find(slices.Concat(reads, s.With)), f.folder.Mentioned(o.Argv[1:]))
	} else {
		reads, err = s.prepareTasks(o)
	}
	// The outputs of other steps may lie in a folder that this one names.
	reads = slices.DeleteFunc(reads, func(name string) bool {
		maker, made := f.makers[name]
		return made && maker != s.index && slices.Contains(f.Flow.Ancestors(maker), s.index)
	})
	o.inputs = f.folder.Stamp(append(reads, o.given.Names()...), o.given, s.earlier.Read, s.earlier.Wrote)
	return o, cmp.Or(err, checkNeeds(&o.Submission))
}

// foresee lists the outputs that the step declares, and those that its descriptor names.
func (s *step) foresee(ctx context.Context, o *order) (writes []string, err error) {
	f := s.flow
	if o.Each != nil {
		return s.Outputs, nil
	}
	site := gridlet.Site{Dir: f.Dir, Env: f.Env, Runner: sandbox.Runner{Env: f.Env, Hide: f.Home.Private()}}
	if site.Scratch, err = os.MkdirTemp(f.Home.Scratch(), "step"); err != nil {
		return nil, err
	}
	_, writes = plan.Files(ctx, f.Library, o.Argv, site)
	return append(writes, s.Outputs...), sandbox.RemoveAll(site.Scratch)
}

func (s *step) prepareTasks(o *order) (reads []string, err error) {
	f := s.flow
	options := each.Options{Dir: f.Dir, With: f.folder.Expand(s.With), Fallback: o.Fallback}
	for _, pair := range f.Env {
		if path, ok := strings.CutPrefix(pair, "PATH="); ok {
			options.Path = path
		}
	}
	words := o.Argv[1:each.ValuesAt(o.Argv)]
	folders := slices.DeleteFunc(f.folder.Parents(words), func(name string) bool { return slices.Contains(s.earlier.Made, name) })
	if o.Each, err = each.Step(o.Argv, slices.Concat(o.given.Names(), f.folder.Mentioned(words), folders), options); err != nil {
		return nil, err
	}
	o.Fallback = nil
	if o.Each.Once {
		o.Each.Share(worthRelaying(o.given))
	}
	bag, err := each.New(o.Each, gridlet.Site{Dir: f.Dir})
	if err != nil {
		return nil, err
	}
	for _, typed := range bag.Reads() {
		reads = append(reads, f.folder.Name(typed))
	}
	return reads, nil
}

// run runs the step, and notes in s.result what it read and wrote. o is nil if it could not be prepared.
func (s *step) run(ctx context.Context, shelf flow.Shelf, o *order, after time.Duration) (err error) {
	f := s.flow
	s.result.Exit, s.result.Error = 0, ""
	var stale []string
	if o != nil {
		stale = s.earlier.Stale(f.folder, o.given)
		shelf.Put(stale)
	}
	if o == nil || len(stale) > 0 {
		if o, err = s.prepare(ctx); err != nil {
			return errors.Join(err, shelf.Restore(true))
		}
	}
	foreseen, err := s.foresee(ctx, o)
	if err != nil {
		return errors.Join(err, shelf.Restore(true))
	}
	did, err := s.executeApart(ctx, o, foreseen, after)
	failed := err != nil || did.exit != 0
	if failed {
		did.wrote = append(did.wrote, stale...)
	}
	err = errors.Join(err, shelf.Restore(failed))
	s.result = memo{Memo: f.folder.Remember(o.inputs, did.sources, did.wrote), Exit: did.exit}
	s.result.Seconds = did.seconds
	if known := o.Each != nil || len(did.wrote) > 0; known && !failed && !did.cheapened {
		s.result.Command = o.command
	}
	return err
}

// deed is what one run of a step did.
type deed struct {
	exit    int
	seconds float64
	// sources are files that planning found it to read, beyond those on its command line.
	sources, wrote []string
	cheapened      bool
}

func (s *step) execute(ctx context.Context, submission api.Submission, after time.Duration) (did deed, err error) {
	f := s.flow
	r, err := f.newRun(ctx, s.job, submission)
	var clash error
	r.site.Claim = func(typed string) error {
		refused := f.writers.Claim(s.index, f.folder.Name(typed))
		if clash = cmp.Or(clash, refused); refused != nil {
			return errors.New("another step writes it")
		}
		return nil
	}
	r.ration.seat, r.deadline.after, r.relay = s.seat, after, s.relay()
	if r.earlier != nil && r.earlier.Changing {
		r.earlier = nil // It runs again from its start, as it would in a new flow.
	}
	if err == nil {
		did.exit, err = r.share()
	}
	s.stopped = err != nil && ctx.Err() != nil
	if bag, ok := r.work.(*each.Bag); ok {
		r.stop()
		r.helpers.Wait()
		did.wrote = bag.Wrote()
	}
	r.close()
	did.sources, did.cheapened = r.outline.Sources, r.deadline.atRisk && hasFallback(&submission)
	did.seconds = r.workTime().Seconds()
	if whole, ok := errors.AsType[*wholeJob](err); ok && !s.stopped {
		f.seats.leave(s.seat)
		f.plain <- struct{}{} // The others give theirs back when ctx ends.
		began := time.Now()
		end := r.runWhole(ctx, whole.Plain)
		did.exit, did.seconds, err = end.exit, time.Since(began).Seconds(), end.err
		s.stopped = err != nil && ctx.Err() != nil
		<-f.plain
	}
	if _, missing := errors.AsType[notInstalled](err); missing {
		did.exit = plain.ExitNotFound
	}
	s.reported = r.reportEntries(did.exit)
	for i := range s.reported {
		s.reported[i].Step = s.Name
	}
	return did, errors.Join(err, clash, s.job.stdout.close(), s.job.stderr.close())
}
