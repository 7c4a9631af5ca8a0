package viewfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log"
	"path"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"zing/agent/sandbox"
	"zing/agent/view"
	"zing/agent/view/mirror"
	"zing/gridlet"
)

const (
	// A mount is replaced between attempts past wornAt nodes. One attempt may bring it to maxNodes.
	wornAt, maxNodes = 100_000, 1_000_000
	maxWrite         = view.ChunkSize
)

// FS is one mount.
type FS struct {
	fuse.RawFileSystem
	config Config
	server *fuse.Server

	mu sync.Mutex
	// nodes never reuse an id, so the kernel's cache of one is always that of a single version.
	nodes      map[uint64]*node
	lastID     uint64
	generation int
	used       bool
	attempt    *attempt
	// listings are those of the open folders, by handle.
	listings map[uint64][]view.Name
}

// node is a file as the kernel knows it.
type node struct {
	id     uint64
	parent *node
	// path is empty for a node that an attempt made.
	path  string
	entry view.Entry
	// children are those of the view that have been looked up.
	children map[string]*node
	// pinned nodes are mount points, or folders above one. A synthetic one isn't the submitter's.
	pinned, synthetic bool
	// upper is nil unless the attempt has made or changed it.
	upper *upper
	// listed means that the kernel may keep its listing.
	listed bool
	// A program has read inOrder bytes, up to next.
	next, inOrder int64
}

// attempt is all that is forgotten between attempts.
type attempt struct {
	ctx    context.Context
	cancel context.CancelFunc
	grant  uint64
	report gridlet.Report
	// entries and names are what it saw, and will see again.
	entries map[string]view.Entry
	names   map[string][]view.Name
	// dirty are the nodes with an upper.
	dirty []*node
	layer layer
	// foreign means that it saw a file of another owner, which here seems its own.
	foreign, outOfRoom bool
	// fault is this machine's failure.
	fault error
}

func newFS(config Config) *FS {
	f := &FS{RawFileSystem: fuse.NewDefaultRawFileSystem(), config: config, nodes: map[uint64]*node{}, listings: map[uint64][]view.Name{}}
	root := f.add(&node{path: "/", entry: syntheticEntry(fs.ModeDir, ""), pinned: true, synthetic: true})
	root.parent = root
	return f
}

func syntheticEntry(kind fs.FileMode, target string) view.Entry {
	return view.Entry{Version: 1, Mode: kind | 0o755, Size: int64(len(target)), Links: 1, Target: target, Access: view.MayRead | view.MayRun, Stable: true}
}

func (f *FS) add(n *node) *node {
	f.lastID++
	n.id, f.nodes[f.lastID] = f.lastID, n
	if n.entry.Mode.IsDir() {
		n.children = map[string]*node{}
	}
	return n
}

// serve takes over a mounted FUSE device, and answers until it is unmounted. It returns at once.
func (f *FS) serve(device int, points []sandbox.MountPoint) (err error) {
	for _, point := range points {
		f.pin(point)
	}
	f.server, err = fuse.NewServer(f, "/dev/fd/"+strconv.Itoa(device), &fuse.MountOptions{
		MaxWrite: maxWrite, MaxBackground: 16, EnableSymlinkCaching: true, ExplicitDataCacheControl: true,
		DisableReadDirPlus: true, DisableSplice: true, Logger: log.New(io.Discard, "", 0),
	})
	if err == nil {
		go f.server.Serve()
	}
	return err
}

// pin makes a mount point, whatever the submitter has at its path or above.
func (f *FS) pin(point sandbox.MountPoint) {
	dir, names := f.nodes[fuse.FUSE_ROOT_ID], strings.Split(point.Path[1:], "/")
	for i, name := range names {
		if dir.children == nil {
			return
		}
		if dir.children[name] == nil {
			entry := syntheticEntry(fs.ModeDir, "")
			if i == len(names)-1 {
				entry = syntheticEntry(point.Type, point.Target)
			}
			dir.children[name] = f.add(&node{parent: dir, path: path.Join(dir.path, name), entry: entry, pinned: true, synthetic: true})
		}
		dir = dir.children[name]
	}
}

func (f *FS) suits(ticket gridlet.Ticket) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.used || ticket.Generation <= f.generation && len(f.nodes) < wornAt
}

// begin starts an attempt. The context that it returns ends early if the attempt can no longer count.
func (f *FS) begin(ctx context.Context, ticket gridlet.Ticket) context.Context {
	f.config.Mirror.Advance(ctx, ticket)
	a := &attempt{
		grant:   ticket.Grant,
		report:  gridlet.Report{Seen: map[string]uint64{}},
		entries: map[string]view.Entry{}, names: map[string][]view.Name{}, layer: layer{dir: f.config.Layer},
	}
	a.ctx, a.cancel = context.WithCancel(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.attempt = a; !f.used {
		f.used, f.generation = true, ticket.Generation
		f.adopt(a, f.nodes[fuse.FUSE_ROOT_ID])
	}
	return a.ctx
}

// adopt gives pinned folders the attributes of the submitter's own, so that /tmp is still /tmp.
func (f *FS) adopt(a *attempt, dir *node) {
	entry, err := f.config.Mirror.Lookup(a.ctx, 0, dir.path)
	if err != nil || !entry.Mode.IsDir() {
		return
	}
	dir.entry, dir.synthetic = entry, false
	dir.entry.Stable, dir.entry.Access = true, entry.Access|view.MayRun
	f.server.InodeNotify(dir.id, -1, 0)
	for _, child := range dir.children {
		if len(child.children) > 0 {
			f.adopt(a, child)
		}
	}
}

// end follows the end of all of an attempt's processes. After an error, the mount is of no more use.
func (f *FS) end(tried string) (Outcome, error) {
	f.mu.Lock()
	a := f.attempt
	f.attempt = nil
	a.cancel()
	if tried != "" && !a.report.Void() {
		a.report.Unsupported = "uses " + tried
	}
	var outcome Outcome
	if a.fault == nil && !a.report.Void() && !a.outOfRoom {
		a.collect(&outcome)
	}
	if a.report.Void() {
		outcome = Outcome{}
	}
	outcome.Report, outcome.OutOfRoom = a.report, a.outOfRoom
	stale := f.discard(a)
	f.mu.Unlock()
	f.config.Mirror.ReportUsage()
	return outcome, errors.Join(a.fault, a.layer.close(outcome.Changes), f.invalidate(stale))
}

// fail ends an attempt over a path that couldn't be had.
func (a *attempt) fail(name string, err error) fuse.Status {
	switch {
	case a.ctx.Err() != nil:
	case errors.Is(err, mirror.ErrRefused):
		a.report.Refused = name
	case errors.Is(err, mirror.ErrChanged):
		a.report.Changed = name
	default:
		a.fault = err
	}
	a.cancel()
	return fuse.EIO
}

// unsupported ends an attempt that does what the layer can't do as the submitter's disk would.
func (a *attempt) unsupported(what string) fuse.Status {
	if a.ctx.Err() == nil {
		a.report.Unsupported = what
	}
	a.cancel()
	return fuse.EIO
}

// staleName is what the kernel must forget: a name in a folder, or with no name, the folder's attributes and listing.
type staleName struct {
	dir  uint64
	name string
}

// discard drops the layer. A node that it changed is retired, and the next look-up makes a new one.
func (f *FS) discard(a *attempt) (stale []staleName) {
	for _, n := range a.dirty {
		if n.path != "" && n.entry.Mode.IsDir() {
			stale = append(stale, staleName{dir: n.id})
			for name := range n.upper.names {
				stale = append(stale, staleName{n.id, name})
				f.retire(n.children[name])
				delete(n.children, name)
			}
		} else {
			delete(f.nodes, n.id)
		}
	}
	for _, n := range a.dirty {
		n.upper, n.listed = nil, false
	}
	return stale
}

func (f *FS) retire(n *node) {
	if n != nil {
		delete(f.nodes, n.id)
		for _, child := range n.children {
			f.retire(child)
		}
	}
}

func (f *FS) invalidate(stale []staleName) error {
	for _, s := range stale {
		var status fuse.Status
		if s.name == "" {
			status = f.server.InodeNotify(s.dir, 0, 0)
		} else {
			status = f.server.EntryNotify(s.dir, s.name)
		}
		if status != fuse.OK && status != fuse.ENOENT {
			return syscall.Errno(status)
		}
	}
	return nil
}

// with runs an operation of an attempt on a node, under the lock.
func (f *FS) with(id uint64, operation func(*attempt, *node) fuse.Status) fuse.Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch n, a := f.nodes[id], f.attempt; {
	case n == nil:
		return fuse.Status(syscall.ESTALE)
	case a == nil || a.ctx.Err() != nil:
		return fuse.EIO
	default:
		return operation(a, n)
	}
}

// unlocked waits for the network while other requests go on. It fails if the attempt has ended meanwhile.
func (f *FS) unlocked(a *attempt, wait func() error) error {
	f.mu.Unlock()
	err := wait()
	f.mu.Lock()
	if err == nil {
		err = a.ctx.Err()
	}
	return err
}
