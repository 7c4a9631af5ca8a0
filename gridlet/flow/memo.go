package flow

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"zing/gridlet/outputs"
)

// Shelf holds a step's earlier outputs while it runs again.
type Shelf = outputs.Shelf

// Shelf is the same for every run of a step.
func (f Folder) Shelf(step string) Shelf { return Shelf{Dir: string(f), Key: step} }

// Stamps holds files by name.
type Stamps map[string]outputs.Version

// Names lists the files in order.
func (s Stamps) Names() []string { return slices.Sorted(maps.Keys(s)) }

// Stamp looks at those of the files that exist. It reads only those that none of known has as they are.
func (f Folder) Stamp(names []string, known ...Stamps) Stamps {
	stamps := Stamps{}
	for _, name := range names {
		if _, done := stamps[name]; done {
			continue
		}
		var earlier []outputs.Version
		for _, files := range known {
			earlier = append(earlier, files[name])
		}
		if version := outputs.VersionOf(f.path(name), earlier...); version.Exists() {
			stamps[name] = version
		}
	}
	return stamps
}

// Memo is a step's last run.
type Memo struct {
	// Command sums up all that the step was asked to do. It is empty if the run can't stand for another.
	Command string
	Seconds float64
	// Read are the files that it was given and left alone, as they were before it.
	// Wrote are those that it made or changed, as they were after it.
	Read, Wrote Stamps
	// Found are further files that it proved to read, such as a scene's textures.
	Found Stamps
	// Maybe are files that it or someone beside it wrote.
	Maybe Stamps `cbor:",omitempty"`
	// Looked and Listed are as in Effects.
	Looked outputs.Seen `cbor:",omitempty"`
	Listed Listings     `cbor:",omitempty"`
	// Variables sums up those that the scripts among its files name.
	Variables string `cbor:",omitempty"`
	// Consumed means that it removed or replaced an input, so its outputs can't be made again.
	Consumed bool `cbor:",omitempty"`
	// Made are those of Wrote that only this step has ever written.
	Made []string
	// Links holds the targets of those that are links, whose stamps are of the files that they lead to.
	Links map[string]string `cbor:",omitempty"`
	// Sweep is set for a step with values.
	Sweep *Sweep `cbor:",omitempty"`
}

// Rerun is the circumstances in which a step would run again.
type Rerun struct {
	In   Folder
	Step Step
	Env  []string
	// Others tells the outputs of other steps, which count only if it was given them or read them.
	Others func(name string) bool
}

// surroundingsHold checks what all of a step's tasks share: the variables, and the names in folders but for some.
func (m Memo) surroundingsHold(r Rerun, except []string) bool {
	scripts, excepted := m.scripts(r.In), map[string]bool{}
	for _, name := range except {
		excepted[name] = true
	}
	return (m.Variables == "" || m.Variables == sumWithVariables(nil, scripts, r.Env)) &&
		m.listingsHold(r.In, r.In.code(r.Step)+scripts, func(name string) bool { return excepted[name] || r.Others(name) })
}

// Holds reports whether running the step again, with the given inputs, would be a repeat.
func (m Memo) Holds(r Rerun, command string, inputs Stamps) bool {
	in := r.In
	for name, was := range m.Looked {
		if (isLink(was) || !r.Others(name) && !r.Others(name+"/")) && !in.isAsLooked(name, was) {
			return false
		}
	}
	m.Maybe = maps.Clone(m.Maybe)
	maps.DeleteFunc(m.Maybe, func(name string, _ outputs.Version) bool { return r.Others(name) })
	read := maps.Clone(inputs)
	maps.DeleteFunc(read, func(name string, _ outputs.Version) bool { _, wrote := m.Wrote[name]; return wrote })
	m = m.upgraded(in, read)
	return m.Command == command && maps.EqualFunc(m.Read, read, outputs.Version.Same) &&
		in.has(m.Wrote) && in.has(m.Found) && in.has(m.Maybe) && m.surroundingsHold(r, nil)
}

// upgraded completes a memo of Zing 0.1, which stamped no programs, and knew large files by size and date alone.
// What has not changed since the step's outputs were put in place is taken to be as the step had it.
func (m Memo) upgraded(in Folder, inputs Stamps) Memo {
	isOld := func(v outputs.Version) bool { return v.Mode == 0 && v.Modified != 0 }
	if !slices.ContainsFunc(slices.Collect(maps.Values(m.Wrote)), isOld) {
		return m
	}
	wrote, ended := in.Stamp(m.Wrote.Names()), int64(0)
	for _, v := range wrote {
		ended = max(ended, v.Changed)
	}
	complete := func(old, now Stamps) Stamps {
		files := Stamps{}
		maps.Copy(files, old)
		for name, v := range now {
			was, known := old[name]
			if v.Changed <= ended && (!known && filepath.IsAbs(name) || isOld(was) && was.Sum == nil && was.Size == v.Size && was.Modified == v.Modified) {
				files[name] = v
			}
		}
		return files
	}
	m.Read, m.Wrote, m.Found = complete(m.Read, inputs), complete(m.Wrote, wrote), complete(m.Found, in.Stamp(m.Found.Names()))
	return m
}

func (f Folder) has(files Stamps) bool {
	return maps.EqualFunc(files, f.Stamp(files.Names(), files), outputs.Version.Same)
}

// Remember notes the files of a run that has just ended. Inputs are as they were before it.
func (f Folder) Remember(inputs Stamps, found, wrote []string) Memo {
	m := Memo{Read: maps.Clone(inputs), Wrote: f.Stamp(f.Names(wrote)), Found: f.Stamp(f.Names(found), inputs), Links: map[string]string{}}
	maps.DeleteFunc(m.Read, func(name string, _ outputs.Version) bool {
		_, wrote := m.Wrote[name]
		return wrote || f.stat(name) == nil
	})
	for name := range inputs {
		_, replaced := m.Wrote[name]
		m.Consumed = m.Consumed || replaced || f.stat(name) == nil
	}
	for _, name := range m.Wrote.Names() {
		if _, wasInput := inputs[name]; !wasInput {
			m.Made = append(m.Made, name)
			if target, err := os.Readlink(f.path(name)); err == nil {
				m.Links[name] = target
			}
		}
	}
	return m
}

// Observed adds what a Trace saw, whose Wrote and Read were given to Remember.
func (m *Memo) Observed(in Folder, e Effects, env []string) {
	m.Maybe, m.Looked, m.Listed, m.Variables = in.Stamp(e.Maybe), e.Looked, e.Listed, sumWithVariables(nil, m.scripts(in), env)
	maps.DeleteFunc(m.Looked, func(name string, stamp outputs.Stamp) bool {
		return !isLink(stamp) && slices.ContainsFunc([]Stamps{m.Read, m.Wrote, m.Found, m.Maybe}, func(known Stamps) bool { return known[name].Exists() || known[name+"/"].Exists() })
	})
	m.Made = slices.DeleteFunc(m.Made, func(name string) bool { _, existed := slices.BinarySearch(e.Existed, name); return existed })
}

// Stale lists what the step made and nobody has changed since, less what it now gets from other steps.
// It lists nothing that may be the only trace of an input.
func (m Memo) Stale(in Folder, given Stamps) (names []string) {
	if m.Consumed {
		return nil
	}
	now := in.Stamp(m.Made, m.Wrote)
	for _, name := range m.Made {
		_, isGiven := given[name]
		target, err := os.Readlink(in.path(name))
		if stamp, exists := now[name]; !isGiven && (exists && stamp.Same(m.Wrote[name]) || err == nil && target == m.Links[name]) {
			names = append(names, name)
		}
	}
	return names
}
