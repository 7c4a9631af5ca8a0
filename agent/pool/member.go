package pool

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/lease"
	"zing/agent/network"
	"zing/gridlet/wake"
)

const (
	firstRetry, arrivalRetry = 250 * time.Millisecond, 50 * time.Millisecond
	// A machine that is busy or away is asked again sooner than one that won't run the app.
	passingRetry = 2 * time.Second
	lastingRetry = 20 * time.Second
	// answerWait covers the slowest probe of an app.
	answerWait = 2 * time.Minute
	// silentAfter is the silence after which a donor counts as frozen.
	silentAfter = 4 * lease.DonorBeat
)

// member is one machine that a job has asked. Its set's lock guards what changes.
type member struct {
	set      *PeerSet
	peer     peer.ID
	id, name string
	local    bool
	circle   string
	since    time.Time
	// again cuts short the wait before it is asked again.
	again chan struct{}

	// reached is true once it has a lease, and answered once it has said yes or no.
	reached, answered bool
	// why is its reason for having no session, and refusal is set if that is its own word.
	why     string
	refusal *lease.Refusal
	// unmet are the requirements that it last failed.
	unmet []string

	// session is nil unless it works for the job. sessions counts them.
	session  *session
	sessions int
	terms    lease.Terms
	unwished int
	// setUp and ready concern the present session, and fetched any.
	setUp, ready, fetched bool
	// wasWarm means that it had fetched the program before the session began.
	wasWarm bool
	// allocation is the last that the session was told.
	allocation *int
}

// maintain holds a session with the machine whenever it will grant one.
func (m *member) maintain(ctx context.Context) {
	for wait := firstRetry; ; wait *= 2 {
		began := time.Now()
		err := m.holdSession(ctx)
		for errors.Is(err, errIdle) { // The lease ended just as this job took it.
			err = m.holdSession(ctx)
		}
		refusal := m.lost(err)
		switch {
		case refusal != nil && !refusal.Passing:
			wait = lastingRetry
		case time.Since(began) > passingRetry:
			wait = firstRetry
		default:
			wait = min(wait, passingRetry)
		}
		select {
		case <-time.After(wait):
		case <-m.again:
			wait = arrivalRetry / 2 // It may be online a moment before it serves leases.
		case <-ctx.Done():
			return
		}
	}
}

// holdSession asks for the job to be run, and serves the session until it ends.
func (m *member) holdSession(ctx context.Context) error {
	l, err := m.set.pool.leaseWith(ctx, m.peer)
	if err != nil {
		return err
	}
	s := &session{
		own: &m.set.own, spawn: m.set.helpers.Go, open: map[int]*transfer{},
		outbox: lease.NewQueue[*transfer](), answers: lease.NewQueue[lease.Message](),
	}
	s.ctx, s.end = context.WithCancelCause(ctx)
	defer context.AfterFunc(l.ctx, func() { s.end(context.Cause(l.ctx)) })()
	request := m.set.request.Lease
	request.Circle = m.circle
	known, isKnown := l.open(s, request)

	var sending sync.WaitGroup
	sending.Go(s.send)
	m.set.change(func() { m.reached = true })
	last := m.follow(s, known, isKnown)
	sending.Wait()
	s.discard()
	if ctx.Err() == nil {
		last = nil
	}
	l.close(s, request, last)
	return context.Cause(s.ctx)
}

// follow applies the donor's answers until the session ends, and returns the last terms that held.
func (m *member) follow(s *session, known lease.Terms, isKnown bool) (last *lease.Terms) {
	patience := time.AfterFunc(answerWait, func() { s.end(errors.New("it gave no answer")) })
	defer patience.Stop()
	ours, err := m.set.request.Fingerprint()
	if err != nil {
		s.end(err)
		return nil
	}
	if isKnown && m.accept(known, ours) == nil {
		s.require(known.Fingerprint)
		// An answer that came before that was not checked, and takes the place of what was known.
		if s.answers.Len() == 0 {
			last = &known
			m.granted(s, known, false)
		}
	}
	for answers := s.answers.Take(s.ctx); len(answers) > 0; answers = s.answers.Take(s.ctx) {
		patience.Stop()
		for _, answer := range answers {
			if answer.Ready {
				m.set.change(func() {
					if m.ready, m.fetched = true, true; m.inView() {
						m.set.pool.warm.add(m.id, m.set.request.View.Setup().Program)
					}
				})
				continue
			}
			terms := answer.Terms.Bounded()
			if err := m.accept(terms, ours); err != nil {
				s.end(err)
				return nil
			}
			last = &terms
			m.granted(s, terms, true)
		}
	}
	return last
}

// accept is applied to all terms, so a requirement that breaks ends the session and its pieces move.
func (m *member) accept(terms lease.Terms, fingerprint string) error {
	request, remedy := &m.set.request, ""
	if terms.NoView != "" {
		remedy = "; " + lease.Clip(terms.NoView)
	}
	switch {
	case m.local, request.View != nil && terms.Fingerprint == lease.ViewFingerprint:
	case request.OnlyView != "":
		return &lease.Refusal{Why: request.OnlyView + remedy}
	case fingerprint != "" && terms.Fingerprint != fingerprint:
		return &lease.Refusal{Why: "its " + m.set.request.Lease.Program + " is another version than this machine's, and their pieces can't be mixed; install the same one on both" + remedy}
	}
	if terms.Advert != nil {
		terms.Advert.Name = m.name
	}
	return m.set.request.Requirements.Check(terms.Advert)
}

// granted takes a new session, or new terms for one. Terms that are only remembered are not confirmed.
func (m *member) granted(s *session, terms lease.Terms, confirmed bool) {
	unwished := m.set.request.Requirements.unwished(terms.Advert)
	m.set.change(func() {
		if m.session != s {
			m.session, m.setUp, m.ready, m.allocation = s, false, false, nil
			m.sessions++
			m.wasWarm = m.set.request.View != nil && m.set.pool.warm.has(m.id, m.set.request.View.Setup().Program)
		}
		m.terms, m.unwished, m.answered, m.refusal, m.unmet, m.why = terms, unwished, true, nil, nil, "willing"
		if m.inView() {
			m.set.pool.sawView.Store(true)
		} else if terms.NoView != "" {
			m.why = "willing, with its own copy of the program; " + lease.Clip(terms.NoView)
		}
		m.set.granted = m.set.granted || confirmed
	})
}

// lost takes the end of a session, or the failure to get one. It returns the refusal, if it was one.
func (m *member) lost(err error) *lease.Refusal {
	why := whyAway
	refusal, _ := errors.AsType[*lease.Refusal](err)
	if version, ok := errors.AsType[*network.VersionError](err); ok {
		refusal = &lease.Refusal{Why: version.Why()}
	}
	if refusal != nil {
		why = refusal.Why
	} else {
		m.set.pool.config.Log.Debug("no lease", "peer", m.name, "error", err)
	}
	unfit, _ := errors.AsType[Unfit](err)
	m.set.change(func() {
		if m.session != nil {
			// Its pieces need a new home, and one that was unfit or busy may not be by now.
			for _, other := range m.set.members {
				if other.unmet != nil || other.refusal != nil && other.refusal.Passing {
					wake.Nudge(other.again)
				}
			}
		}
		m.session, m.terms, m.answered, m.refusal, m.unmet, m.why = nil, lease.Terms{}, true, refusal, unfit, why
	})
	return refusal
}

func (m *member) frozen() bool {
	return m.session != nil && (m.terms.Frozen || !m.local && m.session.lease.conn.Silence() > silentAfter)
}
