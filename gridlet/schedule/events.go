package schedule

import (
	"slices"
	"time"

	"zing/gridlet"
)

func (s *Scheduler) event(now time.Duration) {
	s.now = max(s.now, now.Seconds())
	s.projection.events++
}

// Expect says that n peers are still being asked, so work is kept back for them.
func (s *Scheduler) Expect(now time.Duration, n int) {
	s.event(now)
	if n == 0 && s.board.expected > 0 {
		s.projection.nextReview = s.now
	}
	s.board.expected = max(n, 0)
}

// Reserves says whether any peer that has not joined may do so later. Some pieces wait a while for one.
func (s *Scheduler) Reserves(exist bool) { s.retrier.reserves = exist }

// Join adds a donor, brings one back, or changes its terms.
func (s *Scheduler) Join(now time.Duration, terms Donor) {
	s.event(now)
	d := s.board.donors[terms.ID]
	if d == nil {
		d = &donor{order: len(s.board.joined)}
		s.board.donors[terms.ID] = d
		s.board.joined = append(s.board.joined, d)
	}
	if !d.present {
		d.present, d.ready, d.joinedAt = true, false, s.now
	}
	shrunk := terms.Slots < d.Slots
	d.Donor = terms
	d.ready = d.ready || terms.Local || s.sharedBytes+terms.ColdBytes == 0
	d.planned = d.Slots
	s.times.updateSpeed(d)
	if shrunk {
		s.board.recallQueued(d)
	}
	s.board.reindex(d)
}

// Ready says that a donor has the shared inputs.
func (s *Scheduler) Ready(now time.Duration, id string) {
	s.change(now, id, func(d *donor) { d.ready = true })
}

// Leave says that a donor has gone, with all that it held. Nobody is blamed.
func (s *Scheduler) Leave(now time.Duration, id string) {
	s.change(now, id, func(d *donor) {
		if d.present && len(d.queue) > 0 {
			s.times.countLoss(d)
		}
		if d.present && d.proven {
			s.times.history.provenLeft = s.now
		}
		if d.present {
			d.leftAt = s.now
		}
		d.present, d.frozen = false, false
		for _, a := range slices.Clone(d.queue) {
			if !a.piece.committed {
				s.board.release(a)
				s.board.requeueRest(a)
			}
		}
	})
}

// Freeze says that a donor has stopped for now. What it has started may still finish.
func (s *Scheduler) Freeze(now time.Duration, id string) {
	s.change(now, id, func(d *donor) {
		if d.present && !d.frozen {
			d.frozen, d.frozenAt = true, s.now
			s.board.recallQueued(d)
		}
	})
}

// Thaw undoes Freeze.
func (s *Scheduler) Thaw(now time.Duration, id string) {
	s.change(now, id, func(d *donor) {
		if !d.frozen {
			return
		}
		d.frozen = false
		// The pause says nothing of its speed.
		skipPause := func(at *float64) { *at += s.now - max(d.frozenAt, *at) }
		for _, a := range d.queue {
			for _, at := range []*float64{&a.assignedAt, &a.startedAt, &a.latest.at} {
				skipPause(at)
			}
			for i := range a.marks {
				skipPause(&a.marks[i].at)
			}
		}
	})
}

// Ban shuts a donor out of this job for good, with any result still on its way.
func (s *Scheduler) Ban(now time.Duration, id string) {
	s.change(now, id, func(d *donor) {
		d.banned = true
		for _, a := range slices.Clone(d.queue) {
			s.board.revoke(a)
			s.board.requeue(a.piece)
		}
	})
}

func (s *Scheduler) change(now time.Duration, id string, apply func(*donor)) {
	s.event(now)
	if d := s.board.donors[id]; d != nil {
		apply(d)
		s.board.reindex(d)
	}
}

// Sending says that an attempt's inputs had to wait until now for its donor to ask for them.
func (s *Scheduler) Sending(now time.Duration, attempt int) {
	s.event(now)
	if a := s.board.attempts[attempt]; a != nil {
		a.sendingAt = s.now
	}
}

// Sent says that an attempt's inputs, so many bytes, have reached its donor. If they are streamed, it may have started before.
func (s *Scheduler) Sent(now time.Duration, attempt int, bytes int64) {
	s.event(now)
	a := s.board.attempts[attempt]
	if a == nil || a.sent {
		return
	}
	a.sent = true
	d := a.donor
	if bytes >= minSampleBytes {
		d.link.add(float64(bytes), s.now-max(a.assignedAt, a.sendingAt, d.linkFree), 0.7)
	}
	d.linkFree = s.now
}

// Started says that an attempt has a slot.
func (s *Scheduler) Started(now time.Duration, attempt int) {
	s.event(now)
	a := s.board.attempts[attempt]
	if a == nil || a.started {
		return
	}
	a.started, a.startedAt = true, s.now
	if p := a.piece; a.donor.InPlace && !p.verify {
		for _, other := range without(slices.Clone(p.live), a) {
			s.board.revoke(other)
		}
		s.board.forget(p)
		s.board.stopWaiting(p)
		p.committed = true
	}
}

// Progress says what fraction of an attempt is done.
func (s *Scheduler) Progress(now time.Duration, attempt int, fraction float64) {
	s.event(now)
	a := s.board.attempts[attempt]
	// A full report says nothing of pace: it may have been full for a while.
	if a == nil || !a.started || !(fraction > a.latest.fraction && fraction < 1) {
		return
	}
	a.latest = report{s.now, fraction}
	if fraction*float64(a.piece.span.Len()) < float64(s.shape.Lead) {
		return // It may only be filling its look-ahead.
	}
	if n := len(a.marks); n == 0 || s.now-a.startedAt > 1.4*(a.marks[n-1].at-a.startedAt) {
		a.marks = append(a.marks, a.latest)
	}
}

// Finished says that an attempt's result is checked and stored. It returns whether
// that result is the one to keep, which is so exactly once for each unit.
func (s *Scheduler) Finished(now time.Duration, attempt int, usage Usage) (accepted bool) {
	s.event(now)
	a := s.board.attempts[attempt]
	if a == nil || a.donor.banned {
		return false
	}
	d, p := a.donor, a.piece
	a.marks = nil             // its total time is the better sample
	s.board.available.drop(d) // Its speed orders it there.
	s.times.measure(a, usage)
	d.proven, d.strikes, d.interruptions, d.backoffUntil = true, 0, 0, 0
	if !p.verify {
		d.accepted++
	}
	s.board.release(a)
	s.retrier.blameExits(p, d)
	s.board.settle(p)
	s.board.reindex(d)
	return !p.verify
}

// Failed says that an attempt has ended with no result to keep.
func (s *Scheduler) Failed(now time.Duration, attempt int, kind Failure) {
	s.event(now)
	a := s.board.attempts[attempt]
	if a == nil || !a.held {
		return
	}
	s.board.release(a)
	a.piece.former, a.piece.committed = without(a.piece.former, a), a.piece.committed && !a.donor.InPlace
	delete(s.board.attempts, a.id)
	s.retrier.handleFailure(a, kind)
	s.board.reindex(a.donor)
}

// Grow says that the job now has so many units in all, and whether more may follow.
func (s *Scheduler) Grow(now time.Duration, units int, open bool) {
	s.event(now)
	s.board.addUnits(gridlet.Span{From: s.shape.Units, To: units})
	s.shape.Units, s.shape.Open = max(s.shape.Units, units), open
}

// Redo says that the accepted result for a span was wrong, so its units are accepted once more.
func (s *Scheduler) Redo(now time.Duration, span gridlet.Span) {
	s.event(now)
	s.board.reopen(span)
}

// RedoHere is Redo on the submitter alone. donor made the result that was void.
func (s *Scheduler) RedoHere(now time.Duration, span gridlet.Span, donor string) {
	s.event(now)
	p := s.newPiece(span)
	s.board.doneWork -= p.cost.CPU
	s.board.unsettled += span.Len()
	s.retrier.keepHere(p, s.board.donors[donor])
}

// Verify asks for an accepted span to be run once more, on any donor but those in notOn.
func (s *Scheduler) Verify(now time.Duration, span gridlet.Span, notOn ...string) {
	s.event(now)
	p := s.newPiece(span)
	p.verify, p.notOn, p.due = true, slices.Clone(notOn), s.now+reserveTimeout
	s.board.unverified++
	s.board.await(p)
}

// Unpin lets donors have the pieces again that were held to the submitter and have not started there.
func (s *Scheduler) Unpin(now time.Duration) {
	s.event(now)
	s.retrier.unpin()
}
