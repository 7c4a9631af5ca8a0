package pool

import (
	"cmp"
	"sync"
	"time"

	"zing/agent/store"
	"zing/gridlet/schedule"
)

// banFor is how long a peer that returned a wrong result gets no work.
const banFor = 30 * 24 * time.Hour

// history is what earlier jobs have shown of each peer.
type history struct {
	bans store.Table[time.Time]

	mu         sync.Mutex
	speed      map[[2]string]float64 // by peer and app
	bandwidth  map[string]float64
	attendance map[string]schedule.Attendance
}

func newHistory(db *store.DB) *history {
	return &history{
		bans:  store.NewTable[time.Time](db, "bans"),
		speed: map[[2]string]float64{}, bandwidth: map[string]float64{}, attendance: map[string]schedule.Attendance{},
	}
}

// recall describes a peer by its last speed and bandwidth and by how it has stayed, each zero if unknown.
func (h *history) recall(peer, app string) schedule.Donor {
	h.mu.Lock()
	defer h.mu.Unlock()
	return schedule.Donor{ID: peer, Speed: h.speed[[2]string{peer, app}], Bandwidth: h.bandwidth[peer], Attendance: h.attendance[peer]}
}

// remember keeps what a job measured. Speed is relative to an app's cost hint, so a bag of tasks has none to keep.
func (h *history) remember(app string, donors []schedule.DonorStatus) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, donor := range donors {
		h.bandwidth[donor.ID] = cmp.Or(donor.Bandwidth, h.bandwidth[donor.ID])
		h.attendance[donor.ID] = h.attendance[donor.ID].Add(donor.Attendance)
		if key := [2]string{donor.ID, app}; app != "" {
			h.speed[key] = cmp.Or(donor.Speed, h.speed[key])
		}
	}
}

func (h *history) ban(peer string) error { return h.bans.Put(peer, time.Now().Add(banFor)) }

// bannedUntil returns when a peer's ban ends, and whether that is still to come.
func (h *history) bannedUntil(peer string) (time.Time, bool) {
	until, _, _ := h.bans.Get(peer) // An unreadable ban is no ban.
	return until, time.Now().Before(until)
}
