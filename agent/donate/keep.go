package donate

import (
	"os"
	"path/filepath"
	"strconv"

	"zing/agent/lease"
)

// kept are a lease's large results, which go to the cache when it ends, for a flow's next steps.
type kept struct {
	// room is the bytes that may still be kept. It is 0 unless the submitter has asked.
	room  int64
	paths []string
}

// keep takes a task's files once they have been sent. Only sendResults calls it.
func (s *session) keep(t *task) {
	s.mu.Lock()
	room := s.kept.room
	s.mu.Unlock()
	if room == 0 || t.outcome.Exit != 0 || t.outcome.Fault != "" || t.outcome.Dropped {
		return
	}
	for _, file := range t.outputs {
		from, to := filepath.Join(t.filesDir(), file.Name), filepath.Join(s.dir, "kept"+strconv.Itoa(len(s.kept.paths)))
		info, err := os.Lstat(from)
		if err == nil && info.Mode().IsRegular() && info.Size() >= lease.KeptSize && info.Size() <= room && os.Rename(from, to) == nil {
			room, s.kept.paths = room-info.Size(), append(s.kept.paths, to)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept.room = room
}

// shelve is called once the session's helpers have ended. If it fails, the files are only fetched again.
func (s *session) shelve() {
	if len(s.kept.paths) == 0 {
		return
	}
	if err := s.donor.Blobs.Keep(s.donor.ctx, s.kept.paths); err != nil {
		s.donor.Log.Debug("results were not kept", "error", err)
	}
}
