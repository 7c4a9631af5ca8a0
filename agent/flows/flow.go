// Package flows runs a graph of steps. Each is dispatched like any command, under an id that starts with the flow's.
package flows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"zing/agent/api"
	"zing/agent/dispatch"
	"zing/agent/progress"
	"zing/agent/store"
	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/flow"
	"zing/gridlet/outputs"
	"zing/gridlet/plan"
	"zing/gridlet/schedule"
)

// mostStarted bounds the steps of one flow that run at once.
const mostStarted = 64

// Runner runs the flows of one agent.
type Runner struct {
	dispatcher *dispatch.Dispatcher
	memos      store.Table[memo]
}

// NewRunner keeps the last runs of steps in db.
func NewRunner(db *store.DB, dispatcher *dispatch.Dispatcher) *Runner {
	return &Runner{dispatcher, store.NewTable[memo](db, "flow-steps")}
}

// Recover undoes what a killed job, or any of its steps, left among the user's files. dir is its request's.
func Recover(dir string) error {
	err := dispatch.Recover(dir)
	steps, _ := os.ReadDir(dir) // It is missing until the job has run.
	for _, step := range steps {
		if step.IsDir() {
			err = errors.Join(err, dispatch.Recover(filepath.Join(dir, step.Name(), "work")), outputs.Recover(filepath.Join(dir, step.Name())))
		}
	}
	return err
}

// flowRun is one pass of a flow. One goroutine owns its state.
// A step's own goroutine has the step until it sends it on ended.
type flowRun struct {
	runner  *Runner
	request dispatch.Request
	graph   *flow.Graph
	// library has the descriptors as they were when the flow was submitted, and site is for asking them about files.
	library *descriptors.Library
	site    gridlet.Site

	folder flow.Folder
	steps  []*step
	// makers tells which step made each file in earlier runs.
	makers  map[string]int
	paths   []float64
	course  *flow.Course
	writers flow.Writers
	tracker flow.Tracker

	helpers sync.WaitGroup
	// A step is sent on ended for the next ones to start, and then on stored for its output to be shown.
	ended, stored chan *step
	// plain holds a token for each step that runs here as its plain command.
	plain chan struct{}
	// started counts the steps that have not ended, and unstored those not yet stored.
	started, unstored, printed int
}

func (r *Runner) open(ctx context.Context, request dispatch.Request) (*flowRun, error) {
	submission := &request.Submission
	graph := submission.Flow
	f := &flowRun{
		runner: r, request: request, graph: graph, library: r.dispatcher.Library.At(submission.Descriptors),
		site: gridlet.Site{Dir: submission.Dir, Env: submission.Env}, folder: flow.FolderAt(submission.Dir), makers: map[string]int{},
		writers: flow.Writers{Graph: graph}, plain: make(chan struct{}, runtime.GOMAXPROCS(0)),
		ended: make(chan *step, len(graph.Steps)), stored: make(chan *step, len(graph.Steps)),
	}
	f.tracker.In, f.tracker.Writers = f.folder, &f.writers
	seconds := make([]float64, len(graph.Steps))
	for i, written := range graph.Steps {
		s := &step{Step: written, flow: f, index: i, view: api.Step{Name: written.Name, Command: written.Run, Needs: []string{}, State: api.Waiting}}
		var found bool
		if s.earlier, found, _ = r.memos.Get(s.key()); !found { // An unreadable memo only costs a run.
			s.earlier, _, _ = r.memos.Get(s.keyIn(submission.Dir)) // Zing 0.1 went by the folder's name as it was typed.
		}
		for _, name := range s.earlier.Made {
			f.makers[name] = i
		}
		for _, need := range written.Needs {
			s.view.Needs = append(s.view.Needs, graph.Steps[need].Name)
		}
		s.view.Seconds = cmp.Or(s.earlier.Seconds, written.Seconds)
		f.steps, seconds[i] = append(f.steps, s), cmp.Or(s.view.Seconds, 1)
	}
	f.paths = graph.Paths(seconds)
	f.course = flow.NewCourse(graph, f.paths)
	for _, i := range graph.Critical(f.paths) {
		f.steps[i].view.Critical = true
	}
	return f, f.writers.Foresee(f.folder, func(written flow.Step) []string {
		if !f.described(written) {
			return nil
		}
		_, writes := plan.Files(ctx, f.library, written.Run, f.site)
		return writes
	})
}

// Run takes a flow as far as it can go.
func (r *Runner) Run(ctx context.Context, request dispatch.Request) (outcome dispatch.Outcome) {
	f, err := r.open(ctx, request)
	if err != nil {
		return dispatch.Outcome{Err: err}
	}
	if request.Persist != nil {
		f.helpers.Go(func() { r.warn("store a flow", errors.Join(request.Persist(), r.forgetMemos())) })
	}
	outcome.Err = f.drive(ctx)
	f.helpers.Wait()
	f.publish()
	for _, s := range f.steps {
		outcome.Exit, outcome.Gridlets = cmp.Or(outcome.Exit, s.view.Exit), append(outcome.Gridlets, s.reported...)
	}
	if ctx.Err() != nil {
		return dispatch.Outcome{Err: context.Cause(ctx)}
	}
	request.Tracker.Update(func(info *api.Job) { info.Result = f.result() })
	return outcome
}

func (r *Runner) warn(doing string, err error) {
	if err != nil {
		r.dispatcher.Log.Warn("could not "+doing, "error", err)
	}
}

// result is where to find what the last step that wrote anything wrote.
func (f *flowRun) result() string {
	for _, s := range slices.Backward(f.steps) {
		if len(s.result.Wrote) > 0 {
			return f.folder.CommonPlace(s.result.Wrote.Names())
		}
	}
	return ""
}

func (f *flowRun) drive(parent context.Context) (err error) {
	ctx, stop := context.WithCancel(parent)
	defer stop()
	ticker := time.NewTicker(progress.PublishEvery)
	defer ticker.Stop()
	f.launch(ctx)
	f.publish()
	for f.started+f.unstored > 0 {
		select {
		case s := <-f.ended:
			f.conclude(s)
			// The next steps reserve their slots first, or a less urgent one would get the slots.
			f.launch(ctx)
			s.allocation.Release()
		case s := <-f.stored:
			f.unstored--
			s.printable = true
		case <-ticker.C:
			f.publish()
			f.publishDrafts()
		}
		if ctx.Err() == nil {
			if err = f.print(); err != nil {
				stop()
			}
		}
	}
	return err
}

func (f *flowRun) launch(ctx context.Context) {
	for f.started < mostStarted && ctx.Err() == nil {
		i, ok := f.course.Next()
		if !ok {
			return
		}
		s := f.steps[i]
		s.open()
		submission := &f.request.Submission
		s.allocation = f.runner.dispatcher.Pool.Reserve(f.request.ID, schedule.Urgency{Priority: submission.Priority, Deadline: submission.Deadline, Path: f.paths[i]})
		s.view.State = api.Running
		f.started++
		f.unstored++
		after := f.knownAfter(i)
		f.helpers.Go(func() { s.settle(ctx, after) })
	}
}

// knownAfter is how long the flow goes on after a step, as far as the later steps' times are known.
func (f *flowRun) knownAfter(i int) time.Duration {
	if f.request.Submission.Deadline.IsZero() {
		return 0
	}
	seconds := make([]float64, len(f.steps))
	for j := i + 1; j < len(seconds); j++ {
		seconds[j] = f.steps[j].view.Seconds
	}
	return time.Duration(f.graph.Paths(seconds)[i] * float64(time.Second))
}

func (f *flowRun) conclude(s *step) {
	f.started--
	s.passNotes()
	view, result := &s.view, s.result
	view.State, view.Exit, view.Seconds = api.Done, result.Exit, result.Seconds
	switch {
	case s.stopped:
		view.State, view.Exit = api.Waiting, 0
		return
	case s.Omitted:
		view.State, view.Exit, view.Seconds, view.Fraction = api.Skipped, 0, 0, 1
		f.course.Succeeded(s.index) // Those that need it are omitted too.
		return
	case s.unchanged:
		view.State, view.Seconds = api.Unchanged, 0
	}
	if err := f.writers.Claim(s.index, result.Wrote.Names()...); err != nil && view.Exit == 0 {
		view.Exit, result.Error = 1, err.Error()
	}
	if view.Exit == 0 {
		view.Fraction = 1
		f.course.Succeeded(s.index)
		return
	}
	view.State = api.Failed
	text := fmt.Sprintf("step %s failed: %s", s.Name, cmp.Or(result.Error, fmt.Sprint("it exited with ", view.Exit)))
	var names []string
	for _, i := range f.course.Failed(s.index) {
		f.steps[i].view.State, f.steps[i].printable, names = api.Skipped, true, append(names, f.steps[i].Name)
	}
	if len(names) > 0 {
		text += fmt.Sprintf("\nthese need it, and don't run: %.400s", strings.Join(names, ", "))
	}
	f.request.Tracker.Note("%s", text)
}

// print passes on the steps' output, whole and in the graph's order, so that it is the same on every pass.
func (f *flowRun) print() error {
	for ; f.printed < len(f.steps) && f.steps[f.printed].printable; f.printed++ {
		s := f.steps[f.printed]
		if s.tracker == nil || s.unchanged {
			continue
		}
		for _, logs := range [][2]*progress.Log{{s.tracker.Stdout, f.request.Tracker.Stdout}, {s.tracker.Stderr, f.request.Tracker.Stderr}} {
			if _, err := io.Copy(logs[1], io.NewSectionReader(logs[0], 0, logs[0].Size())); err != nil {
				return err
			}
		}
	}
	return nil
}

// publishDrafts shows what the step that is next to be printed has printed so far.
func (f *flowRun) publishDrafts() {
	if f.printed < len(f.steps) && f.steps[f.printed].view.State == api.Running {
		from := f.steps[f.printed].tracker
		f.request.Tracker.Stdout.SetDraft(from.Stdout.SoFar())
		f.request.Tracker.Stderr.SetDraft(from.Stderr.SoFar())
	}
}

func (f *flowRun) views() []api.Step {
	views := make([]api.Step, len(f.steps))
	for i, s := range f.steps {
		views[i] = s.view
	}
	return views
}

// publish sums up the steps as one job.
func (f *flowRun) publish() {
	var sum api.Job
	for _, s := range f.steps {
		if s.tracker != nil {
			info := s.tracker.Snapshot()
			if s.view.State == api.Running {
				s.view.Fraction = info.Fraction
				s.passNotes()
			}
			sum.Gridlets, sum.AtRisk = sum.Gridlets+info.Gridlets, sum.AtRisk || info.AtRisk
			sum.SharedBytesSent += info.SharedBytesSent
			sum.Peers = progress.AddPeers(sum.Peers, info.Peers, s.view.State == api.Running)
		}
		sum.Fraction += s.view.Fraction
	}
	views := f.views()
	f.request.Tracker.Update(func(info *api.Job) {
		info.Unit, info.Units, info.Steps, info.Fraction = "step", len(views), views, sum.Fraction/float64(len(views))
		info.Gridlets, info.Peers, info.AtRisk, info.SharedBytesSent = sum.Gridlets, sum.Peers, sum.AtRisk, sum.SharedBytesSent
	})
}

// Forecast says which steps would run. One that follows a step that runs is taken to run too.
func (r *Runner) Forecast(ctx context.Context, request dispatch.Request, forecast *api.Forecast) error {
	f, err := r.open(ctx, request)
	if err != nil {
		return err
	}
	seconds := make([]float64, len(f.steps))
	for i, s := range f.steps {
		if !slices.ContainsFunc(s.Needs, func(need int) bool { return f.steps[need].view.State != api.Unchanged }) {
			if _, stands := s.stands(ctx); stands {
				s.result, s.view.State = s.earlier, api.Unchanged
				continue
			}
		}
		seconds[i] = s.view.Seconds
		forecast.PlainSeconds += seconds[i]
	}
	forecast.Unit, forecast.Units, forecast.Steps = "step", len(f.steps), f.views()
	forecast.Seconds = slices.Max(f.graph.Paths(seconds))
	return nil
}

// forgetMemos drops what is remembered of flows whose folders are gone.
func (r *Runner) forgetMemos() error {
	gone := map[string]bool{}
	err := r.memos.Keys(func(key string) {
		dir, _, _ := strings.Cut(key, "\x00")
		if _, seen := gone[dir]; !seen {
			_, err := os.Stat(dir)
			gone[dir] = errors.Is(err, fs.ErrNotExist)
		}
	})
	for dir, isGone := range gone {
		if isGone {
			err = errors.Join(err, r.memos.DeleteAll(dir+"\x00"))
		}
	}
	return err
}
