package repository

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"zing/descriptors"
)

func newStore(t *testing.T) *Store {
	dir := t.TempDir()
	own := filepath.Join(dir, "descriptors")
	return &Store{Dir: filepath.Join(dir, "repositories"), Descriptors: own, Library: descriptors.NewLibrary(own), NameOf: strings.ToUpper}
}

// app is a descriptor with each old text in edits replaced by the new one after it.
func app(name, version string, edits ...string) File {
	text := fmt.Sprintf(`version: 1
about: {author: Someone, licence: MIT, version: '%s', covers: any}
app:
  name: %s
  summary: Reverses lines.
  operands: {source: {role: input}}
  let: {hidden: {run: [uname, -a]}}
  form: {presets: [{name: Go, output: out, run: [cp, '{file}', '{output}']}]}
  split: {files: source, format: lines, run: [%[2]s, '{inputs}'], outputs: {to: '-', merge: concatenate}}
`, version, name)
	return File{Path: "apps/" + name + ".yaml", Data: []byte(strings.NewReplacer(edits...).Replace(text))}
}

func format(name string) File {
	return File{Path: name + ".yml", Data: fmt.Appendf(nil,
		"version: 1\nabout: {author: Someone, licence: MIT, version: 1}\nformat: {name: %s, operation: pdf}\n", name)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("the error is %v, and should say %q", err, want)
	}
}

func keep(t *testing.T, s *Store, name string, files ...File) {
	t.Helper()
	must(t, s.Keep(Origin{Name: name, Location: "/" + name}, files))
}

func install(s *Store, choice Choice) error {
	review, err := s.Review(choice)
	if err == nil {
		exact := review.Choice()
		exact.Replace = choice.Replace
		_, err = s.Install(exact)
	}
	return err
}

func inUse(t *testing.T, library *descriptors.Library, name string, want File) {
	t.Helper()
	source, err := library.Find(descriptors.KindApp, name)
	if must(t, err); string(source.Data()) != string(want.Data) {
		t.Fatalf("the %s in use is:\n%s", name, source.Data())
	}
}

func TestAnInstallIsShownAndPinned(t *testing.T) {
	s, first, second := newStore(t), app("rev", "1.9"), app("rev", "1.10", "uname", "id")
	keep(t, s, "lab", first, File{Path: "ci.yaml", Data: []byte("steps: []")})
	if found, err := s.Search([]string{"REVERSES", "lab"}); err != nil || len(found) != 1 || found[0].State != Available {
		t.Fatalf("found %+v, %v", found, err)
	}
	review, err := s.Review(Choice{Name: "rev"})
	must(t, err)
	if review.Author != "Someone" || !slices.Equal(review.Commands, []string{"uname -a", "rev {inputs}"}) || !slices.Equal(review.Presets, []string{"cp {file} {output}"}) {
		t.Fatalf("the review is %+v", review)
	}
	_, err = s.Install(Choice{Name: "rev"})
	refused(t, err, "needs the hash")

	keep(t, s, "lab", second)
	_, err = s.Install(review.Choice())
	refused(t, err, "may have changed")

	keep(t, s, "lab", first)
	must(t, install(s, Choice{Name: "rev"}))
	before := s.Library.Snapshot()
	keep(t, s, "lab", second)
	inUse(t, s.Library, "rev", first)
	review, err = s.Review(Choice{Name: "rev"})
	if must(t, err); review.State != Update || !strings.Contains(review.Changes, "+  let: {hidden: {run: [id, -a]}}") {
		t.Fatalf("the review is %+v", review)
	}
	must(t, install(s, Choice{Name: "rev"}))
	inUse(t, s.Library, "rev", second)

	keep(t, s, "lab", first)
	refused(t, install(s, Choice{Name: "rev"}), "older than the installed 1.10")
	must(t, s.Remove("rev"))
	if left, _ := os.ReadDir(s.Descriptors); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
	inUse(t, s.Library.At(before), "rev", first)
}

func TestShippedDescriptorsAreReplacedOnlyOnRequest(t *testing.T) {
	for name, shadowed := range map[string]File{
		"by name":     app("xz", "9"),
		"by program":  app("rev", "9", "  summary:", "  programs: [rev, xz]\n  summary:"),
		"by override": app("xz", "9", "about:", "override: true\nabout:"),
	} {
		t.Run(name, func(t *testing.T) {
			s, name := newStore(t), shadowed.source().Name()
			if name == "rev" {
				keep(t, s, "lab", app("rev", "1"))
				must(t, install(s, Choice{Name: name}))
			}
			keep(t, s, "lab", shadowed)
			refused(t, install(s, Choice{Name: name}), "would replace the shipped descriptor of xz")
			must(t, install(s, Choice{Name: name, Replace: true}))
			if source, err := s.Library.SourceFor("xz"); err != nil || source.Shipped {
				t.Fatalf("it is not in use: %v", err)
			}
			must(t, s.Remove(name))
			if source, err := s.Library.SourceFor("xz"); err != nil || !source.Shipped {
				t.Fatalf("the shipped one is not back: %v", err)
			}
		})
	}
}

func TestAnUpdateDoesNotReplaceWhatZingHasComeToShip(t *testing.T) {
	s, old := newStore(t), app("xz", "1")
	must(t, writeFile(filepath.Join(s.Descriptors, "xz.app.yaml"), old.Data))
	must(t, s.change(func(tx *transaction) error {
		tx.Pins = []pin{{File: "xz.app.yaml", Origin: "lab", Hash: old.source().Hash(), Version: "1"}}
		return nil
	}))
	keep(t, s, "lab", app("xz", "2"))
	refused(t, install(s, Choice{Name: "xz"}), "would replace the shipped")
	must(t, install(s, Choice{Name: "xz", Replace: true}))
	keep(t, s, "lab", app("xz", "3"))
	must(t, install(s, Choice{Name: "xz"}))
	inUse(t, s.Library, "xz", app("xz", "3"))
}

func TestTheUsersOwnWorkIsNeverTouched(t *testing.T) {
	s, edited := newStore(t), app("rev", "1", "Reverses", "Turns")
	keep(t, s, "lab", app("rev", "1"))
	must(t, install(s, Choice{Name: "rev"}))
	must(t, os.WriteFile(filepath.Join(s.Descriptors, "rev.app.yaml"), edited.Data, 0o600))
	keep(t, s, "lab", app("rev", "2"), app("tac", "1"))
	refused(t, install(s, Choice{Name: "rev", Replace: true}), "was edited")
	refused(t, s.Remove("rev"), "was edited")
	inUse(t, s.Library, "rev", edited)

	must(t, os.WriteFile(filepath.Join(s.Descriptors, "tac.app.yaml"), app("nl", "1").Data, 0o600))
	refused(t, install(s, Choice{Name: "tac"}), "is in the way")
}

func TestNamesakesMustBeToldApart(t *testing.T) {
	s := newStore(t)
	keep(t, s, "lab", app("rev", "1"))
	keep(t, s, "studio", app("rev", "2"))
	refused(t, install(s, Choice{Name: "rev"}), "--from lab")
	must(t, install(s, Choice{Name: "rev", From: "lab"}))
	refused(t, install(s, Choice{Name: "rev", From: "studio"}), "would replace the rev from lab")
	refused(t, s.Keep(Origin{Name: "lab", Location: "/elsewhere"}, []File{app("rev", "3")}), "already called lab")
	must(t, s.Forget("lab"))
	inUse(t, s.Library, "rev", app("rev", "1"))
}

func TestAnAppBringsItsFormats(t *testing.T) {
	s := newStore(t)
	keep(t, s, "lab", app("rev", "1", "format: lines", "format: leaves"), format("leaves"), app("tac", "1", "format: lines", "format: pdf"), format("pdf"))
	must(t, install(s, Choice{Name: "rev"}))
	_, err := s.Library.Format("leaves")
	must(t, err)
	refused(t, s.Remove("leaves"), "rev needs the format")
	refused(t, install(s, Choice{Name: "tac", Replace: true}), "would replace the shipped descriptor of pdf")
}

func TestFaultyDescriptorsAreNotInstalled(t *testing.T) {
	for want, file := range map[string]File{
		`needs "about"`:           app("rev", "1", "about:", "# about:"),
		"is not a version":        app("rev", "latest"),
		"can't be a descriptor's": app("rev", "1", "name: rev", "name: ../rev"),
		"unknown name":            app("rev", "1", "files: source", "files: sauce"),
		"rev.yaml":                app("rev", "1", "app:\n", "app:\n\t[\n"),
	} {
		s := newStore(t)
		keep(t, s, "lab", file)
		refused(t, install(s, Choice{Name: file.source().Name()}), want)
		if left, _ := os.ReadDir(s.Descriptors); len(left) > 0 {
			t.Errorf("%v was written", left)
		}
	}
}

func TestANewerIndexIsLeftAlone(t *testing.T) {
	s := newStore(t)
	must(t, writeFile(filepath.Join(s.Dir, "index.json"), []byte(`{"version": 2, "origins": "another shape"}`)))
	refused(t, s.Keep(Origin{Name: "lab"}, []File{app("rev", "1")}), "update Zing")
}

func TestOffersWaitForAnAnswerOrForTrust(t *testing.T) {
	s := newStore(t)
	want := func(signer string, file File, state State) {
		t.Helper()
		cid := signer + file.source().Hash()
		must(t, s.Receive(Publication{Signer: signer, CID: cid, Files: []File{file}}))
		if entry, err := s.Want(cid, "asker"); err != nil || entry.State != state {
			t.Fatalf("it is %+v (%v), and should be %s", entry, err, state)
		}
	}
	want("ann", app("rev", "1"), Offered)
	if offers, _ := s.Offers(); len(offers) != 1 || offers[0].From != "ANN" || offers[0].WantedBy != "ASKER" {
		t.Fatalf("the offers are %+v", offers)
	}
	must(t, s.Remove("rev"))
	must(t, s.Trust("ann", true))
	want("ann", app("rev", "1"), Available)
	want("ann", app("rev", "2"), Installed)
	want("ann", app("rev", "3"), Installed)
	want("ann", app("xz", "1"), Offered)
	must(t, s.Trust("bob", true))
	want("bob", app("rev", "4"), Offered)
	inUse(t, s.Library, "rev", app("rev", "3"))

	must(t, s.Remove("rev"))
	for _, stale := range []File{app("rev", "2"), app("rev", "3.0")} {
		refused(t, s.Receive(Publication{Signer: "ann", CID: "other", Files: []File{stale}}), "already published version 3")
	}
}

func TestOneMemberCannotFillTheStore(t *testing.T) {
	s := newStore(t)
	must(t, s.change(func(tx *transaction) error {
		for i := range maxOffersEach {
			tx.Origins = append(tx.Origins, Origin{Name: fmt.Sprint("app", i), Signer: "ann"})
		}
		return nil
	}))
	refused(t, s.Receive(Publication{Signer: "ann", CID: "a", Files: []File{app("rev", "1")}}), "at most")
	must(t, s.Receive(Publication{Signer: "bob", CID: "b", Files: []File{app("rev", "1")}}))
}

func TestScriptsComeAndGoWithTheirDescriptor(t *testing.T) {
	s := newStore(t)
	scripted := func(name, version, code string) File {
		file := app(name, version, "  let:", "  scripts: {code: run.py}\n  let:")
		file.Scripts = descriptors.Named[[]byte]{{Name: "run.py", Value: []byte(code)}}
		return file
	}
	for _, version := range []string{"1", "2"} {
		code := "print(" + version + ")\n"
		keep(t, s, "lab", scripted("rev", version, code), scripted("tac", "1", "other\n"))
		if review, err := s.Review(Choice{Name: "rev"}); err != nil || !strings.Contains(review.Changes, "+"+code) {
			t.Fatalf("the review is %+v, %v", review, err)
		}
		must(t, install(s, Choice{Name: "rev"}))
		files, err := s.FilesToPublish("rev")
		if must(t, err); string(files[0].Scripts[0].Value) != code {
			t.Errorf("it would publish %+v", files)
		}
	}
	refused(t, install(s, Choice{Name: "tac"}), "run.py is in the way")
	must(t, s.Remove("rev"))
	if left, _ := os.ReadDir(s.Descriptors); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestAFileIsInstalledAsTheUsersOwn(t *testing.T) {
	s := newStore(t)
	first, second := app("rev", "1"), app("rev", "2")
	must(t, s.InstallFile(first.source(), false))
	must(t, s.InstallFile(first.source(), false))
	refused(t, s.InstallFile(second.source(), false), "--replace")
	inUse(t, s.Library, "rev", first)
	must(t, s.InstallFile(second.source(), true))
	inUse(t, s.Library, "rev", second)
	refused(t, s.Remove("rev"), "your own work")
	refused(t, s.InstallFile(app("rev", "3", "{inputs}", "{imputs}").source(), true), "imputs")
	refused(t, s.InstallFile(app("gzip", "1").source(), false), "shipped")
}
