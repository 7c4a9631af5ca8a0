package owner

import (
	"os"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/atomicwriter"
)

// salvage returns the defaults with each setting of text that is valid by itself, and the lines of the others.
// Donating is turned off, as a lost line may have been what kept guests out.
func salvage(text []byte) (repaired []byte, dropped []int) {
	repaired = defaults
	unseen := Keys()
	for _, b := range splitBlocks(text) {
		if b.key == "" {
			continue
		}
		_, value, found := strings.Cut(b.text, ":")
		if at := slices.Index(unseen, b.key); at >= 0 && found {
			unseen = slices.Delete(unseen, at, at+1)
			next := replace(repaired, b.key, strings.TrimPrefix(value, " "))
			if _, err := parseSettings(next); err == nil {
				repaired = next
				continue
			}
		}
		dropped = append(dropped, b.line)
	}
	return replace(repaired, "donate", string(Never)), dropped
}

// salvaged returns the settings that Repair would leave.
func (f File) salvaged() Settings {
	text, _ := f.text()
	text, _ = salvage(text)
	settings, _ := parseSettings(text)
	return settings
}

// Repair replaces a broken file by what is valid in it, with donate set to never. It returns where
// the original is kept, which is empty if the file was sound, and the lines of the settings that it dropped.
func (f File) Repair() (kept string, dropped []int, err error) {
	err = f.locked(func() error {
		if settings, err := f.Read(); err == nil || settings.Version > Version {
			return err
		}
		text, _ := f.text()
		text, dropped = salvage(text)
		path := f.target()
		kept = path + time.Now().Format(".broken-20060102-150405.000")
		if err := atomicwriter.WriteFile(path+".new", text, 0o600); err != nil {
			return err
		}
		if err := os.Rename(path, kept); err != nil {
			return err
		}
		return os.Rename(path+".new", path)
	})
	return kept, dropped, err
}
