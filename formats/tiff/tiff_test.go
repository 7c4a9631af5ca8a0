package tiff

import (
	"bytes"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func openBytes(t *testing.T, content []byte) (*Document, error) {
	path := filepath.Join(t.TempDir(), "a.tif")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	d, err := Open(path)
	if err == nil {
		t.Cleanup(func() { _ = d.Close() })
	}
	return d, err
}

// handMade has one page with a strip whose offset is a short, and an Exif directory at 50 with a text at 68.
func handMade(next uint32) []byte {
	type tag struct {
		Tag, Kind    uint16
		Count, Value uint32
	}
	out := []byte("II*\x00\x08\x00\x00\x00")
	for _, part := range []any{
		uint16(3), []tag{{273, 3, 1, 75}, {279, 3, 1, 3}, {34665, 4, 1, 50}}, next,
		uint16(1), tag{36867, 2, 7, 68}, uint32(0), []byte("taken!\x00PIX"),
	} {
		out, _ = binary.Append(out, binary.LittleEndian, part)
	}
	return out
}

func TestWhatATagPointsToMovesWithIt(t *testing.T) {
	d, err := openBytes(t, handMade(0))
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if err := Join(t.Context(), []string{d.file.Name(), d.file.Name()}, &out); err != nil {
		t.Fatal(err)
	}
	if d, err = openBytes(t, out.Bytes()); err != nil || d.Units() != 2 {
		t.Fatalf("got %v, %v", d, err)
	}
	pixels, _ := d.read(d.pages[1][0].blocks[0])
	text, _ := d.read(d.pages[1][2].children[0][0].value)
	if string(pixels) != "PIX" || string(text) != "taken!\x00" {
		t.Errorf("the second page has %q and %q", pixels, text)
	}
}

func TestDamageIsNamed(t *testing.T) {
	for want, content := range map[string][]byte{
		"leads back to itself":                 handMade(8),
		"page 2: 2 bytes at offset 999":        handMade(999),
		"page 2 has no pixels":                 append(handMade(78), 0, 0, 0, 0, 0, 0),
		"3 bytes at offset 75 lie outside the": handMade(0)[:77],
	} {
		if _, err := openBytes(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzPages(f *testing.F) {
	if testing.Short() {
		f.Skip("needs ImageMagick")
	}
	f.Add(handMade(0))
	for _, args := range []string{"TIFF:-", "-define tiff:endian=msb TIFF64:-"} {
		sample, err := exec.CommandContext(f.Context(), "convert", strings.Fields("-size 2x2 xc:red xc:blue -define tiff:rows-per-strip=1 "+args)...).Output()
		if err != nil {
			f.Fatal(err)
		}
		f.Add(sample)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		// A file that has been written once is written the same again.
		var written [2]bytes.Buffer
		for round := range written {
			d, err := openBytes(t, content)
			if err != nil && round == 0 {
				return
			} else if err != nil {
				t.Fatal(err)
			}
			if err := d.WritePiece(&written[round], 0, d.Units()); err != nil {
				t.Fatal(err)
			}
			content = written[round].Bytes()
		}
		if !bytes.Equal(written[0].Bytes(), written[1].Bytes()) {
			t.Error("the copy of the copy differs")
		}
	})
}
