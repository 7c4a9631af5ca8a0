package viewfs

import (
	"io/fs"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"zing/agent/sandbox"
	"zing/agent/view"
)

const (
	forever = 365 * 24 * time.Hour
	maxName = 255
)

// Lookup implements fuse.RawFileSystem, as do the other exported methods with a cancel channel.
// They ignore that: a signal must not fail a read of what would be a local file.
func (f *FS) Lookup(_ <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	f.tree.mu.Lock()
	if dir := f.tree.nodes[in.NodeId]; dir != nil && dir.children[name] != nil && dir.children[name].pinned {
		defer f.tree.mu.Unlock()
		f.describe(dir.children[name], true, out)
		return fuse.OK
	}
	f.tree.mu.Unlock()
	return f.with(in.NodeId, func(a *attempt, dir *node) fuse.Status {
		n, keep, status := a.child(dir, name)
		f.describe(n, keep, out)
		return status
	})
}

func (f *FS) describe(n *node, keep bool, out *fuse.EntryOut) {
	if *out = (fuse.EntryOut{}); keep {
		out.SetEntryTimeout(forever)
	}
	if n != nil {
		out.NodeId, out.Attr = n.id, f.attributes(n)
		out.SetAttrTimeout(forever)
	}
}

func (f *FS) attributes(n *node) fuse.Attr {
	e := n.current()
	attr := fuse.Attr{
		Ino: e.Inode, Size: uint64(e.Size), Blocks: uint64(e.Blocks), Blksize: 128 << 10,
		Mode: unixMode(e.Mode), Nlink: e.Links, Owner: fuse.Owner{Uid: uint32(f.config.Setup.UID), Gid: uint32(f.config.Setup.GID)},
	}
	if attr.Ino == 0 {
		attr.Ino = n.id
	}
	attr.SetTimes(new(time.Unix(0, e.AccessTime)), new(time.Unix(0, e.ModTime)), new(time.Unix(0, max(e.ChangeTime, 0))))
	if e.Foreign && f.config.Owners {
		attr.Ctime, attr.Atime = sandbox.MarkOwner(attr.Ctime, attr.Atime, e.UID, e.GID)
	}
	return attr
}

func (f *FS) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	n := f.tree.nodes[in.NodeId]
	if n == nil {
		return fuse.Status(syscall.ESTALE)
	}
	out.Attr = f.attributes(n)
	out.SetTimeout(forever)
	return fuse.OK
}

func (f *FS) Access(_ <-chan struct{}, in *fuse.AccessIn) fuse.Status {
	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	if n := f.tree.nodes[in.NodeId]; n == nil || !n.may(uint8(in.Mask&7)) {
		return fuse.EACCES
	}
	return fuse.OK
}

func (f *FS) Readlink(_ <-chan struct{}, in *fuse.InHeader) ([]byte, fuse.Status) {
	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	if n := f.tree.nodes[in.NodeId]; n != nil {
		return []byte(n.current().Target), fuse.OK
	}
	return nil, fuse.Status(syscall.ESTALE)
}

// Open tells the kernel never to ask again.
func (*FS) Open(<-chan struct{}, *fuse.OpenIn, *fuse.OpenOut) fuse.Status { return fuse.ENOSYS }

// Flush does too.
func (*FS) Flush(<-chan struct{}, *fuse.FlushIn) fuse.Status { return fuse.ENOSYS }

func (f *FS) Read(_ <-chan struct{}, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	size, offset := 0, int64(in.Offset)
	buffer = buffer[:min(len(buffer), int(in.Size))]
	status := f.with(in.NodeId, func(a *attempt, n *node) fuse.Status {
		var err error
		if n.upper != nil {
			size, err = a.layer.readAt(n, buffer, offset)
		} else {
			if n.inOrder += int64(len(buffer)); offset > n.next+view.ChunkSize || offset < n.next-2*view.ChunkSize {
				n.inOrder = 0
			}
			n.next = offset + int64(len(buffer))
			file, inOrder := a.brief.File(n.path, n.entry), n.inOrder
			err = a.unlocked(func() (err error) {
				size, err = f.config.Mirror.ReadAt(a.ctx, file, buffer, offset, inOrder)
				return err
			})
		}
		if err != nil {
			return a.fail(n.path, err)
		}
		return fuse.OK
	})
	if !status.Ok() {
		// go-fuse sends any result as a success, and the kernel would keep the missing bytes as zeros.
		return nil, status
	}
	return fuse.ReadResultData(buffer[:size]), status
}

func (f *FS) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	const blockSize, plenty = 4096, 1 << 28
	blocks := uint64(f.config.Room / blockSize)
	if blocks == 0 {
		blocks = plenty
	}
	*out = fuse.StatfsOut{Blocks: blocks, Bfree: blocks, Bavail: blocks, Files: maxNodes, Ffree: maxNodes, Bsize: blockSize, Frsize: blockSize, NameLen: maxName}
	return fuse.OK
}

var (
	fileTypes = map[fs.FileMode]uint32{0: syscall.S_IFREG, fs.ModeDir: syscall.S_IFDIR, fs.ModeSymlink: syscall.S_IFLNK,
		fs.ModeNamedPipe: syscall.S_IFIFO, fs.ModeSocket: syscall.S_IFSOCK}
	specialBits = map[fs.FileMode]uint32{fs.ModeSetuid: syscall.S_ISUID, fs.ModeSetgid: syscall.S_ISGID, fs.ModeSticky: syscall.S_ISVTX}
)

func unixMode(mode fs.FileMode) uint32 {
	bits := fileTypes[mode.Type()] | uint32(mode.Perm())
	for flag, bit := range specialBits {
		if mode&flag != 0 {
			bits |= bit
		}
	}
	return bits
}

// permissions leaves out the file's type.
func permissions(bits uint32) fs.FileMode {
	mode := fs.FileMode(bits).Perm()
	for flag, bit := range specialBits {
		if bits&bit != 0 {
			mode |= flag
		}
	}
	return mode
}
