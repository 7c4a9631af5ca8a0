package view

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"zing/agent/wire"
	"zing/gridlet"
)

const (
	// SmallFile is the size up to which asking for a sum costs more than it can save.
	SmallFile = 32 << 10
	// mostBriefed bounds the paths in one brief.
	mostBriefed = 24
)

// ending is a name that an attempt made of one of its values, as a.d is of the first value a.c.
type ending struct {
	value int
	text  string
}

// precedent is what the last attempt that counted has looked up, and so what the next is likely to.
type precedent struct {
	mu      sync.Mutex
	endings []ending
	// shared are the versions of the other paths, which donors keep.
	shared map[string]uint64
	// temporary are the missing names in a folder for temporary files that the attempt before it didn't look up.
	temporary []string
	// guessedWrong is set once a name like those has proved to exist.
	guessedWrong bool
	// briefed holds the versions whose content a brief has had.
	briefed map[uint64]bool
}

func stem(value string) string { return strings.TrimSuffix(value, path.Ext(value)) }

func (p *precedent) set(seen map[string]uint64, g *grant, temp string) {
	var endings []ending
	shared := maps.Clone(seen)
	for name := range seen {
		for i, value := range g.values[:min(len(g.values), mostBriefed)] {
			if text, found := strings.CutPrefix(name, stem(value)); found && strings.HasPrefix(text, ".") && !strings.Contains(text, "/") {
				endings = append(endings, ending{i, text})
				delete(shared, name)
				break
			}
		}
		if g.trees[name] {
			delete(shared, name)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.temporary = nil
	for name, version := range shared {
		if _, before := p.shared[name]; version == 0 && !before && p.shared != nil && path.Dir(name) == temp && len(p.temporary) < mostBriefed && !p.guessedWrong {
			p.temporary = append(p.temporary, name)
		}
	}
	p.endings, p.shared = endings, shared
}

// MayBeTemporary reports whether a path could come from the same template of mkstemp as one of some others.
func MayBeTemporary(name string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool {
		return len(name) == len(other) && path.Dir(name) == path.Dir(other) && path.Ext(name) == path.Ext(other)
	})
}

func (p *precedent) temporaryNames() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.temporary
}

func (p *precedent) sharedVersions() map[string]uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.shared
}

func (p *precedent) stopGuessing() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.temporary, p.guessedWrong = nil, true
}

// predict lists the paths that are likely to be an attempt's own.
func (p *precedent) predict(g *grant) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	names := slices.Clone(g.inputs)
	for _, e := range p.endings {
		if e.value < len(g.values) {
			if name := stem(g.values[e.value]) + e.text; !slices.Contains(names, name) && len(names) < mostBriefed {
				names = append(names, name)
			}
		}
	}
	return names[:min(len(names), mostBriefed)]
}

func (p *precedent) firstBrief(version uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.briefed == nil || len(p.briefed) >= maxStable {
		p.briefed = map[uint64]bool{}
	}
	first := !p.briefed[version]
	p.briefed[version] = true
	return first
}

// Brief puts in a ticket the answers that its donor is likely to want, each of which saves a round trip.
// They are those that it would get by asking.
func (v *View) Brief(ticket *gridlet.Ticket, donor string) {
	g := v.grants.find(ticket.Grant)
	if g == nil || v.policy.confined {
		return
	}
	var facts []Fact
	for _, name := range v.precedent.predict(g) {
		if !canonical(name) {
			continue
		}
		fact := Fact{Path: name, Entry: v.server.lookUp(name, g)}
		if e := fact.Entry; e.Stable {
			continue
		} else if e.Size > 0 && e.Size <= SmallFile && slices.Contains(g.inputs, name) && v.precedent.firstBrief(e.Version) {
			fact.Data = v.server.read(Request{Op: OpRead, Path: name, Version: e.Version}, g, donor, nil).Data
		}
		facts = append(facts, fact)
	}
	for _, name := range g.outdated {
		// Another call's folder may be private to this one, whose donor must not learn the name.
		if info, _ := os.Lstat(name); info != nil && v.policy.rule(name, info, g).level != nothing {
			facts = append(facts, Fact{Path: name, Entry: v.server.lookUp(name, g)})
		}
	}
	if ticket.Temporary = v.precedent.temporaryNames(); len(facts) > 0 {
		ticket.Brief, _ = wire.Marshal(facts) // Without it, the donor asks.
	}
}

// Revalidate is Invalidate, unless all that the last attempt shares with the next is unchanged.
func (v *View) Revalidate() {
	shared := v.precedent.sharedVersions()
	holds := shared != nil
	for name, version := range shared {
		// A file that appears may be one that donors are told is missing.
		if info, _ := os.Lstat(name); versionOf(info) != version && (version != 0 || !v.Lessons.mayHaveWithheld(name)) {
			holds = false
			break
		}
	}
	if !holds {
		v.Invalidate()
	}
}
