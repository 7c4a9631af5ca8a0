package view

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/moby/sys/atomicwriter"

	"zing/agent/wire"
)

const (
	// maxAheadChunks bounds what is sent ahead, to 4 GiB.
	maxAheadChunks = 1 << 14
	// maxLearnt bounds the files that are remembered for a folder and program.
	maxLearnt = 10_000
	// forgetAfter is how long an unused record is kept.
	forgetAfter = 90 * 24 * time.Hour
)

// Library is what an agent's views share.
type Library struct {
	dir   string
	sweep sync.Once

	mu    sync.Mutex
	views map[string]*View
	sums  map[chunkID]Sum
}

// NewLibrary keeps what views learn in a folder. Losing that costs only time.
func NewLibrary(dir string) *Library {
	return &Library{dir: dir, views: map[string]*View{}, sums: map[chunkID]Sum{}}
}

// Serve answers a donor that has the token of an open view, until the stream or that view ends.
func (l *Library) Serve(stream io.ReadWriteCloser, donor string) error {
	defer stream.Close()
	token, err := ReadToken(stream, stream)
	if v := l.find(token); v != nil && err == nil {
		return v.server.serve(stream, donor)
	}
	return errors.Join(err, errEnded)
}

var errEnded = errors.New("the job has ended")

func (l *Library) find(token string) *View {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.views[token]
}

// record is what is remembered of a program, or of a program in a folder.
type record struct {
	Learnt map[string]level `cbor:",omitempty"`
	Used   []Use            `cbor:",omitempty"`
}

func (l *Library) recordPath(program, dir string) string {
	return filepath.Join(l.dir, fmt.Sprintf("%x", sha256.Sum256([]byte(program+"\x00"+dir))))
}

func (l *Library) load(program, dir string) record {
	data, _ := os.ReadFile(l.recordPath(program, dir))
	stored, err := wire.Unmarshal[record](data)
	if err != nil {
		return record{}
	}
	return stored
}

func (l *Library) store(program, dir string, r record) error {
	l.sweep.Do(func() {
		entries, _ := os.ReadDir(l.dir)
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > forgetAfter {
				_ = os.Remove(filepath.Join(l.dir, entry.Name())) // It is tried again at the next start.
			}
		}
	})
	data, err := wire.Marshal(r)
	if err := errors.Join(err, os.MkdirAll(l.dir, 0o700)); err != nil {
		return err
	}
	return atomicwriter.WriteFile(l.recordPath(program, dir), data, 0o600)
}

// memory holds what the last run used, and what this one has.
type memory struct {
	library *Library
	policy  *policy
	// dir is empty where the folder makes no difference to what the program uses.
	program, dir string
	last         record

	mu     sync.Mutex
	now    []Use
	index  map[string]int
	chunks int
}

func (m *memory) addUses(uses []Use) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.index == nil {
		m.index = map[string]int{}
	}
	for _, use := range uses {
		at, known := m.index[use.Path]
		if !known {
			if len(m.now) >= MaxAhead || !canonical(use.Path) {
				continue
			}
			at, m.index[use.Path] = len(m.now), len(m.now)
			m.now = append(m.now, Use{Path: use.Path})
		}
		old := &m.now[at]
		old.Listed = old.Listed || use.Listed
		for _, chunk := range use.Chunks {
			if place, found := slices.BinarySearch(old.Chunks, chunk); !found && m.chunks < maxAheadChunks {
				old.Chunks = slices.Insert(slices.Clone(old.Chunks), place, chunk)
				m.chunks++
			}
		}
	}
}

// uses prefers what this run has used so far.
func (m *memory) uses() []Use {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.now) > 0 {
		return slices.Clone(m.now)
	}
	return m.last.Used
}

// recall teaches a policy what earlier runs have.
func (l *Library) recall(program string, p *policy) *memory {
	m := &memory{library: l, policy: p, program: program}
	if !p.confined {
		m.dir = p.dir
	}
	m.last = l.load(program, m.dir)
	for name, known := range m.last.Learnt {
		if info, _ := statExact(name); canonical(name) && p.learnable(name, info) {
			if p.learnt[name] = known; known == content {
				p.scanScript(name, info)
			}
		}
	}
	return m
}

func (m *memory) remember() error {
	now := record{Learnt: map[string]level{}, Used: m.uses()}
	m.policy.mu.RLock()
	for name, known := range m.policy.learnt {
		if len(now.Learnt) < maxLearnt {
			now.Learnt[name] = known
		}
	}
	m.policy.mu.RUnlock()
	// Writing syncs the disk, which a short job would notice.
	if last := m.last; maps.Equal(now.Learnt, last.Learnt) && extent(now.Used) == extent(last.Used) {
		return nil
	}
	return m.library.store(m.program, m.dir, now)
}

// extent counts paths and chunks.
func extent(uses []Use) (count int) {
	for _, use := range uses {
		count += 1 + len(use.Chunks)
	}
	return count
}
