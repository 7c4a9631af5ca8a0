package submit

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"zing/agent/api"
	"zing/gridlet"
	"zing/gridlet/wake"
)

// maxNotes bounds what a long job with many mishaps can say.
const maxNotes = 200

// job is what lasts of a job across pauses: its state, its output and its clients.
type job struct {
	id             string
	dir            string
	started        time.Time
	stdout, stderr *outputLog
	changed        wake.Broadcast
	everyJob       *wake.Broadcast
	// over is closed when the job ends.
	over chan struct{}
	// settled carries the exit code of a plain command that the owner ran.
	settled chan int
	// fed wakes the run when values have been added to an open bag.
	fed chan struct{}

	// steering lets one pause, resume or cancel act at a time.
	steering sync.Mutex
	stop     context.CancelCauseFunc
	stopped  chan struct{}

	mu         sync.Mutex
	info       api.Job
	submission *api.Submission
	// env is that of a job that can be tried again. It is not stored.
	env      []string
	notes    []string
	trail    api.Trail
	sketcher gridlet.Sketcher
	stored   bool
	// owned means that the client that submitted it is listening.
	owned bool
	plain *api.Plain
}

func (m *Manager) newJob(info api.Job, submission *api.Submission) *job {
	j := &job{
		id: info.ID, dir: filepath.Join(m.Home.Jobs(), info.ID), started: info.Started,
		info: info, submission: submission, everyJob: &m.changed,
		over: make(chan struct{}), settled: make(chan int, 1), fed: make(chan struct{}, 1),
	}
	j.stdout = &outputLog{path: filepath.Join(j.dir, "stdout"), changed: &j.changed}
	j.stderr = &outputLog{path: filepath.Join(j.dir, "stderr"), changed: &j.changed}
	return j
}

// workDir holds all that the job needs only until it ends.
func (j *job) workDir() string { return filepath.Join(j.dir, "work") }

func (j *job) snapshot() api.Job {
	j.mu.Lock()
	defer j.mu.Unlock()
	info := j.info
	if !info.State.Ended() {
		info.Seconds = time.Since(info.Started).Seconds()
	}
	var used, offered float64
	for _, peer := range info.Peers {
		used, offered = used+peer.SlotSeconds, offered+float64(peer.Offered)*info.Seconds
	}
	if offered > 0 {
		info.Efficiency = min(used/offered, 1)
	}
	if info.Peers == nil {
		info.Peers = []api.JobPeer{}
	}
	return info
}

// update changes the job under its lock, and tells whoever follows it.
func (j *job) update(change func()) {
	j.mu.Lock()
	change()
	j.mu.Unlock()
	j.changed.Fire()
	j.everyJob.Fire()
}

// note tells the user something, once.
func (j *job) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	j.update(func() {
		if len(j.notes) < maxNotes && !slices.Contains(j.notes, text) {
			j.notes = append(j.notes, text)
		}
	})
}

func (j *job) isOwned() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.owned
}

func (j *job) isStored() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.stored
}
