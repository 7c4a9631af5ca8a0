package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// maxLookups bounds the bytes of the paths in one command's Lookups.
const maxLookups = 256 << 10

// lookupLog notes where a command looked for something that it may not have been given.
type lookupLog struct {
	layout layout
	buffer [unix.PathMax]byte

	mu     sync.Mutex
	missed map[string]bool
	listed []string
	size   int
	unsure bool
}

// watchPaths leaves out execve, which the launcher calls while it can't answer.
func (f *filter) watchPaths() {
	// This is how the C library asks about a file that is already open.
	f.answerIf(unix.SYS_NEWFSTATAT, 3, unix.AT_EMPTY_PATH, allow, unix.AT_EMPTY_PATH)
	for call := range pathCalls {
		if call != unix.SYS_EXECVE {
			f.always(ask, call)
		}
	}
}

// note takes every notification.
func (l *lookupLog) note(q notification) {
	path, _ := q.path(l.buffer[:])
	l.mu.Lock()
	defer l.mu.Unlock()
	clean := filepath.Clean(path)
	if path == "" || withinAny(clean, systemFolders) || withinAny(clean, kernelFolders) || withinAny(clean, l.layout.Visible) {
		return
	}
	lists := q.call == unix.SYS_GETDENTS64
	if _, err := os.Stat(path); err == nil && !lists && within(clean, l.layout.Work) {
		return
	}
	if l.missed[path] && !lists {
		return
	}
	if l.size += len(path) + 4; l.size > maxLookups {
		l.unsure = true
	} else if lists {
		l.listed = append(l.listed, path)
	} else if l.missed == nil {
		l.missed = map[string]bool{path: true}
	} else {
		l.missed[path] = true
	}
}

func (l *lookupLog) take(disturbed bool) Lookups {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := Lookups{Work: l.layout.Work, Missed: slices.Collect(maps.Keys(l.missed)), Listed: l.listed, Unsure: l.unsure || disturbed}
	l.missed, l.listed, l.size, l.unsure = nil, nil, 0, false
	return taken
}
