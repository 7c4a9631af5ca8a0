package donate

import "testing"

func TestOnlyProgramsThatCanLookForFilesAreWatched(t *testing.T) {
	for program, want := range map[string]bool{"/bin/echo": false, "/bin/cat": true, "/bin/sh": true, "/usr/bin/test": true, "/usr/bin/env": true, "/missing": true} {
		if got := needsWatching(program); got != want {
			t.Errorf("%s: %v", program, got)
		}
	}
}
