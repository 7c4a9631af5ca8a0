package donate

import (
	"debug/elf"
	"regexp"
	"slices"
	"strings"
	"sync"

	"zing/agent/sandbox"
	"zing/gridlet"
)

// translate spells a task's look-ups as they would be on the submitter, and keeps this machine's folders out of them.
func (l *lane) translate(exit sandbox.Exit) *gridlet.Lookups {
	seen := exit.Lookups
	if seen == nil || len(seen.Missed)+len(seen.Listed) == 0 && !seen.Unsure && exit.Tried == "" {
		return nil
	}
	spell := func(paths []string) (names []string) {
		for _, path := range paths {
			rest, inLane := strings.CutPrefix(path, seen.Work+"/")
			first, below, _ := strings.Cut(rest, "/")
			switch {
			case !inLane && strings.HasPrefix(seen.Work+"/", strings.TrimSuffix(path, "/")+"/"):
			case !inLane:
				names = append(names, path)
			case first == folderName:
				names = append(names, "./"+below)
			case strings.HasPrefix(first, ".tmp"):
				names = append(names, "~/"+below)
			default:
				names = append(names, "../"+rest)
			}
		}
		return names
	}
	return &gridlet.Lookups{Missed: spell(seen.Missed), Listed: spell(seen.Listed), Unsure: seen.Unsure, Tried: exit.Tried}
}

// usesPaths matches the C library's functions that take a path or an address, or start another program.
var usesPaths = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`open|creat|stat|access|exec|spawn|system|dir|link|rename|remove|chmod|chown|chroot|utim|trunc|glob|` +
		`wordexp|ftw|fts|path|canonical|syscall|mk|tmp|temp|xattr|watch|mount|mnt|sock|addr|host|shm|sem|msg|mq_|pw|grent|getgr|utmp|getut|ftok|handle`)
})

// needsWatching is false for a program that has no means to look for a file. Watching costs a very short task half its time again.
func needsWatching(program string) bool {
	binary, err := elf.Open(program)
	if err != nil {
		return true
	}
	defer binary.Close()
	libraries, _ := binary.ImportedLibraries() // With none, it is watched.
	symbols, err := binary.ImportedSymbols()
	return err != nil || !slices.Equal(libraries, []string{"libc.so.6"}) ||
		slices.ContainsFunc(symbols, func(symbol elf.ImportedSymbol) bool { return usesPaths().MatchString(symbol.Name) })
}
