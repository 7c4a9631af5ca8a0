package jobs

import (
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"zing/agent/api"
	"zing/agent/dispatch"
	"zing/agent/execute"
	"zing/agent/home"
	"zing/agent/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openManager(t *testing.T, db *store.DB, dir string) *Manager {
	m, err := Open(db, &dispatch.Dispatcher{Home: home.At(dir), Checkpoints: execute.NewCheckpoints(db), Log: slog.New(slog.DiscardHandler)}, false)
	must(t, err)
	t.Cleanup(m.Close)
	return m
}

func openStore(t *testing.T) (*store.DB, string) {
	dir := t.TempDir()
	db, err := store.Open(filepath.Join(dir, "state.db"), nil)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db, dir
}

// add registers a job that nothing runs.
func (m *Manager) add(state api.State) *job {
	j := m.newJob(api.Job{ID: newID(), State: state, Started: time.Now()}, &api.Submission{})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.jobs[j.id] = j
	return j
}

func TestOutputThatIsBeingReadOutlastsNewerJobs(t *testing.T) {
	db, dir := openStore(t)
	m, printed := openManager(t, db, dir), strings.Repeat("line\n", 400_000)
	old := m.add(api.Running)
	_, err := old.Stdout.Write([]byte(printed))
	must(t, err)
	m.end(old, dispatch.Outcome{})

	var got strings.Builder
	must(t, m.Follow(context.Background(), api.Following{ID: old.id}, func(event api.Event) error {
		if got.Len() == 0 {
			for range keptJobs + 1 {
				m.end(m.add(api.Running), dispatch.Outcome{})
			}
		}
		got.Write(event.Stdout)
		return nil
	}))
	if got.String() != printed {
		t.Errorf("read %d of %d bytes", got.Len(), len(printed))
	}
	m.end(m.add(api.Running), dispatch.Outcome{})
	if _, err := m.Show(old.id); err == nil || len(m.List()) != keptJobs {
		t.Errorf("%d jobs are kept once nobody reads the oldest", len(m.List()))
	}
}

func TestOnlyAnInterruptedJobIsGivenUpInTime(t *testing.T) {
	db, dir := openStore(t)
	m := openManager(t, db, dir)
	paused, recent, stale := m.add(api.Paused), m.add(api.Paused), m.add(api.Paused)
	recent.interrupted, stale.interrupted = time.Now(), time.Now().Add(-keptInterrupted-time.Hour)
	want := map[*job]api.State{paused: api.Paused, recent: api.Paused, stale: api.Cancelled}
	for j := range want {
		must(t, m.save(j))
	}
	m = openManager(t, db, dir)
	for j, state := range want {
		if info, err := m.Show(j.id); err != nil || info.State != state {
			t.Errorf("a job interrupted at %v is %s (%v), want %s", j.interrupted, info.State, err, state)
		}
	}
}
