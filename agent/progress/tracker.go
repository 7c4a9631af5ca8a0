// Package progress holds what can be seen of a job while it runs: its state, its notes, its gridlets and its output.
package progress

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"zing/agent/api"
	"zing/gridlet"
	"zing/gridlet/wake"
)

// PublishEvery is how often a running job's figures are brought up to date.
const PublishEvery = 200 * time.Millisecond

// maxNotes bounds what a long job with many mishaps can say.
const maxNotes = 200

// Tracker is one job, or one step of a flow, as those who follow it see it. It is safe for concurrent use.
type Tracker struct {
	Stdout, Stderr *Log
	changed        wake.Broadcast
	anyChanged     *wake.Broadcast

	mu          sync.Mutex
	info        api.Job
	notes       []string
	trail       api.Trail
	thumbnailer gridlet.Thumbnailer
}

// NewTracker keeps the output in dir. anyChanged, if set, fires whenever the state changes.
func NewTracker(info api.Job, dir string, anyChanged *wake.Broadcast) *Tracker {
	t := &Tracker{info: info, anyChanged: anyChanged}
	t.Stdout, t.Stderr = newLog(filepath.Join(dir, "stdout"), &t.changed), newLog(filepath.Join(dir, "stderr"), &t.changed)
	return t
}

// Changed is closed at the next change of the state, the notes or the output.
func (t *Tracker) Changed() <-chan struct{} { return t.changed.Next() }

// Snapshot returns the present state.
func (t *Tracker) Snapshot() api.Job {
	t.mu.Lock()
	defer t.mu.Unlock()
	info := t.info
	if !info.State.Ended() {
		info.Seconds = time.Since(info.Started).Seconds()
	}
	var used, offered float64
	for _, peer := range info.Peers {
		used, offered = used+peer.SlotSeconds, offered+float64(peer.Offered)*info.Seconds
	}
	if offered > 0 {
		info.Efficiency = min(used/offered, 1)
	}
	if info.Peers == nil {
		info.Peers = []api.JobPeer{}
	}
	return info
}

// Update changes the state, and tells whoever follows it.
func (t *Tracker) Update(change func(*api.Job)) {
	t.mu.Lock()
	change(&t.info)
	t.mu.Unlock()
	if t.changed.Fire(); t.anyChanged != nil {
		t.anyChanged.Fire()
	}
}

// Note tells the user something, once.
func (t *Tracker) Note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	t.Update(func(*api.Job) {
		if len(t.notes) < maxNotes && !slices.Contains(t.notes, text) {
			t.notes = append(t.notes, text)
		}
	})
}

// Notes returns those after the first so many.
func (t *Tracker) Notes(after int) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.notes[min(after, len(t.notes)):])
}

// Trail returns the gridlets after a mark.
func (t *Tracker) Trail(mark api.TrailMark) api.Trail {
	t.mu.Lock()
	defer t.mu.Unlock()
	trail := t.trail
	if mark.Edition == trail.Edition {
		trail.Done = trail.Done[min(max(0, mark.Done), len(trail.Done)):]
	}
	if trail.Done = slices.Clone(trail.Done); t.info.State != api.Running {
		trail.Out = nil
	}
	return trail
}

// ClearTrail forgets the gridlets.
func (t *Tracker) ClearTrail() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.trail = api.Trail{Edition: newEdition()}
}

// Editions are times, so that none repeats after a restart.
func newEdition() int { return int(time.Now().UnixMicro()) }

// Settle adds a gridlet to the trail.
func (t *Tracker) Settle(g api.Gridlet) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.trail.Done) < api.MaxTrail {
		t.trail.Done = append(t.trail.Done, g)
	}
}

// Unsettle takes back a gridlet whose result no longer counts.
func (t *Tracker) Unsettle(span gridlet.Span) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, g := range slices.Backward(t.trail.Done) {
		if g.Span == span {
			t.trail.Edition, t.trail.Done = newEdition(), slices.Delete(t.trail.Done, i, i+1)
			return
		}
	}
}

// SetLive gives the gridlets that machines have now, and what draws the output so far, if anything does.
func (t *Tracker) SetLive(out []api.Gridlet, thumbnailer gridlet.Thumbnailer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.trail.Out, t.thumbnailer = out, thumbnailer
}

// Thumbnailer is nil unless the job is making an image.
func (t *Tracker) Thumbnailer() gridlet.Thumbnailer {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.thumbnailer
}
