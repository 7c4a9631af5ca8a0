// Package placement matches what a job asks of a machine against what machines say of themselves.
package placement

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"zing/descriptors/expression"
)

// Advert is what a machine says of itself to a member that asks it for slots.
type Advert struct {
	Name, OS, Arch string
	// Cores are the machine's, and Slots those that it works on.
	Cores, Slots int
	// Memory is the bytes that a job's pieces may use there.
	Memory int64
	// Speed is that of one core on a fixed loop, in billions of steps a second.
	Speed float64
	// Version is that of the job's app, if it is a described one.
	Version  string
	AlwaysOn bool
	Tags     []string
}

// Matcher judges adverts by a list of conditions. It is not safe for concurrent use.
type Matcher struct {
	clauses []clause
	// facts are the names that the clauses read, and scope holds their values for one advert.
	facts []fact
	scope expression.Scope
}

type clause struct {
	text  string
	holds func(expression.Scope) (bool, error)
}

type fact struct {
	name string
	of   func(*Advert) any
}

func facts() []fact {
	return []fact{
		{"name", func(a *Advert) any { return a.Name }},
		{"os", func(a *Advert) any { return a.OS }},
		{"arch", func(a *Advert) any { return a.Arch }},
		{"cores", func(a *Advert) any { return a.Cores }},
		{"slots", func(a *Advert) any { return a.Slots }},
		{"memory", func(a *Advert) any { return a.Memory }},
		{"speed", func(a *Advert) any { return a.Speed }},
		{"version", func(a *Advert) any { return a.Version }},
		{"major", func(a *Advert) any { return a.major() }},
		{"always_on", func(a *Advert) any { return a.AlwaysOn }},
		{"tags", func(a *Advert) any { return a.Tags }},
	}
}

func (a *Advert) major() int {
	first, _, _ := strings.Cut(a.Version, ".")
	major, _ := strconv.Atoi(first) // An unknown version counts as 0.
	return major
}

// New reads conditions, each of which may be several joined by "and".
func New(conditions []string) (*Matcher, error) {
	m := &Matcher{scope: expression.Scope{"kB": 1e3, "MB": 1e6, "GB": 1e9, "MiB": 1 << 20, "GiB": 1 << 30}}
	var names []string
	for _, condition := range conditions {
		for _, part := range expression.Expr(condition).Clauses() {
			holds, err := part.Condition()
			if err != nil {
				return nil, err
			}
			m.clauses, names = append(m.clauses, clause{string(part), holds}), append(names, part.Names()...)
		}
	}
	// A trial with every fact shows a misspelt name, or a clause that is no condition, before a peer is asked.
	m.facts = facts()
	m.read(&Advert{Cores: 1, Slots: 1, Memory: 1, Speed: 1, Version: "0.0.0", Tags: []string{""}})
	for _, name := range names {
		if _, err := expression.Expr(name).Value(m.scope); err != nil {
			return nil, fmt.Errorf(`%w; text needs quotes, as in "gpu" in tags`, err)
		}
	}
	for _, c := range m.clauses {
		if _, err := c.holds(m.scope); err != nil {
			return nil, err
		}
	}
	m.facts = slices.DeleteFunc(m.facts, func(f fact) bool { return !slices.Contains(names, f.name) })
	return m, nil
}

func (m *Matcher) read(advert *Advert) {
	for _, f := range m.facts {
		m.scope[f.name] = f.of(advert)
	}
}

// Unmet appends to list the clauses that an advert fails. One that can't be worked out for it fails.
func (m *Matcher) Unmet(list []string, advert *Advert) []string {
	m.read(advert)
	for _, c := range m.clauses {
		if holds, _ := c.holds(m.scope); !holds {
			list = append(list, c.text)
		}
	}
	return list
}

// Explain says how many machines each clause excluded, given each machine's unmet clauses.
func Explain(unmet [][]string) string {
	var order []string
	excluded := map[string]int{}
	for _, text := range slices.Concat(unmet...) {
		if excluded[text]++; excluded[text] == 1 {
			order = append(order, text)
		}
	}
	for i, text := range order {
		order[i] = fmt.Sprintf("`%s` excluded %d of %d", text, excluded[text], len(unmet))
	}
	return strings.Join(order, ", ")
}
