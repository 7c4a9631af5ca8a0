package submit

import (
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"zing/agent/blobs"
	"zing/agent/lease"
	"zing/gridlet"
	"zing/gridlet/schedule"
)

// split is the state of a run whose gridlets are being placed.
type split struct {
	scheduler  *schedule.Scheduler
	basis      basis
	width      int
	resultsDir string
	expected   int
	// offer starts to make the bundle, once.
	offer  func()
	bundle *blobs.Bundle

	attempts map[int]*attempt
	// failures are kept until their span is settled, since one of them may be its last word.
	failures map[gridlet.Span][]*attempt
	verifier *verifier

	toStore *lease.Queue[delivery]
	toMerge *lease.Queue[piece]
	merged  bool
	// gridlets counts the settled pieces, and reported lists them if a report is wanted.
	gridlets int
	reported []reportEntry
}

// appFailure is a piece that exited with an error wherever it was tried.
type appFailure struct{ result gridlet.Result }

func (f *appFailure) Error() string { return fmt.Sprintf("a piece exited with %d", f.result.Exit) }

// drive runs every gridlet and puts the outputs in place.
func (r *run) drive() (int, error) {
	done, err := r.beginSplit()
	if err != nil {
		return 0, err
	}
	err = r.place(done)
	var failure *appFailure
	switch {
	case errors.As(err, &failure) && r.RemoteOnly:
		_, err := failure.result.Stderr.WriteTo(r.job.stderr)
		return failure.result.Exit, err
	case errors.Is(err, errUnverified):
		return 0, err
	case err != nil:
		return 0, r.fallBack(err)
	}
	exit, err := r.finish()
	if err != nil {
		return 0, r.fallBack(err)
	}
	return exit, nil
}

// beginSplit makes the scheduler, and returns the pieces that an earlier run left.
func (r *run) beginSplit() ([]piece, error) {
	fingerprint, err := r.fingerprint()
	if err != nil {
		return nil, err
	}
	s := &split{
		basis:      basis{Sources: stamp(r.outline.Sources), Plan: fmt.Sprint(fingerprint, r.outline.Unit, r.outline.Units)},
		width:      r.width(),
		resultsDir: filepath.Join(r.job.workDir(), "results", rand.Text()[:8]),
		attempts:   map[int]*attempt{}, failures: map[gridlet.Span][]*attempt{},
		toStore: lease.NewQueue[delivery](), toMerge: lease.NewQueue[piece](),
	}
	if r.Verify > 0 {
		s.verifier = newVerifier(r.Verify)
	}
	fed, err := r.refeed()
	if err != nil {
		return nil, err
	}
	done, err := r.recoverPieces(s.basis)
	if err != nil {
		return nil, err
	}
	config := r.scheduleConfig()
	for _, p := range done {
		config.Done = append(config.Done, p.Span)
	}
	s.scheduler = schedule.New(config)
	r.split = s
	if r.outline.Open {
		r.helpers.Go(func() { r.feed(fed) })
	}
	return done, nil
}

// place runs the gridlets, and returns once all of them are merged.
func (r *run) place(done []piece) error {
	s := r.split
	if starter, ok := r.work.(gridlet.Starter); ok {
		if err := starter.Start(r.ctx); err != nil {
			return err
		}
	}
	defer s.toStore.Close()
	leave := r.sit()
	defer leave()
	r.helpers.Go(r.storePieces)
	r.helpers.Go(r.mergePieces)
	s.offer = sync.OnceFunc(func() { r.helpers.Go(r.offerShared) })
	if len(r.outline.Shared) > 0 && !r.isLoneTask() {
		s.offer()
	}
	for _, p := range done {
		r.take(p, false)
	}
	for _, m := range r.crew.members {
		if m.link != nil {
			r.enlist(m, true)
		}
	}
	err := r.pump(func() bool { return s.merged || s.scheduler.Done() })
	if err == nil {
		leave()
		r.releaseHeld()
		s.toStore.Close()
		err = r.pump(func() bool { return s.merged })
	}
	r.standing.remember(r.outline.App, r.speedsPerSlot())
	r.publish()
	return err
}

func (r *run) finish() (int, error) {
	if r.Each == nil {
		if stamp(r.outline.Sources) != r.split.basis.Sources {
			return 0, errors.New("an input changed while the job ran, so its pieces don't belong together; run the command again")
		}
		if err := r.progress.bases.Put(r.job.id, basis{Changing: true}); err != nil {
			return 0, err
		}
	}
	return r.work.Finish(r.ctx)
}

// enlist gives the scheduler a member's terms, and sets a fresh lease up.
func (r *run) enlist(m *member, fresh bool) {
	if fresh {
		r.setUp(m)
	}
	m.terms = r.usableTerms(m, r.confirmed())
	m.Slots = m.terms.Slots
	r.split.scheduler.Join(r.now(), r.donor(m, r.split.width))
	r.syncFrozen(m)
}

// decide carries out the scheduler's decisions, and returns how long it may be left alone.
func (r *run) decide() time.Duration {
	s := r.split
	if pending := r.pending(); pending != s.expected {
		s.expected = pending
		s.scheduler.Expect(r.now(), pending)
	}
	if s.verifier != nil || len(s.failures) > 0 {
		s.scheduler.Reserves(slices.ContainsFunc(r.crew.members, (*member).inReserve))
	}
	if !s.scheduler.Done() {
		r.checkHope()
		r.watchMover()
		r.checkRoom()
		r.takeRation()
	}
	for _, decision := range s.scheduler.Decide(r.now()) {
		switch decision.Kind {
		case schedule.Assign:
			r.assign(decision)
		case schedule.Revoke:
			if a := s.attempts[decision.Attempt]; a != nil {
				a.revoke()
				delete(s.attempts, a.id)
			}
		case schedule.GiveUp:
			r.giveUp(decision)
		}
	}
	return s.scheduler.NextWake() - r.now()
}

func (r *run) assign(decision schedule.Decision) {
	m := r.crew.byID[decision.Donor]
	a := &attempt{id: decision.Attempt, span: decision.Span, member: m}
	_, a.threads = m.terms.Lanes(r.split.width)
	a.slots, a.fallback = float64(a.threads)/float64(max(1, m.terms.Overlap)), r.deadline.atRisk && r.deadline.cheaper != nil
	r.noteStart()
	if decision.Verify {
		a.rivals = r.split.verifier.votes[a.span]
	}
	r.split.attempts[a.id] = a
	m.link.assign(a)
}

// check says what is wrong with a result. It runs beside the run's own goroutine.
func (r *run) check(a *attempt) (err error) {
	if succeeded(a.result) {
		if err := r.work.Check(r.ctx, a.span, a.result); err != nil {
			return fmt.Errorf("a piece failed its check: %w", err)
		}
	}
	a.agrees, err = r.compare(a)
	return err
}

func succeeded(result gridlet.Result) bool { return result.Exit == 0 && !result.TimedOut }

// concluded takes the end of an attempt.
func (r *run) concluded(a *attempt) {
	s := r.split
	a.revoke()
	delete(s.attempts, a.id)
	a.member.BytesReceived += a.parcel.Size()
	if a.fault != nil || !succeeded(a.result) {
		r.failed(a)
		return
	}
	accepted := s.scheduler.Finished(r.now(), a.id, schedule.Usage{Elapsed: a.result.Elapsed, Down: a.parcel.Size()})
	switch {
	case accepted:
		r.credit(a)
		r.dropFailures(a.span, nil)
		r.take(piece{Span: a.span, Result: a.result, Fallback: a.fallback, Slots: a.slots}, true)
	case a.rivals != nil:
		r.credit(a)
		r.vote(a)
	default:
		a.parcel.Discard()
	}
}

func (r *run) credit(a *attempt) {
	if !a.member.Local {
		r.Favours.Received(a.member.ID, r.split.scheduler.Worth(a.span))
	}
}

func (r *run) failed(a *attempt) {
	kind := schedule.Exited
	switch {
	case errors.Is(a.fault, errDropped):
		kind = schedule.Interrupted
	case a.fault != nil:
		kind = schedule.HostFault
		r.Log.Info("a gridlet failed", "job", r.job.id, "span", a.span, "peer", a.member.Name, "error", a.fault)
	}
	if a.fault != nil {
		a.parcel.Discard()
	}
	r.split.failures[a.span] = append(r.split.failures[a.span], a)
	r.split.scheduler.Failed(r.now(), a.id, kind)
}

func (r *run) dropFailures(span gridlet.Span, keep *attempt) {
	for _, a := range r.split.failures[span] {
		if a != keep {
			a.parcel.Discard()
		}
	}
	delete(r.split.failures, span)
}

// giveUp takes a span that no further try would help.
func (r *run) giveUp(decision schedule.Decision) {
	last := &attempt{span: decision.Span, fault: errors.New("it was stopped on every machine that tried it")}
	for _, a := range r.split.failures[decision.Span] {
		if a.id == decision.Attempt {
			last = a
		}
	}
	r.dropFailures(decision.Span, last)
	switch {
	case decision.Verify:
		r.noSecondResult(last)
	case r.Each != nil:
		r.take(piece{Span: last.span, Result: last.lastWord(), Failed: true, Fallback: last.fallback, Slots: last.slots}, true)
	case last.fault != nil:
		r.fail(last.fault)
	default:
		r.fail(&appFailure{last.result})
	}
}

// lastWord is a failed task's result. One that never ran to its end gets the reason as its error output.
func (a *attempt) lastWord() gridlet.Result {
	if a.fault == nil {
		return a.result
	}
	const exitNotRun = 125
	text := fmt.Appendf(nil, "zing: task %d did not run: %q\n", a.span.From+1, a.fault.Error())
	return gridlet.Result{Peer: a.result.Peer, Exit: exitNotRun, Started: time.Now(), Stderr: gridlet.Output{Inline: text, Size: int64(len(text))}}
}
