package view

import (
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"zing/gridlet/wake"
)

// lessons decides which runs on the submitter are worth watching, and keeps what they teach.
type lessons struct {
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

func (l *lessons) note(set pathSet, name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(set) < maxStable {
		set[name] = true
	}
}

// mayHaveWithheld reports whether a donor may have been told that a file was missing when it wasn't.
func (l *lessons) mayHaveWithheld(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.withheld[name] || len(l.withheld) >= maxStable
}

func (l *lessons) setLacking(lacking bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lacking = lacking
}

// MayTrace reports whether runs here can be watched. A traced program gains no
// privileges, so a command that names one that needs them never is.
func (v *View) MayTrace() bool {
	v.policy.mu.RLock()
	defer v.policy.mu.RUnlock()
	return v.policy.privileged == "" || os.Geteuid() == 0
}

// WantsLesson reports whether the next run here should be traced.
func (v *View) WantsLesson() bool {
	l := &v.lessons
	l.mu.Lock()
	wants := l.due || l.lacking && len(l.wanted) > 0
	l.due = false
	l.mu.Unlock()
	return wants && v.MayTrace()
}

// Learn takes a path that a task with a grant opened, or only looked at, on the submitter.
func (v *View) Learn(name string, opened bool, grant uint64) {
	g := v.grant(grant)
	if g == nil {
		return // The task has ended, and left this process behind.
	}
	for _, name := range v.policy.learn(name, opened, g) {
		info, _ := os.Lstat(name)
		whole := v.policy.rule(name, info, nil).level == content
		if whole {
			v.scanScript(name, info)
		}
		l := &v.lessons
		l.mu.Lock()
		if whole && len(l.learnt) < maxListed && !strings.Contains(name, bytecodeCache) {
			shown := v.display(name)
			if info != nil && info.IsDir() {
				shown = "the names in " + shown
			}
			l.learnt = append(l.learnt, shown)
		}
		withheld, wanted := l.withheld[name], l.wanted[name]
		l.mu.Unlock()
		if withheld {
			v.Invalidate()
		}
		if wanted {
			wake.Nudge(l.taught)
		}
	}
}

// Taught is signalled when a file that made an attempt void may now travel.
func (v *View) Taught() <-chan struct{} { return v.lessons.taught }

// NewlyLearnt lists the files and folders that this job has added to those that travel.
func (v *View) NewlyLearnt() []string {
	v.lessons.mu.Lock()
	defer v.lessons.mu.Unlock()
	return slices.Clone(v.lessons.learnt)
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
func (v *View) scanForVariables(name string, info fs.FileInfo, r ruling) {
	const longestModule, longestSettings = 4 << 20, 64 << 10
	// A program that another starts has its own variables, as gcc's cc1 does.
	if isHelper := r.tier == Software && info.Mode().IsRegular() && info.Mode()&0o111 != 0 && !strings.Contains(path.Base(name), ".so"); isHelper &&
		!v.config.Confined && v.lessons.firstHelper(name) {
		v.policy.env.noteProgram(name)
	}
	isData := r.tier != Software && !strings.Contains(name, bytecodeCache) && !strings.Contains(path.Base(name), ".so")
	if v.config.Confined || r.level < content || !info.Mode().IsRegular() || r.tier == Software && systemPath(name) ||
		info.Size() > longestModule || isData && info.Size() > longestSettings || !v.lessons.firstScan(versionOf(info)) {
		return
	}
	if file, err := openContent(name); err == nil {
		defer file.Close()
		v.policy.env.scan(io.LimitReader(file, longestModule), isData)
	}
}

func (l *lessons) firstScan(version uint64) bool {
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
func (l *lessons) firstHelper(name string) bool {
	const mostHelpers = 200
	l.mu.Lock()
	defer l.mu.Unlock()
	first := !l.helpers[name] && len(l.helpers) < mostHelpers
	if first {
		l.helpers[name] = true
	}
	return first
}

// MoreVariables is signalled when Variables has risen. The attempts that have fewer can no longer count.
func (v *View) MoreVariables() <-chan struct{} { return v.policy.env.grown }

// Variables is how many travel.
func (v *View) Variables() int {
	env, _ := v.policy.env.current()
	return len(env)
}

// scanScript takes in what a Named or Learnt script names.
func (v *View) scanScript(name string, info fs.FileInfo) {
	v.policy.mu.Lock()
	defer v.policy.mu.Unlock()
	if len(v.policy.scanned) < maxScanned {
		v.policy.readScript(v.policy.job, name, info)
	} else {
		v.policy.readScript(newGrant(), name, info)
	}
}
