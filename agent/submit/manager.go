// Package submit carries the owner's jobs from a command line to their outputs.
package submit

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"zing/agent/api"
	"zing/agent/blobs"
	"zing/agent/circle"
	"zing/agent/donate"
	"zing/agent/favours"
	"zing/agent/home"
	"zing/agent/network"
	"zing/agent/store"
	"zing/descriptors"
	"zing/gridlet/outputs"
	"zing/gridlet/wake"
)

// keptJobs is how many ended jobs are remembered, with their logs.
const keptJobs = 200

// Config is what jobs need of the rest of the agent.
type Config struct {
	Home       home.Home
	DB         *store.DB
	Library    *descriptors.Library
	Membership *circle.Membership
	Node       *network.Node
	Blobs      *blobs.Store
	Favours    *favours.Ledger
	// Donor runs gridlets on this machine, through a lease like any other.
	Donor *donate.Donor
	Log   *slog.Logger
	// Published gives the CID under which the descriptor with that hash was published, if it was.
	Published func(hash string) string
	// Embedded marks an agent that lasts for one command. It resumes nothing, and nothing of it is resumed.
	Embedded bool
}

// Manager holds every job of one agent.
type Manager struct {
	Config
	ctx      context.Context
	stop     context.CancelCauseFunc
	running  sync.WaitGroup
	records  store.Table[record]
	progress checkpoints
	standing *standing
	memos    store.Table[memo]
	seats    *seats
	changed  wake.Broadcast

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
}

// The reasons for which a job is stopped before its end.
var (
	errCancelled = errors.New("cancelled")
	errPaused    = errors.New("paused")
	errShutdown  = errors.New("the agent is stopping")
)

// Open loads the stored jobs and resumes those that were running.
func Open(config Config) (*Manager, error) {
	m := &Manager{
		Config:   config,
		records:  store.NewTable[record](config.DB, "jobs"),
		progress: newCheckpoints(config.DB),
		standing: newStanding(config.DB),
		memos:    store.NewTable[memo](config.DB, "flow-steps"),
		seats:    &seats{home: config.Membership.Self().String()},
		jobs:     map[string]*job{},
	}
	m.ctx, m.stop = context.WithCancelCause(context.Background())
	var abandoned []*job
	err := m.records.Each("", func(id string, stored record) error {
		j := m.newJob(stored.Job, stored.Submission)
		j.stored = true
		m.jobs[id] = j
		if stored.Embedded && !stored.Job.State.Ended() {
			abandoned = append(abandoned, j)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, j := range abandoned {
		// Its command was killed before it could clear up.
		m.warn("remove a partial output", os.RemoveAll(outputs.StagingFolder(j.info.Dir, j.id)))
		m.end(j, ending{err: errCancelled})
	}
	if m.Embedded {
		return m, nil
	}
	m.sweep()
	for _, j := range m.all() {
		if j.snapshot().State == api.Running {
			m.start(j)
		}
	}
	return m, nil
}

// sweep removes the pieces that a killed agent left: of jobs that it had not stored yet, and of those that had just ended.
func (m *Manager) sweep() {
	folders, _ := os.ReadDir(m.Home.Jobs()) // It is missing until the first job.
	for _, folder := range folders {
		id := folder.Name()
		if j := m.jobs[id]; j == nil {
			m.warn("remove a lost job's pieces", os.RemoveAll(filepath.Join(m.Home.Jobs(), id)))
		} else if j.info.State.Ended() {
			m.warn("remove an ended job's pieces", os.RemoveAll(j.workDir()))
		}
	}
}

// Close stops every job where it is. A later Open takes them up again.
func (m *Manager) Close() {
	if m.Embedded {
		m.stop(errCancelled)
	}
	m.stop(errShutdown)
	m.running.Wait()
}

// Submit starts a job and sends its events.
func (m *Manager) Submit(ctx context.Context, submission api.Submission, send func(api.Event) error) error {
	if err := m.admit(&submission); err != nil {
		return err
	}
	info := api.Job{
		ID: strings.ToLower(rand.Text()[:8]), State: api.Running,
		Command: submission.Argv, Dir: submission.Dir, Started: time.Now(), Origin: submission.Origin,
		Priority: submission.Priority, Deadline: submission.Deadline,
	}
	j := m.newJob(info, &submission)
	j.owned = !submission.Detach
	// Other jobs are stored once they split: a small one shouldn't wait for the disk.
	if submission.Detach {
		if err := m.save(j); err != nil {
			return err
		}
	}
	m.mu.Lock()
	m.jobs[j.id] = j
	m.mu.Unlock()
	m.start(j)
	if submission.Detach {
		return send(api.Event{Job: &info})
	}
	return m.Follow(ctx, api.Following{ID: j.id, Own: true}, send)
}

func (m *Manager) admit(submission *api.Submission) error {
	switch {
	case len(submission.Argv) == 0 || !filepath.IsAbs(submission.Dir):
		return errors.New("a job needs a command and an absolute folder")
	case submission.Detach && m.Embedded:
		return fmt.Errorf("a detached job needs an agent to look after it: %w", api.ErrNoAgent)
	}
	submission.Descriptors = m.Library.Snapshot()
	if err := checkNeeds(submission); err != nil {
		return err
	}
	if submission.Flow != nil {
		if err := submission.Flow.Check(); err != nil {
			return err
		}
	}
	circles, err := m.circlesFor(submission.Circle)
	if err != nil {
		return err
	}
	if len(circles) == 1 && circles[0].Open {
		if submission.Each != nil {
			return fmt.Errorf("%s is an open circle, which runs described apps only; leave out --circle", circles[0].Name)
		}
		submission.Verify = cmp.Or(submission.Verify, api.DefaultVerify)
	}
	return nil
}

// circlesFor returns the circle with that name or id, or with no name all that aren't open.
func (m *Manager) circlesFor(name string) ([]circle.Info, error) {
	if name == "" {
		return slices.DeleteFunc(m.Membership.Circles(), func(c circle.Info) bool { return c.Open }), nil
	}
	named, err := m.Membership.FindCircle(name)
	return []circle.Info{named}, err
}

func (m *Manager) save(j *job) error {
	j.mu.Lock()
	stored := record{Job: j.info, Submission: j.submission, Embedded: m.Embedded}
	j.stored = true
	j.mu.Unlock()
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
		jobs = append(jobs, j.snapshot())
	}
	return jobs
}

// UnderWay counts the jobs that have not ended.
func (m *Manager) UnderWay() int {
	return len(slices.DeleteFunc(m.List(), func(job api.Job) bool { return job.State.Ended() }))
}

// Show returns one job.
func (m *Manager) Show(id string) (api.Job, error) {
	j, err := m.find(id)
	if err != nil {
		return api.Job{}, err
	}
	return j.snapshot(), nil
}

// prune forgets the oldest ended jobs.
func (m *Manager) prune() {
	ended := slices.DeleteFunc(m.all(), func(j *job) bool { return !j.snapshot().State.Ended() })
	for _, j := range ended[:max(0, len(ended)-keptTrails)] {
		j.clearTrail()
	}
	for _, j := range ended[:max(0, len(ended)-keptJobs)] {
		m.mu.Lock()
		delete(m.jobs, j.id)
		m.mu.Unlock()
		m.warn("forget an old job", errors.Join(os.RemoveAll(j.dir), m.records.Delete(j.id)))
	}
}

// warn logs the failure of work that no user waits for. doing completes "could not".
func (m *Manager) warn(doing string, err error) {
	if err != nil {
		m.Log.Warn("could not "+doing, "error", err)
	}
}
