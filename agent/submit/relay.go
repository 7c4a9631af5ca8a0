package submit

import (
	"slices"
	"time"

	"zing/agent/lease"
	"zing/gridlet/flow"
)

// holderWait is the head start of the donors that made a step's shared inputs.
const holderWait = 2 * time.Second

// mostRelayed keeps what a lone task fetches by content well within a donor's cache. The rest travels with it.
const mostRelayed = 2 << 30

// relay is how a step's files get to the next step without passing through this machine's link again.
type relay struct {
	// keep asks donors to cache the step's results.
	keep bool
	// holders are the peers that were asked to keep results of earlier steps, with how many bytes they returned.
	holders map[string]int64
	// offeredAt is when the step's shared inputs could first be fetched.
	offeredAt time.Duration
}

// missesHolder reports whether a machine that has some of the inputs has granted no lease.
func (r *run) missesHolder() bool {
	for id := range r.relay.holders {
		if m := r.crew.byID[id]; m == nil || m.link == nil {
			return true
		}
	}
	return false
}

// awaitsHolders reports whether a donor should wait until those that have the inputs can pass them on.
func (r *run) awaitsHolders(m *member) bool {
	if r.isLoneTask() || r.relay.holders[m.ID] > 0 || r.now()-r.relay.offeredAt > holderWait {
		return false
	}
	return slices.ContainsFunc(r.crew.members, func(holder *member) bool {
		return r.relay.holders[holder.ID] > 0 && !holder.fetched && (holder.link != nil || slices.Contains(r.crew.asking, holder))
	})
}

func (s *step) relay() relay {
	f := s.flow
	r := relay{holders: map[string]int64{}}
	r.keep = slices.ContainsFunc(f.Flow.Steps[s.index:], func(later flow.Step) bool { return slices.Contains(later.Needs, s.index) })
	for _, i := range f.Flow.Ancestors(s.index) {
		for _, peer := range f.steps[i].job.snapshot().Peers {
			if !peer.Local && peer.BytesReceived >= lease.KeptSize {
				r.holders[peer.ID] += peer.BytesReceived
			}
		}
	}
	return r
}

// worthRelaying picks the outputs of earlier steps that donors may have kept.
func worthRelaying(given flow.Stamps) (names []string) {
	room := int64(mostRelayed)
	for _, name := range given.Names() {
		if size := given[name].Size; size >= lease.KeptSize && size <= room {
			names, room = append(names, name), room-size
		}
	}
	return names
}
