package donate

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"zing/agent/lease"
	"zing/agent/owner"
	"zing/agent/sandbox"
	"zing/gridlet/wake"
)

const (
	// auditEvery is how often all guests are measured together. Each sandbox also watches its own.
	auditEvery = time.Second
	// auditShare keeps that to about one part in so many of a core.
	auditShare = 100
	// diskReserve is left free for the owner, whatever the scratch setting allows.
	diskReserve = 500_000_000
	// leastScratch lets small tasks run on a disk that is down to the reserve.
	leastScratch = 1_000_000
)

// limits are the owner's caps on one gridlet of a guest. The owner's own jobs have none.
func (s *session) limits() sandbox.Limits {
	if s.own != nil {
		return sandbox.Limits{}
	}
	settings := s.donor.Owner.Settings()
	return sandbox.Limits{
		Memory: int64(settings.Memory), Processes: settings.Processes,
		Scratch: int64(settings.Scratch), FileSize: int64(settings.MaxOutput),
	}
}

func (s *session) inputLimit() int64  { return orUnlimited(s.limits().Scratch) }
func (s *session) outputLimit() int64 { return orUnlimited(s.limits().FileSize) }

func orUnlimited(limit int64) int64 {
	if limit <= 0 {
		return math.MaxInt64
	}
	return limit
}

func pastLimit(what string) error {
	return fmt.Errorf("it went past the %s that this machine's owner allows (see `zing config` there)", what)
}

// audit holds all guests together to the owner's memory and scratch space, for as long as there are any.
func (d *Donor) audit() {
	for {
		select {
		case <-d.arrivals:
		case <-d.ctx.Done():
			return
		}
		for pause, guests := auditEvery, d.guestSessions(); len(guests) > 0; {
			if !wake.Sleep(d.ctx, pause) {
				return
			}
			began := time.Now()
			guests = d.guestSessions()
			d.auditMemory(guests)
			d.auditScratch(guests)
			pause = min(max(auditEvery, auditShare*time.Since(began)), 5*auditEvery)
		}
	}
}

// heaviest returns the session that uses most of something, and what all use.
func heaviest(guests []*session, measure func(*session) int64) (worst *session, total int64) {
	var most int64
	for _, s := range guests {
		used := measure(s)
		if total += used; used > most {
			worst, most = s, used
		}
	}
	return worst, total
}

func (d *Donor) auditMemory(guests []*session) {
	if worst, total := heaviest(guests, (*session).memory); total > int64(d.Owner.Settings().Memory) {
		worst.queue.shed()
	}
}

func (s *session) memory() (size int64) {
	s.queue.locked(func() {
		for _, l := range s.queue.lanes {
			size += l.memory()
		}
	})
	return size
}

// diskUse stops counting soon after limit.
func (s *session) diskUse(limit int64) int64 {
	var lanes []*lane
	s.queue.locked(func() { lanes = slices.Clone(s.queue.lanes) })
	size := sandbox.DiskUse(s.dir, limit)
	for _, l := range lanes {
		size += sandbox.DiskUse(l.dir, limit) + sandbox.DiskUse(l.layerDir(), limit)
	}
	return size
}

func (d *Donor) auditScratch(guests []*session) {
	room := int64(d.Owner.Settings().Scratch)
	worst, total := heaviest(guests, func(s *session) int64 { return s.diskUse(room) })
	if room = min(room, max(leastScratch, total+owner.FreeSpace(d.Home.Scratch())-diskReserve)); total > room {
		worst.end(&lease.Refusal{Why: pastLimit(humanize.Bytes(uint64(room)) + " of scratch space").Error()})
	}
}
