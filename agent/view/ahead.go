package view

import (
	"os"
	"path"
)

// expected lists the stable files that the last run used, or else those that the program links.
func (s *server) expected(whole bool) []Use {
	if uses := s.memory.uses(); len(uses) > 0 {
		return uses
	}
	return s.guess(s.program, whole)
}

func (s *server) describe(uses []Use) (facts []Fact) {
	for _, use := range uses {
		if !canonical(use.Path) {
			continue
		}
		fact := Fact{Path: use.Path, Entry: s.lookUp(use.Path, nil)}
		if !fact.Entry.Stable {
			continue
		}
		if use.Listed {
			if reply := s.list(use.Path, 0, nil); reply.Stable {
				fact.Listing, fact.Names = reply.Version, reply.Names
			}
		}
		if len(use.Chunks) > 0 {
			fact.Sums = s.sumsOf(use, fact.Entry)
		}
		facts = append(facts, fact)
	}
	return facts
}

func (s *server) sumsOf(use Use, entry Entry) map[int]Sum {
	file, _, _, _ := s.open(use.Path, entry.Version, nil)
	if file == nil {
		return nil
	}
	defer file.Close()
	sums := map[int]Sum{}
	for _, index := range use.Chunks {
		if index >= 0 && index < entry.Chunks() {
			if sum, err := s.library.sum(file, entry.Version, index); err == nil {
				sums[index] = sum
			}
		}
	}
	return sums
}

// guess lists a program and its libraries, with their first chunks or all.
func (s *server) guess(name string, whole bool) (uses []Use) {
	program := follow("/", name).target
	seen := pathSet{}
	files := append([]string{name, "/etc/ld.so.cache"}, linked(program, s.policy.dir, s.policy.env.get("LD_LIBRARY_PATH"), true)...)
	for _, name := range files {
		r := follow("/", name)
		for _, step := range r.steps {
			if !seen[step] {
				seen[step], uses = true, append(uses, Use{Path: step})
			}
		}
		if r.info == nil || seen[r.target] || path.Dir(r.target) == s.policy.dir {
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

func (s *server) aheadSize() (size int64) {
	for _, use := range s.expected(true) {
		if len(use.Chunks) > 0 {
			if info, err := os.Lstat(use.Path); err == nil {
				size += min(info.Size(), int64(len(use.Chunks))*ChunkSize)
			}
		}
	}
	return size
}
