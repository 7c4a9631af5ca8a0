package view

import (
	"slices"
	"sync"
)

// sources knows which donors have been given which chunks, so that each leaves this machine about once.
type sources struct {
	mu      sync.Mutex
	holders map[chunkID][]string
	// load counts how often each connected donor has been named.
	load map[string]int
}

func (s *sources) join(donor string) (leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.load == nil {
		s.load, s.holders = map[string]int{}, map[chunkID][]string{}
	}
	s.load[donor] = 0
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.load, donor)
	}
}

// refer names the least used donor that has a chunk or is getting it, if there is one. The asker is then such a donor.
// Each is referred only to those that asked before it, so none waits for another in a circle.
func (s *sources) refer(id chunkID, asker string) (donor string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.holders) >= maxSums {
		clear(s.holders)
	}
	if slices.Contains(s.holders[id], asker) {
		return ""
	}
	for _, holder := range s.holders[id] {
		if load, connected := s.load[holder]; connected && (donor == "" || load < s.load[donor]) {
			donor = holder
		}
	}
	if s.holders[id] = append(s.holders[id], asker); donor != "" {
		s.load[donor]++
	}
	return donor
}
