package donate

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/lease"
	"zing/agent/owner"
	"zing/agent/sandbox"
	"zing/agent/view/mirror"
	"zing/gridlet"
)

// session is one job of a lease.
type session struct {
	donor  *Donor
	lessee *lessee
	ctx    context.Context
	// end stops the session. A *lease.Refusal as its cause is told to the submitter.
	end     context.CancelCauseFunc
	helpers sync.WaitGroup
	conn    lease.Channel
	// own is set for the owner's own job, and admission for a guest's.
	own       *Own
	peer      peer.ID
	admission *owner.Admission
	program   program
	dir       string

	// Its tasks go from intake to queue to results.
	tasks   taskTable
	intake  intake
	queue   runQueue
	results resultSender
	clock   jobClock

	// setup is set before the first gridlet runs, and so are files if it has a View.
	setup *lease.Setup
	files atomic.Pointer[mirror.Mirror]
	// shared is set before the first gridlet runs.
	shared []gridlet.Shared
	// readable holds the shared inputs.
	readable []string
	// checkShared, if they come from the cache, fails once they have been changed there.
	checkShared func() error
	copies      copies
}

// inPlace reports whether this is a job of the owner's that runs plain commands.
func (s *session) inPlace() bool { return s.own != nil && s.own.InPlace != nil }

// obey applies the owner's word to a guest's job, and reports whether it may have slots.
func (s *session) obey(state owner.State) bool {
	q, phase := &s.queue, state.Phase
	s.checkConsent()
	q.locked(func() {
		q.terms.Hold = state.Told
		q.setFrozen(phase >= owner.Frozen)
		if phase == owner.Draining {
			q.setSlots(0, q.terms.Grant)
		}
	})
	if phase == owner.Closed || phase == owner.Draining && s.tasks.count() == 0 {
		s.endAfterSaving(&lease.Refusal{Why: state.Told, Passing: true})
	}
	return phase == owner.Opened && s.ctx.Err() == nil
}

// close waits for all that an ended session started, and removes its files.
func (s *session) close() error {
	s.intake.receiving.Lock()
	defer s.intake.receiving.Unlock()
	// Whatever is about to start a task holds the queue's lock, and starts none after this.
	s.queue.locked(func() { s.queue.waiting = nil })
	s.helpers.Wait()
	s.results.kept.shelve(s.donor)
	for _, t := range s.tasks.byID {
		if t.receiver != nil {
			t.receiver.Discard()
		}
	}
	for _, l := range s.queue.lanes {
		s.lessee.lanes.put(l, s.queue.terms.Slots)
	}
	return sandbox.RemoveAll(s.dir)
}
