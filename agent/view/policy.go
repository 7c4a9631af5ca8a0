package view

import (
	"cmp"
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"zing/gridlet"
)

// Tier is why a file may travel.
type Tier string

// The tiers. All else is Private.
const (
	Software Tier = "software"
	Named    Tier = "named"
	Learnt   Tier = "learnt"
)

// level is how much of a path a donor gets.
type level uint8

const (
	nothing level = iota
	// attributes lets a donor stat a file, read a link or pass through a folder.
	attributes
	// content adds a file's bytes or a folder's names.
	content
)

// ruling is the policy's decision on one path.
type ruling struct {
	level   level
	tier    Tier
	stable  bool
	scratch bool
}

//go:embed software.txt
var softwareList string

var softwarePatterns = sync.OnceValue(func() map[string][]string {
	patterns := map[string][]string{}
	for line := range strings.Lines(softwareList) {
		if line = strings.TrimSpace(line); path.IsAbs(line) {
			patterns[path.Dir(line)] = append(patterns[path.Dir(line)], path.Base(line))
		}
	}
	return patterns
})

func systemRoot(name string) bool {
	at := strings.LastIndexByte(name, '/')
	return slices.ContainsFunc(softwarePatterns()[name[:max(1, at)]], func(pattern string) bool {
		matched, _ := path.Match(pattern, name[at+1:])
		return matched
	})
}

// bytecodeCache is a folder that interpreters fill beside their sources, and check against them.
const bytecodeCache = "/__pycache__"

// runtimeCounters starts the folder in which virtual machines publish their statistics.
const runtimeCounters = "/tmp/hsperfdata_"

// Folders that many programs look into, with nothing in them shown.
var (
	openFolders = []string{"/tmp", "/var/tmp", "/var/run", "/run", "/usr/tmp", "/etc/xdg"}
	homeFolders = []string{".", ".cache", ".config", ".local/share", ".local/state"}
	// sessionFolders hold the sockets of services that programs do without, and the ids that they use with those.
	sessionFolders = []string{"/run/nscd", "/run/systemd", "/run/user", "/run/udev", "/run/dbus", "/etc/machine-id", "/var/lib/dbus"}
)

// policy sorts one job's files into tiers. Every path in it is free of links.
type policy struct {
	// temp is where programs make their temporary files.
	dir, home, temp string
	// roots are the folders under which files can be Learnt.
	roots []string
	env   *environment
	// These four don't change.
	hide, scratch   pathSet
	confined, calls bool

	mu sync.RWMutex
	// job is what every attempt may read.
	job *grant
	// installs are the programs' own folders. True means that even their owner-only files travel.
	installs map[string]bool
	programs pathSet
	// anchors are the folders and links on the way to the working folder and the software.
	anchors pathSet
	// volatile folders hold Software that has changed during the job.
	volatile pathSet
	learnt   map[string]level
	scanned  pathSet
	// commandWords have been looked up for the job, so no task need do that again.
	commandWords map[string]bool
	// privileged is a set-user-ID program that the command names.
	privileged string
}

func newPolicy(config Config) *policy {
	p := &policy{
		env: newEnvironment(config.Env, config.Variables, config.Dir), confined: config.Confined, calls: config.Calls, job: newGrant(),
		hide: pathSet{}, scratch: pathSet{}, installs: map[string]bool{}, programs: pathSet{}, anchors: pathSet{},
		volatile: pathSet{}, learnt: map[string]level{}, scanned: pathSet{}, commandWords: map[string]bool{},
	}
	p.dir = p.anchor(config.Dir)
	for _, folder := range config.Hide {
		p.hide[follow("/", folder).target] = true
	}
	for _, folder := range sessionFolders {
		p.scratch[folder] = true
	}
	p.temp = p.anchor(cmp.Or(p.env.get("TMPDIR"), "/tmp"))
	for _, folder := range slices.Concat(openFolders, filepath.SplitList(p.env.get("PATH"))) {
		p.anchor(folder)
	}
	for folder := range softwarePatterns() {
		p.anchor(folder)
	}
	if home := p.env.get("HOME"); path.IsAbs(home) {
		p.home = p.anchor(home)
		for _, folder := range homeFolders {
			p.anchor(path.Join(home, folder))
		}
		p.scratch[p.anchor(home+"/.cache")] = true
		p.installs[p.anchor(home+"/.local/lib")] = false
	}
	p.roots = []string{p.dir}
	for _, folder := range config.Project {
		if root := p.anchor(folder); !Within(p.home, root) && root != "/" {
			p.roots = append(p.roots, root)
		}
	}
	p.addProgram(config.Program)
	for _, name := range config.With {
		p.job.name(follow(p.dir, name))
	}
	p.readWords(p.job, config.Words)
	if info, err := os.Stat(p.dir); err == nil && info.Mode()&fs.ModeSetgid != 0 && isForeign(info) {
		p.job.foreign = true // What it writes there gets that group.
	}
	return p
}

// anchor lets donors pass through a path's folders, and returns where it leads.
func (p *policy) anchor(name string) string {
	r := follow(p.dir, name)
	if r.info != nil && !r.info.IsDir() {
		p.anchors.addWay(route{steps: r.steps, target: "/"})
	} else {
		p.anchors.addWay(r)
	}
	return r.target
}

// rule decides on a path, whose info is nil if it doesn't exist. The grant may be nil.
func (p *policy) rule(name string, info fs.FileInfo, g *grant) ruling {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.ruleLocked(name, info, g)
}

func (p *policy) ruleLocked(name string, info fs.FileInfo, g *grant) (r ruling) {
	named := p.job.trees.covers(name) || g != nil && g.trees.covers(name)
	worksThere := Within(name, p.dir) && p.scratch.covers(p.dir)
	r.scratch = !named && (p.scratch.covers(name) && !worksThere ||
		strings.Contains(name+"/", bytecodeCache+"/") || strings.HasPrefix(name, runtimeCounters))
	if virtual(name) || p.hide.covers(name) || info != nil && info.Mode()&^(fs.ModeDir|fs.ModeSymlink)&fs.ModeType != 0 {
		return r
	}
	software, stable := p.software(name, info)
	switch {
	case software == content:
		r.level, r.tier, r.stable = content, Software, stable
	case named, p.job.files[name], g != nil && (g.files[name] || p.derived(g, name, info)):
		r.level, r.tier = content, Named
	case (p.job.mentions[name] || g != nil && g.mentions[name]) && p.learnable(name, info):
		r.level, r.tier = content, Named
	case p.learnt[name] != nothing && (info == nil || p.shareable(name, info)):
		r.level, r.tier = p.learnt[name], Learnt
	case software == attributes:
		r.level, r.stable = attributes, stable
	case p.anchors[name], p.job.ways[name], g != nil && g.ways[name]:
		if info != nil && !info.Mode().IsRegular() {
			r.level = attributes
		}
	}
	if p.anchors[name] && r.level != nothing && info != nil && !info.Mode().IsRegular() && !p.volatile[path.Dir(name)] && (!p.calls || name != p.dir) {
		r.stable = true
	}
	return r
}

// software tells how much of a path is Software, and whether it can be taken not to change.
func (p *policy) software(name string, info fs.FileInfo) (_ level, stable bool) {
	stable = !p.volatile[path.Dir(name)] && !p.volatile[name] && name != GroupNames
	for folder := range upwards(name) {
		private, install := p.installs[folder]
		switch {
		case install && name != folder && name[len(folder)+1] == '.' && !systemPath(name):
			return nothing, false
		case install && private:
			return content, stable
		case install, systemRoot(folder):
			return publicLevel(name, info, folder), stable
		case folder == p.home && !systemRoot(folder):
			return nothing, false
		case folder == p.dir:
			stable = false
		}
	}
	return nothing, false
}

// systemPath reports whether a path lies in one of the system's places for software.
func systemPath(name string) bool {
	for folder := range upwards(name) {
		if systemRoot(folder) {
			return true
		}
	}
	return false
}

// publicLevel is what any user could learn of a path below a root.
func publicLevel(name string, info fs.FileInfo, root string) level {
	for folder := range upwards(path.Dir(name)) {
		if !Within(folder, root) {
			break
		}
		if above, err := os.Lstat(folder); err != nil || above.Mode()&0o005 != 0o005 {
			return nothing
		}
	}
	if info == nil || info.Mode()&0o004 != 0 {
		return content
	}
	return attributes
}

func readableByOthers(info fs.FileInfo) bool { return info.Mode()&0o044 != 0 }

// shareable doesn't go by the mode of a root itself, which mktemp makes private, unless that is the home.
func (p *policy) shareable(name string, info fs.FileInfo) bool {
	return readableByOthers(info) || slices.Contains(p.roots, name) && name != p.home
}

// learnable files lie under a root, are not hidden, and are readable by others than their owner.
func (p *policy) learnable(name string, info fs.FileInfo) bool {
	return info != nil && !p.confined && p.shareable(name, info) && !virtual(name) && !p.hide.covers(name) &&
		slices.ContainsFunc(p.roots, func(root string) bool { return reachable(name, root) })
}

// reachable reports whether a path lies under a root, with no hidden or closed folder on the way.
func reachable(name, root string) bool {
	if !Within(name, root) || hidden(name, root) {
		return false
	}
	for folder := range upwards(path.Dir(name)) {
		if folder == root || !Within(folder, root) {
			break
		}
		if above, err := os.Lstat(folder); err != nil || above.Mode()&0o011 == 0 {
			return false
		}
	}
	return true
}

// counts reports whether an attempt on the submitter would have found a file that a donor didn't.
func (p *policy) counts(name string, r ruling) bool {
	if p.confined {
		// There it runs in a sandbox, which shows it only the system's folders.
		return !r.scratch && (r.level != nothing || systemPath(name) || Within(name, "/etc"))
	}
	return !r.scratch
}

// learn adds what the command opened or looked at on the submitter. It returns the paths that are new.
func (p *policy) learn(name string, opened bool, g *grant) (added []string) {
	r := follow("/", name)
	if r.info == nil {
		// The folders on the way to a missing file still have to be there.
		r = route{steps: r.steps}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, step := range append(r.steps, r.target) {
		want := attributes
		if step == r.target && opened {
			want = content
		}
		if step == "" || !slices.ContainsFunc(p.roots, func(root string) bool { return Within(step, root) }) || p.learnt[step] >= want {
			continue
		}
		if info, _ := os.Lstat(step); p.learnable(step, info) && p.ruleLocked(step, info, g).level < want {
			p.learnt[step], added = want, append(added, step)
		}
	}
	return added
}

// display writes a path as the user would.
func (p *policy) display(name string) string {
	if name == p.dir {
		return "."
	}
	return fmt.Sprintf("%.400s", gridlet.Printable(strings.TrimPrefix(name, p.dir+"/")))
}

// obstacle says why no attempt can run on a donor, or is empty.
func (p *policy) obstacle() string {
	if p.confined {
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
