package difftest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/plan"
)

// shapeOf plans a command for the files a and b, of 64 MiB each. It is the zero Shape if the command runs whole.
func shapeOf(t *testing.T, command string, request plan.Request) gridlet.Shape {
	t.Helper()
	site := gridlet.Site{JobID: "test", Dir: t.TempDir(), Scratch: t.TempDir()}
	for _, name := range []string{"a", "b"} {
		path := filepath.Join(site.Dir, name)
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Truncate(path, 64<<20); err != nil {
			t.Fatal(err)
		}
	}
	request.Argv = strings.Fields(command)
	decision, err := plan.Decide(t.Context(), descriptors.NewLibrary(""), request, site)
	if err != nil {
		t.Fatal(err)
	}
	if decision.Action != plan.Split {
		return gridlet.Shape{}
	}
	defer decision.Job.Close()
	return decision.Job.Outline().Shape
}

func TestZstdCutsAFileOnlyWhenPiecesAreAskedFor(t *testing.T) {
	for _, c := range []struct {
		command string
		request plan.Request
		units   int
	}{
		{"zstd -19 a", plan.Request{}, 0},
		{"zstd -19 a", plan.Request{Share: true}, 1},
		{"zstd -19 a b", plan.Request{}, 2},
		{"zstd -19 a", plan.Request{Share: true, Pieces: 4}, 1024},
	} {
		if got := shapeOf(t, c.command, c.request).Units; got != c.units {
			t.Errorf("%s with %+v has %d units, want %d", c.command, c.request, got, c.units)
		}
	}
}

func TestXZPiecesAreTwoDictionariesLong(t *testing.T) {
	for options, mebibytes := range map[string]int{
		"": 16, "--best": 128, "-9e": 128, "--best -1": 2, "-9 --fast -3": 8, "-1 --lzma2=preset=8": 64, "--lzma2=dict=192MiB": 384, "-9 --lzma2": 16,
	} {
		if got := shapeOf(t, "xz "+options+" a", plan.Request{Share: true}).MinUnits; got != mebibytes*16 {
			t.Errorf("xz %s has pieces of %d blocks, want %d", options, got, mebibytes*16)
		}
	}
}
