package flows

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"zing/agent/api"
	"zing/agent/dispatch"
	"zing/agent/store"
	"zing/descriptors"
	"zing/gridlet/flow"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFlowForeseesOutputsByTheDescriptorsThatItBeganWith(t *testing.T) {
	dir, own := t.TempDir(), t.TempDir()
	const steps = "steps:\n  one: {run: [xz, -k, words]}\n  two: {run: [xz, -k, words]}\n"
	must(t, os.WriteFile(filepath.Join(dir, "flow.yaml"), []byte(steps), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "words"), []byte("some\n"), 0o600))
	graph, err := flow.Load(dir, "flow.yaml")
	must(t, err)
	db, err := store.Open(filepath.Join(t.TempDir(), "state"))
	must(t, err)
	defer db.Close()
	library := descriptors.NewLibrary(own)
	runner := NewRunner(db, &dispatch.Dispatcher{Library: library})
	submission := api.Submission{Flow: graph, Dir: dir, Env: os.Environ(), Descriptors: library.Snapshot()}

	blank, err := descriptors.Starter(descriptors.KindApp, "xz")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(own, "xz.yaml"), blank, 0o600))
	if _, err := runner.open(t.Context(), dispatch.Request{Submission: submission}); err == nil || !strings.Contains(err.Error(), "words.xz") {
		t.Errorf("two steps that write one file got %v", err)
	}
}
