package circle

import (
	"cmp"
	"slices"
)

type verdict int

const (
	undecided verdict = iota
	valid
	void
)

// change is an admission or a removal, with the records that void it if they are valid.
type change struct {
	*entry
	against []*entry
}

// effective returns the founding, and the admissions and removals that count.
//
// A record counts if its author's grant does and no record that counts voids it. Members that
// remove each other concurrently form a cycle, which is broken in favour of the senior one.
func (r *roster) effective() []*entry {
	verdicts := map[Hash]verdict{r.founding.hash: valid}
	effective := []*entry{r.founding}
	for open := r.changes(); ; {
		before := len(open)
		open = slices.DeleteFunc(open, func(c change) bool {
			if verdicts[c.hash] == undecided {
				verdicts[c.hash] = c.evaluate(verdicts)
			}
			if verdicts[c.hash] == valid {
				effective = append(effective, c.entry)
			}
			return verdicts[c.hash] != undecided
		})
		if len(open) < before {
			continue
		}
		senior := slices.IndexFunc(open, func(c change) bool { return c.Removal != nil && verdicts[c.Grant] == valid })
		if senior < 0 {
			return effective
		}
		verdicts[open[senior].hash] = valid
		for _, other := range open[senior].against {
			verdicts[other.hash] = void
		}
	}
}

func (c change) evaluate(verdicts map[Hash]verdict) verdict {
	result := verdicts[c.Grant]
	for _, other := range c.against {
		if result == void || verdicts[other.hash] == valid {
			return void
		}
		if verdicts[other.hash] == undecided {
			result = undecided
		}
	}
	return result
}

// changes lists admissions and removals, those of senior members first.
func (r *roster) changes() []change {
	open := r.founding.Founding.Open
	var changes []change
	removals := map[Hash][]*entry{}
	uses := map[Hash][]*entry{}
	for _, e := range r.entries {
		switch {
		case e.Admission != nil:
			changes = append(changes, change{entry: e})
			if !open {
				uses[e.Admission.Token] = append(uses[e.Admission.Token], e)
			}
		case e.Removal != nil && r.mayRemove(e.Author):
			changes = append(changes, change{entry: e})
			removals[e.Removal.Grant] = append(removals[e.Removal.Grant], e)
		case e.Removal != nil:
			changes = append(changes, change{entry: e})
		}
	}
	for i := range changes {
		c := &changes[i]
		for _, other := range removals[c.Grant] {
			if other != c.entry && !slices.Contains(other.Removal.Keep, c.hash) {
				c.against = append(c.against, other)
			}
		}
		if c.Admission != nil {
			// Members that can't reach each other may honour the same invite. Its first use counts.
			for _, other := range uses[c.Admission.Token] {
				if byAge(other, c.entry) < 0 {
					c.against = append(c.against, other)
				}
			}
		}
	}
	slices.SortFunc(changes, func(a, b change) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), byAge(r.entries[a.Grant], r.entries[b.Grant]), byAge(a.entry, b.entry))
	})
	return changes
}

func byAge(a, b *entry) int { return cmp.Or(cmp.Compare(a.Time, b.Time), a.hash.compare(b.hash)) }
