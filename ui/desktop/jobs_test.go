package desktop

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fyne.io/fyne/v2/test"
	"fyne.io/fyne/v2/widget"

	"zing/agent/api"
	"zing/gridlet/each"
)

// opens presses "Open result" and checks what that opens.
func (u *user) opens(path string) {
	u.Helper()
	u.press("Open result")
	u.await("the opening of "+path, func() bool { return slices.Contains(u.viewed, path) })
}

func TestTerminalJobsAreRetriedAndOpened(t *testing.T) {
	u, dir := newLoneUser(t, newMachine(t, "studio")), t.TempDir()
	u.submit(api.Submission{Argv: []string{"xz", "-fk", "notes"}, Dir: dir})
	u.press("Jobs")
	u.reads("xz could not finish")
	write(t, filepath.Join(dir, "notes"), "text")
	packed := write(t, filepath.Join(dir, "notes.xz"), "precious")
	u.press("Try again")
	u.reads("Replace notes.xz?")
	u.look("replace")
	if string(must(os.ReadFile(packed))) != "precious" {
		t.Error("the output was replaced before the user agreed")
	}
	u.press("Replace")
	u.opens(packed)
	if text := run(t, "xz", "-dc", packed); text != "text" {
		t.Errorf("the result holds %q", text)
	}
	must(api.Nothing{}, os.Remove(packed))

	sweep := []string{"echo", "{}", ":::", "first", "second"}
	u.submit(api.Submission{Argv: sweep, Dir: dir, Each: must(each.Parse(sweep, each.Options{Dir: dir, Path: os.Getenv("PATH")}))})
	u.await("the sweep", func() bool { return len(u.jobs.jobs) == 3 })
	u.jobs.list.Select(0)
	u.press("Open result")
	u.reads("What it printed", "first\nsecond")
	u.look("printed")
}

func TestChosenFileGetsItsAppsAndForm(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	write(t, filepath.Join(home, "a.log"), "a")
	write(t, filepath.Join(home, "b.log"), "b")
	u := newLoneUser(t, newMachine(t, "studio"))
	choose := func(name string) {
		label := find(u, name, func(l *widget.Label) bool { return l.Text == name })
		test.TapCanvas(u.window.Canvas(), u.app.Driver().AbsolutePositionForObject(label).AddXY(10, 10))
		u.look("chooser")
		find(u, "Open", func(b *widget.Button) bool { return b.Text == "Open" && !b.Disabled() }).OnTapped()
	}
	u.press("Choose a file…")
	choose("a.log")
	u.reads("Tasks for a.log")
	find(u, "the tile", func(t *tile) bool { return t.offers("xz") }).Tapped(nil)
	u.pick("Compress with XZ")
	u.press("Add file…")
	choose("b.log")
	u.reads("a.log and 1 more", "2 files")
	u.press("Run")
	u.reads("2 files done")
	if text := run(t, "xz", "-dc", filepath.Join(home, "a.log.xz"), filepath.Join(home, "b.log.xz")); text != "ab" {
		t.Errorf("the results hold %q", text)
	}
}

func TestPreviewFillsInWhileTheJobRuns(t *testing.T) {
	dir, prefix := t.TempDir(), t.TempDir()
	run(t, "convert", "-size", "640x400", "-seed", "3", "plasma:orange-navy", "-depth", "8", filepath.Join(dir, "dusk.png"))
	// In each sandbox, all gridlets but the first wait for the gate to open.
	gate, wrapper := write(t, filepath.Join(prefix, "share", "gate"), ""), filepath.Join(prefix, "bin", "convert")
	write(t, wrapper, `#!/bin/sh
case $PWD in */gridlet) mkdir ../first 2>/dev/null || while test -e '`+gate+`'; do sleep 0.02; done; esac
exec `+must(exec.LookPath("convert"))+` "$@"`)
	must(api.Nothing{}, os.Chmod(wrapper, 0o700))
	t.Setenv("PATH", filepath.Dir(wrapper)+":"+os.Getenv("PATH"))

	u := newLoneUser(t, newMachine(t, "studio"))
	u.submit(api.Submission{Argv: []string{"convert", "dusk.png", "-unsharp", "0x2", "sharp.png"}, Dir: dir, Pieces: 4})
	u.press("Jobs")
	view := u.jobs.view
	u.await("a part of the picture", func() bool { return view.sketchCard.Visible() && view.job.Gridlets > 0 })
	u.look("preview")
	part := view.sketched
	if view.job.State != api.Running {
		t.Fatalf("the job is %s", view.job.State)
	}
	must(api.Nothing{}, os.Remove(gate))
	u.opens(filepath.Join(dir, "sharp.png"))
	u.await("the whole picture", func() bool { return view.settled && !bytes.Equal(view.sketched, part) })
}

func TestManyAppsAreSearchedOrShownInBatches(t *testing.T) {
	m := newMachine(t, "studio")
	for i := range pageTiles {
		name := fmt.Sprint("app", 10+i)
		write(t, filepath.Join(m.home.Descriptors(), name+".yaml"), strings.ReplaceAll(revDescriptor("1.0", ""), "rev", name))
	}
	u := newLoneUser(t, m)
	last := fmt.Sprint("app", 9+pageTiles)
	u.fillIn(" " + strings.ToUpper(last))
	u.await("one tile", func() bool { return len(seen[*tile](u)) == 1 && seen[*tile](u)[0].offers(last) })
	u.fillIn("nonesuch")
	u.reads("No task matches")
	u.fillIn("")
	u.look("many-apps")
	u.press(fmt.Sprintf("Show more (%d left)", len(u.tasks.tasks)-pageTiles))
	if shown := len(seen[*tile](u)); shown != min(2*pageTiles, len(u.tasks.tasks)) {
		t.Errorf("%d of %d apps are shown", shown, len(u.tasks.tasks))
	}
}
