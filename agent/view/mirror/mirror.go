// Package mirror is a donor's copy of a view, filled as it is read.
package mirror

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"zing/agent/view"
	"zing/agent/view/chunks"
	"zing/gridlet"
	"zing/gridlet/wake"
)

// maxKnown bounds the entries, listings and sums that are kept.
const maxKnown = 200_000

// The submitter's reasons for not giving content.
var (
	ErrRefused = errors.New("the submitter doesn't show it")
	ErrChanged = errors.New("it has changed on the submitter")
	errGarbled = errors.New("the submitter's answer is malformed")
)

// Config describes a job's view to a donor.
type Config struct {
	Token, Submitter string
	Cache            *chunks.Cache
	// Dial, if set, reaches another of the job's donors.
	Dial func(ctx context.Context, donor string) (io.ReadWriteCloser, error)
}

// Mirror serves all of one job's attempts on a donor. It is safe for concurrent use.
type Mirror struct {
	conn     *conn
	config   Config
	workers  sync.WaitGroup
	fetching singleflight.Group
	// window holds a token for each open request for content.
	window chan struct{}
	// primed is closed once what the last run used is known, and warm once it is here.
	primed, warm chan struct{}
	near         atomic.Bool
	recent       recentInputs

	mu                sync.Mutex
	epoch, generation int
	stable, live      map[string]view.Entry
	listings          map[string]listing
	sums              map[chunkID]view.Sum
	// foretold holds those of the sums that were sent ahead.
	foretold map[chunkID]view.Sum
	// arriving holds the chunks on their way, each with a channel that closes when it is here.
	arriving map[chunkID]chan struct{}
	peers    map[string]func() *conn
	usage    usage
}

type listing struct {
	version uint64
	stable  bool
	names   []view.Name
}

// open fetches at once the software that the last run used.
func open(stream io.ReadWriteCloser, config Config) *Mirror {
	m := &Mirror{
		conn: newConn(stream, config.Token), config: config, window: make(chan struct{}, view.Window),
		arriving: map[chunkID]chan struct{}{}, peers: map[string]func() *conn{},
		primed: make(chan struct{}), warm: make(chan struct{}),
		stable: map[string]view.Entry{}, live: map[string]view.Entry{}, listings: map[string]listing{},
		sums: map[chunkID]view.Sum{}, foretold: map[chunkID]view.Sum{},
	}
	m.workers.Go(m.conn.receive)
	m.workers.Go(func() {
		defer close(m.warm)
		m.near.Store(m.conn.isNear())
		facts := m.prime("", !m.near.Load())
		close(m.primed)
		m.fetchAhead(facts)
	})
	return m
}

// Close ends the stream.
func (m *Mirror) Close() {
	m.mu.Lock()
	m.conn.end(errors.New("the job has ended"))
	m.mu.Unlock()
	m.conn.stream.Close()
	m.workers.Wait()
}

// Lost is closed once the stream has ended.
func (m *Mirror) Lost() <-chan struct{} { return m.conn.open.Done() }

// Warm is closed once the software that the last run used is in the cache.
func (m *Mirror) Warm() <-chan struct{} { return m.warm }

// prime takes what the submitter sends ahead, for the job or for one more program. A failure shows when an attempt reads.
func (m *Mirror) prime(program string, whole bool) []view.Fact {
	m.mu.Lock()
	generation := m.generation
	m.mu.Unlock()
	reply, _ := m.conn.ask(m.conn.open, view.Request{Op: view.OpAhead, Path: program, Whole: whole})
	facts := slices.DeleteFunc(reply.Ahead[:min(len(reply.Ahead), view.MaxAhead)], func(fact view.Fact) bool {
		return !validEntry(fact.Entry) || !validNames(fact.Names)
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	if generation != m.generation {
		return nil
	}
	for _, fact := range facts {
		m.stable[fact.Path] = fact.Entry
		if fact.Listing != 0 {
			m.listings[fact.Path] = listing{fact.Listing, true, fact.Names}
		}
		for index, sum := range fact.Sums {
			id := chunkID{fact.Entry.Version, index}
			m.sums[id], m.foretold[id] = sum, sum
		}
	}
	return facts
}

func validEntry(e view.Entry) bool {
	kind := e.Mode.Type()
	return e.Size >= 0 && e.Size < 1<<50 && len(e.Target) < 4096 && (kind == 0 || kind == fs.ModeDir || kind == fs.ModeSymlink)
}

func validNames(names []view.Name) bool {
	return len(names) <= view.MaxNames && !slices.ContainsFunc(names, func(n view.Name) bool {
		return n.Name == "" || n.Name == "." || n.Name == ".." || len(n.Name) > 1024 || strings.ContainsAny(n.Name, "/\x00")
	})
}

// Advance forgets what a ticket says is out of date, once what is sent ahead has come.
func (m *Mirror) Advance(ctx context.Context, ticket gridlet.Ticket) {
	select {
	case <-m.primed:
	case <-ctx.Done():
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if ticket.Generation > m.generation {
		m.generation = ticket.Generation
		clear(m.stable)
		clear(m.listings)
	}
	if ticket.Epoch > m.epoch {
		m.epoch = ticket.Epoch
		clear(m.live)
	}
}

// Prefetch brings a waiting attempt's inputs, or the start of a large one. It returns at once.
func (m *Mirror) Prefetch(ctx context.Context, ticket gridlet.Ticket) {
	brief := BriefOf(ticket)
	for _, name := range brief.inputs {
		fact, briefed := brief.facts[name]
		if len(fact.Data) > 0 {
			continue
		}
		m.background(ctx, func() {
			var err error
			if m.Advance(ctx, ticket); !briefed {
				fact.Entry, err = m.refresh(ctx, ticket.Grant, name)
			}
			if err == nil && fact.Entry.Mode.IsRegular() {
				file, count := brief.File(name, fact.Entry), view.SumWindow
				if file.passing = m.near.Load(); file.goesByVersion() {
					count = file.Entry.Chunks()
				}
				m.readAhead(ctx, file, 0, count)
			}
		})
	}
}

func (m *Mirror) background(ctx context.Context, work func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.conn.open.Err() == nil && ctx.Err() == nil {
		m.workers.Go(work)
	}
}

// Lookup returns a path's entry.
func (m *Mirror) Lookup(ctx context.Context, grant uint64, name string) (entry view.Entry, err error) {
	m.mu.Lock()
	entry, known := m.stable[name]
	if !known {
		entry, known = m.live[name]
	}
	if !known && m.ruledOut(name) {
		entry, known = view.Entry{Stable: true, Scratch: m.stable[path.Dir(name)].Scratch}, true
	}
	m.mu.Unlock()
	if !known {
		entry, err = m.refresh(ctx, grant, name)
	}
	if entry.Stable {
		m.usage.add(name, false, -1)
	}
	return entry, err
}

// ruledOut reports whether a stable listing shows that a path is missing. The caller holds the lock.
func (m *Mirror) ruledOut(name string) bool {
	folder, base := m.listings[path.Dir(name)], path.Base(name)
	// Only the submitter knows whether a name that starts so would be scratch.
	return folder.stable && base[0] != '_' && !slices.ContainsFunc(folder.names, func(n view.Name) bool { return n.Name == base })
}

func (m *Mirror) refresh(ctx context.Context, grant uint64, name string) (view.Entry, error) {
	m.mu.Lock()
	epoch, generation := m.epoch, m.generation
	m.mu.Unlock()
	reply, err := m.conn.ask(ctx, view.Request{Op: view.OpLookup, Grant: grant, Path: name})
	switch {
	case err != nil:
		return view.Entry{}, err
	case reply.Refused:
		return view.Entry{}, ErrRefused
	case reply.Entry == nil || !validEntry(*reply.Entry):
		return view.Entry{}, errGarbled
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	known := m.live
	if reply.Entry.Stable {
		known = m.stable
	}
	if len(known) >= maxKnown {
		clear(known)
	}
	if epoch == m.epoch && generation == m.generation {
		known[name] = *reply.Entry
	}
	return *reply.Entry, nil
}

// expectLibraries fetches those of a program that a script or a driver starts, which ld.so would ask for one by one.
func (m *Mirror) expectLibraries(file File, start []byte) {
	if file.Entry.Stable && file.Entry.Mode&0o111 != 0 && bytes.HasPrefix(start, []byte("\x7fELF")) && !strings.Contains(path.Base(file.Path), ".so") {
		m.background(m.conn.open, func() {
			if wake.IsClosed(m.warm) { // Until then, the job's own are on their way.
				m.fetchAhead(m.prime(file.Path, false))
			}
		})
	}
}

// List returns a folder's names, and whether they hold for the whole generation. If not, they are as of now.
func (m *Mirror) List(ctx context.Context, grant uint64, name string) (names []view.Name, stable bool, err error) {
	m.mu.Lock()
	known, generation := m.listings[name], m.generation
	m.mu.Unlock()
	if !known.stable {
		reply, err := m.conn.ask(ctx, view.Request{Op: view.OpList, Grant: grant, Path: name, Version: known.version})
		switch {
		case err != nil:
			return nil, false, err
		case reply.Refused:
			return nil, false, ErrRefused
		case !validNames(reply.Names):
			return nil, false, errGarbled
		case reply.Version != known.version:
			known.names = reply.Names
		}
		known.version, known.stable = reply.Version, reply.Stable
		m.mu.Lock()
		if len(m.listings) >= maxKnown/10 {
			clear(m.listings)
		}
		if generation == m.generation {
			m.listings[name] = known
		}
		m.mu.Unlock()
	}
	if known.stable {
		m.usage.add(name, true, -1)
	}
	return known.names, known.stable, nil
}

// ReportUsage tells the submitter what was newly used, for it to send ahead next time.
func (m *Mirror) ReportUsage() {
	const batch = 500
	for uses := range slices.Chunk(m.usage.take(), batch) {
		m.conn.send(view.Request{Op: view.OpUsed, Used: uses})
	}
}

// usage collects the stable paths and chunks that attempts have used.
type usage struct {
	mu      sync.Mutex
	known   map[useKey]bool
	pending []view.Use
}

type useKey struct {
	path   string
	listed bool
	chunk  int
}

// add takes a chunk of -1 for none.
func (u *usage) add(name string, listed bool, chunk int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.known == nil {
		u.known = map[useKey]bool{}
	}
	if key := (useKey{name, listed, chunk}); !u.known[key] && len(u.known) < maxKnown {
		use := view.Use{Path: name, Listed: listed}
		if chunk >= 0 {
			use.Chunks = []int{chunk}
		}
		u.known[key], u.pending = true, append(u.pending, use)
	}
}

func (u *usage) take() (uses []view.Use) {
	u.mu.Lock()
	defer u.mu.Unlock()
	uses, u.pending = u.pending, nil
	return uses
}
