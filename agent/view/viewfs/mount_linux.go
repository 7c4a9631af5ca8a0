package viewfs

import (
	"context"
	"errors"
	"io"
	"log"
	"slices"
	"strconv"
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
	// expirer is nil on older kernels.
	expirer *expirer

	tree *tree
	// The rest is under the tree's lock.
	generation int
	used       bool
	attempt    *attempt
	// inputs are the last attempt's.
	inputs []string
}

func newFS(config Config) *FS {
	return &FS{RawFileSystem: fuse.NewDefaultRawFileSystem(), config: config, tree: newTree()}
}

// serve takes over a mounted FUSE device, and answers until it is unmounted. It returns at once.
func (f *FS) serve(device int, points []sandbox.MountPoint) (err error) {
	for _, point := range points {
		f.tree.pin(point)
	}
	f.server, err = fuse.NewServer(f, "/dev/fd/"+strconv.Itoa(device), &fuse.MountOptions{
		MaxWrite: maxWrite, MaxBackground: 16, EnableSymlinkCaching: true, ExplicitDataCacheControl: true,
		DisableReadDirPlus: true, DisableSplice: true, Logger: log.New(io.Discard, "", 0),
	})
	if err != nil {
		return err
	}
	f.expirer = newExpirer(f.server, device)
	go func() {
		defer f.expirer.close()
		f.server.Serve()
	}()
	return nil
}

func (f *FS) suits(ticket gridlet.Ticket) bool {
	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	return (f.config.Owners || !ticket.Owners) && (!f.used || ticket.Generation <= f.generation && len(f.tree.nodes) < wornAt)
}

// begin starts an attempt. The context that it returns ends early if the attempt can no longer count.
func (f *FS) begin(ctx context.Context, ticket gridlet.Ticket, memory int64) context.Context {
	f.config.Mirror.Advance(ctx, ticket)
	brief := mirror.BriefOf(ticket)
	for _, id := range f.spentInputs(brief.Inputs()) {
		f.server.InodeNotify(id, 0, 0)
	}
	a := &attempt{
		tree: f.tree, config: f.config, grant: ticket.Grant, brief: brief,
		report: gridlet.Report{Seen: map[string]uint64{}}, stale: map[staleName]bool{},
		entries: map[string]view.Entry{}, names: map[string][]view.Name{}, layer: layer{dir: f.config.Layer, held: map[uint64][]byte{}, room: memory},
	}
	if f.expirer != nil {
		a.expiring = map[staleName]bool{}
	}
	a.ctx, a.cancel = context.WithCancel(ctx)
	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	if f.attempt = a; !f.used {
		f.used, f.generation = true, ticket.Generation
		f.adopt(a, f.tree.nodes[fuse.FUSE_ROOT_ID])
	}
	return a.ctx
}

// spentInputs lists the small ones that the last attempt had and the next has not.
// Their pages are better used again than left to push the owner's files out of memory.
func (f *FS) spentInputs(next []string) (ids []uint64) {
	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	for _, name := range f.inputs {
		if n := f.tree.find(name); n != nil && n.entry.Size <= mirror.SmallInput && !slices.Contains(next, name) {
			ids = append(ids, n.id)
		}
	}
	f.inputs = next
	return ids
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
func (f *FS) end(exit sandbox.Exit) (Outcome, error) {
	f.tree.mu.Lock()
	a := f.attempt
	f.attempt = nil
	a.cancel()
	if exit.Tried != "" && !a.report.Void() {
		a.report.Unsupported = "uses " + exit.Tried
	}
	a.report.Disturbed = exit.Disturbed && !a.report.Void()
	var outcome Outcome
	if a.fault == nil && !a.report.Void() && !a.outOfRoom {
		a.collect(&outcome)
	}
	if a.report.Void() {
		outcome = Outcome{}
	}
	outcome.Report, outcome.OutOfRoom = a.report, a.outOfRoom
	a.discard()
	f.tree.mu.Unlock()
	f.config.Mirror.ReportUsage()
	return outcome, errors.Join(a.fault, a.layer.close(outcome.Changes), f.invalidate(a))
}

func (f *FS) invalidate(a *attempt) error {
	for s := range a.expiring {
		if err := f.expirer.expire(s); err != nil {
			return err
		}
	}
	for s := range a.stale {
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
	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	switch n, a := f.tree.nodes[id], f.attempt; {
	case n == nil:
		return fuse.Status(syscall.ESTALE)
	case a == nil || a.ctx.Err() != nil:
		return fuse.EIO
	default:
		return operation(a, n)
	}
}
