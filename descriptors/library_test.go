package descriptors

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryShippedDescriptorLoadsAndIsFound(t *testing.T) {
	library := NewLibrary("")
	for _, source := range library.Sources() {
		// Parse, unlike Load, checks the syntax of a shipped file's expressions.
		if _, err := NewSource(source.File, source.data).Load(); err != nil {
			t.Error(err)
		}
		if err := library.Check(source); err != nil {
			t.Error(err)
		}
		if found, err := library.Find(source.Kind(), source.Name()); found != source {
			t.Errorf("the name %s doesn't lead to %s: %v", source.Name(), source.File, err)
		}
		for _, handled := range source.Handles() {
			if source.Kind() == KindApp {
				if app, err := library.AppFor(handled); err != nil || app.Name != source.Name() {
					t.Errorf("the program %s doesn't lead to %s: %v", handled, source.File, err)
				}
			} else if format, err := library.FormatFor("a.b/My File." + strings.ToUpper(handled)); err != nil || format.Name != source.Name() {
				t.Errorf("the extension %s doesn't lead to %s: %v", handled, source.File, err)
			}
		}
	}
}

// ownLibrary returns a library, and a way to save a file in its folder.
func ownLibrary(t *testing.T) (*Library, func(name, text string)) {
	dir := t.TempDir()
	return NewLibrary(dir), func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func tinyApp(keys string) string {
	return "version: 1\napp: {" + keys + ", split: {range: 2, run: a, outputs: {to: b}}}\n"
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestChangesAreSeenAtOnce(t *testing.T) {
	library, save := ownLibrary(t)
	if _, err := library.AppFor("one"); !errors.Is(err, ErrNotFound) {
		t.Fatalf("got %v", err)
	}
	hashes := map[string]bool{}
	for _, program := range []string{"one", "two"} {
		save("any name.YML", tinyApp("name: mine, programs: "+program))
		app, err := library.AppFor(program)
		if err != nil {
			t.Fatal(err)
		}
		if again, _ := library.App("mine"); again != app {
			t.Error("an unchanged file was parsed again")
		}
		source, _ := library.Find(KindApp, "mine")
		hashes[source.Hash()] = true
	}
	if _, err := library.AppFor("one"); !errors.Is(err, ErrNotFound) || len(hashes) != 2 {
		t.Errorf("the old content lingers: %v, %v", err, hashes)
	}
}

func TestABrokenFileHarmsOnlyItsOwnApp(t *testing.T) {
	library, save := ownLibrary(t)
	save("good.yaml", tinyApp("name: good"))
	save("typo.yaml", tinyApp("name: mine, programs: [tool], colour: x"))
	save("mangled.xml", "<descriptor")
	save("notes.txt", "no descriptor")
	if _, err := library.AppFor("good"); err != nil {
		t.Error(err)
	}
	if _, err := library.Format("csv"); err != nil {
		t.Error(err)
	}
	_, err := library.AppFor("tool")
	wantError(t, err, `typo.yaml:2: unknown key "colour"`)
	_, err = library.AppFor("mangled")
	wantError(t, err, "mangled.xml:1: not valid XML")
	if got, want := len(library.Apps()), len(NewLibrary("").Apps())+1; got != want {
		t.Errorf("%d apps are in force, want %d", got, want)
	}
}

func TestNothingIsReplacedSilently(t *testing.T) {
	library, save := ownLibrary(t)
	for _, claim := range []string{"name: tiff, extensions: scan", "name: mine, extensions: [scan, .TIF]"} {
		save("a.yaml", "version: 1\nformat: {operation: pdf, "+claim+"}")
		_, err := library.FormatFor("x.scan")
		wantError(t, err, `in tiff.yaml; add "override: true"`)
	}
	_, err := library.FormatFor("x.tif")
	wantError(t, err, `add "override: true"`)

	save("a.yaml", "version: 1\noverride: true\nformat: {operation: pdf, name: tiff, extensions: tif}")
	if format, err := library.FormatFor("x.tif"); err != nil || format.Operation != "pdf" {
		t.Errorf("got %+v, %v", format, err)
	}
	if _, err := library.FormatFor("x.tiff"); !errors.Is(err, ErrNotFound) {
		t.Errorf("the replaced descriptor still answers: %v", err)
	}

	save("b.yaml", tinyApp("name: b, programs: tool"))
	save("c.yaml", tinyApp("name: c, programs: tool"))
	_, err = library.AppFor("tool")
	wantError(t, err, "c.yaml describe tool; remove one")
}

func BenchmarkParse(b *testing.B) {
	for _, source := range shipped() {
		b.Run(source.File, func(b *testing.B) {
			for b.Loop() {
				if _, err := NewSource(source.File, source.data).Load(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestScriptsAreReadBesideTheirDescriptorAndKeptInSnapshots(t *testing.T) {
	library, save := ownLibrary(t)
	save("mine.yaml", tinyApp("name: mine, scripts: {code: mine.py}"))
	_, err := library.App("mine")
	wantError(t, err, "its script mine.py can't be read")

	save("mine.py", "\ufeffone\r\n")
	snapshot := library.Snapshot()
	save("mine.py", "two\n")
	hashes := map[string]bool{}
	for want, library := range map[string]*Library{"one\n": library.At(snapshot), "two\n": library} {
		source, err := library.Find(KindApp, "mine")
		app, err := appOf(source, err)
		if err != nil || app.ScriptScope()["code"] != want {
			t.Fatalf("got %+v, %v, want the script %q", app, err, want)
		}
		hashes[source.Hash()] = true
	}
	if len(hashes) != 2 {
		t.Error("the hash doesn't cover the script")
	}
	for _, name := range []string{"../mine.py", "/etc/passwd", "other.yaml"} {
		save("mine.yaml", tinyApp("name: mine, scripts: {code: "+name+"}"))
		_, err := library.App("mine")
		wantError(t, err, "can't be a script's name")
	}
}
