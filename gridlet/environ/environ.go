// Package environ tells which of the user's variables a compiled program may read.
package environ

import (
	"bytes"
	"iter"
	"os"
	"regexp"
	"slices"
	"sync"

	"zing/gridlet/outputs"
)

// largestSearched bounds a program that is searched for the names of variables.
const largestSearched = 64 << 20

// ambient matches the variables that describe a login, a terminal or the network, and not how a program should work.
var ambient = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(.{0,3}|HOME|PATH|(OLD)?PWD|SHELL|SHLVL|USER|LOGNAME|HOSTNAME|NAME|MAIL|TMPDIR|TEMP|LANGUAGE|` +
		`(COLOR)?TERM.*|LINES|COLUMNS|.*COLORS?|(WAYLAND_)?DISPLAY|EDITOR|VISUAL|.*PAGER|BROWSER|LESS.*|HIST.*|PROMPT.*|MANPATH|` +
		`(XDG|SSH|DBUS|SSL|GPG|SYSTEMD)_.*|.*_PROXY|.*UNBUFFERED|.*BYTECODE|.*_CA_.*|.*[^A-Z0-9_].*)$`)
})

// spelledNames holds, for each program's path, the names in it that could be variables'.
var spelledNames sync.Map

type stampedNames struct {
	stamp outputs.Stamp
	names map[string]bool
}

// namesIn lists a program's strings of capitals. A linker stores BLOCK_SIZE as the tail of LS_BLOCK_SIZE, so tails count.
func namesIn(path string) map[string]bool {
	stamp := outputs.Stat(path)
	if known, ok := spelledNames.Load(path); ok && known.(stampedNames).stamp == stamp {
		return known.(stampedNames).names
	}
	var data []byte
	if stamp.Size <= largestSearched {
		data, _ = os.ReadFile(path) // One that can't be read matches no donor's.
	}
	names := map[string]bool{}
	for text := range bytes.SplitSeq(data, []byte{0}) {
		for at := len(text) - 1; at >= 0 && len(text)-at <= 64; at-- {
			if text[at] != '_' && !isCapitalOrDigit(text[at]) {
				break
			}
			if len(text)-at > 3 && (at == 0 || !isCapitalOrDigit(text[at-1])) {
				names[string(text[at:])] = true
			}
		}
	}
	spelledNames.Store(path, stampedNames{stamp, names})
	return names
}

func isCapitalOrDigit(c byte) bool { return 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' }

// ReadBy returns, in order, those of the variables whose names a program holds, but for the ambient ones.
func ReadBy(program string, variables iter.Seq[string]) []string {
	names := namesIn(program)
	return slices.DeleteFunc(slices.Sorted(variables), func(name string) bool { return !names[name] || ambient().MatchString(name) })
}
