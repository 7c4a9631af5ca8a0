package outputs

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func write(path, content string) { check(os.WriteFile(path, []byte(content), 0o644)) }

func contents(dir string) map[string]string {
	files := map[string]string{}
	for _, entry := range must(os.ReadDir(dir)) {
		content, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		files[entry.Name()] = string(content)
	}
	return files
}

func TestAChangeCountsThoughSizeAndDateAreKept(t *testing.T) {
	date := time.Unix(1e9, 0)
	for name, change := range map[string]func(path, older string){
		"rewritten": func(path, _ string) { write(path, "new"); check(os.Chtimes(path, date, date)) },
		"moved":     func(path, older string) { check(os.Rename(older, path)) },
		"chmod":     func(path, _ string) { check(os.Chmod(path, 0o600)) },
		"removed":   func(path, _ string) { check(os.Remove(path)) },
	} {
		path, older := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
		write(older, "two")
		write(path, "one")
		check(os.Chtimes(older, date, date))
		check(os.Chtimes(path, date, date))
		sum, version := StampFiles([]string{path}), VersionOf(path)
		if sum != StampFiles([]string{path}) || !version.Same(VersionOf(path)) {
			t.Fatal("an unchanged file differs")
		}
		if change(path, older); sum == StampFiles([]string{path}) || version.Same(VersionOf(path, version)) {
			t.Errorf("%s went unnoticed", name)
		}
	}
}

func TestRecoverUndoesWhatAKillLeft(t *testing.T) {
	dir, notes := t.TempDir(), t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	for _, name := range []string{"old\xff", "linked", "shelved"} {
		write(at(name), "earlier")
	}
	check(os.Link(at("linked"), at("other")))
	before := contents(dir)
	write(filepath.Join(must((&Staging{JobID: "j", Journal: notes}).Folder(dir)), "half"), "half")
	Shelf{Dir: dir, Key: "step", Journal: notes}.Put([]string{"shelved"})
	paths := []string{at("old\xff"), at("linked"), at("new")}
	close(Protect(notes, paths, true).ended)
	for _, path := range paths {
		write(path, "half")
	}
	check(Recover(notes))
	if after := contents(dir); !maps.Equal(before, after) || len(contents(notes)) > 0 {
		t.Errorf("left %q, and the journal has %d entries", after, len(contents(notes)))
	}
}

func TestRecoverSparesWhatWasWrittenAfterTheKill(t *testing.T) {
	dir, notes := t.TempDir(), t.TempDir()
	paths := []string{filepath.Join(dir, "old.mp4"), filepath.Join(dir, "new.mp4")}
	write(paths[0], "earlier")
	close(Protect(notes, paths, true).ended)
	for _, path := range paths {
		check(os.Chtimes(journal(notes).file(path), time.Time{}, time.Now().Add(-time.Minute)))
		write(path, "the user's")
	}
	check(Recover(notes))
	after := contents(dir)
	for name, content := range after {
		if strings.HasPrefix(name, "old-earlier-") != (content == "earlier") || len(after) != 3 {
			t.Errorf("left %q", after)
		}
	}
}

func TestGuardPutsBackOnlyWhatChanged(t *testing.T) {
	dir := t.TempDir()
	paths := []string{filepath.Join(dir, "read"), filepath.Join(dir, "written")}
	write(paths[0], "first")
	write(paths[1], "first")
	check(os.Chmod(paths[1], 0o666))
	before, guard := contents(dir), must(Guard(t.TempDir(), paths))
	write(paths[1], "other")
	if restored := must(guard.RestoreChanged()); len(restored) != 1 || !maps.Equal(contents(dir), before) || Stat(paths[1]).Mode != 0o666 {
		t.Errorf("restored %q, and left %q", restored, contents(dir))
	}
}

func TestStagedFilesShowOnlyOnceApplied(t *testing.T) {
	for _, count := range []int{1, mostNameless + 3} {
		dir, date, want := t.TempDir(), time.Unix(1e9, 0), map[string]string{}
		var changes []Change
		for i := range count {
			name := fmt.Sprint("f", i)
			want[name] = strings.Repeat("x", i)
			changes = append(changes, Change{Path: filepath.Join(dir, name), Mode: 0o640, ModTime: date, Inline: append([]byte{}, want[name]...)})
		}
		for _, apply := range []bool{false, true} {
			staging := &Staging{JobID: "job"}
			if commit := must(Stage(staging, changes)); apply {
				check(commit.Apply(commit.Stamps()))
			}
			if check(staging.Close()); !apply && len(contents(dir)) > 0 {
				t.Errorf("left behind: %v", contents(dir))
			}
		}
		if got := Stat(changes[0].Path); !maps.Equal(contents(dir), want) || got.Mode != 0o640 || got.Modified != date.UnixNano() {
			t.Errorf("%v, and the first is %+v", contents(dir), got)
		}
	}
}
