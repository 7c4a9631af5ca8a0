package shims

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"zing/agent/intercept"
)

// IsBuild reports whether a command runs a project's compilers.
func IsBuild(argv []string) bool {
	name := filepath.Base(argv[0])
	return is("build", name) || name == "cmake" && len(argv) > 1 && argv[1] == "--build"
}

// InBuild says what becomes of a program that a build starts.
func InBuild(argv []string) intercept.Action {
	name := filepath.Base(argv[0])
	if IsShell(name) {
		script := scriptOf(argv)
		if name = filepath.Base(script); script == "" && len(argv) > 2 {
			return intercept.Follow
		}
	} else if is("compiler", name) {
		return intercept.Hold
	}
	if is("build", name) || is("wrapper", name) {
		return intercept.Follow
	}
	return intercept.Release
}

// sourceNotes find the lines in which CMake, Meson and configure scripts note a build's folders, by file.
var sourceNotes = sync.OnceValue(func() map[string]*regexp.Regexp {
	return map[string]*regexp.Regexp{
		"CMakeCache.txt":             regexp.MustCompile(`^CMAKE_HOME_DIRECTORY:INTERNAL=(.+)`),
		"Makefile":                   regexp.MustCompile(`^(?:CMAKE_(?:SOURCE|BINARY)_DIR|top_srcdir|top_builddir|srcdir|VPATH) *:?= *"?([^"]+)`),
		"meson-info/meson-info.json": regexp.MustCompile(`"source": *"([^"]+)"`),
	}
})

// Project lists the folders of a build that starts in dir: that one, the one that it builds in, and those of its sources.
func Project(argv []string, dir string) []string {
	const mostRead = 1 << 20
	build := from(dir, buildFolder(argv))
	folders := []string{filepath.Clean(dir), build}
	for name, note := range sourceNotes() {
		file, err := os.Open(filepath.Join(build, name))
		if err != nil {
			continue
		}
		text, _ := io.ReadAll(io.LimitReader(file, mostRead)) // The build will tell.
		file.Close()
		for line := range strings.Lines(string(text)) {
			if match := note.FindStringSubmatch(strings.TrimSpace(line)); match != nil {
				if info, err := os.Stat(from(build, match[1])); err == nil && info.IsDir() {
					folders = append(folders, from(build, match[1]))
				}
			}
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// buildFolder is the one that the command's words name, if any.
func buildFolder(argv []string) (folder string) {
	for i, word := range argv {
		next := argv[min(i+1, len(argv)-1)]
		if word == "-C" || word == "--directory" || word == "--build" {
			folder = from(folder, next)
		} else if rest, ok := strings.CutPrefix(word, "--directory="); ok {
			folder = from(folder, rest)
		} else if rest, ok := strings.CutPrefix(word, "-C"); ok {
			folder = from(folder, rest)
		}
	}
	return folder
}
