package shims

import (
	"strings"
	"testing"
)

func TestABareJobsOptionGetsTheCirclesSlots(t *testing.T) {
	for line, want := range map[string]string{
		"make -j": "make -j 9000", "make -sj all": "make -sj 9000 all", "/bin/make --jobs": "/bin/make --jobs 9000",
		"ninja all": "ninja -j 9000 all", "ninja -j": "ninja -j 9000",
		"make": "", "make -j 3": "", "make -j3": "", "make -fj": "", "make -- -j": "", "ninja -j4": "", "xargs -j": "",
	} {
		if want == "" {
			want = line
		}
		if got := strings.Join(WithJobs(strings.Fields(line), func() int { return 9000 }), " "); got != want {
			t.Errorf("%s became %s, want %s", line, got, want)
		}
	}
}

func TestOnlyCallersAndScriptsGetShims(t *testing.T) {
	for line, want := range map[string]bool{"make": true, "ocrmypdf -j8": true, "sh -e build.sh": true, "sh -ec env": false, "sh": false, "env": false} {
		if got := Wanted(strings.Fields(line), ""); got != want {
			t.Errorf("%s gets shims: %v", line, got)
		}
	}
}
