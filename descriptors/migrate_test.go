package descriptors

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func released(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "0.1.1", name))
	if err != nil {
		t.Fatal(err)
	}
	return "override: true\n" + string(data)
}

func TestATimelineBecomesItsDriver(t *testing.T) {
	own := strings.NewReplacer("[-hide_banner,", "[-mine, -hide_banner,", "name: AV1", "name: Mine").Replace(released(t, "ffmpeg.yaml"))
	for name, c := range map[string]struct {
		text   string
		edited bool
	}{
		"as shipped":      {own, false},
		"CRLF":            {"\ufeff" + strings.ReplaceAll(own, "\n", "\r\n"), false},
		"comment changed": {strings.Replace(own, "        steps:\n", "# Mine.\n        steps:\n", 1), false},
		"block edited":    {strings.Replace(own, "tolerance: 0.025", "tolerance: 0.05", 1), true},
	} {
		t.Run(name, func(t *testing.T) {
			library, save := ownLibrary(t)
			save("ffmpeg.yaml", c.text)
			snapshot := library.Snapshot()
			check := func(library *Library) *Source {
				source, err := library.Find(KindApp, "ffmpeg")
				if err == nil {
					err = library.Check(source)
				}
				if err != nil {
					t.Fatal(err)
				}
				app, _ := library.App("ffmpeg")
				quiet, _ := app.Options.Get("quiet")
				if app.Splits[0].Driver != "ffmpeg" || !slices.Contains(quiet.Names, "-mine") || app.Form.Presets[2].Name != "Mine" {
					t.Errorf("it reads as %+v", app.Splits)
				}
				if (source.Notice() != "") != c.edited {
					t.Errorf("the notice is %q", source.Notice())
				}
				return source
			}
			before := check(library)
			if err := before.Migrate(); err != nil {
				t.Fatal(err)
			}
			original, _ := os.ReadFile(before.File + originalSuffix)
			if after := check(library); after.HasTimeline() || string(original) != c.text || !after.mentions("# Options of any encoder.") {
				t.Errorf("the original has %d bytes, and the file:\n%s", len(original), after.Data())
			}
			check(library.At(snapshot))
		})
	}
}

func TestOtherTimelinesStillOpen(t *testing.T) {
	library, save := ownLibrary(t)
	save("mp4.yaml", released(t, "mp4.yaml"))
	save("other.yaml", "version: 1\napp:\n  name: other\n  split:\n    - timeline: {containers: [mp4]}\n    - {range: 2, run: a, outputs: {to: b}}\n")
	save("only.yaml", "version: 1\napp: {name: only, split: {timeline: {containers: [mp4]}}}\n")
	for range 2 {
		for _, source := range library.owned() {
			if err := library.Check(source); err != nil || (source.Notice() == "") != (source.Name() == "mp4") {
				t.Errorf("%s: %v, %q", source.File, err, source.Notice())
			}
			if err := source.Migrate(); err != nil {
				t.Error(err)
			}
		}
		if app, err := library.App("other"); err != nil || len(app.Splits) != 1 || app.Splits[0].Range != "2" {
			t.Errorf("got %+v, %v", app, err)
		}
	}
}
