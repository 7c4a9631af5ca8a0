package view

import "path"

// ahead describes the stable files that the last run used, or else those that the program links.
func (v *View) ahead(whole bool) []Fact {
	uses := v.memory.uses()
	if len(uses) == 0 {
		uses = v.guess(v.config.Program, whole)
	}
	return v.describe(uses)
}

func (v *View) describe(uses []Use) (facts []Fact) {
	for _, use := range uses {
		if !canonical(use.Path) {
			continue
		}
		fact := Fact{Path: use.Path, Entry: v.lookUp(use.Path, nil)}
		if !fact.Entry.Stable {
			continue
		}
		if use.Listed {
			if reply := v.list(use.Path, 0, nil); reply.Stable {
				fact.Listing, fact.Names = reply.Version, reply.Names
			}
		}
		if len(use.Chunks) > 0 {
			fact.Sums = v.sumsOf(use, fact.Entry)
		}
		facts = append(facts, fact)
	}
	return facts
}

func (v *View) sumsOf(use Use, entry Entry) map[int]Sum {
	file, _, _, _ := v.open(use.Path, entry.Version, nil)
	if file == nil {
		return nil
	}
	defer file.Close()
	sums := map[int]Sum{}
	for _, index := range use.Chunks {
		if index >= 0 && index < entry.Chunks() {
			if sum, err := v.library.sum(file, entry.Version, index); err == nil {
				sums[index] = sum
			}
		}
	}
	return sums
}

// guess lists a program and its libraries, with their first chunks or all.
func (v *View) guess(name string, whole bool) (uses []Use) {
	program := follow("/", name).target
	seen := pathSet{}
	files := append([]string{name, "/etc/ld.so.cache"}, linked(program, v.policy.dir, v.policy.env.get("LD_LIBRARY_PATH"), true)...)
	for _, name := range files {
		r := follow("/", name)
		for _, step := range r.steps {
			if !seen[step] {
				seen[step], uses = true, append(uses, Use{Path: step})
			}
		}
		if r.info == nil || seen[r.target] || path.Dir(r.target) == v.policy.dir {
			continue
		}
		use := Use{Path: r.target, Chunks: []int{0}}
		for i := 1; whole && i < (Entry{Size: r.info.Size()}).Chunks(); i++ {
			use.Chunks = append(use.Chunks, i)
		}
		seen[r.target], uses = true, append(uses, use)
	}
	return uses
}
