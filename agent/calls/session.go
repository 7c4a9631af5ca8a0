package calls

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"zing/agent/lease"
	"zing/agent/pool"
	"zing/agent/sandbox"
	"zing/agent/view"
	"zing/gridlet"
	"zing/gridlet/each"
	"zing/gridlet/outputs"
	"zing/gridlet/schedule"
	"zing/gridlet/wake"
)

const (
	// linger is how long a session outlives its last call.
	linger      = 5 * time.Second
	surveyEvery = 250 * time.Millisecond
	// Past spareSessions, one that has no call ends at once. Past maxSessions, a call that needs another stays here.
	spareSessions, maxSessions = 8, 128
)

// sessionKey is what a view depends on.
type sessionKey struct {
	kind
	// name is the program as typed, and version its file's.
	name    string
	version outputs.Stamp
	env     uint64
}

// session is the donors and the view that like calls share. The Balancer's lock guards what changes.
type session struct {
	balancer *Balancer
	id       string
	// files and peers are set by open, unless that fails.
	open   func() error
	files  *view.View
	peers  *pool.PeerSet
	opened time.Time

	status   pool.Status
	waiting  []*ticket
	attempts []*attempt
	// lastAttempt numbers them. overflow counts its calls that run here, and users all that it has.
	lastAttempt, overflow, users int
	idleSince                    time.Time

	telling sync.Mutex
	told    int
}

func newID() string { return "calls-" + strings.ToLower(rand.Text()[:8]) }

// join reports whether the call has a session.
func (t *ticket) join() bool {
	b, call := t.balancer, t.call
	key := sessionKey{call.kind(), call.Argv[0], outputs.Stat(call.Program), sum(view.Outline(call.Env), call.With, call.Variables, []string{""}, call.Project)}
	b.mu.Lock()
	s := b.sessions[key]
	if s == nil && len(b.sessions) < maxSessions {
		s = &session{balancer: b, id: newID(), opened: time.Now()}
		s.open = sync.OnceValue(func() error { return s.start(call) })
		b.sessions[key] = s
		b.running.Go(func() { s.maintain(key) })
	}
	if s == nil {
		b.mu.Unlock()
		return false
	}
	idle := s.users == 0
	s.users++
	b.mu.Unlock()
	if s.open() != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		s.release()
		return false
	}
	if t.session = s; idle {
		s.files.Revalidate() // Whatever the caller did meanwhile may have changed files.
	}
	return true
}

// release needs the lock.
func (s *session) release() {
	s.users, s.idleSince = s.users-1, time.Now()
}

// workDir is laid out as a job's is, so that the next agent clears up after a kill.
func (s *session) workDir() string { return filepath.Join(s.balancer.config.Home.Jobs(), s.id, "work") }

func (s *session) scratch() string { return filepath.Join(s.workDir(), "scratch") }

// plan makes one task of a call.
func (s *session) plan(call *Call, id string) (*each.Bag, error) {
	spec, err := each.Call(call.Argv, call.Dir, call.Streams)
	if err != nil {
		return nil, err
	}
	return each.New(spec, gridlet.Site{JobID: id, Dir: call.Dir, Env: call.Env, Umask: call.Umask, Scratch: s.scratch(), Stdout: call.Stdout, Stderr: call.Stderr})
}

func (s *session) start(first *Call) error {
	b := s.balancer
	if err := os.MkdirAll(s.scratch(), 0o700); err != nil {
		return err
	}
	bag, err := s.plan(first, s.id)
	if err != nil {
		return err
	}
	spec := bag.ViewSpec()
	spec.Words = spec.Words[:len(spec.With)] // Each call names its own. What is left is a script.
	spec.With, spec.Variables = append(spec.With, first.With...), first.Variables
	s.files = b.config.Views.Open(view.Config{ViewSpec: spec, Dir: first.Dir, Project: first.Project, Env: first.Env, Hide: b.config.Home.Private(), Calls: true})
	s.peers = b.recruit(s.id, first, s.files)
	s.peers.Begin(pool.Work{Setup: lease.Setup{Width: 1, Terse: true}})
	return bag.Close()
}

func (b *Balancer) recruit(id string, call *Call, files *view.View) *pool.PeerSet {
	return b.config.Pool.Recruit(b.ctx, pool.Request{
		Lease: lease.Request{Job: id, Program: filepath.Base(files.Setup().Program)}, Circles: call.Circles,
		View: files, OnlyView: "a call brings its own program", Fingerprint: func() (string, error) { return "", nil },
	})
}

// maintain follows the donors until the session has had no call for a while, and then ends it.
func (s *session) maintain(key sessionKey) {
	b := s.balancer
	var changed <-chan struct{}
	if s.open() == nil {
		changed = s.peers.Changed()
	}
	ticker := time.NewTicker(surveyEvery)
	defer ticker.Stop()
	for over := false; !over; {
		select {
		case <-changed:
		case <-ticker.C:
		case <-b.ctx.Done():
		}
		b.mu.Lock()
		over = b.ctx.Err() != nil || s.users == 0 && (time.Since(s.idleSince) > linger || len(b.sessions) > spareSessions)
		if over {
			delete(b.sessions, key)
		} else if changed != nil {
			s.survey()
			s.wake()
		}
		b.mu.Unlock()
	}
	if s.peers != nil {
		s.peers.Close()
		b.warn("remember what calls used", s.files.Close())
	}
	b.warn("remove the results of calls", errors.Join(outputs.Recover(s.scratch()), sandbox.RemoveAll(filepath.Dir(s.workDir()))))
}

// wake needs the lock.
func (s *session) wake() {
	if len(s.waiting) > 0 {
		wake.Nudge(s.waiting[0].turn)
	}
}

// survey takes the pool's news, and the session's part of the slots. It needs the lock.
func (s *session) survey() {
	if s.status = s.peers.Status(); s.peers.Contended() {
		demand := pool.Demand{Want: len(s.attempts) + len(s.waiting) + s.overflow, Width: 1, Busy: schedule.Portion{}}
		for _, m := range s.status.Machines {
			if busy := min(s.load(m.Known.ID), m.Slots); busy > 0 {
				demand.Busy[m.Known.ID] = busy
			}
			if m.InView && !m.Frozen {
				demand.Suited = append(demand.Suited, m.Known.ID)
			}
		}
		if s.peers.Demand(demand) {
			s.status = s.peers.Status()
		}
	}
	for _, a := range s.attempts {
		at := slices.IndexFunc(s.status.Machines, func(m pool.Machine) bool { return m.Known.ID == a.donor.Known.ID })
		if m := s.status.Machines[at]; m.Session != a.donor.Session || m.Frozen || m.Slots == 0 && a.started.Load() == nil {
			wake.Nudge(a.lost)
		}
	}
}

func (s *session) load(donor string) (attempts int) {
	for _, a := range s.attempts {
		if a.donor.Known.ID == donor {
			attempts++
		}
	}
	return attempts
}

// opening reports whether the first donors are still on their way.
func (s *session) opening() bool {
	onItsWay := func(m pool.Machine) bool { return m.InView && !m.Ready }
	return time.Since(s.opened) < openWait && (s.status.Machines == nil || s.status.Pending > 0 || slices.ContainsFunc(s.status.Machines, onItsWay))
}

// choose returns the quickest donor that suits and has room, if any, and whether any suits at all.
func (s *session) choose(h *history, typical time.Duration, suits func(*pool.Machine) bool) (best *pool.Machine, prospects bool) {
	var donors []*pool.Machine
	slots := s.balancer.config.Slots()
	for i := range s.status.Machines {
		if m := &s.status.Machines[i]; m.InView && m.Ready && !m.Frozen && m.Slots > 0 && suits(m) {
			donors, slots = append(donors, m), slots+m.Slots
		}
	}
	if len(donors) == 0 {
		return nil, false
	}
	free := func(m *pool.Machine) int { return m.Slots - s.load(m.Known.ID) }
	best = slices.MinFunc(donors, func(a, b *pool.Machine) int {
		return cmp.Or(min(free(b), 1)-min(free(a), 1), cmp.Compare(h.timeOn(a.Known.ID, typical), h.timeOn(b.Known.ID, typical)), free(b)-free(a))
	})
	// While many short calls wait, a donor holds one more than it runs, so that it never waits for the next.
	if free(best) > 0 || free(best) == 0 && len(s.waiting) >= slots && typical < longCall {
		return best, true
	}
	return nil, true
}

// whyNobodyHelps is the first machine's reason, if any has given one.
func (s *session) whyNobodyHelps() string {
	for _, m := range s.status.Machines {
		if !m.Local && m.Refused {
			return m.Name + " doesn't help: " + m.Why
		}
	}
	return ""
}

// news lists the files that have been learnt since it was last asked.
func (s *session) news() []string {
	s.telling.Lock()
	defer s.telling.Unlock()
	learnt := s.files.Lessons.NewlyLearnt()[s.told:]
	s.told += len(learnt)
	return learnt
}
