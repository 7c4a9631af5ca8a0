package donate

import (
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"zing/agent/lease"
)

// kept are a lease's large results, which go to the cache when it ends, for a flow's next steps.
type kept struct {
	// room is the bytes that may still be kept. It is 0 unless the submitter has asked.
	room  atomic.Int64
	paths []string
}

// take moves a task's files to a folder once they have been sent. Only sendResults calls it.
func (k *kept) take(t *task, dir string) {
	if k.room.Load() == 0 || t.outcome.Exit != 0 || t.outcome.Fault != "" || t.outcome.Dropped {
		return
	}
	for _, file := range t.outputs {
		from, to := filepath.Join(t.filesDir(), file.Name), filepath.Join(dir, "kept"+strconv.Itoa(len(k.paths)))
		info, err := os.Lstat(from)
		if err == nil && info.Mode().IsRegular() && info.Size() >= lease.KeptSize && info.Size() <= k.room.Load() && os.Rename(from, to) == nil {
			k.room.Add(-info.Size())
			k.paths = append(k.paths, to)
		}
	}
}

// shelve is called once the session's helpers have ended. If it fails, the files are only fetched again.
func (k *kept) shelve(d *Donor) {
	if len(k.paths) == 0 {
		return
	}
	if err := d.Blobs.Keep(d.ctx, k.paths); err != nil {
		d.Log.Debug("results were not kept", "error", err)
	}
}
