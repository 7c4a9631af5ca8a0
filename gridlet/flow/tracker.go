package flow

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

// mostScanned bounds the files of a folder in which steps are observed.
const mostScanned = 200_000

// Tracker finds what steps read and write when they run in the folder itself, where nothing lists it.
// It is safe for concurrent use.
type Tracker struct {
	In      Folder
	Writers *Writers

	mu      sync.Mutex
	running []*Trace
}

// Trace follows one run of a step.
type Trace struct {
	tracker *Tracker
	step    int
	// named holds the paths that its command refers to, and stems their names without extensions.
	named, stems map[string]bool
	// marker is a file whose date shows, after a restart, when the step first ran here.
	marker  string
	resumed outputs.Stamp
	// overlapping are the other steps that ran at the same time.
	overlapping []*Trace

	once     sync.Once
	before   map[string]outputs.Stamp
	complete bool
	reads    *readWatcher
	usage    *usage
}

// Effects is what a Trace saw.
type Effects struct {
	// Wrote are the files and folders that the step made or changed. Existed are all that changed and were there before.
	Wrote, Existed []string
	// Maybe were written by it, by a step beside it or by the user.
	Maybe []string
	Read  []string
	// Looked are further paths that it depends on, with the zero Stamp for one that was missing.
	Looked outputs.Seen
	Listed Listings
	// Appended means that it was seen to append to a file in the folder.
	Appended bool
	// Uncertain means that what its outputs were made from isn't known, so the run can't stand for another.
	Uncertain bool
}

// Begin is called for every step that runs, wherever it does. stateDir lasts across restarts. End must follow.
func (t *Tracker) Begin(step int, named []string, stateDir string) *Trace {
	trace := &Trace{tracker: t, step: step, named: map[string]bool{}, stems: map[string]bool{}, marker: filepath.Join(stateDir, "ran-here")}
	trace.resumed, trace.usage = outputs.Stat(trace.marker), newUsage(t.In)
	for _, name := range t.In.Names(named) {
		name = strings.TrimSuffix(name, "/")
		trace.named[name], trace.stems[stem(name)] = true, true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, other := range t.running {
		trace.overlapping, other.overlapping = append(trace.overlapping, other), append(other.overlapping, trace)
	}
	t.running = append(t.running, trace)
	return trace
}

// stem is a path up to the first dot of its last part, or to its number if it is one of a series.
func stem(name string) string {
	dir, base := filepath.Split(numbered.Compiled().ReplaceAllString(name, "."))
	base, _, _ = strings.Cut(base, ".")
	return dir + base
}

// Watch is called before anything of the step runs in the folder. Only the first call does anything.
func (t *Trace) Watch() {
	t.once.Do(func() {
		if !t.resumed.Exists() && os.MkdirAll(filepath.Dir(t.marker), 0o700) == nil {
			_ = os.WriteFile(t.marker, nil, 0o600) // Without it, a step that is resumed passes on fewer files.
		}
		t.before, t.complete = t.scan()
		var newest outputs.Stamp
		folders := []string{"."}
		for name, stamp := range t.before {
			if stamp.Mode.IsDir() {
				folders = append(folders, name)
			} else if stamp.Changed > newest.Changed {
				newest = stamp
			}
		}
		newest.Settle()
		t.reads = watchReads(t.tracker.In, folders)
	})
}

// Observe is the gridlet.Observer of what runs in the folder.
func (t *Trace) Observe(path string, use gridlet.Use) { t.usage.note(path, use) }

// scan stamps the named paths and all of the folder, but for hidden folders and caches.
func (t *Trace) scan() (files map[string]outputs.Stamp, complete bool) {
	in := t.tracker.In
	files, complete = map[string]outputs.Stamp{}, true
	for _, top := range append(slices.Collect(maps.Keys(t.named)), ".") {
		if stamp := outputs.Stat(in.path(top)); !stamp.Mode.IsDir() {
			if stamp.Exists() {
				files[top] = stamp
			}
			continue
		}
		root := in.path(top) + string(filepath.Separator) // This follows a link.
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			name := in.Name(filepath.Clean(path))
			switch base := filepath.Base(path); {
			case err != nil || name == "." || !entry.IsDir() && strings.HasPrefix(base, ".zing-"):
				return nil // What can't be listed here can't be by the step either.
			case len(files) >= mostScanned:
				complete = false
				return fs.SkipAll
			case entry.IsDir() && (files[name].Exists() || path != root && (base[0] == '.' || base == "__pycache__" || strings.HasPrefix(base, "zing-kept-"))):
				return fs.SkipDir
			}
			if stamp := outputs.Stat(path); stamp.Exists() && (entry.IsDir() || !stamp.Mode.IsDir()) {
				files[name] = stamp
			}
			return nil
		})
	}
	return files, complete
}

// closeness says how nearly the step's command names a file: 2 is exactly, 1 by its stem or its folder.
func (t *Trace) closeness(name string) int {
	if t.named[name] {
		return 2
	}
	if t.stems[stem(name)] || t.stems[strings.TrimRight(stem(name), "0123456789")] {
		return 1
	}
	for dir := filepath.Dir(name); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if t.named[dir] {
			return 1
		}
	}
	return 0
}

// End reports nothing for a step of which nothing ran in the folder.
func (t *Trace) End() (e Effects) {
	if t.resumed.Exists() {
		t.Watch()
	}
	var read map[string]bool
	var after map[string]outputs.Stamp
	if t.before != nil {
		var complete bool
		read = t.reads.close()
		after, complete = t.scan()
		e.Uncertain = !complete || !t.complete || t.resumed.Exists() || len(t.usage.first) >= mostScanned
	}
	if t.usage.heard {
		e.Read, e.Looked = t.usage.inputs()
		e.Listed, e.Appended = t.usage.listed, t.usage.appended()
	}
	written := t.usage.written(after)
	t.tracker.mu.Lock()
	t.tracker.running = slices.DeleteFunc(t.tracker.running, func(other *Trace) bool { return other == t })
	others := t.overlapping
	t.tracker.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(after)) {
		was, now := t.before[name], after[name]
		changed := was != now && (!was.Mode.IsDir() || !now.Mode.IsDir())
		wasRead := was.Exists() && !was.Mode.IsDir() && (read == nil || read[name])
		earlier := t.resumed.Exists() && now.Changed >= t.resumed.Modified && !now.Mode.IsDir()
		if !changed && !wasRead && !earlier {
			continue
		}
		mine, theirs := t.closeness(name), -1
		for _, other := range others {
			theirs = max(theirs, other.closeness(name))
		}
		// Only what is surely its own may be set aside in a rerun. With no trace, names must tell.
		own := changed && (written(name) || !t.usage.heard && (mine == 2 || mine > max(theirs, 0)) && (t.complete || was.Exists()))
		if !own && (theirs > mine || theirs >= 0 && mine < 2 && len(t.tracker.Writers.Others(t.step, []string{name})) > 0) {
			continue
		}
		spelt := name
		if now.Mode.IsDir() {
			spelt += "/"
		}
		switch {
		case own:
			e.Wrote = append(e.Wrote, spelt)
		case !changed && !earlier && t.usage.heard:
			// A server, such as a container's, may have read it for the step.
			if _, traced := t.usage.first[name]; !traced {
				e.Looked[name] = was
			}
		case !changed && !earlier:
			e.Read = append(e.Read, name)
		case changed && t.usage.heard && mine == 0:
			e.Looked[name] = t.tracker.In.look(name)
		default:
			e.Maybe = append(e.Maybe, spelt)
		}
		if changed && was.Exists() {
			e.Existed = append(e.Existed, spelt)
		}
		// The user may have edited an input in mid-run.
		e.Uncertain = e.Uncertain || changed && wasRead
	}
	return e
}

// Add takes the paths that the step's tasks looked at, and the folders that they listed, in other runs or on donors.
func (e *Effects) Add(in Folder, looked outputs.Seen, listed []string) {
	if e.Looked == nil {
		e.Looked, e.Listed = outputs.Seen{}, Listings{}
	}
	for path, was := range looked {
		if name := in.watched(path); name != "" && was.Exists() {
			e.Looked[name] = in.look(name)
		} else if name != "" {
			e.Looked[name] = was
		}
	}
	for _, path := range listed {
		if name := in.watched(path); name != "" {
			e.Listed.add(in, name)
		}
	}
}
