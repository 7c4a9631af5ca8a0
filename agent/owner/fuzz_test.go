package owner

import (
	"os"
	"path/filepath"
	"testing"
)

// Setting one key edits the user's own text. It must leave a file that can be read, or the file as it was.
func FuzzSet(f *testing.F) {
	f.Add("# mine\r\nslots: 2 # few\r\nallow:\r\n  - a\r\n", uint8(0), "always")
	f.Add("{slots: 2}", uint8(3), "x: [")
	f.Add("\r\r", uint8('U'), "!")
	f.Fuzz(func(t *testing.T, text string, which uint8, value string) {
		path := filepath.Join(t.TempDir(), "settings.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := File(path).Set(Keys()[int(which)%len(Keys())], value); err != nil {
			if left, _ := os.ReadFile(path); string(left) != text {
				t.Errorf("after %v, the file holds %q", err, left)
			}
		} else if _, err := File(path).Read(); err != nil {
			t.Error(err)
		}
	})
}
