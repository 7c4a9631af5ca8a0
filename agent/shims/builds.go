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

// IsBuild reports whether a program runs a project's compilers.
func IsBuild(name string) bool { return is("build", name) }

// NeedsCompilerShims reports whether a build that can't be traced should get them. The others would note a shim as their compiler.
func NeedsCompilerShims(name string) bool { return is("jobs", name) }

// IsCompiler is false for a script of such a name. file is the command's program.
func IsCompiler(name, file string) bool {
	return is("compiler", filepath.Base(name)) && isCompiled(file)
}

// IsCache reports whether a command is a compiler's cache, perhaps under that compiler's name. file is its program.
func IsCache(name, file string) bool {
	if is("compiler", name) {
		file, _ = filepath.EvalSymlinks(file) // Then it won't start either.
		name = filepath.Base(file)
	}
	return is("cache", name)
}

// InBuild says what becomes of a program that a build starts. loaded is its file.
func InBuild(argv []string, loaded string) intercept.Action {
	starts := func(word string) bool { return is("compiler", filepath.Base(word)) || IsBuild(filepath.Base(word)) }
	switch name := filepath.Base(argv[0]); {
	case IsBuild(name), is("wrapper", name), is("wrapper", filepath.Base(loaded)):
	case is("compiler", name):
		return intercept.Hold
	case IsShell(name) && len(argv) > 1 && (scriptOf(argv) == "" || slices.Contains(argv, "-c") || slices.ContainsFunc(argv, starts)):
		// Of scripts, those such as libtool are followed. Most others start many short programs, which would be slower.
	case strings.HasPrefix(name, "python") && len(argv) > 1 && IsBuild(filepath.Base(argv[1])):
	default:
		return intercept.Release
	}
	return intercept.Follow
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
