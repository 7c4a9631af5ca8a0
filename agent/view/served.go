package view

import (
	"hash/maphash"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"zing/gridlet/outputs"
)

const (
	// maxListed bounds the Named and Learnt files that a Summary names.
	maxListed = 200
	maxStable = 50_000
)

// served records the stable facts that donors were given, which hold for every attempt of a generation,
// and the files whose content they asked for.
type served struct {
	mu         sync.Mutex
	generation int
	entries    map[string]uint64
	listings   map[string]listingStamp
	// fresh means that there are facts from after the last check.
	fresh   bool
	checked time.Time
	changed string

	sent  map[string]Tier
	files map[Tier]int
	bytes int64
	// untaken holds the bytes for each donor since TakeSent.
	untaken map[string]int64
}

type listingStamp struct {
	folder  outputs.Stamp
	version uint64
}

func (s *served) reset() {
	s.entries, s.listings = map[string]uint64{}, map[string]listingStamp{}
}

func (s *served) current() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.generation
}

// addEntry keeps the first version of a path, so that a second shows as a change.
// It returns false if there are too many, and the entry is then not stable.
func (s *served) addEntry(name string, version uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, known := s.entries[name]
	if !known && len(s.entries) >= maxStable {
		return false
	}
	if !known && !strings.Contains(name, bytecodeCache) {
		s.entries[name] = version
	}
	s.fresh = s.fresh || !known || old != version
	return true
}

func (s *served) addListing(name string, stamp listingStamp) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.listings[name]; !known && !strings.Contains(name, bytecodeCache) {
		s.listings[name] = stamp
	}
	s.fresh = true
}

func (s *served) addContent(name string, tier Tier, donor string, size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sent == nil {
		s.sent, s.files, s.untaken = map[string]Tier{}, map[Tier]int{}, map[string]int64{}
	}
	s.untaken[donor] += int64(size)
	if s.bytes += int64(size); s.sent[name] == "" {
		if s.files[tier]++; len(s.sent) < MaxNames {
			s.sent[name] = tier
		}
	}
}

// TakeSent returns the bytes of content that a donor has been sent since the last call.
func (v *View) TakeSent(donor string) int64 {
	s := &v.served
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(s.untaken, donor)
	return s.untaken[donor]
}

// check starts a new generation if a fact no longer holds. It returns the paths that do not, and the last that ever didn't.
func (s *served) check(force bool) (changed []string, last string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !force && !s.fresh && time.Since(s.checked) < recheckEvery {
		return nil, s.changed
	}
	for name, version := range s.entries {
		if info, _ := os.Lstat(name); versionOf(info) != version {
			changed = append(changed, name)
		}
	}
	for name, stamp := range s.listings {
		if outputs.Lstat(name) == stamp.folder {
			continue
		}
		if _, now, err := readNames(name); err != nil || now.version != stamp.version {
			changed = append(changed, name)
		} else {
			s.listings[name] = now
		}
	}
	if s.fresh, s.checked = false, time.Now(); len(changed) > 0 {
		s.generation, s.changed = s.generation+1, slices.Max(changed)
		s.reset()
	}
	return changed, s.changed
}

// readNames lists a folder in the order that a program here would see.
func readNames(name string) (names []Name, stamp listingStamp, err error) {
	folder, err := openContent(name)
	if err != nil {
		return nil, stamp, err
	}
	defer folder.Close()
	info, err := folder.Stat()
	if err != nil {
		return nil, stamp, err
	}
	stamp.folder = outputs.StampOf(info)
	entries, err := folder.ReadDir(-1)
	for _, entry := range entries {
		names = append(names, Name{Name: entry.Name(), Type: entry.Type()})
		if entry.Name() != bytecodeCache[1:] {
			stamp.version += maphash.String(seed, entry.Name()) * uint64(entry.Type()>>16|1)
		}
	}
	stamp.version = stamp.version<<1 | 1
	return names, stamp, err
}
