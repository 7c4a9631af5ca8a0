package each

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

// mostFootprinted bounds the paths that are noted for all of a sweep's tasks together. Tasks past it always run again.
const mostFootprinted = 200_000

// unwatchedFolders hold the system's own files.
var unwatchedFolders = []string{"/usr", "/lib", "/lib64", "/bin", "/sbin", "/etc", "/proc", "/sys", "/dev", "/run", "/var/cache"}

// Watched spells a path that a step in a folder has used. It is empty if that is the system's or a cache's, and so no cause for a rerun.
func Watched(dir, path string) string {
	inside := func(folder string) bool { return strings.HasPrefix(path, folder+"/") }
	if !strings.Contains(path, "/../") { // Past a link, cleaning would name another file.
		path = filepath.Clean(path)
	}
	if isByteCode(path) || !inside(dir) && (slices.ContainsFunc(unwatchedFolders, inside) || strings.Contains(path, "/.cache/")) {
		return ""
	}
	return path
}

// Footprint is the files on which one task of a flow's sweep depends.
type Footprint struct {
	// Line is its command.
	Line string
	// Files holds each path that it looked at or wrote, as the task left it. Wrote are those that it changed.
	Files outputs.Seen
	Wrote []string
	// Repeatable means that it succeeded, and changed nothing that it had read.
	Repeatable bool
}

// recorder takes the paths that a task uses, wherever it runs.
type recorder struct {
	folder folder

	mutex  sync.Mutex
	before outputs.Seen
	uses   map[string]gridlet.Use
	// heard means that the task was watched.
	heard bool
}

func (b *Bag) newRecorder() *recorder {
	if !b.spec.Noting || b.spec.Once {
		return nil
	}
	return &recorder{folder: b.folder, before: outputs.Seen{}, uses: map[string]gridlet.Use{}}
}

func (r *recorder) note(path string, use gridlet.Use) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.heard = true
	if path = Watched(string(r.folder), path); path == "" {
		return
	}
	was, known := r.before[path]
	if !known && len(r.before) > mostFootprinted {
		return
	} else if !known {
		was = outputs.Stat(path)
	}
	if !was.Exists() {
		use &^= gridlet.Reads
	}
	r.before[path] = was
	r.uses[path] |= use
}

// end is nil for a task that was not watched.
func (r *recorder) end() *Footprint {
	if r == nil {
		return nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !r.heard {
		return nil
	}
	f := &Footprint{Files: outputs.Seen{}, Repeatable: true}
	for path, was := range r.before {
		now := outputs.Stat(path)
		switch f.Files[path] = now; {
		case now == was || now.Mode.IsDir() && was.Mode.IsDir():
		case r.uses[path]&gridlet.Writes != 0:
			f.Wrote, f.Repeatable = append(f.Wrote, path), f.Repeatable && r.uses[path]&gridlet.Reads == 0 && (now.Exists() || !was.Exists())
		case !now.Mode.IsDir() || was.Exists(): // Any task may make the folder for all their outputs.
			f.Repeatable = false
		}
	}
	return f
}

// footprintOf is that of a donor's result, once it is committed. It is nil unless the task ran in a view.
func (d *delivery) footprintOf(result gridlet.Result) *Footprint {
	r := d.newRecorder()
	if r == nil || result.Seen == nil {
		return nil
	}
	r.heard = true
	for path, was := range result.Seen {
		if was.Mode&fs.ModeSymlink == 0 && Watched(string(r.folder), path) != "" {
			r.before[path] = was
		}
		r.note(path, gridlet.Reads)
	}
	for _, change := range d.changes {
		if _, seen := result.Seen[change.Path]; !seen && !isByteCode(change.Path) {
			r.before[change.Path] = outputs.Stamp{}
		}
		r.uses[change.Path] |= gridlet.Writes
	}
	return r.end()
}

// footprints collects those of a sweep.
type footprints struct {
	// here holds, by index, those of the tasks that have ended in place and are not yet merged.
	here sync.Map
	all  []Footprint
	size int
	// unfinished holds the files of those that were stopped here.
	unfinished sync.Map
}

func (all *footprints) endHere(index int, f *Footprint, stopped bool) {
	if all.here.Store(index, f); stopped && f != nil {
		all.unfinished.Store(index, f.Wrote)
	} else {
		all.unfinished.Delete(index)
	}
}

// Unfinished lists the files that a step's tasks had begun to write here when they were stopped.
func (b *Bag) Unfinished() (paths []string) {
	for _, wrote := range b.footprints.unfinished.Range {
		paths = append(paths, wrote.([]string)...)
	}
	return paths
}

func (d *delivery) keepFootprint(index int, succeeded bool) {
	f := d.footprintOf(d.result)
	if here, found := d.footprints.here.LoadAndDelete(index); found && d.result.InPlace {
		f = here.(*Footprint)
	}
	if all := &d.footprints; f != nil && all.size+len(f.Files) <= mostFootprinted {
		f.Line, f.Repeatable = d.tasks.line(d.attempt.task.row), f.Repeatable && succeeded
		all.all, all.size = append(all.all, *f), all.size+len(f.Files)
	}
}

// Footprints lists those that are known of a step's finished tasks.
func (b *Bag) Footprints() []Footprint { return b.footprints.all }

// Omit leaves out the task with this number.
func (s *Spec) Omit(number int) {
	s.Skip = append(s.Skip, make([]byte, max(0, number/8+1-len(s.Skip)))...)
	s.Skip[number/8] |= 1 << (number % 8)
}

// needsPrivileges reports whether a task names a set-user-ID program, which would gain nothing if it were watched.
func (b *Bag) needsPrivileges(t *task) bool {
	s := newSelection(b.folder, 0, b.common.selection)
	b.addNamed(s, t)
	return slices.ContainsFunc(s.programs, func(path string) bool { return outputs.Stat(path).Mode&(fs.ModeSetuid|fs.ModeSetgid) != 0 })
}
