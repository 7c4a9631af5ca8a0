package descriptors

import (
	"bytes"
	"os"
	"path/filepath"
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
	known := map[string]*Source{}
	for _, entry := range entries {
		name := entry.Name()
		if !IsFileName(name) {
			continue
		}
		source := Open(filepath.Join(f.dir, name))
		if old := f.known[name]; old != nil && len(old.data) > 0 && bytes.Equal(old.data, source.data) {
			source = old
		}
		known[name] = source
		sources = append(sources, source)
	}
	f.known = known
	return sources
}

// recall returns the source of a file as it once was, parsed already if it is still the same.
func (f *folder) recall(name string, data []byte) *Source {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if source := f.known[name]; source != nil && bytes.Equal(source.data, data) {
		return source
	}
	return NewSource(filepath.Join(f.dir, name), data)
}

// IsFileName reports whether a file of that bare name would be read as a descriptor.
func IsFileName(name string) bool { return readerFor(name) != nil && !strings.HasPrefix(name, ".") }
