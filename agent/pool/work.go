package pool

import (
	"fmt"
	"slices"
	"time"

	"zing/agent/blobs"
	"zing/agent/lease"
	"zing/gridlet"
)

// holderWait is the head start of the donors that made a step's shared inputs.
const holderWait = 2 * time.Second

// Work is what the machines need to know of a planned job.
type Work struct {
	// Setup is what each is told. The pool fills in Shared.
	Setup  lease.Setup
	Shared []gridlet.Shared
	// Lone marks a single task, whose inputs only the machine that gets a slot for it should fetch.
	Lone bool
	// Holders are the peers that may have kept some of the shared inputs, with how many bytes.
	// They go first, so that the others can fetch from them.
	Holders map[string]int64
	// Only, if set, are the machines that may take part. The others fetch nothing.
	Only []string
}

// sharedInputs offers a job's shared inputs by content, for as long as it lasts.
type sharedInputs struct {
	started bool
	bundle  *blobs.Bundle
	since   time.Time
	err     error
}

func (i *sharedInputs) sent() int64 {
	if i.bundle == nil {
		return 0
	}
	return i.bundle.Sent()
}

// Begin joins the division of slots. From now on, each session is set up as Status is asked.
func (s *PeerSet) Begin(work Work) {
	s.change(func() {
		s.work = &work
		s.share.join(s)
		if len(work.Shared) > 0 && len(s.request.Circles) > 0 {
			if s.inputs = (&sharedInputs{}); !work.Lone && !s.sharesByView() {
				s.offerInputs()
			}
		}
	})
}

func (s *PeerSet) fetchesInputs(m *member) bool {
	return s.inputs != nil && !m.local && (!m.inView() || !s.sharesByView())
}

// sharesByView reports whether the donors in the job's view read its shared inputs there.
func (s *PeerSet) sharesByView() bool { return s.request.View != nil && s.request.Lease.App == "" }

// Admit lets one more machine take part in work that was restricted.
func (s *PeerSet) Admit(machine string) {
	s.change(func() { s.work.Only = append(s.work.Only, machine) })
}

func (s *PeerSet) takesPart(m *member) bool {
	if s.fetchesInputs(m) && s.inputs.err != nil {
		return false
	}
	return m.session != nil && (s.work == nil || s.work.Only == nil || slices.Contains(s.work.Only, m.id))
}

// offerInputs needs the lock.
func (s *PeerSet) offerInputs() {
	if s.inputs.started || s.ctx.Err() != nil {
		return
	}
	s.inputs.started = true
	files := s.work.Shared
	s.helpers.Go(func() {
		bundle, err := s.pool.config.Blobs.Share(s.ctx, files)
		if err != nil {
			s.change(func() { s.inputs.err = fmt.Errorf("can't share the inputs: %w", err) })
			return
		}
		defer bundle.Release()
		s.change(func() { s.inputs.bundle, s.inputs.since = bundle, time.Now() })
		<-s.ctx.Done()
	})
}

// setUp tells a machine what the job needs, once the shared inputs are on offer to it. It needs the lock.
func (s *PeerSet) setUp(m *member) {
	if s.work == nil || m.setUp || !s.takesPart(m) {
		return
	}
	setup := s.work.Setup
	if (s.inputs != nil && !m.local || m.inView()) && s.work.Lone && s.slotsOn(m) == 0 {
		return
	}
	if m.inView() {
		setup.View = new(s.request.View.Setup())
	}
	if s.fetchesInputs(m) {
		if s.offerInputs(); s.inputs.bundle == nil || s.awaitsHolders(m) {
			return
		}
		s.inputs.bundle.Allow(m.peer)
		setup.Shared = s.inputs.bundle.Root()
	}
	m.setUp, m.ready = true, setup.Shared == "" && setup.View == nil
	m.session.channel.Post(lease.Message{Setup: &setup})
}

// awaitsHolders reports whether a donor should wait until those that have the inputs can pass them on.
func (s *PeerSet) awaitsHolders(m *member) bool {
	if s.work.Lone || s.work.Holders[m.id] > 0 || time.Since(s.inputs.since) > holderWait {
		return false
	}
	return slices.ContainsFunc(s.members, func(holder *member) bool {
		return s.work.Holders[holder.id] > 0 && !holder.fetched && (holder.session != nil || !holder.answered)
	})
}

// missesHolder reports whether a machine that has some of the inputs has not taken the job.
func (s *PeerSet) missesHolder() bool {
	for id := range s.work.Holders {
		if m := s.byID[id]; m == nil || m.session == nil {
			return true
		}
	}
	return false
}
