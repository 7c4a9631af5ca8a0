package plain

import (
	"errors"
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

func TestAnOutputKeepsItsHardLinks(t *testing.T) {
	for script, want := range map[string]string{"echo new > out": "new\n", "echo half > out; exit 3": "earlier", "true": "earlier"} {
		dir := t.TempDir()
		out, other := filepath.Join(dir, "out"), filepath.Join(dir, "other")
		if err := errors.Join(os.WriteFile(out, []byte("earlier"), 0o640), os.Link(out, other)); err != nil {
			t.Fatal(err)
		}
		_, err := Command{Argv: []string{"sh", "-c", script}, Dir: dir, Protect: []string{"out"}}.Run(t.Context())
		content, _ := os.ReadFile(other)
		a, _ := os.Stat(out)
		b, _ := os.Stat(other)
		if left, _ := os.ReadDir(dir); err != nil || string(content) != want || !os.SameFile(a, b) || len(left) != 2 {
			t.Errorf("%s: error %v, the other link holds %q, and the folder has %v", script, err, content, left)
		}
	}
}

func TestMissingProgram(t *testing.T) {
	if exit, err := (Command{Argv: []string{"no-such-program"}}).Run(t.Context()); exit != ExitNotFound || err == nil {
		t.Fatalf("exit %d, error %v", exit, err)
	}
}

func TestAFailedCommandLeavesANewOutputUnlessThatIsProtected(t *testing.T) {
	for _, protect := range []bool{false, true} {
		dir := t.TempDir()
		command := Command{Argv: []string{"sh", "-c", "echo half > out; exit 3"}, Dir: dir, Protect: []string{"out"}, ProtectNew: protect, Journal: t.TempDir()}
		exit, err := command.Run(t.Context())
		if left, _ := os.ReadDir(dir); exit != 3 || err != nil || (len(left) == 0) != protect {
			t.Errorf("protected %v: exit %d, error %v, left %v", protect, exit, err, left)
		}
	}
}
