// Package jobs is the registry of the owner's jobs: their stored records, their clients, and starting and stopping them.
package jobs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"zing/agent/api"
	"zing/agent/batch"
	"zing/agent/dispatch"
	"zing/agent/flows"
	"zing/agent/sandbox"
	"zing/agent/store"
	"zing/gridlet/wake"
)

const (
	// keptJobs is how many ended jobs are remembered, with their logs, and keptTrails how many with their gridlets.
	keptJobs, keptTrails = 200, 20
	// keptInterrupted is how long a job whose owner went away can be resumed.
	keptInterrupted = 7 * 24 * time.Hour
)

// Manager holds every job of one agent.
type Manager struct {
	dispatcher *dispatch.Dispatcher
	flows      *flows.Runner
	Batches    *batch.Runner
	Orders     *Orders
	Calls      *CallServer
	// embedded marks an agent that lasts for one command, and resumes nothing.
	embedded bool
	records  store.Table[record]
	values   valueStore

	ctx     context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	changed wake.Broadcast

	mu   sync.Mutex
	jobs map[string]*job
}

// record is a job as stored.
type record struct {
	Job api.Job
	// Submission is dropped when the job ends, since its environment may hold secrets.
	Submission *api.Submission
	Embedded   bool
	// Retry is set once the job has failed or been cancelled.
	Retry *retry `cbor:",omitempty"`
	// Interrupted is when its owner went away, and Printed the size of an ended job's standard output.
	Interrupted time.Time `cbor:",omitzero"`
	Printed     int64     `cbor:",omitempty"`
}

// The reasons for which a job is stopped before its end.
var (
	errCancelled = errors.New("cancelled")
	errPaused    = errors.New("paused")
	errShutdown  = errors.New("the agent is stopping")
)

// Open loads the stored jobs and resumes those that were running.
func Open(db *store.DB, dispatcher *dispatch.Dispatcher, embedded bool) (*Manager, error) {
	m := &Manager{
		dispatcher: dispatcher, flows: flows.NewRunner(db, dispatcher), embedded: embedded, jobs: map[string]*job{},
		records: store.NewTable[record](db, "jobs"), values: valueStore{store.NewTable[api.Values](db, "job-values")},
	}
	m.ctx, m.stop = context.WithCancelCause(context.Background())
	m.Orders, m.Calls = &Orders{jobs: m}, newCallServer(m)
	m.Batches = batch.NewRunner(dispatcher, m.Orders.claimed)
	var orphans []*job
	err := m.records.Each("", func(id string, stored record) error {
		if origin := stored.Job.Origin; origin != nil && origin.Queue != "" && stored.Job.State == api.Running {
			stored.Job.State, stored.Job.Waiting = api.Paused, false // Or the whole queue would start at once.
		}
		j := m.newJob(stored.Job, stored.Submission)
		m.jobs[id], j.stored, j.interrupted = j, true, stored.Interrupted
		j.Stdout.Recall(stored.Printed)
		j.Stderr.Recall(0)
		if stored.Job.State.Ended() {
			close(j.over)
			return nil
		}
		m.warn("undo what a killed job left", flows.Recover(j.workDir()))
		if stored.Embedded && stored.Job.State == api.Running {
			orphans = append(orphans, j)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, j := range orphans {
		// Its command was killed, and its agent with it.
		m.warn("store a killed job", m.interrupt(j))
	}
	if embedded {
		return m, nil
	}
	m.sweep()
	for _, j := range m.all() {
		if j.Snapshot().State == api.Running {
			m.start(j)
		}
	}
	return m, nil
}

func (m *Manager) newJob(info api.Job, submission *api.Submission) *job {
	return newJob(info, submission, m.dispatcher.Home.Jobs(), &m.changed)
}

func (m *Manager) journalOf(j *job) string { return filepath.Join(m.dispatcher.Home.Journals(), j.id) }

func newID() string { return strings.ToLower(rand.Text()[:8]) }

// sweep removes what a killed agent left of jobs that it had not stored yet or that had just ended, and gives up on old interrupted ones.
func (m *Manager) sweep() {
	// Both are missing until the first job.
	folders, _ := os.ReadDir(m.dispatcher.Home.Jobs())
	journals, _ := os.ReadDir(m.dispatcher.Home.Journals())
	for _, folder := range append(folders, journals...) {
		if j := m.jobs[folder.Name()]; j == nil {
			lost := m.newJob(api.Job{ID: folder.Name()}, nil)
			if m.clear(lost) {
				m.warn("remove a lost job's output", os.RemoveAll(lost.dir))
			}
		} else if wake.IsClosed(j.over) {
			m.clear(j)
		}
	}
	for _, j := range m.all() {
		if !j.interrupted.IsZero() && time.Since(j.interrupted) > keptInterrupted {
			m.end(j, dispatch.Outcome{Err: errCancelled})
		}
	}
}

// clear removes a job's pieces, and reports whether it could.
func (m *Manager) clear(j *job) bool {
	err := flows.Recover(j.workDir())
	if err == nil {
		err = errors.Join(sandbox.RemoveAll(j.workDir()), os.RemoveAll(m.journalOf(j)))
	}
	m.warn("remove a job's pieces", err)
	return err == nil
}

// Close stops every job where it is. A later Open takes them up again.
func (m *Manager) Close() {
	if m.embedded {
		m.stop(errCancelled)
	}
	m.mu.Lock() // No call is taken after this.
	m.stop(errShutdown)
	m.mu.Unlock()
	m.running.Wait()
	m.Calls.tracer.Close()
}

// unlessClosing starts a goroutine that Close waits for, or else calls refuse.
func (m *Manager) unlessClosing(serve, refuse func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() == nil {
		m.running.Go(serve)
	} else {
		go refuse()
	}
}

// Submit starts a job and sends its events.
func (m *Manager) Submit(ctx context.Context, submission api.Submission, send func(api.Event) error) (err error) {
	var summary *api.Batch
	if submission.Batch != nil {
		if summary, err = m.Batches.Admit(&submission); err != nil {
			return err
		}
	}
	if err := m.admit(&submission); err != nil {
		return err
	}
	info := api.Job{
		ID: newID(), State: api.Running, Command: submission.Argv, Dir: submission.Dir, Started: time.Now(),
		Origin: submission.Origin, Batch: summary, Priority: submission.Priority, Deadline: submission.Deadline,
	}
	j := m.newJob(info, &submission)
	// Other jobs are stored once they split: a small one shouldn't wait for the disk.
	if submission.Detach {
		if err := m.save(j); err != nil {
			return err
		}
	} else {
		j.owned, j.followers = true, 1
	}
	m.register(j)
	m.start(j)
	if submission.Detach {
		return send(api.Event{Job: &info})
	}
	return m.follow(ctx, j, api.Following{ID: j.id, Own: true}, send)
}

func (m *Manager) register(j *job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.jobs[j.id] = j
}

func (m *Manager) admit(submission *api.Submission) error {
	if submission.Detach && m.embedded {
		return fmt.Errorf("a detached job needs an agent to look after it: %w", api.ErrNoAgent)
	}
	if err := m.dispatcher.Admit(submission); err != nil || submission.Flow == nil {
		return err
	}
	return submission.Flow.Check()
}

// Plan says what a submission would do, and runs none of it.
func (m *Manager) Plan(ctx context.Context, submission api.Submission) (forecast api.Forecast, err error) {
	forecast = api.Forecast{Shared: []string{}, Gridlets: []api.ForecastCut{}, Peers: []api.JobPeer{}}
	if err := m.admit(&submission); err != nil {
		return forecast, err
	}
	j := m.newJob(api.Job{ID: newID()}, &submission)
	defer os.RemoveAll(j.dir)
	request := dispatch.Request{ID: j.id, Submission: submission, Tracker: j.Tracker, Dir: j.workDir(), Kill: ctx}
	if submission.Flow != nil {
		err = m.flows.Forecast(ctx, request, &forecast)
	} else {
		err = m.dispatcher.Forecast(ctx, request, &forecast)
	}
	return forecast, err
}

// save stores a job that has not ended.
func (m *Manager) save(j *job) error {
	j.storing.Lock()
	defer j.storing.Unlock()
	stored := record{Job: j.Snapshot(), Embedded: m.embedded}
	if stored.Job.State.Ended() {
		return nil
	}
	j.locked(func() { stored.Submission, stored.Interrupted, j.stored = j.submission, j.interrupted, true })
	return m.records.Put(j.id, stored)
}

// find returns the job whose id starts with id.
func (m *Manager) find(id string) (*job, error) {
	id = strings.ToLower(strings.TrimSpace(id))
	found := slices.DeleteFunc(m.all(), func(j *job) bool { return id == "" || !strings.HasPrefix(j.id, id) })
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("there is no job %q; `zing jobs` lists them", id)
	case 1:
		return found[0], nil
	}
	return nil, fmt.Errorf("%d jobs start with %q; give more of the id", len(found), id)
}

// all returns the jobs, oldest first.
func (m *Manager) all() []*job {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.jobs), func(a, b *job) int { return a.started.Compare(b.started) })
}

// List returns every job, oldest first.
func (m *Manager) List() []api.Job {
	jobs := []api.Job{}
	for _, j := range m.all() {
		jobs = append(jobs, j.Snapshot())
	}
	return jobs
}

// UnderWay counts the jobs that have not ended.
func (m *Manager) UnderWay() int {
	return len(slices.DeleteFunc(m.all(), func(j *job) bool { return wake.IsClosed(j.over) }))
}

// Show returns one job.
func (m *Manager) Show(id string) (api.Job, error) {
	j, err := m.find(id)
	if err != nil {
		return api.Job{}, err
	}
	return j.Snapshot(), nil
}

// Trail returns a job's gridlets after the mark.
func (m *Manager) Trail(mark api.TrailMark) (api.Trail, error) {
	j, err := m.find(mark.ID)
	if err != nil {
		return api.Trail{}, err
	}
	return j.Trail(mark), nil
}

// prune forgets the oldest ended jobs, but none whose output is still being read.
func (m *Manager) prune() {
	ended := slices.DeleteFunc(m.all(), func(j *job) bool { return !wake.IsClosed(j.over) || j.isFollowed() })
	for _, j := range ended[:max(0, len(ended)-keptTrails)] {
		j.ClearTrail()
	}
	for _, j := range ended[:max(0, len(ended)-keptJobs)] {
		m.forget(j)
	}
}

func (m *Manager) forget(j *job) {
	m.mu.Lock()
	if m.jobs[j.id] != j {
		m.mu.Unlock()
		return // Its caller has gone on.
	}
	delete(m.jobs, j.id)
	m.mu.Unlock()
	err := os.RemoveAll(j.dir)
	if j.isStored() { // A write would sync the disk for each call that began as a job.
		err = errors.Join(err, m.records.Delete(j.id))
	}
	m.warn("forget a job", err)
}

// warn logs the failure of work that no user waits for. doing completes "could not".
func (m *Manager) warn(doing string, err error) {
	if err != nil {
		m.dispatcher.Log.Warn("could not "+doing, "error", err)
	}
}
