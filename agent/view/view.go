package view

import (
	"crypto/rand"
	"fmt"
	"hash/maphash"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"zing/gridlet/outputs"
)

// recheckEvery is how often software is checked for changes while nothing new of it is served.
const recheckEvery = 250 * time.Millisecond

// Config describes the command whose view it is.
type Config struct {
	// Dir, Env and Umask are those of the user's command.
	Dir   string
	Env   []string
	Umask fs.FileMode
	// Program is the absolute path of what runs, and Words the arguments that all attempts share.
	Program string
	Words   []string
	// With and Variables are what --with and --env, or the descriptor, add.
	With, Variables []string
	// Hide lists folders that never travel.
	Hide []string
	// Confined means that attempts on the submitter run in the sandbox, and see only software.
	Confined bool
}

// View is one job's files as its donors may see them. It is safe for concurrent use.
type View struct {
	library *Library
	config  Config
	policy  *policy
	token   string
	served  served
	memory  memory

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
	needs, program := ThisProcessor(), follow("/", v.config.Program).target
	// Packages are built for any processor. What the user compiled may be built for this one.
	if systemPath(program) || isInstalled(program) || !isELF(program) {
		needs.Level = 0
	}
	return Setup{Token: v.token, UID: os.Getuid(), GID: os.Getgid(), Host: host, Umask: v.config.Umask,
		Dir: v.policy.dir, Program: v.config.Program, Needs: needs}
}

// Task is what a donor gets with one attempt.
type Task struct {
	Ticket Ticket
	Env    []string
	// Obstacle, if set, is why it can run only on the submitter.
	Obstacle string
}

// Grant lets donors read what one task's own words name, and what is made of its values, until Release.
func (v *View) Grant(words, values []string) Task {
	g, p := newGrant(), v.policy
	p.mu.Lock()
	p.readWords(g, words)
	for _, value := range values {
		if value != "" && len(value) < maxPath {
			g.values = append(g.values, path.Join(follow(p.dir, path.Dir(value)).target, path.Base(value)))
		}
	}
	p.mu.Unlock()
	env, _ := p.env.current()
	g.variables = len(env)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.lastGrant++
	v.grants[v.lastGrant] = g
	task := Task{Ticket{v.lastGrant, v.epoch, v.served.current(), g.inputs}, env, g.obstacle}
	if task.Obstacle == "" {
		task.Obstacle = v.Obstacle()
	}
	return task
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

// Obstacle says why no attempt can run on a donor, or is empty.
func (v *View) Obstacle() string {
	p := v.policy
	if _, secret := p.env.current(); secret != "" {
		return fmt.Sprintf("it names %s, which looks like a secret; to let that travel, add --env %[1]s", secret)
	}
	if virtual(p.dir) || p.hide.covers(p.dir) {
		return p.dir + " can't be shown to other machines"
	}
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.job.obstacle
}

// Void is why an attempt doesn't count.
type Void struct {
	Why string
	// Here means that another attempt on a donor would fare no better, unless a run here teaches.
	Here bool
	// Software means that a program or library changed during the job.
	Software bool
}

// Verify returns nil if an attempt saw only what it would have seen here, and none of that has changed since.
func (v *View) Verify(report Report) *Void {
	void := v.verify(report)
	if void != nil && !void.Here {
		v.Invalidate()
	}
	return void
}

// Invalidate makes donors look files up anew for the attempts that are granted from now on.
func (v *View) Invalidate() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.epoch++
}

func (v *View) verify(report Report) *Void {
	g := v.grant(report.Ticket.Grant)
	if changed := v.checkSoftware(report.Changed != ""); report.Ticket.Generation != v.served.current() {
		return &Void{Why: v.display(changed) + " changed during the job", Software: true}
	}
	if g == nil {
		return &Void{Why: "its access to the files had ended"}
	}
	var stale *Void
	for _, name := range slices.Sorted(maps.Keys(report.Seen)) {
		if !canonical(name) {
			continue
		}
		info, _ := os.Lstat(name)
		if report.Seen[name] == versionOf(info) {
			continue
		}
		switch r := v.policy.rule(name, info, g); {
		case r.scratch && (report.Seen[name] == 0 || strings.Contains(name, bytecodeCache)):
		case report.Seen[name] == 0 && !v.policy.counts(name, r):
		case report.Seen[name] == 0 && r.level == nothing:
			return v.private(name)
		case stale == nil:
			stale = &Void{Why: v.display(name) + " changed while it ran"}
		}
	}
	if name := report.Refused; canonical(name) {
		if info, _ := os.Lstat(name); info != nil && (v.policy.rule(name, info, g).level < content || access(name)&MayRead == 0) {
			return v.private(name)
		}
		return &Void{Why: v.display(name) + " could not be read at the time"}
	}
	env, secret := v.policy.env.current()
	switch {
	case secret != "":
		return &Void{Why: v.Obstacle(), Here: true}
	case stale != nil:
		return stale
	case report.Changed != "" || report.Refused != "":
		return &Void{Why: v.display(report.Changed) + " changed while it ran"}
	case len(env) != g.variables:
		return &Void{Why: "it lacked a variable that one of its scripts names"}
	case report.Unsupported != "":
		return &Void{Why: fmt.Sprintf("it %.200s, which works only on this machine", report.Unsupported), Here: true}
	}
	return nil
}

func (v *View) private(name string) *Void {
	shown := v.display(name)
	return &Void{Why: fmt.Sprintf("it needs %s, which is private; to let that travel, add --with %[1]s", shown), Here: true}
}

// display writes a path as the user would.
func (v *View) display(name string) string {
	if name == v.policy.dir {
		return "."
	}
	return fmt.Sprintf("%.400s", strings.TrimPrefix(name, v.policy.dir+"/"))
}

// checkSoftware starts a new generation if a stable entry has changed, and returns the last path that did.
func (v *View) checkSoftware(force bool) string {
	changed, last := v.served.check(force)
	if len(changed) > 0 {
		v.policy.mu.Lock()
		defer v.policy.mu.Unlock()
		for _, name := range changed {
			v.policy.volatile[name], v.policy.volatile[path.Dir(name)] = true, true
		}
	}
	return last
}

// Learn takes a path that the command opened, or only looked at, on the submitter.
// It returns the files and folders whose content travels because of that.
func (v *View) Learn(name string, opened bool) (added []string) {
	p := v.policy
	learnt := p.learn(name, opened)
	for _, name := range learnt {
		info, _ := os.Lstat(name)
		if p.rule(name, info, nil).level == content {
			v.scanScript(name, info)
			if !strings.Contains(name, bytecodeCache) {
				added = append(added, v.display(name))
			}
		}
	}
	if len(learnt) > 0 {
		v.Invalidate()
	}
	return added
}

// scanScript lets the variables travel that a Named or Learnt script names.
func (v *View) scanScript(name string, info fs.FileInfo) {
	v.policy.mu.Lock()
	defer v.policy.mu.Unlock()
	if len(v.policy.scanned) < maxScanned {
		v.policy.readScript(v.policy.job, name, info)
	} else {
		v.policy.readScript(newGrant(), name, info)
	}
}

// Watchable reports whether tracing the command here would leave it unchanged. A traced program gains no privileges.
func (v *View) Watchable() bool {
	v.policy.mu.RLock()
	defer v.policy.mu.RUnlock()
	return v.policy.privileged == "" || os.Geteuid() == 0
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
