package view

import (
	"cmp"
	"crypto/rand"
	"hash/maphash"
	"io/fs"
	"os"
	"path"
	"sync"
	"time"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

// recheckEvery is how often software is checked for changes while nothing new of it is served.
const recheckEvery = 250 * time.Millisecond

// Config describes the command whose view it is.
type Config struct {
	gridlet.ViewSpec
	// Dir and Env are those of the user's command.
	Dir string
	Env []string
	// Project lists further folders under which files can be Learnt: those of the build that started the command.
	Project []string
	// Hide lists folders that never travel.
	Hide []string
	// Confined means that attempts on the submitter run in the sandbox, and see only software.
	Confined bool
	// Calls means that it serves one command after another, between which the working folder's times change.
	Calls bool
}

// View is one job's files as its donors may see them. It is safe for concurrent use.
type View struct {
	Lessons *Lessons
	// AheadSize is about how many bytes a donor with an empty cache needs before it can start.
	AheadSize func() int64

	library   *Library
	program   string
	token     string
	policy    *policy
	grants    grants
	served    served
	precedent precedent
	memory    *memory
	server    *server
	verifier  verifier
}

// Open makes a job's view. Close it when the job ends.
func (l *Library) Open(config Config) *View {
	p := newPolicy(config)
	v := &View{library: l, program: config.Program, token: rand.Text(), policy: p, memory: l.recall(config.Program, p)}
	v.served.reset()
	v.Lessons = newLessons(p, &v.grants, len(v.memory.last.Used) == 0)
	v.server = &server{program: v.program, policy: p, grants: &v.grants, lessons: v.Lessons, served: &v.served, memory: v.memory, library: l}
	v.verifier = verifier{policy: p, grants: &v.grants, lessons: v.Lessons, served: &v.served, precedent: &v.precedent}
	v.AheadSize = sync.OnceValue(v.server.aheadSize)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.views[v.token] = v
	return v
}

// Close ends donors' access, and remembers what was learnt and used.
func (v *View) Close() error {
	v.server.ended.Store(true)
	v.library.mu.Lock()
	delete(v.library.views, v.token)
	v.library.mu.Unlock()
	return v.memory.remember()
}

// Setup is what a donor needs to mount the view.
func (v *View) Setup() Setup {
	host, _ := os.Hostname()    // Then it has none.
	groups, _ := os.Getgroups() // Likewise.
	return Setup{Token: v.token, UID: os.Getuid(), GID: os.Getgid(), Groups: groups, Host: host, Dir: v.policy.dir, Program: v.program}
}

// Token tells it from all other views, and opens it to a donor.
func (v *View) Token() string { return v.token }

// Dir is the working folder, with no link in its path.
func (v *View) Dir() string { return v.policy.dir }

// Needs is the processor that a donor must have.
func (v *View) Needs() Processor {
	needs, program := ThisProcessor(), follow("/", v.program).target
	// Packages are built for any processor. What the user compiled may be built for this one.
	if systemPath(program) || isInstalled(program) || !isELF(program) {
		needs.Level = 0
	}
	return needs
}

// Task is what a donor gets with one attempt.
type Task struct {
	Ticket gridlet.Ticket
	Env    []string
	// Obstacle, if set, is why it can run only on the submitter.
	Obstacle string
}

// Grant lets donors read what one task's own words name, and what is made of its values, until Release.
func (v *View) Grant(naming gridlet.Naming) Task {
	g, p := newGrant(), v.policy
	p.mu.Lock()
	p.readWords(g, naming.Words)
	for _, value := range naming.Values {
		if value != "" && len(value) < maxPath {
			g.values = append(g.values, path.Join(follow(p.dir, path.Dir(value)).target, path.Base(value)))
		}
	}
	if g.foreign || p.job.foreign {
		v.grants.owners.Store(true)
	}
	p.mu.Unlock()
	env, _ := p.env.current()
	g.variables = len(env)
	obstacle, generation := v.Obstacle(), v.served.current()
	id, epoch := v.grants.add(g)
	ticket := gridlet.Ticket{Grant: id, Epoch: epoch, Generation: generation, Paths: g.inputs, Owners: v.grants.owners.Load() && !p.confined}
	return Task{ticket, env, cmp.Or(g.obstacle, obstacle)}
}

// GrantCall is Grant for a call, which may follow on whatever its caller did and so must see folders' present times.
func (v *View) GrantCall(naming gridlet.Naming) Task {
	const spareFolders = 256 // Past those that a call needs anyway, it is cheaper to start afresh than to check them all.
	outdated, ok := v.grants.folders.check(len(v.precedent.sharedVersions()) + spareFolders)
	if !ok {
		v.Invalidate()
	}
	task := v.Grant(naming)
	v.grants.find(task.Ticket.Grant).outdated = outdated
	return task
}

// Release ends a grant.
func (v *View) Release(id uint64) { v.grants.remove(id) }

// Listed names the user's folders that donors have listed.
func (v *View) Listed() (names []string) {
	for name := range v.server.listed.Range {
		names = append(names, name.(string))
	}
	return names
}

// Obstacle says why no attempt can run on a donor, or is empty.
func (v *View) Obstacle() string { return v.policy.obstacle() }

// MoreVariables is signalled when Variables has risen. The attempts that have fewer can no longer count.
func (v *View) MoreVariables() <-chan struct{} { return v.policy.env.grown }

// Variables is how many travel.
func (v *View) Variables() int {
	env, _ := v.policy.env.current()
	return len(env)
}

// NamedVariable is one that the command or its scripts name, and that only a view would bring to a donor. It may be empty.
func (v *View) NamedVariable() string {
	v.policy.env.mu.Lock()
	defer v.policy.env.mu.Unlock()
	return v.policy.env.named
}

// seed keeps versions from telling donors anything.
var seed = maphash.MakeSeed()

// versionOf is 0 for no file. A folder's version doesn't follow what it holds.
func versionOf(info fs.FileInfo) uint64 {
	if info == nil {
		return 0
	}
	stamp := outputs.StampOf(info)
	if info.IsDir() {
		stamp = outputs.Stamp{Inode: stamp.Inode, Mode: stamp.Mode}
	}
	return (maphash.Comparable(seed, stamp) + maphash.Comparable(seed, device(info))) | 1
}
