package view

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"hash/maphash"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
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
}

// View is one job's files as its donors may see them. It is safe for concurrent use.
type View struct {
	library   *Library
	config    Config
	policy    *policy
	token     string
	served    served
	memory    memory
	lessons   lessons
	sources   sources
	precedent precedent
	// unfaithful is set once a donor has been denied something that an attempt here would have had.
	unfaithful atomic.Bool
	// AheadSize is about how many bytes a donor with an empty cache needs before it can start.
	AheadSize func() int64

	mu        sync.Mutex
	grants    map[uint64]*grant
	lastGrant uint64
	epoch     int
}

// Open makes a job's view. Close it when the job ends.
func (l *Library) Open(config Config) *View {
	v := &View{library: l, config: config, policy: newPolicy(config), token: rand.Text(), grants: map[uint64]*grant{}}
	v.served.reset()
	v.recall()
	v.AheadSize = sync.OnceValue(v.aheadSize)
	v.lessons = lessons{taught: make(chan struct{}, 1), due: len(v.memory.last.Used) == 0, withheld: pathSet{}, wanted: pathSet{}, helpers: pathSet{}}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.views[v.token] = v
	return v
}

// Close ends donors' access, and remembers what was learnt and used.
func (v *View) Close() error {
	v.library.mu.Lock()
	delete(v.library.views, v.token)
	v.library.mu.Unlock()
	return v.remember()
}

// Setup is what a donor needs to mount the view.
func (v *View) Setup() Setup {
	host, _ := os.Hostname() // Then it has none.
	return Setup{Token: v.token, UID: os.Getuid(), GID: os.Getgid(), Host: host, Dir: v.policy.dir, Program: v.config.Program}
}

// Dir is the working folder, with no link in its path.
func (v *View) Dir() string { return v.policy.dir }

// Needs is the processor that a donor must have.
func (v *View) Needs() Processor {
	needs, program := ThisProcessor(), follow("/", v.config.Program).target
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
	p.mu.Unlock()
	env, _ := p.env.current()
	g.variables = len(env)
	obstacle, generation := v.Obstacle(), v.served.current()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.lastGrant++
	v.grants[v.lastGrant] = g
	return Task{gridlet.Ticket{Grant: v.lastGrant, Epoch: v.epoch, Generation: generation, Paths: g.inputs}, env, cmp.Or(g.obstacle, obstacle)}
}

// Release ends a grant.
func (v *View) Release(id uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.grants, id)
}

func (v *View) grant(id uint64) *grant {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.grants[id]
}

// NamedVariable is one that the command or its scripts name, and that only a view would bring to a donor. It may be empty.
func (v *View) NamedVariable() string {
	v.policy.env.mu.Lock()
	defer v.policy.env.mu.Unlock()
	return v.policy.env.named
}

// Obstacle says why no attempt can run on a donor, or is empty.
func (v *View) Obstacle() string {
	p := v.policy
	if v.config.Confined {
		return ""
	}
	if _, obstacle := p.env.current(); obstacle != "" {
		return obstacle
	}
	if virtual(p.dir) || p.hide.covers(p.dir) {
		return p.dir + " can't be shown to other machines"
	}
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.job.obstacle
}

// display writes a path as the user would.
func (v *View) display(name string) string {
	if name == v.policy.dir {
		return "."
	}
	return fmt.Sprintf("%.400s", gridlet.Printable(strings.TrimPrefix(name, v.policy.dir+"/")))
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
