package sandbox

import (
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestSparesAreConfinedAndADeadOneIsPassedOver(t *testing.T) {
	_, err := Check(t.Context(), t.TempDir())
	must(t, err)
	denied := namespacesDenied.Load()
	KeepSpares(2)
	defer KeepSpares(0)
	dead, live := spares.boxes[0].tree.launcher, spares.boxes[1].tree.launcher
	must(t, unix.Kill(dead, unix.SIGKILL))
	private := write(t, filepath.Join(t.TempDir(), "private"), "text", 0o644)

	for _, wantSpare := range []bool{false, true} {
		box, err := Start(t.Context(), Config{Work: t.TempDir(), Guest: true})
		must(t, err)
		if out, _ := shell(t, box, `cat "$1" 2>/dev/null || echo hidden`, private); out != "hidden" {
			t.Errorf("the guest printed %q", out)
		}
		if isSpare := box.tree.launcher == live; isSpare != wantSpare || namespacesDenied.Load() != denied {
			t.Errorf("from the spare: %v; mode %s", isSpare, box.setup.Kind.Mode)
		}
		must(t, box.Close())
	}
}
