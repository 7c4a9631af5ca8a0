package viewfs

import (
	"io/fs"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"zing/agent/view"
	"zing/agent/view/mirror"
)

// nodeCost makes a flood of empty files count against the room.
const nodeCost = 1 << 10

// upper is a node as the attempt has made or changed it.
type upper struct {
	entry view.Entry
	// names are a folder's changed ones. Nil means removed.
	names map[string]*node
}

func (n *node) current() view.Entry {
	if n.upper != nil {
		return n.upper.entry
	}
	return n.entry
}

func (n *node) changed(name string) (child *node, changed bool) {
	if n.upper != nil {
		child, changed = n.upper.names[name]
	}
	return child, changed
}

func (a *attempt) raise(n *node) *upper {
	if n.upper == nil {
		n.upper, a.dirty = &upper{entry: n.entry, names: map[string]*node{}}, append(a.dirty, n)
	}
	return n.upper
}

// setName puts a node, or nil, in a folder. The attempt then depends on what was there, even if that is stable.
func (f *FS) setName(a *attempt, dir *node, name string, n *node) {
	if _, changed := dir.changed(name); !changed && dir.path != "" {
		var before view.Entry
		if old := dir.children[name]; old != nil {
			before = old.entry
		}
		a.report.Seen[path.Join(dir.path, name)] = before.Version
	}
	a.raise(dir).names[name] = n
}

func touch(u *upper) { u.entry.ModTime = time.Now().UnixNano() }

// take counts bytes against the room.
func (f *FS) take(a *attempt, size int64) bool {
	if a.layer.size += size; f.config.Room > 0 && a.layer.size > f.config.Room || len(f.nodes) >= maxNodes {
		a.outOfRoom = true
		a.cancel()
	}
	return !a.outOfRoom
}

const noRoom = fuse.Status(syscall.ENOSPC)

// ownAccess is what the user may do with a file of their own.
func (f *FS) ownAccess(mode fs.FileMode) uint8 {
	switch {
	case f.config.Setup.UID != 0:
		return uint8(mode >> 6 & 7)
	case mode.IsDir() || mode&0o111 != 0:
		return view.MayRead | view.MayWrite | view.MayRun
	}
	return view.MayRead | view.MayWrite
}

// copyUp moves one of the submitter's files into the layer, with at most so many of its bytes.
func (f *FS) copyUp(a *attempt, n *node, keep int64) fuse.Status {
	switch {
	case n.upper != nil:
		return fuse.OK
	case n.entry.Links > 1:
		return a.unsupported("changes a file that has several names")
	}
	keep = min(keep, n.entry.Size)
	if !f.take(a, nodeCost+keep) {
		return noRoom
	}
	file, buffer := mirror.File{Grant: a.grant, Path: n.path, Entry: n.entry}, make([]byte, min(keep, view.ChunkSize))
	for offset := int64(0); offset < keep && n.entry.Mode.IsRegular(); offset += view.ChunkSize {
		part := buffer[:min(keep-offset, view.ChunkSize)]
		err := f.unlocked(a, func() (err error) {
			_, err = f.config.Mirror.ReadAt(a.ctx, file, part, offset, keep)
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
		f.setName(a, n.parent, path.Base(n.path), n)
	}
	return fuse.OK
}

// vacant checks that a name can be made.
func (f *FS) vacant(a *attempt, dir *node, name string) fuse.Status {
	old, _, status := f.child(a, dir, name)
	switch {
	case !status.Ok():
		return status
	case old != nil:
		return fuse.Status(syscall.EEXIST)
	case !f.may(dir, view.MayWrite):
		return fuse.EACCES
	case !f.take(a, nodeCost):
		return noRoom
	}
	return fuse.OK
}

func (f *FS) make(id uint64, name string, mode fs.FileMode, target string, out *fuse.EntryOut) fuse.Status {
	return f.with(id, func(a *attempt, dir *node) fuse.Status {
		if status := f.vacant(a, dir, name); !status.Ok() {
			return status
		}
		entry := view.Entry{Version: 1, Mode: mode, Size: int64(len(target)), Links: 1, Target: target, Access: f.ownAccess(mode)}
		if mode.IsDir() {
			entry.Mode, entry.Size = mode|dir.current().Mode&fs.ModeSetgid, 4096
		}
		n := f.add(&node{entry: entry})
		touch(a.raise(n))
		f.setName(a, dir, name, n)
		touch(dir.upper)
		f.describe(n, true, out)
		return fuse.OK
	})
}

func (f *FS) Mknod(_ <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	for kind, bits := range fileTypes {
		if in.Mode&syscall.S_IFMT == bits {
			return f.make(in.NodeId, name, kind|permissions(in.Mode), "", out)
		}
	}
	return fuse.EPERM
}

func (f *FS) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return f.make(in.NodeId, name, fs.ModeDir|permissions(in.Mode), "", out)
}

func (f *FS) Symlink(_ <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return f.make(in.NodeId, name, fs.ModeSymlink|fs.ModePerm, target, out)
}

func (f *FS) Link(_ <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	return f.with(in.NodeId, func(a *attempt, dir *node) fuse.Status {
		if status := f.vacant(a, dir, name); !status.Ok() {
			return status
		}
		n := f.nodes[in.Oldnodeid]
		if n == nil || n.path != "" {
			return a.unsupported("makes a hard link")
		}
		n.upper.entry.Links++
		f.setName(a, dir, name, n)
		touch(dir.upper)
		f.describe(n, true, out)
		return fuse.OK
	})
}

// removable finds a name that may be taken from its folder, or nil.
func (f *FS) removable(a *attempt, dir *node, name string) (*node, fuse.Status) {
	n, _, status := f.child(a, dir, name)
	switch {
	case !status.Ok():
		return nil, status
	case !f.may(dir, view.MayWrite):
		return nil, fuse.EACCES
	case n != nil && (n.pinned || n.entry.Foreign && dir.entry.Mode&fs.ModeSticky != 0):
		return nil, a.unsupported("removes or renames " + n.path)
	}
	return n, fuse.OK
}

func (f *FS) empty(a *attempt, dir *node) fuse.Status {
	names, _, status := f.list(a, dir)
	if status.Ok() && len(names) > 0 {
		return fuse.Status(syscall.ENOTEMPTY)
	}
	return status
}

// unlinked notes that a node has lost a name.
func unlinked(n *node) {
	if n != nil && n.upper != nil && n.upper.entry.Links > 0 {
		n.upper.entry.Links--
	}
}

func (f *FS) remove(id uint64, name string) fuse.Status {
	return f.with(id, func(a *attempt, dir *node) fuse.Status {
		n, status := f.removable(a, dir, name)
		if status.Ok() && n == nil {
			return fuse.ENOENT
		}
		if status.Ok() && n.entry.Mode.IsDir() {
			status = f.empty(a, n)
		}
		if status.Ok() {
			unlinked(n)
			f.setName(a, dir, name, nil)
			touch(dir.upper)
		}
		return status
	})
}

func (f *FS) Unlink(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return f.remove(in.NodeId, name)
}

func (f *FS) Rmdir(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return f.remove(in.NodeId, name)
}

// Forget frees the bytes of a file that has no name and is no longer open.
func (f *FS) Forget(id, _ uint64) {
	f.with(id, func(a *attempt, n *node) fuse.Status {
		if n.upper != nil && n.upper.entry.Links == 0 && n.entry.Mode.IsRegular() {
			a.layer.size -= n.upper.entry.Size
			n.upper.entry.Size = 0
			a.layer.remove(n)
		}
		return fuse.OK
	})
}

func (f *FS) Rename(_ <-chan struct{}, in *fuse.RenameIn, from, to string) fuse.Status {
	return f.with(in.NodeId, func(a *attempt, source *node) fuse.Status {
		target := f.nodes[in.Newdir]
		if target == nil || in.Flags&^unix.RENAME_NOREPLACE != 0 {
			return a.unsupported("swaps two files")
		}
		n, status := f.removable(a, source, from)
		if !status.Ok() {
			return status
		}
		old, status := f.removable(a, target, to)
		switch {
		case !status.Ok():
			return status
		case n == nil:
			return fuse.ENOENT
		case old != nil && in.Flags != 0:
			return fuse.Status(syscall.EEXIST)
		case n.path != "" && (n.entry.Mode.IsDir() || n.entry.Foreign):
			// It comes back as a copy, which would have another owner.
			return a.unsupported("renames " + n.path)
		case old != nil && old.entry.Mode.IsDir():
			if status := f.empty(a, old); !status.Ok() {
				return status
			}
		}
		if status := f.copyUp(a, n, n.entry.Size); !status.Ok() {
			return status
		}
		unlinked(old)
		f.setName(a, source, from, nil)
		f.setName(a, target, to, n)
		touch(source.upper)
		touch(target.upper)
		return fuse.OK
	})
}

// writable stands in for the check that open(2) would have made. The program has got past that, so it can't be told.
func (f *FS) writable(a *attempt, n *node) fuse.Status {
	if n.path != "" && !f.may(n, view.MayWrite) || n.path == "" && !f.may(n, view.MayWrite) && n.upper.entry.Mode != n.entry.Mode {
		return a.unsupported("writes to a read-only file")
	}
	return fuse.OK
}

func (f *FS) Write(_ <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	return uint32(len(data)), f.with(in.NodeId, func(a *attempt, n *node) fuse.Status {
		status := f.writable(a, n)
		if status.Ok() {
			status = f.copyUp(a, n, n.entry.Size)
		}
		if !status.Ok() {
			return status
		}
		size := max(n.upper.entry.Size, int64(in.Offset)+int64(len(data)))
		if !f.take(a, size-n.upper.entry.Size) {
			return noRoom
		}
		if err := a.layer.writeAt(n, data, int64(in.Offset)); err != nil {
			return a.fail(n.path, err)
		}
		n.upper.entry.Size = size
		touch(n.upper)
		return fuse.OK
	})
}

func (f *FS) SetAttr(_ <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	return f.with(in.NodeId, func(a *attempt, n *node) fuse.Status {
		status := f.alter(a, n, in)
		out.Attr = f.attributes(n)
		out.SetTimeout(forever)
		return status
	})
}

func (f *FS) alter(a *attempt, n *node, in *fuse.SetAttrIn) fuse.Status {
	size, resize := in.GetSize()
	mode, chmod := in.GetMode()
	modified, retime := in.GetMTime()
	keep := n.entry.Size
	switch {
	case in.Valid&(fuse.FATTR_UID|fuse.FATTR_GID) != 0 && a.foreign:
		return a.unsupported("sets a file's owner")
	case !resize && !chmod && !retime:
		return fuse.OK
	case n.pinned, n.entry.Foreign && !resize:
		return a.unsupported("changes the mode or time of " + n.path)
	case chmod && f.ownAccess(permissions(mode))&view.MayRead == 0:
		return a.unsupported("makes a file unreadable")
	case resize && !f.may(n, view.MayWrite):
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
				f.setName(a, n.parent, path.Base(n.path), n)
			}
		}
	} else if status := f.copyUp(a, n, keep); !status.Ok() {
		return status
	}
	entry := &n.upper.entry
	if resize {
		if !f.take(a, int64(size)-entry.Size) {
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
		entry.Access = f.ownAccess(entry.Mode)
	}
	if retime {
		entry.ModTime = modified.UnixNano()
	}
	return fuse.OK
}

// SetXAttr refuses access lists as many disks do, and programs then use chmod.
func (f *FS) SetXAttr(_ <-chan struct{}, in *fuse.SetXAttrIn, name string, _ []byte) fuse.Status {
	return f.with(in.NodeId, func(a *attempt, _ *node) fuse.Status {
		if strings.HasPrefix(name, "user.") {
			return a.unsupported("sets an extended attribute")
		}
		return fuse.ENOTSUP
	})
}

// ListXAttr is how a program starts to copy or show them.
func (f *FS) ListXAttr(_ <-chan struct{}, in *fuse.InHeader, _ []byte) (uint32, fuse.Status) {
	return 0, f.with(in.NodeId, func(a *attempt, n *node) fuse.Status {
		if n.entry.Extended {
			return a.unsupported("reads the extended attributes of " + n.path)
		}
		return fuse.OK
	})
}
