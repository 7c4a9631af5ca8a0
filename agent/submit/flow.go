package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"zing/agent/api"
	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/flow"
	"zing/gridlet/plan"
	"zing/gridlet/schedule"
)

// mostStarted bounds the steps of one flow that hold leases at once.
const mostStarted = 64

// flowRun is one pass of a flow. Each step is a run like any job's, under an id that starts with the flow's.
// One goroutine owns its state. A step's own goroutine has the step until it sends it on ended.
type flowRun struct {
	*Manager
	api.Submission
	// Library hides the manager's, as a run's does.
	Library *descriptors.Library

	job    *job
	folder flow.Folder
	steps  []*step
	// makers tells which step made each file in earlier runs.
	makers  map[string]int
	paths   []float64
	course  *flow.Course
	writers flow.Writers

	helpers sync.WaitGroup
	// A step is sent on ended for the next ones to start, and then on stored for its output to be shown.
	ended, stored chan *step
	// plain holds a token for each step that runs here as its plain command.
	plain chan struct{}
	// started counts the steps that have not ended, and unstored those not yet stored.
	started, unstored, printed int
}

func (m *Manager) newFlowRun(ctx context.Context, j *job, submission api.Submission) (*flowRun, error) {
	graph := submission.Flow
	f := &flowRun{
		Manager: m, Submission: submission, job: j, folder: flow.Folder(submission.Dir), makers: map[string]int{},
		writers: flow.Writers{Graph: graph}, plain: make(chan struct{}, runtime.GOMAXPROCS(0)),
		ended: make(chan *step, len(graph.Steps)), stored: make(chan *step, len(graph.Steps)),
	}
	f.Library = m.Library.At(submission.Descriptors)
	seconds := make([]float64, len(graph.Steps))
	for i, written := range graph.Steps {
		s := &step{Step: written, flow: f, index: i, view: api.Step{Name: written.Name, Command: written.Run, Needs: []string{}, State: api.Waiting}}
		s.earlier, _, _ = m.memos.Get(s.key()) // An unreadable memo only costs a run.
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
		_, writes := plan.Files(ctx, f.Library, written.Run, gridlet.Site{Dir: f.Dir, Env: f.Env})
		return writes
	})
}

// carryFlow takes a flow as far as it can go.
func (m *Manager) carryFlow(ctx context.Context, j *job, submission api.Submission) ending {
	f, err := m.newFlowRun(ctx, j, submission)
	if err != nil {
		return ending{err: err}
	}
	if !j.isStored() {
		f.helpers.Go(func() { m.warn("store a flow", errors.Join(m.save(j), m.forgetMemos())) })
	}
	end := ending{err: f.drive(ctx)}
	f.helpers.Wait()
	f.publish()
	if ctx.Err() != nil {
		return ending{err: context.Cause(ctx)}
	}
	var entries []reportEntry
	for _, s := range f.steps {
		end.exit, entries = cmp.Or(end.exit, s.view.Exit), append(entries, s.reported...)
	}
	j.update(func() { j.info.Result = f.result() })
	if f.Report != "" {
		end.err = errors.Join(end.err, writeReport(submission, j.snapshot(), end, entries))
	}
	return end
}

// result is where to find what the last step that wrote anything wrote.
func (f *flowRun) result() string {
	for _, s := range slices.Backward(f.steps) {
		if len(s.result.Wrote) > 0 {
			return commonPlace(f.Dir, s.result.Wrote.Names())
		}
	}
	return ""
}

func (f *flowRun) drive(parent context.Context) (err error) {
	ctx, stop := context.WithCancel(parent)
	defer stop()
	ticker := time.NewTicker(publishEvery)
	defer ticker.Stop()
	f.launch(ctx)
	f.publish()
	for f.started+f.unstored > 0 {
		select {
		case s := <-f.ended:
			f.conclude(s)
			// The next steps take their seats first, or a less urgent one would get the slots.
			f.launch(ctx)
			f.seats.leave(s.seat)
		case s := <-f.stored:
			f.unstored--
			s.printable = true
		case <-ticker.C:
			f.publish()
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
		s.job = f.newJob(api.Job{ID: fmt.Sprintf("%s-%05d", f.job.id, i), State: api.Running, Started: f.job.started}, nil)
		s.job.moveInto(f.job)
		s.seat = f.seats.take(f.job.id, schedule.Urgency{Priority: f.Priority, Deadline: f.Deadline, Path: f.paths[i]}, true)
		s.view.State = api.Running
		f.started++
		f.unstored++
		after := f.knownAfter(i)
		f.helpers.Go(func() { s.carry(ctx, after) })
	}
}

// knownAfter is how long the flow goes on after a step, as far as the later steps' times are known.
func (f *flowRun) knownAfter(i int) time.Duration {
	if f.Deadline.IsZero() {
		return 0
	}
	seconds := make([]float64, len(f.steps))
	for j := i + 1; j < len(seconds); j++ {
		seconds[j] = f.steps[j].view.Seconds
	}
	return time.Duration(f.Flow.Paths(seconds)[i] * float64(time.Second))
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
	f.job.note("%s", text)
}

// print passes on the steps' output, whole and in the graph's order, so that it is the same on every pass.
func (f *flowRun) print() error {
	for ; f.printed < len(f.steps) && f.steps[f.printed].printable; f.printed++ {
		s := f.steps[f.printed]
		if s.job == nil || s.unchanged {
			continue
		}
		for _, logs := range [][2]*outputLog{{s.job.stdout, f.job.stdout}, {s.job.stderr, f.job.stderr}} {
			if _, err := (gridlet.Output{Path: logs[0].path}).WriteTo(logs[1]); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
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
		if s.job != nil {
			info := s.job.snapshot()
			if s.view.State == api.Running {
				s.view.Fraction = info.Fraction
				s.passNotes()
			}
			sum.Gridlets, sum.AtRisk = sum.Gridlets+info.Gridlets, sum.AtRisk || info.AtRisk
			sum.SharedBytesSent += info.SharedBytesSent
			sum.Peers = addPeers(sum.Peers, info.Peers, s.view.State == api.Running)
		}
		sum.Fraction += s.view.Fraction
	}
	views := f.views()
	f.job.update(func() {
		info := &f.job.info
		info.Unit, info.Units, info.Steps, info.Fraction = "step", len(views), views, sum.Fraction/float64(len(views))
		info.Gridlets, info.Peers, info.AtRisk, info.SharedBytesSent = sum.Gridlets, sum.Peers, sum.AtRisk, sum.SharedBytesSent
	})
}

func addPeers(sum, more []api.JobPeer, running bool) []api.JobPeer {
	for _, peer := range more {
		at := slices.IndexFunc(sum, func(other api.JobPeer) bool { return other.ID == peer.ID })
		if at < 0 {
			at, sum = len(sum), append(sum, api.JobPeer{ID: peer.ID, Name: peer.Name, Local: peer.Local})
		}
		total := &sum[at]
		if running {
			total.Slots, total.Running = total.Slots+peer.Slots, total.Running+peer.Running
		}
		if peer.Gridlets+peer.Running > 0 || total.Gridlets+total.Running == 0 {
			total.Why = peer.Why
		}
		total.Offered = max(total.Offered, peer.Offered)
		total.Gridlets += peer.Gridlets
		total.Units += peer.Units
		total.Seconds += peer.Seconds
		total.SlotSeconds += peer.SlotSeconds
		total.BytesSent += peer.BytesSent
		total.BytesReceived += peer.BytesReceived
	}
	return sum
}

// forecastFlow says which steps would run. One that follows a step that runs is taken to run too.
func (m *Manager) forecastFlow(ctx context.Context, j *job, submission api.Submission, forecast *api.Forecast) error {
	f, err := m.newFlowRun(ctx, j, submission)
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
	forecast.Seconds = slices.Max(submission.Flow.Paths(seconds))
	return nil
}

// forgetMemos drops what is remembered of flows whose folders are gone.
func (m *Manager) forgetMemos() error {
	gone := map[string]bool{}
	err := m.memos.Keys(func(key string) {
		dir, _, _ := strings.Cut(key, "\x00")
		if _, seen := gone[dir]; !seen {
			_, err := os.Stat(dir)
			gone[dir] = errors.Is(err, fs.ErrNotExist)
		}
	})
	for dir, isGone := range gone {
		if isGone {
			err = errors.Join(err, m.memos.DeleteAll(dir+"\x00"))
		}
	}
	return err
}
