package view

import (
	"io/fs"
	"os"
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

// WantsLesson reports whether the next run here should be traced. A traced program
// gains no privileges, so a command that names one that needs them never is.
func (v *View) WantsLesson() bool {
	v.policy.mu.RLock()
	privileged := v.policy.privileged
	v.policy.mu.RUnlock()
	l := &v.lessons
	l.mu.Lock()
	defer l.mu.Unlock()
	wants := l.due || l.lacking && len(l.wanted) > 0
	l.due = false
	return wants && (privileged == "" || os.Geteuid() == 0)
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
			l.learnt = append(l.learnt, v.display(name))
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
