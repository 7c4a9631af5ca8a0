package viewfs

import (
	"io/fs"
	"maps"
	"math"
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"

	"zing/agent/view"
)

// Open folders have no handles, so an offset says it all: the number of a snapshot in
// its upper half, or 0 for the submitter's own listing, and a position in its lower.
const (
	snapshotShift = 32
	endOfListing  = math.MaxInt32
)

// OpenDir tells the kernel never to ask again, and to keep listings, if it knows how.
func (f *FS) OpenDir(<-chan struct{}, *fuse.OpenIn, *fuse.OpenOut) fuse.Status {
	if f.server.KernelSettings().Flags64()&fuse.CAP_NO_OPENDIR_SUPPORT != 0 {
		return fuse.ENOSYS
	}
	return fuse.OK
}

func (f *FS) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	if in.Offset == endOfListing {
		return fuse.OK
	}
	return f.with(in.NodeId, func(a *attempt, dir *node) fuse.Status {
		names, snapshot, status := a.listingAt(dir, in.Offset)
		for i, count := uint64(uint32(in.Offset)), uint64(len(names))+2; status.Ok() && i < count; i++ {
			name, next := view.Name{Name: ".."[:min(i+1, 2)], Type: fs.ModeDir}, snapshot<<snapshotShift+i+1
			if i >= 2 {
				name = names[i-2]
			}
			if i+1 == count {
				next = endOfListing
			}
			// With no inode number, go-fuse gives the one that means "unknown".
			if !out.AddDirEntry(fuse.DirEntry{Name: name.Name, Mode: unixMode(name.Type), Off: next}) {
				break
			}
		}
		return status
	})
}

// listingAt returns the names that an offset points into, which stay the same however the folder changes meanwhile.
func (a *attempt) listingAt(dir *node, offset uint64) (names []view.Name, snapshot uint64, status fuse.Status) {
	switch snapshot = offset >> snapshotShift; {
	case !dir.may(view.MayRead):
		// Here it would have failed sooner, when it opened the folder.
		return nil, 0, a.unsupported("tries to list " + dir.path + ", which it may not")
	case snapshot > uint64(len(a.snapshots)):
		return nil, 0, fuse.EINVAL
	case snapshot > 0:
		return a.snapshots[snapshot-1], snapshot, fuse.OK
	case offset > 0 || dir.upper == nil:
		names, status = a.listLower(dir)
		return names, 0, status
	}
	names, status = a.list(dir)
	if a.snapshotNames += len(names) + 1; a.snapshotNames > maxNodes {
		return nil, 0, a.unsupported("keeps listing a large folder that it changes")
	}
	a.snapshots = append(a.snapshots, names)
	return names, uint64(len(a.snapshots)), status
}

// listLower returns a folder's names as the submitter has them.
func (a *attempt) listLower(dir *node) ([]view.Name, fuse.Status) {
	names, known := a.names[dir.path]
	if known || dir.path == "" {
		return names, fuse.OK
	}
	var stable bool
	err := a.unlocked(func() (err error) {
		names, stable, err = a.config.Mirror.List(a.ctx, a.grant, dir.path)
		return err
	})
	if err != nil {
		return nil, a.fail(dir.path, err)
	}
	if !stable {
		a.names[dir.path], a.stale[staleName{dir: dir.id}] = names, true
	}
	return names, fuse.OK
}

// list returns a folder's names as the attempt has left them.
func (a *attempt) list(dir *node) ([]view.Name, fuse.Status) {
	names, status := a.listLower(dir)
	if dir.upper == nil || !status.Ok() {
		return names, status
	}
	names = slices.DeleteFunc(slices.Clone(names), func(n view.Name) bool {
		_, changed := dir.changed(n.Name)
		return changed
	})
	for _, name := range slices.Sorted(maps.Keys(dir.upper.names)) {
		if n := dir.upper.names[name]; n != nil {
			names = append(names, view.Name{Name: name, Type: n.current().Mode.Type()})
		}
	}
	return names, fuse.OK
}
