package jobs

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"zing/agent/api"
	"zing/agent/calls"
	"zing/agent/dispatch"
	"zing/agent/shims"
)

const (
	// A caller's job ends once it has had no call for callPause, and goes on if one comes within keptCaller.
	callPause, keptCaller = 250 * time.Millisecond, 10 * time.Minute
	// typingPause tells a command that is typed at a shell from the next round of a loop.
	typingPause = 500 * time.Millisecond
	// mostSaid bounds Zing's lines for one caller, until it has been quiet for saidLasts.
	mostSaid, saidLasts = 3, 2 * time.Second
)

// callers shows the calls of one process as one job.
type callers struct {
	jobs *Manager

	mu        sync.Mutex
	byProcess map[calls.Process]*caller
	// byCall holds the caller of each call that is under way, by its process.
	byCall map[int]*caller
}

func newCallers(jobs *Manager) *callers {
	return &callers{jobs: jobs, byProcess: map[calls.Process]*caller{}, byCall: map[int]*caller{}}
}

// caller is a process that makes calls. The lock of callers guards it.
type caller struct {
	process calls.Process
	// typed means that it is an interactive shell.
	typed bool
	// job is nil while it has no call. info is then what that ended as.
	job  *job
	info api.Job
	// first is its first call, while that stands for it: as the only one, or as the one that made the others.
	first   *member
	members []*member
	// entered counts its calls, the first too.
	entered int
	last    time.Time
	idle    *time.Timer
	ending  chan struct{}
	said    []string
	travel  travel
}

// member is one call of a caller.
type member struct {
	caller *caller
	job    *job
	client *calls.Client
	exit   int
	// watch, if set, wants the paths that it uses as it runs here.
	watch func(path string, opened bool)
	// project holds the folders of the build that it is, or that made it.
	project []string
	// with and variables may travel, as the user has said for it or for a call that made it.
	with, variables []string
}

// enter counts a call in its caller's job. With needsCaller, it returns nil for one that would begin a job.
func (all *callers) enter(client *calls.Client, s *api.Submission, why string, needsCaller bool) *member {
	process := calls.Caller(client.Lineage)
	if shims.IsCaller(filepath.Base(s.Argv[0])) {
		process = client.Lineage[0]
	}
	var project []string
	if shims.IsBuild(filepath.Base(s.Argv[0])) {
		project = shims.Project(s.Argv, s.Dir)
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	c, nested := all.find(client.Lineage, process)
	if c == nil && needsCaller {
		return nil
	} else if c == nil {
		c = &caller{process: process, typed: shims.IsShell(process.Name) && process.Group != client.Lineage[0].Group}
		c.info = api.Job{ID: newID(), Command: s.Argv, Dir: s.Dir, Started: time.Now(), Whole: why}
		all.byProcess[process] = c
	}
	call := c.newMember(client, s, project)
	if c.entered++; c.entered == 1 {
		c.first = call
	} else if c.first != nil && (!nested || !slices.Contains(c.members, c.first)) {
		c.first, c.info.Command = nil, process.Argv()
	}
	if time.Since(c.last) > saidLasts && len(c.members) == 0 {
		c.said = nil
	}
	if c.job == nil {
		all.open(c)
	}
	c.job.locked(func() {
		if c.job.submission = nil; c.entered == 1 {
			c.job.submission = s // It can be tried again.
		}
	})
	call.job, c.members, all.byCall[client.Lineage[0].ID] = c.job, append(c.members, call), c
	c.publish()
	return call
}

// newMember inherits from the call that made it what it doesn't say itself.
func (c *caller) newMember(client *calls.Client, s *api.Submission, project []string) *member {
	call := &member{caller: c, client: client, project: project, variables: s.Variables}
	for _, path := range s.With {
		if !filepath.IsAbs(path) {
			path = s.Dir + string(filepath.Separator) + path
		}
		call.with = append(call.with, path)
	}
	for _, other := range c.members {
		if len(other.with)+len(other.variables) > 0 && len(call.with)+len(call.variables) == 0 && other.made(client) {
			call.with, call.variables = other.with, other.variables
		}
		if other.project != nil && project == nil && other.made(client) {
			call.project = other.project
		}
	}
	return call
}

// find returns the caller that a call belongs to, if it is known, and whether another call has made this one.
func (all *callers) find(lineage []calls.Process, process calls.Process) (c *caller, nested bool) {
	for _, ancestor := range lineage[1:] {
		if c := all.byCall[ancestor.ID]; c != nil {
			return c, true
		}
	}
	gone := func(c *caller) bool {
		return len(c.members) == 0 && (time.Since(c.last) > keptCaller || c.typed && time.Since(c.last) > typingPause || c.first != nil && c.entered > 1)
	}
	if c := all.byProcess[process]; c != nil && !gone(c) {
		return c, false
	}
	for process, c := range all.byProcess {
		if gone(c) || len(all.byProcess) > keptJobs && len(c.members) == 0 {
			delete(all.byProcess, process)
		}
	}
	return nil, false
}

// open gives a caller a running job, in the place of the one that has ended. It needs the lock.
func (all *callers) open(c *caller) {
	m := all.jobs
	c.info.State = api.Running
	j, earlier := m.newJob(c.info, nil), c.ending
	ctx, cancel := context.WithCancelCause(m.ctx)
	quiet, ending := time.NewTimer(time.Hour), make(chan struct{})
	quiet.Stop()
	j.pass = &pass{pause: cancel, kill: cancel, stopped: ending}
	c.job, c.idle, c.ending = j, quiet, ending
	m.register(j)
	m.running.Go(func() {
		defer close(ending)
		defer cancel(nil)
		outcome := all.await(ctx, c, quiet)
		if earlier != nil {
			<-earlier
		}
		travelled := c.travel.total()
		j.Update(func(info *api.Job) { info.View = travelled })
		m.end(j, outcome)
	})
}

// await returns once a caller has had no call for a while, or its job is stopped.
func (all *callers) await(ctx context.Context, c *caller, quiet *time.Timer) (outcome dispatch.Outcome) {
	for {
		select {
		case <-quiet.C:
		case <-ctx.Done():
		}
		all.mu.Lock()
		if len(c.members) == 0 || ctx.Err() != nil {
			break
		}
		all.mu.Unlock()
	}
	defer all.mu.Unlock()
	if c.job = nil; errors.Is(context.Cause(ctx), errCancelled) {
		for _, call := range c.members {
			call.client.Terminate()
		}
		return dispatch.Outcome{Err: errCancelled}
	}
	if len(c.members) > 0 {
		return dispatch.Outcome{Err: errors.New("the agent stopped, and the command went on without it")}
	}
	if c.first != nil {
		outcome.Exit = c.first.exit
	}
	return outcome
}

func (c *caller) publish() {
	if c.info.Calls = c.entered; c.first != nil {
		c.info.Calls-- // That is the job's own command.
	}
	if c.job != nil {
		c.job.Update(func(info *api.Job) {
			info.Command, info.Calls, info.Peers = c.info.Command, c.info.Calls, slices.Clone(c.info.Peers)
		})
	}
}

// leave books a call that has ended on a machine.
func (all *callers) leave(call *member, on api.JobPeer, exit int) {
	all.mu.Lock()
	defer all.mu.Unlock()
	c := call.caller
	call.exit, c.last, c.members = exit, time.Now(), slices.DeleteFunc(c.members, func(other *member) bool { return other == call })
	delete(all.byCall, call.client.Lineage[0].ID)
	if on.ID != "" {
		at := slices.IndexFunc(c.info.Peers, func(peer api.JobPeer) bool { return peer.ID == on.ID })
		if at < 0 {
			at, c.info.Peers = len(c.info.Peers), append(c.info.Peers, api.JobPeer{ID: on.ID, Name: on.Name, Local: on.Local})
		}
		peer := &c.info.Peers[at]
		peer.Gridlets, peer.Units, peer.Seconds = peer.Gridlets+1, peer.Units+1, peer.Seconds+on.Seconds
		peer.BytesSent, peer.BytesReceived = peer.BytesSent+on.BytesSent, peer.BytesReceived+on.BytesReceived
		if on.Why != "" {
			peer.Why = on.Why
		}
	}
	if c.publish(); c.first == call {
		c.idle.Reset(0)
	} else {
		c.idle.Reset(callPause)
	}
}

// maySay reports whether a call may print a line of Zing's own, given what its caller's others have.
func (all *callers) maySay(call *member, text string) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	c := call.caller
	if len(c.said) >= mostSaid || len(c.members) > 1 && slices.Contains(c.said, text) {
		return false
	}
	c.said = append(c.said, text)
	return true
}

func (all *callers) setWatch(call *member, watch func(path string, opened bool)) {
	all.mu.Lock()
	defer all.mu.Unlock()
	call.watch = watch
}

// watchOf is nil unless a process is a call that is to be watched.
func (all *callers) watchOf(client *calls.Client) func(path string, opened bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if c := all.byCall[client.Lineage[0].ID]; c != nil {
		for _, call := range c.members {
			if call.client.Lineage[0].ID == client.Lineage[0].ID && call.watch != nil {
				return call.watch
			}
		}
	}
	return nil
}

// isParallel reports whether other calls of the same caller are under way.
func (all *callers) isParallel(client *calls.Client) bool {
	process := calls.Caller(client.Lineage)
	all.mu.Lock()
	defer all.mu.Unlock()
	c, _ := all.find(client.Lineage, process)
	return c != nil && slices.ContainsFunc(c.members, func(other *member) bool { return !other.made(client) })
}

// made reports whether a client descends from the call.
func (m *member) made(client *calls.Client) bool {
	return slices.ContainsFunc(client.Lineage, func(p calls.Process) bool { return p.ID == m.client.Lineage[0].ID })
}
