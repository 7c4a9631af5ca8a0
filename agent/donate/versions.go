package donate

import (
	"slices"
	"sync"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/lease"
	"zing/descriptors"
)

// versions remembers the descriptor with which each recent job of a guest began, so that an update
// here doesn't change the rules for a job that loses its lease and asks again.
type versions struct {
	mu     sync.Mutex
	recent []jobVersion
}

type jobVersion struct {
	guest        peer.ID
	job, program string
	source       *descriptors.Source
}

// libraryFor returns the descriptors to go by for a guest. One that the owner has removed is gone at once.
func (v *versions) libraryFor(now *descriptors.Library, guest peer.ID, request lease.Request) *descriptors.Library {
	source, err := now.SourceFor(request.Program)
	if err != nil || source.Shipped {
		return now
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	job := lease.Clip(request.Job)
	for _, began := range v.recent {
		if began.guest == guest && began.job == job && began.program == request.Program {
			return now.With(began.source)
		}
	}
	v.recent = append(slices.Delete(v.recent, 0, max(0, len(v.recent)-maxLeases)), jobVersion{guest, job, request.Program, source})
	return now
}
