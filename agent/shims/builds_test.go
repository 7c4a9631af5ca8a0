package shims

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"zing/agent/intercept"
)

func TestABuildIsFollowedOnlyToItsCompilers(t *testing.T) {
	for line, want := range map[string]intercept.Action{
		"/usr/bin/c++ -c a.cc": intercept.Hold, "/opt/arm/bin/arm-none-eabi-gcc a.c": intercept.Hold,
		"/bin/sh -c text": intercept.Follow, "bash -e -c text": intercept.Follow, "/bin/bash ../libtool --mode=link gcc a.o": intercept.Follow, "sh mpicc -c a.c": intercept.Follow,
		"/usr/bin/gmake -f x": intercept.Follow, "ccache cc": intercept.Follow, "python3 /usr/bin/meson compile": intercept.Follow,
		"x86_64-linux-gnu-gcc-12 a.c": intercept.Hold,
		"/bin/sh ./configure":         intercept.Release, "sh": intercept.Release, "gdb cc": intercept.Release, "./unit-tests": intercept.Release,
	} {
		if got := InBuild(strings.Fields(line), "/usr/bin/other"); got != want {
			t.Errorf("%s: %v, want %v", line, got, want)
		}
	}
	if InBuild([]string{"gcc"}, "/usr/bin/ccache") != intercept.Follow {
		t.Error("a cache under a compiler's name is not followed")
	}
}

func TestAProjectHoldsItsSources(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{
		"my src/x":                         "",
		"cmake/CMakeCache.txt":             "A:STRING=/etc\r\nCMAKE_HOME_DIRECTORY:INTERNAL=" + root + "/my src\r\n",
		"cmake/sub/Makefile":               "CMAKE_SOURCE_DIR = \"" + root + "/my src\"\nCMAKE_BINARY_DIR = " + root + "/cmake\n",
		"meson/meson-info/meson-info.json": `{"directories": {"source": "` + root + `/my src", "build": "/etc"}}`,
		"auto/Makefile":                    "prefix = /usr\ntop_srcdir = ../my src\nVPATH = $(srcdir)\n",
	} {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		dir, line string
		want      []string
	}{
		{"cmake", "ninja", []string{"cmake", "my src"}},
		{"cmake/sub", "make -j", []string{"cmake", "cmake/sub", "my src"}},
		{"auto", "make -C .. -Cmeson", []string{"auto", "meson", "my src"}},
		{"my src", "cmake --build ../cmake", []string{"cmake", "my src"}},
		{"meson", "make --directory=../auto", []string{"auto", "meson", "my src"}},
		{"my src", "make", []string{"my src"}},
	} {
		got := Project(strings.Fields(c.line), filepath.Join(root, c.dir))
		for i := range got {
			got[i], _ = filepath.Rel(root, got[i])
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s in %s: %q, want %q", c.line, c.dir, got, c.want)
		}
	}
}
