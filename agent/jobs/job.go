package jobs

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"early.zing/call"

	"zing/agent/api"
	"zing/agent/progress"
	"zing/gridlet/spool"
	"zing/gridlet/wake"
)

// job is what lasts of a job across pauses: its state, its output and its clients.
type job struct {
	*progress.Tracker
	id      string
	dir     string
	started time.Time
	// over is closed when the job ends.
	over chan struct{}
	// plain asks the owner to run the plain command, for its exit code, and room whether output would fit.
	plain question[api.Plain, int]
	room  question[call.Sizes, bool]
	// fed fires when values have been added to an open bag.
	fed wake.Broadcast

	// steering lets one pause, resume or cancel act at a time, and storing one record be written.
	steering, storing sync.Mutex

	mu         sync.Mutex
	pass       *pass
	submission *api.Submission
	// env is that of a job that can be tried again. It is not stored.
	env    []string
	stored bool
	// interrupted is when the job was paused because its owner went away.
	interrupted time.Time
	// followers counts the clients that read its output. owned means that the one that submitted it is among them.
	followers        int
	owned, delivered bool
	// input is set once the job takes its owner's standard input.
	input *spool.Spool
}

// pass is one run of a job, until it ends, is paused or loses its agent.
type pass struct {
	// pause lets the tasks that run in place finish, and kill doesn't.
	pause, kill context.CancelCauseFunc
	stopped     chan struct{}
}

func newJob(info api.Job, submission *api.Submission, parent string, anyChanged *wake.Broadcast) *job {
	dir := filepath.Join(parent, info.ID)
	return &job{
		Tracker: progress.NewTracker(info, dir, anyChanged), id: info.ID, dir: dir, started: info.Started,
		submission: submission, over: make(chan struct{}),
	}
}

// workDir holds all that the job needs only until it ends.
func (j *job) workDir() string { return filepath.Join(j.dir, "work") }

// locked reads or changes what the lock guards.
func (j *job) locked(do func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	do()
}

func (j *job) isOwned() (owned bool) {
	j.locked(func() { owned = j.owned })
	return owned
}

func (j *job) isStored() (stored bool) {
	j.locked(func() { stored = j.stored })
	return stored
}

func (j *job) isFollowed() (followed bool) {
	j.locked(func() { followed = j.followers > 0 })
	return followed
}

// kill stops the job's pass, if there is one, and waits for it.
func (j *job) kill(why error) {
	var p *pass
	if j.locked(func() { p = j.pass }); p != nil {
		p.kill(why)
		<-p.stopped
	}
}

// follow counts a client in, or with -1 out. The logs of an ended job close with the last.
func (j *job) follow(clients int) (err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.followers += clients; j.followers > 0 || !wake.IsClosed(j.over) {
		return nil
	}
	for _, log := range []*progress.Log{j.Stdout, j.Stderr} {
		if err = errors.Join(err, log.Close()); log.IsBounded() && log.Size() > 0 || j.delivered && log.Size() > api.KeptOutput {
			j.Note("the job's long output went to the command that ran it, and was not kept")
			err = errors.Join(err, log.Remove())
		}
	}
	return err
}
