package owner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fileWith(t testing.TB, text string) File {
	path := filepath.Join(t.TempDir(), "settings.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return File(path)
}

func settingsFrom(t testing.TB, text string) Settings {
	t.Helper()
	settings, err := fileWith(t, text).Read()
	must(t, err)
	return settings
}

func TestDefaultsCoverEverySetting(t *testing.T) {
	var fields []string
	for field := range reflect.TypeFor[Settings]().Fields() {
		fields = append(fields, field.Tag.Get("yaml"))
	}
	if !slices.Equal(fields, Keys()) {
		t.Errorf("the fields are %v and the file has %v", fields, Keys())
	}
	for _, text := range []string{"\n", "# nothing\n", "allow:\nslots:\n", string(defaults)} {
		if s := settingsFrom(t, text); s.Donate != Idle || s.OnBattery || len(s.Allow) > 0 || int64(s.Memory) != totalMemory()/2 {
			t.Errorf("%.20q gave %+v", text, s)
		}
	}
}

func TestSettingsAsPeopleWriteThem(t *testing.T) {
	s := settingsFrom(t, "\ufeffdonate: Always\r\n\r\nmemory: 1.5gb # plenty\r\nbandwidth: 2 MB/s\r\nmax_time: 1h 30m\r\nallow:\r\n- true\r\n- 7z\r\n")
	if s.Donate != Always || s.Memory != 1.5e9 || s.Bandwidth != 2e6 || s.MaxTime.Duration != 90*time.Minute ||
		!slices.Equal(s.Allow, []string{"true", "7z"}) {
		t.Errorf("got %+v", s)
	}
}

func TestFaultySettingsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"\nslot: 2":                         `line 2: there is no setting "slot"; did you mean "slots"?`,
		"slots: -1":                         "slots must be from 0",
		"slots: 1\nslots: 2":                "already defined",
		"slots: many":                       "line 1: slots",
		"donate: sometimes":                 "not one of [idle always never]",
		"memory: 4":                         "give a unit",
		"memory: 1,5 GB":                    "not a size",
		"memory: 150%":                      "percentage",
		"idle_after: 5":                     "such as 90s",
		"hours: [mon 25-3]":                 "not days and a time",
		"version: 2\nnovel: 1":              "install a newer Zing",
		"slots: 1\n\ttags: []":              "line 2",
		"tags: a\n":                         "line 1: tags: it takes the same kind of value as its default, []",
		"rules:\n- require: ! workday":      "line 2: put quotes",
		"rules: [workday]":                  "expected a rule such as",
		"":                                  "it is empty",
		"just words":                        "expected lines such as",
		"rules: [{require: true or lod>1}]": `did you mean "load"`,
		"rules: [{require: load + 1}]":      "true or false",
		"rules: [{require: load <}]":        "rule 1",
		"rules: [{when: workday}]":          `unknown field "when"`,
		"rules: [{require: workday, action: run}]": "needs a `command:`",
	} {
		if _, err := fileWith(t, text).Read(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestEditsKeepTheRestOfTheFile(t *testing.T) {
	file := fileWith(t, "# mine\napps:\n  - a\n  # gone\n  - b\n\n# about slots\nslots: 1 # few\n")
	must(t, file.Set("apps", "x y", "z"))
	must(t, file.Set("memory", "2", "GB"))
	for _, bad := range [][]string{{"slots", "lots"}, {"slots"}, {"slots", "1\nallow: [sh]"}, {"nonesuch", "1"}} {
		if file.Set(bad[0], bad[1:]...) == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
	text, err := file.text()
	must(t, err)
	if want := "# mine\napps: [\"x y\", \"z\"]\n\n# about slots\nslots: 1 # few\nmemory: 2 GB\n"; string(text) != want {
		t.Errorf("got %q, want %q", text, want)
	}
}

func TestValuesAreAsWritten(t *testing.T) {
	values, err := fileWith(t, "hold: 2030-01-07T12:00:00Z\nslots: 3\nallow:\n").Values("hold", "slots", "allow", "memory")
	must(t, err)
	if want := "map[allow:[] hold:2030-01-07T12:00:00Z memory:50% slots:3]"; fmt.Sprint(values) != want {
		t.Errorf("got %v, want %s", values, want)
	}
}

func TestConcurrentEditsAreAllKept(t *testing.T) {
	file := fileWith(t, "allow: [/opt/tool/bin/old]")
	var editing sync.WaitGroup
	for i := range 8 {
		editing.Go(func() {
			if err := file.Allow([]string{fmt.Sprint("p", i)}, true); err != nil {
				t.Error(err)
			}
		})
	}
	editing.Wait()
	must(t, file.Allow([]string{"old"}, false))
	if settings, err := file.Read(); len(settings.Allow) != 8 {
		t.Errorf("allowed: %v, %v", settings.Allow, err)
	}
}

func TestHours(t *testing.T) {
	hours := settingsFrom(t, `hours: ["Mon-Friday 18:30 - 08:00", "sun", 12-13]`).Hours
	for when, want := range map[string]time.Duration{
		"07 07:00": 0, "07 12:15": 45 * time.Minute, "07 18:29": 0, "07 18:30": 13*time.Hour + 30*time.Minute,
		"12 07:59": time.Minute, "12 19:00": 0, "13 01:00": 20 * time.Hour,
	} {
		now, err := time.Parse("2006-01-02 15:04", "2030-01-"+when) // The 7th is a Monday.
		must(t, err)
		if got := hours.left(now, 20*time.Hour); got != want || hours.contain(now) != (want > 0) {
			t.Errorf("at %s there is %v left, want %v", when, got, want)
		}
	}
}

func FuzzSettings(f *testing.F) {
	f.Add(string(defaults))
	f.Add("hours: [fri-mon 22-6]\nrules:\n- require: peer == 'a' or load < 1\n")
	f.Fuzz(func(t *testing.T, text string) {
		if settings, err := parseSettings([]byte(text)); err == nil && (settings.Memory <= 0 || settings.Hours.left(time.Now(), time.Hour) > time.Hour) {
			t.Errorf("accepted %+v", settings)
		}
	})
}

func TestBrokenSettingsKeepGuestsOutUntilRepaired(t *testing.T) {
	for text, lines := range map[string][]int{
		"slots: 3\ndeny_peers: [foe\nmemory: lots\n": {2, 3},
		"slots: 3\n\x00\xff\x00\nslots: 4\n":         {2, 3},
		"deny_peer:\n- foe\nslots:\n  3\n":           {1},
	} {
		file := fileWith(t, text)
		o, err := Open(string(file), Overrides{Donate: Always})
		must(t, err)
		guest := Guest{Peer: "foe", App: "app", Program: "app"}
		if _, err := o.Admit(guest); err == nil || o.Offers("app", "app") || o.Settings().Slots != 3 || !strings.Contains(o.State().Reason, "--repair") {
			t.Errorf("%q: admission gave %v, with %d slots and the state %v", text, err, o.Settings().Slots, o.State())
		}
		kept, dropped, err := file.Repair()
		must(t, err)
		must(t, o.Reload("donate"))
		original, err := os.ReadFile(kept)
		if s := o.Settings(); err != nil || string(original) != text || !slices.Equal(dropped, lines) || s.Slots != 3 || s.Donate != Never {
			t.Errorf("%q: kept %q (%v), dropped %v, left %+v", text, original, err, dropped, s)
		}
	}
}

func TestFaultsAreCorrectedOneAtATime(t *testing.T) {
	file := fileWith(t, "slots: many\nmemory: lots\nslots: 2\n")
	if file.Set("memory", "more") == nil {
		t.Error("a bad value was accepted")
	}
	must(t, file.Set("memory", "1 GB"))
	must(t, file.Reset("slots"))
	if settings, err := file.Read(); err != nil || settings.Memory != 1e9 {
		t.Errorf("got %+v, %v", settings, err)
	}
}

func TestAllowAnyIsOffAndUnansweredUntilChosen(t *testing.T) {
	for name, text := range map[string]string{"new": string(defaults), "from 0.1.1": "version: 1\r\nallow: [sh]\r\n"} {
		for _, answer := range []bool{false, true} {
			file := File(filepath.Join(t.TempDir(), "settings.yaml"))
			if err := errors.Join(os.WriteFile(string(file), []byte(text), 0o600), file.Set("slots", "2")); err != nil {
				t.Fatal(err)
			}
			if settings, err := file.Read(); err != nil || settings.AllowAny || !file.Unanswered() {
				t.Errorf("%s: allow_any %v, unanswered %v, %v", name, settings.AllowAny, file.Unanswered(), err)
			}
			if err := file.AllowAny(answer); err != nil {
				t.Fatal(err)
			}
			if settings, err := file.Read(); err != nil || settings.AllowAny != answer || file.Unanswered() {
				t.Errorf("%s, after %v: allow_any %v, unanswered %v, %v", name, answer, settings.AllowAny, file.Unanswered(), err)
			}
		}
	}
}
