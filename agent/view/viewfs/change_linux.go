package viewfs

import (
	"io/fs"
	"path"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"zing/agent/view"
)

const (
	// nodeCost makes a flood of empty files count against the room.
	nodeCost = 1 << 10
	noRoom   = fuse.Status(syscall.ENOSPC)
)

func (a *attempt) raise(n *node) *upper {
	if n.upper == nil {
		n.upper, a.dirty = &upper{entry: n.entry, names: map[string]*node{}}, append(a.dirty, n)
	}
	return n.upper
}

// touch notes that a node's content has changed.
func touch(u *upper) {
	now := time.Now().UnixNano()
	if u.entry.ModTime, u.entry.ChangeTime, u.dated = now, now, false; u.entry.Mode&fs.ModeSymlink == 0 {
		u.entry.Blocks = (u.entry.Size + 4095) / 4096 * 8
	}
}

// setName puts a node, or nil, in a folder. The attempt then depends on what was there, even if that is stable.
func (a *attempt) setName(dir *node, name string, n *node) {
	if _, changed := dir.changed(name); !changed && dir.path != "" {
		var before view.Entry
		if old := dir.children[name]; old != nil {
			before = old.entry
		}
		a.report.Seen[path.Join(dir.path, name)] = before.Version
	}
	a.raise(dir).names[name] = n
}

// take counts bytes against the room.
func (a *attempt) take(size int64) bool {
	if a.layer.size += size; a.config.Room > 0 && a.layer.size > a.config.Room || len(a.tree.nodes) >= maxNodes {
		a.outOfRoom = true
		a.cancel()
	}
	return !a.outOfRoom
}

// ownAccess is what the user may do with a file of their own.
func (a *attempt) ownAccess(mode fs.FileMode) uint8 {
	switch {
	case a.config.Setup.UID != 0:
		return uint8(mode >> 6 & 7)
	case mode.IsDir() || mode&0o111 != 0:
		return view.MayRead | view.MayWrite | view.MayRun
	}
	return view.MayRead | view.MayWrite
}

// copyUp moves one of the submitter's files into the layer, with at most so many of its bytes.
func (a *attempt) copyUp(n *node, keep int64) fuse.Status {
	switch {
	case n.upper != nil:
		return fuse.OK
	case n.entry.Links > 1:
		return a.unsupported("changes a file that has several names")
	}
	keep = min(keep, n.entry.Size)
	if !a.take(nodeCost + keep) {
		return noRoom
	}
	file, buffer := a.brief.File(n.path, n.entry), make([]byte, min(keep, view.ChunkSize))
	for offset := int64(0); offset < keep && n.entry.Mode.IsRegular(); offset += view.ChunkSize {
		part := buffer[:min(keep-offset, view.ChunkSize)]
		err := a.unlocked(func() (err error) {
			_, err = a.config.Mirror.ReadAt(a.ctx, file, part, offset, keep)
			return err
		})
		if n.upper != nil {
			return fuse.OK // Another request has done it meanwhile.
		}
		if err == nil {
			err = a.layer.writeAt(n, part, offset)
		}
		if err != nil {
			return a.fail(n.path, err)
		}
	}
	a.raise(n).entry.Size = keep
	if _, moved := n.parent.changed(path.Base(n.path)); !moved {
		a.setName(n.parent, path.Base(n.path), n)
	}
	return fuse.OK
}

// vacant checks that a name can be made.
func (a *attempt) vacant(dir *node, name string) fuse.Status {
	old, _, status := a.child(dir, name)
	switch {
	case !status.Ok():
		return status
	case old != nil:
		return fuse.Status(syscall.EEXIST)
	case !dir.may(view.MayWrite):
		return fuse.EACCES
	case !a.take(nodeCost):
		return noRoom
	}
	return fuse.OK
}

// removable finds a name that may be taken from its folder, or nil.
func (a *attempt) removable(dir *node, name string) (*node, fuse.Status) {
	n, _, status := a.child(dir, name)
	switch {
	case !status.Ok():
		return nil, status
	case !dir.may(view.MayWrite):
		return nil, fuse.EACCES
	case n != nil && (n.pinned || n.isOthers() && dir.entry.Mode&fs.ModeSticky != 0):
		return nil, a.unsupported("removes or renames " + n.path)
	}
	return n, fuse.OK
}

func (a *attempt) empty(dir *node) fuse.Status {
	names, status := a.list(dir)
	if status.Ok() && len(names) > 0 {
		return fuse.Status(syscall.ENOTEMPTY)
	}
	return status
}

// writable stands in for the check that open(2) would have made. The program has got past that, so it can't be told.
func (a *attempt) writable(n *node) fuse.Status {
	if n.path != "" && !n.may(view.MayWrite) || n.path == "" && !n.may(view.MayWrite) && n.upper.entry.Mode != n.entry.Mode {
		return a.unsupported("writes to a read-only file")
	}
	return fuse.OK
}

func (a *attempt) alter(n *node, in *fuse.SetAttrIn) fuse.Status {
	size, resize := in.GetSize()
	mode, chmod := in.GetMode()
	modified, setsModified := in.GetMTime()
	accessed, setsAccessed := in.GetATime()
	keep := n.entry.Size
	switch {
	case in.Valid&(fuse.FATTR_UID|fuse.FATTR_GID) != 0 && a.foreign:
		return a.unsupported("sets a file's owner")
	case !resize && !chmod && !setsModified && !setsAccessed:
		return fuse.OK
	case n.pinned, n.isOthers() && !resize:
		return a.unsupported("changes the mode or time of " + n.path)
	case chmod && a.ownAccess(permissions(mode))&view.MayRead == 0:
		return a.unsupported("makes a file unreadable")
	case resize && !n.may(view.MayWrite):
		if n.path == "" {
			return a.unsupported("truncates a read-only file")
		}
		return fuse.EACCES
	case resize:
		keep = int64(size)
	}
	if n.entry.Mode.IsDir() {
		if a.raise(n); n.path != "" {
			if _, moved := n.parent.changed(path.Base(n.path)); !moved {
				a.setName(n.parent, path.Base(n.path), n)
			}
		}
	} else if status := a.copyUp(n, keep); !status.Ok() {
		return status
	}
	entry := &n.upper.entry
	if resize {
		if !a.take(int64(size) - entry.Size) {
			return noRoom
		}
		if err := a.layer.truncate(n, int64(size)); err != nil {
			return a.fail(n.path, err)
		}
		entry.Size = int64(size)
		touch(n.upper)
	}
	if chmod {
		entry.Mode = entry.Mode.Type() | permissions(mode)
		entry.Access = a.ownAccess(entry.Mode)
	}
	if setsModified {
		entry.ModTime, n.upper.dated = modified.UnixNano(), true
	}
	if setsAccessed {
		entry.AccessTime = accessed.UnixNano()
	}
	entry.ChangeTime = time.Now().UnixNano()
	return fuse.OK
}

// unlinked notes that a node has lost a name.
func unlinked(n *node) {
	if n != nil && n.upper != nil && n.upper.entry.Links > 0 {
		n.upper.entry.Links--
	}
}
