package viewfs

import (
	"io/fs"
	"strings"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"zing/agent/view"
)

func (f *FS) make(id uint64, name string, mode fs.FileMode, target string, out *fuse.EntryOut) fuse.Status {
	return f.with(id, func(a *attempt, dir *node) fuse.Status {
		if status := a.vacant(dir, name); !status.Ok() {
			return status
		}
		entry := view.Entry{
			Version: 1, Mode: mode, Size: int64(len(target)), AccessTime: time.Now().UnixNano(), Links: 1, Target: target, Access: a.ownAccess(mode),
		}
		if mode.IsDir() {
			entry.Mode, entry.Size = mode|dir.current().Mode&fs.ModeSetgid, 4096
		}
		if parent := dir.current(); parent.Mode&fs.ModeSetgid != 0 && parent.Foreign {
			if a.config.hidesOwners() {
				return a.needOwners(dir.path)
			}
			entry.Foreign, entry.UID, entry.GID = true, uint32(f.config.Setup.UID), parent.GID
		}
		n := f.tree.add(&node{entry: entry})
		touch(a.raise(n))
		a.setName(dir, name, n)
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
		if status := a.vacant(dir, name); !status.Ok() {
			return status
		}
		n := f.tree.nodes[in.Oldnodeid]
		if n == nil || n.path != "" {
			return a.unsupported("makes a hard link")
		}
		n.upper.entry.Links++
		a.setName(dir, name, n)
		touch(dir.upper)
		f.describe(n, true, out)
		return fuse.OK
	})
}

func (f *FS) remove(id uint64, name string) fuse.Status {
	return f.with(id, func(a *attempt, dir *node) fuse.Status {
		n, status := a.removable(dir, name)
		if status.Ok() && n == nil {
			return fuse.ENOENT
		}
		if status.Ok() && n.entry.Mode.IsDir() {
			status = a.empty(n)
		}
		if status.Ok() {
			unlinked(n)
			a.setName(dir, name, nil)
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
		target := f.tree.nodes[in.Newdir]
		if target == nil || in.Flags&^unix.RENAME_NOREPLACE != 0 {
			return a.unsupported("swaps two files")
		}
		n, status := a.removable(source, from)
		if !status.Ok() {
			return status
		}
		old, status := a.removable(target, to)
		switch {
		case !status.Ok():
			return status
		case n == nil:
			return fuse.ENOENT
		case old != nil && in.Flags != 0:
			return fuse.Status(syscall.EEXIST)
		case n.path != "" && n.entry.Mode.IsDir(), n.isOthers():
			// It comes back as a copy, which would have another owner.
			return a.unsupported("renames " + n.path)
		case old != nil && old.entry.Mode.IsDir():
			if status := a.empty(old); !status.Ok() {
				return status
			}
		}
		if status := a.copyUp(n, n.entry.Size); !status.Ok() {
			return status
		}
		unlinked(old)
		a.setName(source, from, nil)
		a.setName(target, to, n)
		touch(source.upper)
		touch(target.upper)
		return fuse.OK
	})
}

func (f *FS) Write(_ <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	return uint32(len(data)), f.with(in.NodeId, func(a *attempt, n *node) fuse.Status {
		status := a.writable(n)
		if status.Ok() {
			status = a.copyUp(n, n.entry.Size)
		}
		if !status.Ok() {
			return status
		}
		size := max(n.upper.entry.Size, int64(in.Offset)+int64(len(data)))
		if !a.take(size - n.upper.entry.Size) {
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
		status := a.alter(n, in)
		out.Attr = f.attributes(n)
		out.SetTimeout(forever)
		return status
	})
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
