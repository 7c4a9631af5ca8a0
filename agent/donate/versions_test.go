package donate

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"zing/agent/lease"
	"zing/descriptors"
)

func TestAGuestsJobKeepsItsDescriptorUntilThatIsRemoved(t *testing.T) {
	dir := t.TempDir()
	library, file := descriptors.NewLibrary(dir), filepath.Join(dir, "rev.yaml")
	var kept versions
	summaryFor := func(job string) string {
		app, err := kept.libraryFor(library, "guest", lease.Request{Job: job, App: "rev", Program: "rev"}).App("rev")
		if err != nil {
			return "none"
		}
		return app.Summary
	}
	for _, summary := range []string{"old", "new"} {
		text := fmt.Appendf(nil, "{version: 1, app: {name: rev, summary: %s, split: {range: 2, run: [rev], outputs: {to: out}}}}", summary)
		if err := os.WriteFile(file, text, 0o600); err != nil {
			t.Fatal(err)
		}
		if first, latest := summaryFor("old"), summaryFor(summary); first != "old" || latest != summary {
			t.Errorf("with the %s descriptor, the first job has the %s and the latest the %s", summary, first, latest)
		}
	}
	if err := os.Remove(file); err != nil || summaryFor("old") != "none" {
		t.Errorf("it outlasts its removal (%v)", err)
	}
}
