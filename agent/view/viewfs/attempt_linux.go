package viewfs

import (
	"context"
	"errors"
	"path"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"zing/agent/view"
	"zing/agent/view/mirror"
	"zing/gridlet"
)

// attempt is all that is forgotten between attempts.
type attempt struct {
	tree   *tree
	config Config
	ctx    context.Context
	cancel context.CancelFunc
	grant  uint64
	brief  mirror.Brief
	report gridlet.Report
	// entries and names are what it saw, and will see again.
	entries map[string]view.Entry
	names   map[string][]view.Name
	// snapshots are its listings of folders that it had changed.
	snapshots     [][]view.Name
	snapshotNames int
	// stale is what the kernel may keep only for this attempt.
	stale map[staleName]bool
	// expiring are names that it must ask for again in the next. It is nil if the kernel must do so at every use.
	expiring map[staleName]bool
	// dirty are the nodes with an upper.
	dirty []*node
	layer layer
	// foreign means that it saw a file of another owner.
	foreign, outOfRoom bool
	// fault is this machine's failure.
	fault error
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

// needOwners ends an attempt that would take another's file for its own.
func (a *attempt) needOwners(name string) fuse.Status {
	a.report.Foreign = name
	a.cancel()
	return fuse.EIO
}

// unlocked waits for the network while other requests go on. It fails if the attempt has ended meanwhile.
func (a *attempt) unlocked(wait func() error) error {
	a.tree.mu.Unlock()
	err := wait()
	a.tree.mu.Lock()
	if err == nil {
		err = a.ctx.Err()
	}
	return err
}

// see returns what a path is for this attempt, and notes that it depends on that.
func (a *attempt) see(name string) (entry view.Entry, status fuse.Status) {
	if entry, known := a.entries[name]; known {
		return entry, fuse.OK
	}
	if len(a.tree.nodes)+len(a.entries) >= maxNodes {
		return entry, a.unsupported("looks at over a million files")
	}
	entry, briefed := a.brief.Entry(name)
	if !briefed {
		if err := a.unlocked(func() (err error) {
			entry, err = a.config.Mirror.Lookup(a.ctx, a.grant, name)
			return err
		}); err != nil {
			return entry, a.fail(name, err)
		}
	}
	if first, known := a.entries[name]; known {
		return first, fuse.OK
	}
	if a.entries[name] = entry; !entry.Stable {
		a.report.Seen[name] = entry.Version
		a.foreign = a.foreign || entry.Foreign
		// A folder that it only passes through is of no matter.
		if entry.Foreign && a.config.hidesOwners() && (!entry.Mode.IsDir() || a.names[path.Dir(name)] != nil) {
			return entry, a.needOwners(name)
		}
	}
	return entry, fuse.OK
}

// child finds a name in a folder, or returns nil. The kernel may keep the answer if keep is true.
func (a *attempt) child(dir *node, name string) (n *node, keep bool, status fuse.Status) {
	switch {
	case len(name) > maxName:
		return nil, false, fuse.Status(syscall.ENAMETOOLONG)
	case !dir.may(view.MayRun):
		return nil, false, fuse.EACCES
	}
	if n, changed := dir.changed(name); changed || dir.path == "" {
		return n, true, fuse.OK
	}
	if n := dir.children[name]; n != nil && n.entry.Stable {
		return n, true, fuse.OK
	}
	full := path.Join(dir.path, name)
	entry, status := a.see(full)
	if n, changed := dir.changed(name); changed || !status.Ok() {
		return n, true, status
	}
	if n = dir.children[name]; n == nil || n.entry.Version != entry.Version {
		a.tree.retire(n)
		if delete(dir.children, name); !entry.Exists() {
			if !entry.Stable {
				a.stale[staleName{dir.id, name}] = true
			}
			return nil, true, fuse.OK
		}
		n = a.tree.add(&node{parent: dir, path: full, entry: entry})
		dir.children[name] = n
	}
	if n.entry = entry; !entry.Stable && a.expiring != nil {
		a.expiring[staleName{dir.id, name}] = true
	}
	return n, entry.Stable || a.expiring != nil, fuse.OK
}

// staleName is what the kernel must forget: a name in a folder, or with no name, the folder's attributes and listing.
type staleName struct {
	dir  uint64
	name string
}

// discard drops the layer. A node that it changed is retired, and the next look-up makes a new one.
func (a *attempt) discard() {
	for _, n := range a.dirty {
		if n.path != "" && n.entry.Mode.IsDir() {
			a.stale[staleName{dir: n.id}] = true
			for name := range n.upper.names {
				a.stale[staleName{n.id, name}] = true
				a.tree.retire(n.children[name])
				delete(n.children, name)
			}
		} else {
			delete(a.tree.nodes, n.id)
		}
	}
	for _, n := range a.dirty {
		n.upper = nil
	}
}
