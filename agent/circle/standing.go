package circle

import (
	"cmp"
	"slices"
)

type verdict int

const (
	undecided verdict = iota
	stands
	void
)

// claim is an admission or a removal, with the records that void it if they stand.
type claim struct {
	*entry
	against []*entry
}

// standing returns the founding, and the admissions and removals that count.
//
// A record counts if its author's seat does and nothing that counts is against it. When
// members remove each other unawares that decides nothing, and the senior one prevails.
func (r *roster) standing() []*entry {
	verdicts := map[Hash]verdict{r.founding.hash: stands}
	standing := []*entry{r.founding}
	for open := r.claims(); ; {
		before := len(open)
		open = slices.DeleteFunc(open, func(c claim) bool {
			if verdicts[c.hash] == undecided {
				verdicts[c.hash] = c.judge(verdicts)
			}
			if verdicts[c.hash] == stands {
				standing = append(standing, c.entry)
			}
			return verdicts[c.hash] != undecided
		})
		if len(open) < before {
			continue
		}
		senior := slices.IndexFunc(open, func(c claim) bool { return c.Removal != nil && verdicts[c.Seat] == stands })
		if senior < 0 {
			return standing
		}
		verdicts[open[senior].hash] = stands
		for _, rival := range open[senior].against {
			verdicts[rival.hash] = void
		}
	}
}

func (c claim) judge(verdicts map[Hash]verdict) verdict {
	result := verdicts[c.Seat]
	for _, rival := range c.against {
		if result == void || verdicts[rival.hash] == stands {
			return void
		}
		if verdicts[rival.hash] == undecided {
			result = undecided
		}
	}
	return result
}

// claims lists admissions and removals, those of senior members first.
func (r *roster) claims() []claim {
	open := r.founding.Founding.Open
	var claims []claim
	removals := map[Hash][]*entry{}
	uses := map[Hash][]*entry{}
	for _, e := range r.entries {
		switch {
		case e.Admission != nil:
			claims = append(claims, claim{entry: e})
			if !open {
				uses[e.Admission.Token] = append(uses[e.Admission.Token], e)
			}
		case e.Removal != nil && r.mayRemove(e.Author):
			claims = append(claims, claim{entry: e})
			removals[e.Removal.Seat] = append(removals[e.Removal.Seat], e)
		case e.Removal != nil:
			claims = append(claims, claim{entry: e})
		}
	}
	for i := range claims {
		c := &claims[i]
		for _, rival := range removals[c.Seat] {
			if rival != c.entry && !slices.Contains(rival.Removal.Keep, c.hash) {
				c.against = append(c.against, rival)
			}
		}
		if c.Admission != nil {
			// Members that can't reach each other may honour the same invite. Its first use counts.
			for _, rival := range uses[c.Admission.Token] {
				if byAge(rival, c.entry) < 0 {
					c.against = append(c.against, rival)
				}
			}
		}
	}
	slices.SortFunc(claims, func(a, b claim) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), byAge(r.entries[a.Seat], r.entries[b.Seat]), byAge(a.entry, b.entry))
	})
	return claims
}

func byAge(a, b *entry) int { return cmp.Or(cmp.Compare(a.Time, b.Time), a.hash.compare(b.hash)) }
