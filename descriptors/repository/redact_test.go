package repository

import (
	"strings"
	"testing"
)

func TestRedact(t *testing.T) {
	for location, want := range map[string]string{
		"https://token@host/a.git":        "https://xxxxx@host/a.git",
		"https://token:basic@host/a.git":  "https://xxxxx@host/a.git",
		"https://me:to/k#e?n@@host/a.git": "https://xxxxx@host/a.git",
		"https://host/a.git?key=token":    "https://host/a.git?xxxxx",
		"https://host/a.git#token":        "https://host/a.git?xxxxx",
		"ssh://me:token@host/a.git":       "ssh://xxxxx@host/a.git",
		"me:token@host:a.git":             "xxxxx@host:a.git",
		"ssh://me@host/a.git":             "ssh://me@host/a.git",
		"git@host:a.git":                  "git@host:a.git",
		"https://host/@team/a.git":        "https://host/@team/a.git",
		"/home/me@lab/apps?":              "/home/me@lab/apps?",
	} {
		if got := Redact(location); got != want {
			t.Errorf("%s is shown as %s, want %s", location, got, want)
		}
	}
}

func TestKeepNamesNoTokenAndTakesANewOne(t *testing.T) {
	s, files := newStore(t), []File{app("rev", "1")}
	empty := s.Keep(Origin{Name: "a", Location: "https://secret1@host/a"}, nil)
	must(t, s.Keep(Origin{Name: "a", Location: "https://secret1@host/a"}, files))
	must(t, s.Keep(Origin{Name: "a", Location: "https://secret2@host/a"}, files))
	for _, err := range []error{empty, s.Keep(Origin{Name: "a", Location: "https://host/b"}, files)} {
		if err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v", err)
		}
	}
}

func FuzzAPasswordIsNeverShown(f *testing.F) {
	for _, odd := range []string{"", "/", "#", "?", "@", "%", "://", ":/@"} {
		f.Add(odd, odd)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		location := "https://me:" + before + "hunter22" + after + "@host/a.git"
		if shown := Redact(location) + Scrub("no such repository: "+location, location); strings.Contains(shown, "hunter22") {
			t.Errorf("%q is shown as %q", location, shown)
		}
	})
}
