package plain

import (
	"os"
	"path/filepath"
	"testing"
)

func TestEarlierOutputSurvivesAllButItsReplacement(t *testing.T) {
	for _, c := range []struct {
		script, want string
		exit         int
	}{
		{"echo new > out", "new\n", 0},
		{"echo half > out; exit 3", "earlier", 3},
		{"rm target; kill -9 $$", "earlier", 137},
		{"test -e out", "earlier", 0},
	} {
		dir := t.TempDir()
		target := filepath.Join(dir, "target")
		if err := os.WriteFile(target, []byte("earlier"), 0o640); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink("target", filepath.Join(dir, "out")); err != nil {
			t.Fatal(err)
		}
		exit, err := Command{Argv: []string{"sh", "-c", c.script}, Dir: dir, Protect: []string{"out"}}.Run(t.Context())
		content, _ := os.ReadFile(target)
		if exit != c.exit || err != nil || string(content) != c.want {
			t.Errorf("%s: exit %d, error %v, content %q", c.script, exit, err, content)
		}
		info, err := os.Stat(target)
		if left, _ := os.ReadDir(dir); err != nil || info.Mode() != 0o640 || len(left) != 2 {
			t.Errorf("%s: the folder has %v, and the file is %v", c.script, left, info)
		}
	}
}

func TestMissingProgram(t *testing.T) {
	if exit, err := (Command{Argv: []string{"no-such-program"}}).Run(t.Context()); exit != ExitNotFound || err == nil {
		t.Fatalf("exit %d, error %v", exit, err)
	}
}
