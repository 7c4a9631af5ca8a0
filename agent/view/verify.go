package view

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

// Void is why an attempt doesn't count.
type Void struct {
	Why string
	// Here means that another attempt on a donor would fare no better, unless a run here teaches.
	Here bool
	// Learnable means that it lacked a file which a watched run here may let travel.
	Learnable bool
	// Software means that a program or library changed during the job.
	Software bool
}

// Verify checks that an attempt saw only what it would have seen here, and that none of it has changed since.
// made are the folders that it created. It returns the stamps of what the attempt depends on.
func (v *View) Verify(ticket gridlet.Ticket, report gridlet.Report, made map[string]bool) (outputs.Seen, *Void) {
	seen, void := v.verifier.verify(ticket, report, made)
	switch {
	case void == nil:
		v.Lessons.setLacking(false)
	case !void.Here:
		v.Invalidate()
	}
	return seen, void
}

// MadeBy lists the folders among a result's files, for Verify.
func (v *View) MadeBy(files []gridlet.File) map[string]bool {
	made := map[string]bool{}
	for _, file := range files {
		if full, outside := strings.CutPrefix(file.Name, gridlet.RootMark+"/"); file.Mode.IsDir() && outside {
			made["/"+full] = true
		} else if file.Mode.IsDir() {
			made[path.Join(v.Dir(), file.Name)] = true
		}
	}
	return made
}

// Faithful reports whether every donor has so far been shown all that it asked for, and none of the software has changed.
func (v *View) Faithful() bool {
	v.verifier.checkSoftware(false)
	return v.policy.confined && !v.server.unfaithful.Load() && v.served.current() == 0
}

// Invalidate makes donors look files up anew for the attempts that are granted from now on.
func (v *View) Invalidate() { v.grants.invalidate() }

// verifier compares what attempts saw with what is here.
type verifier struct {
	policy    *policy
	grants    *grants
	lessons   *Lessons
	served    *served
	precedent *precedent
}

func (v *verifier) verify(ticket gridlet.Ticket, report gridlet.Report, made map[string]bool) (outputs.Seen, *Void) {
	if changed := v.checkSoftware(report.Changed != ""); ticket.Generation != v.served.current() {
		return nil, &Void{Why: v.policy.display(changed) + " changed during the job", Software: true}
	}
	g := v.grants.find(ticket.Grant)
	if g == nil {
		return nil, &Void{Why: "its access to the files had ended"}
	}
	if report.Foreign != "" {
		v.grants.owners.Store(true)
		return nil, &Void{Why: v.policy.display(report.Foreign) + " is another user's or group's, which the donor must be told to show"}
	}
	seen, void := v.compare(ticket, report.Seen, made, g)
	if name := report.Refused; void == nil && name != "" {
		void = &Void{Why: v.policy.display(name) + " could not be read at the time"}
		if info, _ := os.Lstat(name); info != nil && canonical(name) && (v.policy.rule(name, info, g).level < content || access(name)&MayRead == 0) {
			void = v.private(name)
		}
	}
	switch env, obstacle := v.policy.env.current(); {
	case obstacle != "" && !v.policy.confined:
		void = &Void{Why: v.policy.obstacle(), Here: true}
	case void != nil:
	case report.Changed != "":
		void = &Void{Why: v.policy.display(report.Changed) + " had changed since the donor read it"}
	case report.Disturbed:
		void = &Void{Why: "a signal interrupted it while it was shown who owns a file"}
	case len(env) != g.variables && !v.policy.confined:
		void = &Void{Why: "it lacked a variable that one of its scripts names"}
	case report.Unsupported != "":
		void = &Void{Why: fmt.Sprintf("it %.200s, which works only on this machine", gridlet.Printable(report.Unsupported)), Here: true}
	default:
		v.precedent.set(report.Seen, g, v.policy.temp)
	}
	return seen, void
}

func (v *verifier) compare(ticket gridlet.Ticket, versions map[string]uint64, made map[string]bool, g *grant) (seen outputs.Seen, stale *Void) {
	seen = outputs.Seen{}
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		if !canonical(name) {
			continue
		}
		info, _ := os.Lstat(name)
		version, r := versions[name], v.policy.rule(name, info, g)
		switch {
		case version == versionOf(info):
			// Whether a donor may replace a file depends on its having seen that, so it must have been able to.
			if info == nil && !r.scratch || info != nil && r.level != nothing {
				seen[name] = outputs.StampOf(info)
			}
		case r.scratch && (version == 0 || strings.Contains(name, bytecodeCache)):
		case version == 0 && !v.policy.counts(name, r):
		case version == 0 && MayBeTemporary(name, ticket.Temporary):
			v.precedent.stopGuessing()
			return nil, &Void{Why: v.policy.display(name) + " was taken for a temporary file"}
		case version == 0 && made[name] && info.IsDir() && !v.lessons.mayHaveWithheld(name):
			seen[name] = outputs.Stamp{} // Another task has made the same folder meanwhile.
		case version == 0 && r.level == nothing && v.lessons.mayHaveWithheld(name):
			return nil, v.private(name)
		case stale == nil:
			stale = &Void{Why: v.policy.display(name) + " had changed since the donor read it"}
		}
	}
	return seen, stale
}

func (v *verifier) private(name string) *Void {
	shown := shellquote.Join(v.policy.display(name))
	if v.policy.confined {
		return &Void{Why: fmt.Sprintf("it needs %s, which is not among the settings that travel", shown), Here: true}
	}
	info, _ := os.Lstat(name)
	if info != nil && info.Mode()&^(fs.ModeDir|fs.ModeSymlink)&fs.ModeType != 0 {
		return &Void{Why: "it uses " + shown + ", which is a pipe, a socket or a device", Here: true}
	}
	learnable := v.policy.learnable(name, info)
	if learnable {
		v.lessons.note(v.lessons.wanted, name)
		v.lessons.setLacking(true)
	}
	return &Void{Why: fmt.Sprintf("it needs %s, which is private; to let that travel, add --with %[1]s", shown), Here: true, Learnable: learnable}
}

// checkSoftware starts a new generation if a stable entry has changed, and returns the last path that did.
func (v *verifier) checkSoftware(force bool) string {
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
