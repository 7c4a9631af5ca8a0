package view

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"zing/gridlet/environ"
	"zing/gridlet/wake"
)

var (
	// harmless variables say where software is and how it should behave.
	harmless = pattern(`^(PATH|HOME|USER|LOGNAME|SHELL|TERM|TZ|TZDIR|TMPDIR|LANG|LANGUAGE|LC_\w+|LOCPATH|NO_COLOR|COLUMNS|` +
		`POSIXLY_CORRECT|SOURCE_DATE_EPOCH|TIME_STYLE|QUOTING_STYLE|BLOCK_?SIZE|GLIBC_TUNABLES|MALLOC_\w+|LD_LIBRARY_PATH|LD_PRELOAD|` +
		`LIBRARY_PATH|CPATH|C_INCLUDE_PATH|CPLUS_INCLUDE_PATH|PKG_CONFIG_PATH|CC|CXX|FC|(C|CXX|CPP|F|LD)FLAGS|` +
		`(OMP|GOMP|KMP|MKL|OPENBLAS|BLIS|NUMEXPR|NUMBA|OMPI|JULIA|R|PYENV|CONDA|RUSTUP|FONTCONFIG|MAGICK|OCTAVE|GDAL|PROJ)_\w+|` +
		`PYTHON\w+|VIRTUAL_ENV|MPLBACKEND|PERL5\w+|PERL_UNICODE|RUBY(LIB|OPT)|GEM_(HOME|PATH)|NODE_(PATH|OPTIONS|ENV)|LUA_C?PATH|` +
		`JAVA_HOME|JAVA_TOOL_OPTIONS|CLASSPATH|GO(ROOT|FLAGS|MAXPROCS)|AWKPATH|TEXINPUTS|TESSDATA_PREFIX|BLASTDB|` +
		`GZIP|BZIP2?|XZ_(OPT|DEFAULTS)|ZSTD_\w+|TAR_OPTIONS|ZIPOPT|XDG_(CONFIG|DATA)_(HOME|DIRS))$`)
	secretName  = pattern(`(?i)TOKEN($|_|S)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|APIKEY|(^|_)(KEYS?|PASS|PAT|AUTH|PRIVATE|DSN)($|_)|_PWD$`)
	secretValue = pattern(`://[^/\s]+@|-----BEGIN `)
	// nameTemplate finds the fixed start or end of a name that a script puts together, as in f"LAB_{key}".
	nameTemplate = pattern(`\b([A-Z]\w*_)[{$%"'*]|(?:[}"']|%s)(_[A-Z]\w*)`)
)

// pattern keeps compiling out of every command's start.
func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

// environment decides which of the user's variables travel.
type environment struct {
	all []string
	// grown is signalled when another variable travels.
	grown chan struct{}

	mu sync.Mutex
	// waiting holds, by name, the variables that don't travel yet.
	waiting map[string]string
	travel  []string
	// named is one that travels only because the command names it.
	named string
	// obstacle tells of a variable that the command may read, and that may not travel.
	obstacle string
}

func newEnvironment(all, allowed []string, dir string) *environment {
	e := &environment{all: all, grown: make(chan struct{}, 1), waiting: map[string]string{}}
	for _, pair := range all {
		switch name, value, _ := strings.Cut(pair, "="); {
		case name == "_":
		// A program that starts another in a new folder leaves it its own PWD, which each shell would look up and put right.
		case name == "PWD" && value == dir, slices.Contains(allowed, name), harmless().MatchString(name) && !looksSecret(pair):
			e.travel = append(e.travel, pair)
		default:
			e.waiting[name] = pair
		}
	}
	return e
}

func looksSecret(pair string) bool {
	name, value, _ := strings.Cut(pair, "=")
	return secretName().MatchString(name) || secretValue().MatchString(value)
}

func (e *environment) get(name string) string { return valueIn(e.all, name) }

func valueIn(env []string, name string) (value string) {
	for _, pair := range env {
		if key, rest, _ := strings.Cut(pair, "="); key == name {
			value = rest
		}
	}
	return value
}

func notInName(r rune) bool {
	return r != '_' && (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z')
}

// note lets the variables travel whose names occur in a text.
func (e *environment) note(text string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for name := range strings.FieldsFuncSeq(text, notInName) {
		e.admit(name)
		e.admit("BASH_FUNC_" + name + "%%") // From `export -f`.
	}
	if !strings.Contains(text, "_") {
		return
	}
	for _, parts := range nameTemplate().FindAllStringSubmatch(text, -1) {
		for name := range e.waiting {
			if strings.HasPrefix(name, parts[1]) && strings.HasSuffix(name, parts[2]) {
				e.obstacle = fmt.Sprintf("it puts names together from %s, so it may read %s; to let that travel, add --env %[2]s", parts[1]+parts[2], name)
			}
		}
	}
}

// noteProgram lets the variables travel that an installed program may read.
func (e *environment) noteProgram(program string) {
	e.mu.Lock()
	waiting := slices.Collect(maps.Keys(e.waiting))
	e.mu.Unlock()
	read := environ.ReadBy(program, slices.Values(waiting)) // A compiler takes a while to read.
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, name := range read {
		e.admit(name)
	}
}

func (e *environment) admit(name string) {
	pair, waiting := e.waiting[name]
	if !waiting {
		return
	}
	if delete(e.waiting, name); looksSecret(pair) {
		e.obstacle = fmt.Sprintf("it, or a file that it reads, names %s, which looks like a secret; to let that travel, add --env %[1]s", name)
		return
	}
	defer wake.Nudge(e.grown)
	// A single letter is far more often an option or a local variable.
	if e.travel = append(e.travel, pair); len(name) > 1 {
		e.named = name
	}
	if strings.HasPrefix(name, "BASH_FUNC_") {
		for inner := range strings.FieldsFuncSeq(pair, notInName) {
			e.admit(inner)
			e.admit("BASH_FUNC_" + inner + "%%")
		}
	}
}

// scan is note for a file of any size. In data, as against code, a name counts only after $ or ${.
func (e *environment) scan(r io.Reader, isData bool) {
	const longestName = 256
	e.mu.Lock()
	defer e.mu.Unlock()
	reader, name := bufio.NewReader(r), make([]byte, 0, longestName)
	for expands := false; ; {
		b, err := reader.ReadByte()
		if err == nil && !notInName(rune(b)) {
			if len(name) < longestName {
				name = append(name, b)
			}
			continue
		}
		// Any two letters occur by chance in machine code. In byte code, a letter may follow a string.
		if (expands || !isData && len(name) > 2) && e.waiting[string(name)] != "" {
			e.admit(string(name))
		} else if last := len(name) - 1; !isData && last > 3 && name[0] <= 'Z' && (b < ' ' || b > '~') && e.waiting[string(name[:last])] != "" {
			e.admit(string(name[:last]))
		}
		if expands, name = b == '$' || b == '{' && expands && len(name) == 0, name[:0]; err != nil {
			return
		}
	}
}

// current returns the variables that travel, a list that only grows, and why those may not be enough.
func (e *environment) current() (travel []string, obstacle string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clip(e.travel), e.obstacle
}

// Outline is as much of an environment as a view depends on. Commands that agree in it can share one, though make sets a variable for each target.
func Outline(env []string) []string {
	outline := slices.Clone(env)
	for i, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		if !slices.Contains([]string{"PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH", "PWD"}, name) && !strings.HasPrefix(name, "BASH_FUNC_") {
			outline[i] = name
		}
	}
	return outline
}

// WithValues gives the variables that travel their values in an environment with the view's Outline.
func (t Task) WithValues(env []string) Task {
	t.Env = slices.Clone(t.Env)
	for i, pair := range t.Env {
		if slices.Contains(env, pair) {
			continue
		}
		name, _, _ := strings.Cut(pair, "=")
		t.Env[i] = name + "=" + valueIn(env, name)
		if looksSecret(t.Env[i]) && !looksSecret(pair) {
			t.Obstacle = "its " + name + " looks like a secret"
		}
	}
	return t
}
