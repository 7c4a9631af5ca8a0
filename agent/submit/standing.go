package submit

import (
	"cmp"
	"sync"
	"time"

	"zing/agent/store"
	"zing/gridlet/schedule"
)

// banFor is how long a peer that returned a wrong result gets no work.
const banFor = 30 * 24 * time.Hour

// standing is what earlier jobs have shown of each peer.
type standing struct {
	bans store.Table[time.Time]

	mu         sync.Mutex
	speed      map[[2]string]float64 // by peer and app
	bandwidth  map[string]float64
	attendance map[string]schedule.Attendance
}

func newStanding(db *store.DB) *standing {
	return &standing{
		bans:  store.NewTable[time.Time](db, "bans"),
		speed: map[[2]string]float64{}, bandwidth: map[string]float64{}, attendance: map[string]schedule.Attendance{},
	}
}

// recall describes a peer by its last speed and bandwidth and by how it has stayed, each zero if unknown.
func (s *standing) recall(peer, app string) schedule.Donor {
	s.mu.Lock()
	defer s.mu.Unlock()
	return schedule.Donor{ID: peer, Speed: s.speed[[2]string{peer, app}], Bandwidth: s.bandwidth[peer], Attendance: s.attendance[peer]}
}

// remember keeps what a job measured. Speed is relative to an app's cost hint, so a bag of tasks has none to keep.
func (s *standing) remember(app string, donors []schedule.DonorStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, donor := range donors {
		s.bandwidth[donor.ID] = cmp.Or(donor.Bandwidth, s.bandwidth[donor.ID])
		s.attendance[donor.ID] = s.attendance[donor.ID].Add(donor.Attendance)
		if key := [2]string{donor.ID, app}; app != "" {
			s.speed[key] = cmp.Or(donor.Speed, s.speed[key])
		}
	}
}

func (s *standing) ban(peer string) error { return s.bans.Put(peer, time.Now().Add(banFor)) }

// bannedUntil returns when a peer's ban ends, and whether that is still to come.
func (s *standing) bannedUntil(peer string) (time.Time, bool) {
	until, _, _ := s.bans.Get(peer) // An unreadable ban is no ban.
	return until, time.Now().Before(until)
}
