//go:build unix

package shims

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestAFolderKeepsOnlyItsShimsAndTheUsersFiles(t *testing.T) {
	folder := t.TempDir()
	stat := func(name string) os.FileInfo {
		info, _ := os.Lstat(filepath.Join(folder, name))
		return info
	}
	remake := func(programs ...string) {
		if err := Make(folder, programs); err != nil {
			t.Fatal(err)
		}
	}
	remake("cc", "gcc", "xz", "gzip")
	first := stat("cc")
	if err := os.WriteFile(filepath.Join(folder, "clang"), []byte("#!/bin/sh\n# mine\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	remake("cc", "xz", "clang")
	if !os.SameFile(first, stat("cc")) || stat("xz") == nil || stat("gcc") != nil || stat("gzip") != nil || isShim(filepath.Join(folder, "clang")) {
		t.Error("a shim was rewritten or left, or the user's script was replaced")
	}
}

func TestACompilersShimFindsZingAtAnyPath(t *testing.T) {
	for _, name := range []string{"zing", "it's my $zing"} {
		dir := t.TempDir()
		self, shim := filepath.Join(dir, name), filepath.Join(dir, "cc")
		if err := os.Symlink("/bin/echo", self); err != nil {
			t.Fatal(err)
		}
		if err := makeOne(shim, self); err != nil {
			t.Fatal(err)
		}
		if printed, err := exec.Command(shim, "a  b").Output(); string(printed) != "--shim "+shim+" a  b\n" {
			t.Errorf("%s printed %q: %v", name, printed, err)
		}
	}
}
