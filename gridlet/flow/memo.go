package flow

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"zing/gridlet"
)

// hashedSize is the largest file that is known by its content. A larger one is known by its size and time.
const hashedSize = 64 << 20

// Stamp is a file as it was at one time.
type Stamp struct {
	Size, Modified int64
	Sum            []byte
}

// Stamps holds files by name.
type Stamps map[string]Stamp

// Names lists the files in order.
func (s Stamps) Names() []string { return slices.Sorted(maps.Keys(s)) }

// Stamp looks at those of the files that exist. It reads only those that none of known has as they are.
func (f Folder) Stamp(names []string, known ...Stamps) Stamps {
	stamps := Stamps{}
	for _, name := range names {
		info := f.stat(name)
		if _, done := stamps[name]; done || info == nil {
			continue
		}
		if !info.Mode().IsRegular() {
			stamps[name] = Stamp{}
			continue
		}
		stamp := Stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}
		for _, earlier := range known {
			if old := earlier[name]; old.Size == stamp.Size && old.Modified == stamp.Modified {
				stamp.Sum = old.Sum
			}
		}
		if stamp.Sum == nil && stamp.Size <= hashedSize {
			hash := sha256.New()
			if gridlet.CopyFile(hash, f.path(name)) == nil {
				stamp.Sum = hash.Sum(nil)
			}
		}
		stamps[name] = stamp
	}
	return stamps
}

func (s Stamp) same(t Stamp) bool {
	return s.Size == t.Size && (s.Modified == t.Modified || s.Sum != nil && bytes.Equal(s.Sum, t.Sum))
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
	// Made are those of Wrote that only this step has ever written.
	Made []string
}

// Command sums up a step's words for its Memo.
func Command(step Step, expanded []string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", expanded, step.Outputs)))
}

// Holds reports whether running the step again, with the given inputs, would be a repeat.
func (m Memo) Holds(in Folder, command string, inputs Stamps) bool {
	read := maps.Clone(inputs)
	maps.DeleteFunc(read, func(name string, _ Stamp) bool { _, wrote := m.Wrote[name]; return wrote })
	return m.Command == command && maps.EqualFunc(m.Read, read, Stamp.same) &&
		in.has(m.Wrote) && in.has(m.Found)
}

func (f Folder) has(files Stamps) bool {
	return maps.EqualFunc(files, f.Stamp(files.Names(), files), Stamp.same)
}

// Remember notes the files of a run that has just ended. Inputs are as they were before it.
func (f Folder) Remember(inputs Stamps, found, wrote []string) Memo {
	m := Memo{Read: maps.Clone(inputs), Wrote: f.Stamp(f.Names(wrote)), Found: f.Stamp(f.Names(found), inputs)}
	maps.DeleteFunc(m.Read, func(name string, _ Stamp) bool { _, wrote := m.Wrote[name]; return wrote || f.stat(name) == nil })
	for _, name := range m.Wrote.Names() {
		if _, wasInput := inputs[name]; !wasInput {
			m.Made = append(m.Made, name)
		}
	}
	return m
}

// Stale lists what the step made and nobody has changed since, less what it now gets from other steps.
func (m Memo) Stale(in Folder, given Stamps) (names []string) {
	now := in.Stamp(m.Made, m.Wrote)
	for _, name := range m.Made {
		_, isGiven := given[name]
		if stamp, exists := now[name]; exists && !isGiven && stamp.same(m.Wrote[name]) {
			names = append(names, name)
		}
	}
	return names
}
