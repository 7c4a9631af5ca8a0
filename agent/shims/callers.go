package shims

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"zing/descriptors"
)

//go:embed programs.txt
var programList string

var programClasses = sync.OnceValue(func() map[string][]string {
	classes := map[string][]string{}
	for line := range strings.Lines(programList) {
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			classes[words[0]] = append(classes[words[0]], words[1:]...)
		}
	}
	return classes
})

func is(class, name string) bool {
	return slices.ContainsFunc(programClasses()[class], func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// IsCaller reports whether a program's work is to start others. It never moves, and fills no slot.
func IsCaller(name string) bool { return is("caller", name) || is("build", name) }

// IsShell goes by a program's name.
func IsShell(name string) bool { return is("shell", name) }

// Wanted reports whether a command gets shims when it runs here: a caller does, and a script. file is its program.
func Wanted(argv []string, file string) bool {
	switch name := filepath.Base(argv[0]); {
	case IsCaller(name):
		return true
	case IsShell(name):
		return scriptOf(argv) != ""
	case name == argv[0]:
		return false
	}
	return !isCompiled(file)
}

// isCompiled is false for a script. What can't be read is none.
func isCompiled(file string) bool {
	program, err := os.Open(file)
	if err != nil {
		return true
	}
	defer program.Close()
	start := make([]byte, 4)
	n, _ := program.Read(start)
	return string(start[:n]) == "\x7fELF"
}

// scriptOf is the file that a shell runs, if it is given one.
func scriptOf(argv []string) string {
	at := slices.IndexFunc(argv[1:], func(word string) bool { return !strings.HasPrefix(word, "-") })
	if at < 0 || slices.ContainsFunc(argv[1:1+at], func(option string) bool { return option[1:] != "" && option[1] != '-' && strings.Contains(option, "c") }) {
		return ""
	}
	return argv[1+at]
}

// bareJobs matches -j, alone or after options that take no value.
var bareJobs = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(-[BbeikLmnpqRrSsvw]*j|--jobs)$`) })

// WithJobs gives a build's -j its number, if it has none.
func WithJobs(argv []string, slots func() int) []string {
	name, given := filepath.Base(argv[0]), false
	if !is("jobs", name) {
		return argv
	}
	argv = slices.Clone(argv)
	for i := 1; i < len(argv) && argv[i] != "--"; i++ {
		given = given || strings.HasPrefix(argv[i], "-j") || bareJobs().MatchString(argv[i])
		if !bareJobs().MatchString(argv[i]) {
			continue
		}
		if i+1 == len(argv) || strings.Trim(argv[i+1], "0123456789") != "" {
			argv = slices.Insert(argv, i+1, strconv.Itoa(slots()))
		}
	}
	const ownMargin = 2 // Such a build runs this many more commands than there are cores.
	if !given && is("eager", name) {
		if n := slots(); n > runtime.NumCPU()+ownMargin {
			argv = slices.Insert(argv, 1, "-j", strconv.Itoa(n))
		}
	}
	return argv
}

// Folders keeps the shims that callers get. A build may record their paths, so none is ever removed.
type Folders struct {
	Dir     string
	Library *descriptors.Library

	mu   sync.Mutex
	last map[Set]madeFolder
}

type madeFolder struct {
	path, folder string
	made         time.Time
}

// For returns a PATH with the shims for its programs first.
func (f *Folders) For(path string, set Set) (string, error) {
	const lasts = 2 * time.Second
	f.mu.Lock()
	defer f.mu.Unlock()
	if last := f.last[set]; last.path != path || time.Since(last.made) > lasts {
		programs := Installed(f.Library, path, set)
		folder := filepath.Join(f.Dir, fmt.Sprintf("%.4x", sha256.Sum256([]byte(strings.Join(programs, "/")))))
		if err := Make(folder, programs); err != nil {
			return "", err
		}
		if f.last == nil {
			f.last = map[Set]madeFolder{}
		}
		f.last[set] = madeFolder{path, folder, time.Now()}
	}
	return f.last[set].folder + string(filepath.ListSeparator) + path, nil
}
