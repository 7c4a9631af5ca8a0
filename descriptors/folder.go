package descriptors

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// folder is the user's descriptors. It reads the few small files anew each time,
// which no coarse clock can fool, and parses again only those that changed.
type folder struct {
	dir   string
	mutex sync.Mutex
	known map[string]*Source
}

func (f *folder) sources() []*Source {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	// Most users have no such folder.
	entries, _ := os.ReadDir(f.dir)
	var sources []*Source
	known, scripts := map[string]*Source{}, ScriptsIn(f.dir)
	for _, entry := range entries {
		name := entry.Name()
		if !IsFileName(name) {
			continue
		}
		source := Open(filepath.Join(f.dir, name))
		if old := f.known[name]; old.holds(source.data, scripts) {
			source = old
		} else {
			// A job's snapshot must not get scripts that are newer than the descriptor.
			source.WithScripts(scripts).Scripts()
		}
		known[name] = source
		sources = append(sources, source)
	}
	f.known = known
	return sources
}

// recall returns the source of a file as it once was, parsed already if it is still the same.
func (f *folder) recall(name string, data []byte, scripts ReadScript) *Source {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if source := f.known[name]; source.holds(data, scripts) {
		return source
	}
	return NewSource(filepath.Join(f.dir, name), data).WithScripts(scripts)
}

// holds reports whether a source, which may be nil, has this content and these scripts.
func (s *Source) holds(data []byte, scripts ReadScript) bool {
	return s != nil && len(data) > 0 && bytes.Equal(s.data, data) &&
		slices.EqualFunc(s.Scripts(), s.readScripts(scripts), func(a, b Entry[[]byte]) bool { return a.Name == b.Name && bytes.Equal(a.Value, b.Value) })
}

// IsFileName reports whether a file of that bare name would be read as a descriptor.
func IsFileName(name string) bool { return readerFor(name) != nil && !strings.HasPrefix(name, ".") }
