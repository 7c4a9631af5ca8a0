package view

import (
	"os"
	"sync"

	"zing/gridlet/outputs"
)

// folderTimes finds the folders whose times donors may remember wrongly. Their versions can't tell,
// as those must outlast what tasks write there.
type folderTimes struct {
	mu sync.Mutex
	// served holds the time of change that each had when it was first looked up.
	served map[string]int64
	// outdated are those that have changed since.
	outdated []string
}

func (f *folderTimes) add(name string, changed int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.served == nil {
		f.served = map[string]int64{}
	}
	if _, known := f.served[name]; !known && len(f.served) < maxStable {
		f.served[name] = changed
	}
}

// check returns the outdated ones. It fails if they are too many for a brief, or if it would have to look at more than most.
func (f *folderTimes) check(most int) (outdated []string, ok bool) {
	const listed = -1
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.served) > min(most, maxStable-1) {
		return nil, false
	}
	for name, changed := range f.served {
		if changed == listed {
			continue
		}
		if info, _ := os.Lstat(name); outputs.StampOf(info).Changed != changed {
			f.served[name], f.outdated = listed, append(f.outdated, name)
		}
	}
	if len(f.outdated) > mostBriefed/2 {
		return nil, false
	}
	return f.outdated, true
}

func (f *folderTimes) reset() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.served, f.outdated = nil, nil
}
