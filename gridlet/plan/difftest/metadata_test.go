package difftest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"zing/descriptors"
)

func TestStderrMustHoldThePlainMessages(t *testing.T) {
	const plain = "app 1.0\n10%\r20%\r\nWarning: a.png is odd\nnote: at 0x55d0c8a1b2c0\n"
	for ours, want := range map[string]string{
		"Warning: a.png is odd\nnote: at 0x7ffc00112233\n":     "<nil>",
		"Warning: part0.png is odd\nnote: at 0x55d0c8a1b2c0\n": `it lacks "Warning: a.png is odd"`,
		"Warning: a.png is odd\n":                              `it lacks "note: at 0x55d0c8a1b2c0"`,
		plain + "wrote strip.png\n":                            `it adds "wrote strip.png"`,
	} {
		if got := fmt.Sprint(compareStderr(plain, ours, &descriptors.App{Ignore: "(?i)^app|^warn", Progress: "%"})); got != want {
			t.Errorf("for %q: %s, want %s", ours, got, want)
		}
	}
}

func TestImagesMustHoldThePlainMetadataButForDates(t *testing.T) {
	save := func(comment string) string {
		path := filepath.Join(t.TempDir(), "a.pgm")
		if err := os.WriteFile(path, []byte("P5\n#"+comment+"\n1 1\n255\nx"), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	plain := save("rose 2020-01-02 03:04:05")
	if err := compareMetadata(plain, save("rose 2021-02-03 04:05:06")); err != nil {
		t.Error(err)
	}
	if compareMetadata(plain, save("tulip 2020-01-02 03:04:05")) == nil {
		t.Error("another comment passed")
	}
}
