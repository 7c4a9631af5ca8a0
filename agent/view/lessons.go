package view

import (
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"zing/gridlet/outputs"
	"zing/gridlet/wake"
)

// Lessons decides which runs on the submitter are worth watching, and keeps what they teach.
type Lessons struct {
	policy *policy
	grants *grants
	taught chan struct{}

	mu sync.Mutex
	// due is set until a first run has been watched, and lacking from a void attempt until one counts.
	due, lacking bool
	// withheld are the files that exist, and that donors were told don't. wanted are the Private ones that made attempts void.
	withheld, wanted pathSet
	learnt           []string
	// scanned holds the versions of the files that were searched for variables.
	scanned map[uint64]bool
	helpers pathSet
}

func newLessons(p *policy, g *grants, due bool) *Lessons {
	return &Lessons{policy: p, grants: g, taught: make(chan struct{}, 1), due: due, withheld: pathSet{}, wanted: pathSet{}, helpers: pathSet{}}
}

func (l *Lessons) note(set pathSet, name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(set) < maxStable {
		set[name] = true
	}
}

// mayHaveWithheld reports whether a donor may have been told that a file was missing when it wasn't.
func (l *Lessons) mayHaveWithheld(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.withheld[name] || len(l.withheld) >= maxStable
}

func (l *Lessons) setLacking(lacking bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lacking = lacking
}

// MayTrace reports whether runs here can be watched. A traced program gains no
// privileges, so a command that names one that needs them never is.
func (l *Lessons) MayTrace() bool {
	l.policy.mu.RLock()
	defer l.policy.mu.RUnlock()
	return l.policy.privileged == "" || os.Geteuid() == 0
}

// WantsLesson reports whether the next run here should be traced.
func (l *Lessons) WantsLesson() bool {
	l.mu.Lock()
	wants := l.due || l.lacking && len(l.wanted) > 0
	l.due = false
	l.mu.Unlock()
	return wants && l.MayTrace()
}

// Learn takes a path that a task with a grant opened, or only looked at, on the submitter.
func (l *Lessons) Learn(name string, opened bool, grant uint64) {
	g := l.grants.find(grant)
	if g == nil {
		return // The task has ended, and left this process behind.
	}
	for _, name := range l.policy.learn(name, opened, g) {
		info, _ := os.Lstat(name)
		whole := l.policy.rule(name, info, nil).level == content
		if whole {
			l.policy.scanScript(name, info)
		}
		l.mu.Lock()
		if whole && len(l.learnt) < maxListed && !strings.Contains(name, bytecodeCache) {
			shown := l.policy.display(name)
			if info != nil && info.IsDir() {
				shown = "the names in " + shown
			}
			l.learnt = append(l.learnt, shown)
		}
		withheld, wanted := l.withheld[name], l.wanted[name]
		l.mu.Unlock()
		if withheld {
			l.grants.invalidate()
		}
		if wanted {
			wake.Nudge(l.taught)
		}
	}
}

// Taught is signalled when a file that made an attempt void may now travel.
func (l *Lessons) Taught() <-chan struct{} { return l.taught }

// NewlyLearnt lists the files and folders that this job has added to those that travel.
func (l *Lessons) NewlyLearnt() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.learnt)
}

// LearntNote tells the user of such files. It is empty if there are none.
func LearntNote(learnt []string) string {
	const shown = 3
	if len(learnt) == 0 {
		return ""
	} else if len(learnt) > shown {
		learnt = append(learnt[:shown:shown], "more")
	}
	return "the command reads " + strings.Join(learnt, ", ") + "; peers may read these from now on, when it runs in this folder"
}

// scanForVariables lets those travel that a module of the program's own installation, or a small file of settings, names.
// It goes by look-ups, since a donor that has the content doesn't ask for it.
func (l *Lessons) scanForVariables(name string, info fs.FileInfo, r ruling) {
	const longestModule, longestSettings = 4 << 20, 64 << 10
	// A program that another starts has its own variables, as gcc's cc1 does.
	if isHelper := r.tier == Software && info.Mode().IsRegular() && info.Mode()&0o111 != 0 && !strings.Contains(path.Base(name), ".so"); isHelper &&
		!l.policy.confined && l.firstHelper(name) {
		l.policy.env.noteProgram(name)
	}
	isData := r.tier != Software && !strings.Contains(name, bytecodeCache) && !strings.Contains(path.Base(name), ".so")
	if l.policy.confined || r.level < content || !info.Mode().IsRegular() || r.tier == Software && systemPath(name) ||
		info.Size() > longestModule || isData && info.Size() > longestSettings || !l.firstScan(versionOf(info)) {
		return
	}
	if file, err := openContent(name); err == nil {
		defer file.Close()
		outputs.KeepAccessTime(file)
		l.policy.env.scan(io.LimitReader(file, longestModule), isData)
	}
}

func (l *Lessons) firstScan(version uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.scanned == nil || len(l.scanned) >= maxStable {
		l.scanned = map[uint64]bool{}
	}
	first := !l.scanned[version]
	l.scanned[version] = true
	return first
}

// firstHelper is false past so many, as a command that lists programs starts none of them.
func (l *Lessons) firstHelper(name string) bool {
	const mostHelpers = 200
	l.mu.Lock()
	defer l.mu.Unlock()
	first := !l.helpers[name] && len(l.helpers) < mostHelpers
	if first {
		l.helpers[name] = true
	}
	return first
}
