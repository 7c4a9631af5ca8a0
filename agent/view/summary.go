package view

import (
	"maps"
	"slices"
	"strings"

	"zing/gridlet/outputs"
)

// Summary says what may travel and what did.
type Summary struct {
	// Software lists installations beyond the system's. Of Listed folders, only the names in them travel.
	Software, Named, Learnt, Listed, Variables []string
	// Sent are Named and Learnt files whose content donors asked for.
	Sent []string
	// Files counts those of all tiers, and Bytes is what that took, compressed.
	Files int
	Bytes int64
}

// Summary describes the view so far. Each list is cut short past 200.
func (v *View) Summary() (s Summary) {
	show := func(paths []string) []string {
		paths = shortList(paths)
		for i := range paths {
			paths[i] = v.policy.display(paths[i])
		}
		return paths
	}
	missing := func(name string) bool { return !outputs.Lstat(name).Exists() }
	p := v.policy
	p.mu.RLock()
	s.Software = show(slices.DeleteFunc(slices.Collect(maps.Keys(p.installs)), missing))
	s.Named = slices.DeleteFunc(slices.Collect(maps.Keys(p.job.trees)), missing)
	add := func(list *[]string, name string) {
		if stamp := outputs.Lstat(name); stamp.Mode.IsDir() && !p.job.trees[name] {
			s.Listed = append(s.Listed, name)
		} else if stamp.Exists() {
			*list = append(*list, name)
		}
	}
	for name := range p.job.files {
		add(&s.Named, name)
	}
	for name, known := range p.learnt {
		if known == content {
			add(&s.Learnt, name)
		}
	}
	s.Named, s.Learnt, s.Listed = show(s.Named), show(s.Learnt), show(s.Listed)
	p.mu.RUnlock()
	env, _ := p.env.current()
	for _, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		s.Variables = append(s.Variables, name)
	}
	slices.Sort(s.Variables)
	v.served.mu.Lock()
	defer v.served.mu.Unlock()
	for name, tier := range v.served.sent {
		if tier != Software {
			s.Sent = append(s.Sent, name)
		}
	}
	for _, count := range v.served.files {
		s.Files += count
	}
	s.Sent, s.Bytes = show(s.Sent), v.served.bytes
	return s
}

// shortList sorts in place.
func shortList(paths []string) []string {
	slices.Sort(paths)
	paths = slices.Compact(paths)
	return paths[:min(len(paths), maxListed)]
}

// IsEmpty reports whether nothing has travelled or been learnt.
func (s Summary) IsEmpty() bool { return s.Files == 0 && len(s.Learnt) == 0 }

// Plus is the summary of two views.
func (s Summary) Plus(other Summary) Summary {
	both := func(a, b []string) []string { return shortList(slices.Concat(a, b)) }
	return Summary{
		Software: both(s.Software, other.Software), Named: both(s.Named, other.Named), Learnt: both(s.Learnt, other.Learnt),
		Listed: both(s.Listed, other.Listed), Variables: both(s.Variables, other.Variables), Sent: both(s.Sent, other.Sent),
		Files: s.Files + other.Files, Bytes: s.Bytes + other.Bytes,
	}
}
