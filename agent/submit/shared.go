package submit

import (
	"fmt"
	"os"

	"zing/agent/lease"
	"zing/gridlet"
)

// offerShared makes the shared inputs fetchable, for as long as the run lasts.
func (r *run) offerShared() {
	if len(r.circles) == 0 {
		return
	}
	bundle, err := r.Blobs.Share(r.ctx, r.outline.Shared)
	if err != nil {
		r.report(fmt.Errorf("can't share the inputs: %w", err))
		return
	}
	defer bundle.Release()
	r.post(func() {
		r.split.bundle, r.relay.offeredAt = bundle, r.now()
		for _, m := range r.crew.members {
			if m.link != nil && !m.Local {
				r.setUp(m)
			}
		}
	})
	<-r.ctx.Done()
}

// setUp tells a donor what the job needs. If that includes shared inputs, it waits for offerShared.
func (r *run) setUp(m *member) {
	if m.link.isSetUp || r.passedOver(m) {
		return
	}
	setup := lease.Setup{Staggered: r.outline.Idle > 0, Width: r.split.width, Keep: r.relay.keep}
	if len(r.outline.Shared) > 0 && !m.Local {
		if r.isLoneTask() && r.ration.portion[m.ID] == 0 {
			return
		}
		if r.split.offer(); r.split.bundle == nil || r.awaitsHolders(m) {
			return
		}
		r.split.bundle.Allow(m.peer)
		setup.Shared = r.split.bundle.Root()
	}
	m.link.setUp(setup)
}

// isLoneTask reports whether the run is a single task, whose inputs only the machine that is picked should fetch.
func (r *run) isLoneTask() bool { return r.Each != nil && r.Each.Once }

func (r *run) ready(m *member) {
	m.fetched = true
	if r.split != nil {
		r.split.scheduler.Ready(r.now(), m.ID)
	}
}

// sharedInputs is for this machine's donor, which reads them where they are. It asks after Setup.
func (r *run) sharedInputs() []gridlet.Shared { return r.outline.Shared }

func (r *run) sharedBytes() (total int64) {
	if len(r.outline.Shared) == 0 {
		return 0
	}
	// Even empty files have to be announced before a donor is ready.
	total = 1
	for _, file := range r.outline.Shared {
		if info, err := os.Stat(file.Path); err == nil {
			total += info.Size()
		}
	}
	return total
}
