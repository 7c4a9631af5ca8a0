package pool

import (
	"slices"
	"sync"

	"zing/agent/lease"
)

// compressedShare is about how much of a program's size is left on the wire.
const compressedShare = 0.45

// warmDonors remembers which donors have fetched which programs through a view.
type warmDonors struct {
	mu    sync.Mutex
	pairs map[[2]string]bool
}

func (w *warmDonors) add(donor, program string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pairs == nil || len(w.pairs) >= maxMembers*16 {
		w.pairs = map[[2]string]bool{}
	}
	w.pairs[[2]string{donor, program}] = true
}

func (w *warmDonors) has(donor, program string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.pairs[[2]string{donor, program}]
}

// coldBytes is what a donor must fetch before it can start the program. It is at least 1 in a view, which takes time to open.
func (s *PeerSet) coldBytes(m *member) int64 {
	switch files := s.request.View; {
	case !m.inView():
		return 0
	case m.wasWarm:
		return 1
	default:
		return 1 + int64(compressedShare*float64(files.AheadSize()))
	}
}

func (m *member) inView() bool {
	return m.set.request.View != nil && !m.local && m.terms.Fingerprint == lease.ViewFingerprint
}

// MayUseView reports whether some machine works in the job's view, or may yet answer that it will.
func (s *PeerSet) MayUseView() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.ContainsFunc(s.members, (*member).inView) {
		return true
	}
	return s.pool.sawView.Load() && (s.searching || slices.ContainsFunc(s.members, func(m *member) bool { return !m.answered }))
}
