package remote

import (
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"zing/descriptors"
	"zing/descriptors/repository"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func runGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	command := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"}, args...)...)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestEveryKindOfLocationGivesTheSameFiles(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs git")
	}
	top := t.TempDir()
	work := filepath.Join(top, "work")
	for _, name := range []string{"a.yaml", "deep/er/B.XML", "README.md", ".github/ci.yml", "testdata/broken.yaml", "../outside.yaml"} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(work, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(work, name), []byte(name), 0o600))
	}
	must(t, os.Symlink("../outside.yaml", filepath.Join(work, "link.yaml")))
	runGit(t, work, "init", "-b", "trunk")
	runGit(t, work, "commit", "--allow-empty", "-m", "Begin")
	runGit(t, work, "add", ".")
	runGit(t, work, "commit", "-m", "Describe")
	runGit(t, top, "clone", "--bare", "work", "bare.git")
	head := runGit(t, work, "rev-parse", "HEAD")
	server := httptest.NewServer(&cgi.Handler{
		Path: filepath.Join(runGit(t, top, "--exec-path"), "git-http-backend"), Env: []string{"GIT_PROJECT_ROOT=" + top, "GIT_HTTP_EXPORT_ALL=1"},
	})
	defer server.Close()

	scratch := t.TempDir()
	for location, wantCommit := range map[string]string{work: "", "file://" + work: head, top + "/bare.git": head, server.URL + "/bare.git": head} {
		files, commit, err := Fetch(t.Context(), location, scratch)
		must(t, err)
		var got []string
		for _, file := range files {
			got = append(got, file.Path+"="+string(file.Data))
		}
		if !slices.Equal(got, []string{"a.yaml=a.yaml", "deep/er/B.XML=deep/er/B.XML"}) || commit != wantCommit {
			t.Errorf("%s gives %q at %q", location, got, commit)
		}
	}
	for _, location := range []string{top + "/missing", "nonsense", server.URL + "/missing.git?token=secret"} {
		if _, _, err := Fetch(t.Context(), location, scratch); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives the error %v", location, err)
		}
	}
	for _, credentials := range []string{"me:secret", "secret", "secret:x-oauth-basic", "me:secret%zz", "me:secret%2F1"} {
		location := strings.Replace(server.URL, "//", "//"+credentials+"@", 1) + "/missing.git"
		if _, _, err := Fetch(t.Context(), location, scratch); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives the error %v", location, err)
		}
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestThisProjectIsARepository(t *testing.T) {
	project, err := filepath.Abs("../../..")
	must(t, err)
	files, _, err := Fetch(t.Context(), project, t.TempDir())
	must(t, err)
	store := &repository.Store{Dir: t.TempDir(), Library: descriptors.NewLibrary("")}
	must(t, store.Keep(repository.Origin{Name: "zing"}, files))
	entries, err := store.Search(nil)
	if must(t, err); len(entries) != len(store.Library.Sources()) {
		t.Errorf("it has %d descriptors, and Zing ships %d", len(entries), len(store.Library.Sources()))
	}
	for _, e := range entries {
		if e.State != repository.Shipped || e.Kind == descriptors.KindApp && e.Covers == "" {
			t.Errorf("%+v", e)
		}
	}
}

func TestName(t *testing.T) {
	for _, location := range []string{
		"https://example.invalid/a/my-apps.git/", "git@example.invalid:my-apps.git", "/home/x/my apps", "/x/my-apps/.git",
		"https://example.invalid/my-apps.git?token=secret", "https://secret@my-apps",
	} {
		if name := Name(location); name != "my-apps" {
			t.Errorf("%s is called %q", location, name)
		}
	}
}
