package each

import (
	"bytes"
	"maps"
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
			if c := text[at]; c != '_' && (c < 'A' || c > 'Z') && (c < '0' || c > '9') {
				break
			}
			if len(text)-at > 3 && (at == 0 || text[at-1] == '_' || text[at-1] == ' ') {
				names[string(text[at:])] = true
			}
		}
	}
	spelledNames.Store(path, stampedNames{stamp, names})
	return names
}

// checkVariables keeps a task from a donor's own program if that would lack a variable which it may read here.
func (b *Bag) checkVariables(s *selection) {
	for _, program := range s.programs {
		found, known := b.variableOf.Load(program)
		if !known {
			names, all := namesIn(program), slices.Sorted(maps.Keys(b.variables))
			all = append(slices.DeleteFunc(all, func(name string) bool { return !names[name] || travels(name) || ambient().MatchString(name) }), "")
			found, _ = b.variableOf.LoadOrStore(program, all[0])
		}
		if found != "" {
			s.obstruct("%s may read $%s, which reaches only peers that run this machine's own program", program, found)
		}
	}
}
