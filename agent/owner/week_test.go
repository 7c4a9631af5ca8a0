package owner

import (
	"path/filepath"
	"testing"

	"pgregory.net/rapid"
)

func TestWeekSurvivesTheSettingsFile(t *testing.T) {
	file := File(filepath.Join(t.TempDir(), "settings.yaml"))
	rapid.Check(t, func(t *rapid.T) {
		week := Week{{true}}
		for range rapid.IntRange(0, 4).Draw(t, "strokes") {
			day, hour := rapid.IntRange(0, 6).Draw(t, "day"), rapid.IntRange(0, 23).Draw(t, "hour")
			days, hours := rapid.IntRange(1, 7-day).Draw(t, "days"), rapid.IntRange(1, 24-hour).Draw(t, "hours")
			for cell := range days * hours {
				week[day+cell/hours][hour+cell%hours] = true
			}
		}
		windows, err := week.Windows()
		if err == nil {
			err = file.Set("hours", windows...)
		}
		settings, readErr := file.Read()
		if err != nil || readErr != nil || settings.Hours.Week() != week {
			t.Fatalf("%q came back as another week (%v, %v)", windows, err, readErr)
		}
	})
	if _, err := (Week{}).Windows(); err == nil {
		t.Error("a week with no hours was written, which would mean all hours")
	}
}
