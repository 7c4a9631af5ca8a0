package viewfs

import (
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"

	"zing/agent/sandbox"
	"zing/agent/view"
)

// tree holds the nodes that the kernel knows. They outlast attempts.
type tree struct {
	mu sync.Mutex
	// nodes never reuse an id, so the kernel's cache of one is always that of a single version.
	nodes  map[uint64]*node
	lastID uint64
}

func newTree() *tree {
	t := &tree{nodes: map[uint64]*node{}}
	root := t.add(&node{path: "/", entry: syntheticEntry(fs.ModeDir, ""), pinned: true, synthetic: true})
	root.parent = root
	return t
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
	// A program has read inOrder bytes, up to next.
	next, inOrder int64
}

// upper is a node as the attempt has made or changed it.
type upper struct {
	entry view.Entry
	// names are a folder's changed ones. Nil means removed.
	names map[string]*node
	// dated means that its time of modification has been set since it last changed.
	dated bool
}

func (n *node) current() view.Entry {
	if n.upper != nil {
		return n.upper.entry
	}
	return n.entry
}

// isOthers tells a file that another user or group had before the attempt.
func (n *node) isOthers() bool { return n.path != "" && n.entry.Foreign }

func (n *node) changed(name string) (child *node, changed bool) {
	if n.upper != nil {
		child, changed = n.upper.names[name]
	}
	return child, changed
}

func syntheticEntry(kind fs.FileMode, target string) view.Entry {
	return view.Entry{Version: 1, Mode: kind | 0o755, Size: int64(len(target)), Links: 1, Target: target, Access: view.MayRead | view.MayRun, Stable: true}
}

func (t *tree) add(n *node) *node {
	t.lastID++
	n.id, t.nodes[t.lastID] = t.lastID, n
	if n.entry.Mode.IsDir() {
		n.children = map[string]*node{}
	}
	return n
}

// pin makes a mount point, whatever the submitter has at its path or above.
func (t *tree) pin(point sandbox.MountPoint) {
	dir, names := t.nodes[fuse.FUSE_ROOT_ID], strings.Split(point.Path[1:], "/")
	for i, name := range names {
		if dir.children == nil {
			return
		}
		if dir.children[name] == nil {
			entry := syntheticEntry(fs.ModeDir, "")
			if i == len(names)-1 {
				entry = syntheticEntry(point.Type, point.Target)
			}
			dir.children[name] = t.add(&node{parent: dir, path: path.Join(dir.path, name), entry: entry, pinned: true, synthetic: true})
		}
		dir = dir.children[name]
	}
}

// find returns nil for a path of the view that has not been looked up.
func (t *tree) find(full string) *node {
	n := t.nodes[fuse.FUSE_ROOT_ID]
	for name := range strings.SplitSeq(strings.TrimPrefix(full, "/"), "/") {
		if n = n.children[name]; n == nil {
			break
		}
	}
	return n
}

func (t *tree) retire(n *node) {
	if n != nil {
		delete(t.nodes, n.id)
		for _, child := range n.children {
			t.retire(child)
		}
	}
}

// may decides as the submitter's kernel would. This kernel can't, since the guest is never truly root.
func (n *node) may(wanted uint8) bool { return n.current().Access&wanted == wanted }
