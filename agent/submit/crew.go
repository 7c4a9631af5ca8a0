package submit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/api"
	"zing/agent/lease"
	"zing/descriptors"
	"zing/gridlet/wake"
)

const (
	// maxCrew bounds the machines that one job asks.
	maxCrew = 1024
	// reachWait is how long a job holds work back for a peer that has not said a word.
	reachWait = time.Second
	// lookUpLead is how long the DHT has before connected members are asked whatever it says.
	lookUpLead = 5 * time.Millisecond
	// probeWait is how long it does so for one that is proving its app.
	probeWait = 20 * time.Second
	// searchEvery is how often a running job looks for new donors.
	searchEvery = 5 * time.Second
	// silentAfter is the silence after which a donor's pieces are given to others as well.
	silentAfter = 6 * lease.BeatEvery
)

// crew is the machines that a run has asked.
type crew struct {
	members []*member
	byID    map[string]*member
	// searching is true until the first look-up of donors has ended.
	searching bool
	since     time.Time
	// asking are the members that have not given their first answer.
	asking []*member
	// granted is true once any machine has granted a lease.
	granted bool
}

// member is one machine that has been asked.
type member struct {
	api.JobPeer
	peer   peer.ID
	circle string
	since  time.Time
	// heard is true once it has sent anything, and refused if its last word was no.
	heard, refused bool
	// unwilling is true if that no is not a passing one.
	unwilling bool
	// again cuts short the wait before it is asked again.
	again chan struct{}

	link *link
	// offered are the donor's terms, and terms the part of them that this run may use.
	offered, terms lease.Terms
	frozen         bool
	// unmet are the requirements that it last failed, and unwished counts the preferences.
	unmet    []string
	unwished int
	// fetched is true once it has had the shared inputs.
	fetched bool
}

// inReserve says whether a member has no lease only because it is busy, away or slow to answer.
func (m *member) inReserve() bool { return m.link == nil && !m.unwilling }

// recruit starts asking machines for leases, unless that has begun.
func (r *run) recruit(request lease.Request) {
	if r.crew.byID != nil {
		return
	}
	request.Job, request.Describe = r.job.id, r.judge != nil
	if request.App != "" {
		if source, err := r.Library.Find(descriptors.KindApp, request.App); err == nil && !source.Shipped {
			request.Published = r.Published(source.Hash())
		}
	}
	r.request = request
	r.fingerprint = sync.OnceValues(func() (string, error) { return r.Donor.Fingerprint(r.ctx, request, r.own()) })
	r.crew = crew{byID: map[string]*member{}, searching: len(r.circles) > 0, since: time.Now()}
	r.helpers.Go(func() { _, _ = r.fingerprint() })
	if !r.RemoteOnly {
		r.ask(r.Membership.Self(), "")
	}
	if len(r.circles) > 0 {
		r.helpers.Go(r.search)
	}
	if len(r.circles) == 1 && r.circles[0].Open {
		r.job.note("%s is an open circle: strangers will see this job's input", r.circles[0].Name)
	}
}

// search finds donors through the DHT, for as long as the run lasts.
func (r *run) search() {
	arrivals := r.Node.Arrivals(r.ctx)
	for {
		var lookups sync.WaitGroup
		for _, c := range r.circles {
			lookups.Go(func() { r.lookUp(c.ID) })
		}
		lookups.Wait()
		r.post(func() { r.crew.searching = false })
		for next := time.After(searchEvery); next != nil; {
			select {
			case id := <-arrivals:
				r.post(func() { r.welcome(id) })
			case <-next:
				next = nil
			case <-r.ctx.Done():
				return
			}
		}
	}
}

func (r *run) lookUp(circle string) {
	// Members that are connected anyway are asked too: their answer tells the user why they
	// can't help, and one that has only just come to offer the app has no record yet.
	askConnected := func() {
		connected := r.Node.Connected(circle)
		r.post(func() {
			for _, id := range connected {
				r.askPeer(id, circle)
			}
		})
	}
	// One silent member can hold a look-up open for seconds.
	defer time.AfterFunc(lookUpLead, askConnected).Stop()
	settling, cancel := context.WithTimeout(r.ctx, settleWait)
	defer cancel()
	r.Node.Settled(settling)
	for id := range r.Node.Providers.Find(r.ctx, circle, r.request.Key()) {
		r.post(func() { r.askPeer(id, circle) })
	}
	askConnected()
}

// welcome asks a member that has just come online.
func (r *run) welcome(id peer.ID) {
	if m := r.crew.byID[id.String()]; m != nil {
		wake.Nudge(m.again)
		return
	}
	for _, c := range r.circles {
		r.askPeer(id, c.ID)
	}
}

func (r *run) askPeer(id peer.ID, circle string) {
	if id != r.Membership.Self() && r.Membership.Shares(id, circle) {
		r.ask(id, circle)
	}
}

func (r *run) ask(id peer.ID, circle string) {
	key := id.String()
	if r.crew.byID[key] != nil || len(r.crew.members) >= maxCrew {
		return
	}
	m := &member{
		JobPeer: api.JobPeer{ID: key, Name: r.Membership.Name(id), Local: id == r.Membership.Self(), Why: "it has not answered yet"},
		peer:    id, circle: circle, since: time.Now(), again: make(chan struct{}, 1),
	}
	r.crew.byID[key], r.crew.members = m, append(r.crew.members, m)
	if until, banned := r.standing.bannedUntil(key); banned {
		m.refused, m.unwilling, m.Why = true, true, "it returned a wrong result, and gets no work until "+until.Format(time.DateOnly)
		return
	}
	r.crew.asking = append(r.crew.asking, m)
	r.helpers.Go(func() { r.court(m) })
}

// pending counts the answers that are worth waiting for.
func (r *run) pending() (n int) {
	if r.crew.searching && time.Since(r.crew.since) < reachWait {
		n++
	}
	for _, m := range r.crew.asking {
		if waited := time.Since(m.since); waited < reachWait || m.heard && waited < probeWait {
			n++
		}
	}
	return n
}

// awaitAnswers waits for peers, for no longer than the job can afford.
func (r *run) awaitAnswers() error {
	patience := probeWait
	if !r.mustShare() {
		patience = min(max(r.plainTime()/10, 150*time.Millisecond), 3*time.Second)
	}
	localPending := func() bool {
		return slices.ContainsFunc(r.crew.asking, func(m *member) bool { return m.Local })
	}
	err := r.pump(func() bool { return r.pending() == 0 || time.Since(r.crew.since) > patience && !localPending() })
	if err != nil {
		return err
	}
	if _, err := r.fingerprint(); err != nil {
		return r.whole(err.Error())
	}
	return nil
}

// answered takes a member off the list of those that are waited for.
func (r *run) answered(m *member) {
	r.crew.asking = slices.DeleteFunc(r.crew.asking, func(other *member) bool { return other == m })
}

// granted takes a new lease, or new terms for one.
func (r *run) granted(m *member, l *link, terms lease.Terms) {
	fresh := m.link != l
	m.link, m.offered, m.refused, m.Why = l, terms, false, "willing"
	m.terms, m.unmet, m.unwished = r.usableTerms(m, r.confirmed()), nil, r.judge.unwished(terms.Advert)
	m.Slots, m.Offered = m.terms.Slots, max(m.Offered, terms.Pool)
	r.crew.granted = true
	r.answered(m)
	if r.split != nil {
		r.enlist(m, fresh)
	}
}

// lost takes a refusal, or the end of a lease.
func (r *run) lost(m *member, err error) {
	var refusal *lease.Refusal
	if m.refused = errors.As(err, &refusal); m.refused {
		m.Why = refusal.Why
	} else {
		m.Why = "it can't be reached"
		r.Log.Debug("no lease", "peer", m.Name, "error", err)
	}
	m.unwilling = m.refused && !refusal.Passing
	failed, _ := errors.AsType[unfit](err)
	m.unmet = failed.clauses
	r.answered(m)
	if m.link != nil && m.unmet != nil {
		// Its pieces need a new home, and one that was unfit may be fit by now.
		for _, other := range r.crew.members {
			if other != m && other.unmet != nil {
				wake.Nudge(other.again)
			}
		}
	}
	if m.link != nil && r.split != nil {
		r.split.scheduler.Leave(r.now(), m.ID)
	}
	m.link, m.frozen, m.Slots = nil, false, 0
}

// checkSilence tells the scheduler of donors that have stopped, or gone on again.
func (r *run) checkSilence() {
	for _, m := range r.crew.members {
		if m.link != nil && r.split != nil {
			r.syncFrozen(m)
		}
	}
}

func (r *run) syncFrozen(m *member) {
	frozen := m.terms.Frozen || !m.Local && m.link.conn.Silence() > silentAfter
	switch {
	case frozen && !m.frozen:
		r.split.scheduler.Freeze(r.now(), m.ID)
	case !frozen && m.frozen:
		r.split.scheduler.Thaw(r.now(), m.ID)
	}
	m.frozen = frozen
}

// checkHope fails a new job that no machine will take. One that has had a lease waits for donors to return.
func (r *run) checkHope() {
	if r.crew.granted || r.crew.searching || len(r.crew.asking) > 0 {
		return
	}
	switch {
	case r.earlier == nil && (r.unfitHere != nil || slices.ContainsFunc(r.crew.members, func(m *member) bool { return m.refused })):
		r.fail(fmt.Errorf("no machine will run %s: %s", r.request.Program, r.refusals()))
	case r.earlier == nil && len(r.Node.Peers()) == 0:
		r.fail(errors.New("this machine has no peers, which `zing invite` adds"))
	case len(r.crew.members) > 0:
		r.job.note("waiting for a machine that will run %s (%s)", r.request.Program, r.refusals())
	default:
		r.job.note("waiting for a peer to come online")
	}
}

// refusals sums up why the members that were asked don't help.
func (r *run) refusals() string {
	const most = 5
	var reasons []string
	if excluded := r.exclusions(); excluded != "" {
		reasons = append(reasons, excluded)
	}
	for _, m := range r.crew.members {
		if m.link == nil && len(reasons) < most {
			reasons = append(reasons, fmt.Sprintf("%s: %s", m.Name, m.Why))
		}
	}
	return strings.Join(reasons, "; ")
}
