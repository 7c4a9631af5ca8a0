package blobs

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"
)

// A bundle is a UnixFS directory of pages, each a directory of files under their escaped
// names. A file is raw leaves of blockSize. Its leaves are never stored as blocks: they
// are read from the file itself, on the submitter and on donors alike.
const (
	blockSize = 1 << 20
	pageSize  = 256 << 10
	// executableMark follows a name, as in `ls -F`. Escaping keeps it out of the name itself.
	executableMark = "*"
)

// Limits on one bundle.
const (
	MaxFiles   = 100_000
	MaxSize    = 256 << 30
	maxName    = 4096
	maxDAGSize = 32 << 20
	maxDepth   = 8
)

// chunkBlocks keeps the wants of all of a donor's chunks within what a Bitswap server queues.
const chunkBlocks = 32

// diskBlock is what a file or folder is taken to cost on top of its content.
const diskBlock = 4 << 10

var errMalformed = errors.New("the shared inputs are not laid out as this Zing expects")

// dag holds a bundle's directories and the inner nodes of its files.
type dag map[cid.Cid]*merkledag.ProtoNode

func (o dag) add(data []byte) (*merkledag.ProtoNode, error) {
	node, err := merkledag.DecodeProtobuf(data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errMalformed, err)
	}
	if err := node.SetCidBuilder(merkledag.V1CidPrefix()); err != nil {
		return nil, err
	}
	o[node.Cid()] = node
	return node, nil
}

func (o dag) addAll(encoded [][]byte) error {
	for _, data := range encoded {
		if _, err := o.add(data); err != nil {
			return err
		}
	}
	return nil
}

func (o dag) encode() [][]byte {
	encoded := make([][]byte, 0, len(o))
	for _, node := range o {
		encoded = append(encoded, node.RawData())
	}
	return encoded
}

type file struct {
	name       string
	size       int64
	executable bool
}

type place struct {
	file   int
	offset int64
}

// leaf is a block of content, and everywhere that it occurs.
type leaf struct {
	id     cid.Cid
	size   int
	places []place
}

// layout is a checked DAG. Every machine derives the same one, down to the numbering.
type layout struct {
	root   cid.Cid
	dag    dag
	files  []file
	leaves []leaf
	leafAt map[cid.Cid]int
	// chunks are runs of leaves, of about blockSize each. They are what donors are told to fetch.
	chunks [][2]int
	size   int64
	// cost is the disk space that a copy takes.
	cost int64
}

func newLayout(root cid.Cid, o dag) (*layout, error) {
	l := &layout{root: root, dag: o, leafAt: map[cid.Cid]int{}}
	if o[root] == nil {
		return nil, errMalformed
	}
	names := map[string]bool{}
	for _, page := range o[root].Links() {
		if o[page.Cid] == nil {
			return nil, errMalformed
		}
		for _, link := range o[page.Cid].Links() {
			if err := l.addFile(link, names); err != nil {
				return nil, err
			}
		}
	}
	for _, f := range l.files {
		for folder := path.Dir(f.name); folder != "."; folder = path.Dir(folder) {
			if isFile, seen := names[folder]; isFile {
				return nil, fmt.Errorf("%q is the name of both a shared file and a folder", folder)
			} else if seen {
				break
			}
			if names[folder] = false; len(names) > 2*MaxFiles {
				return nil, errTooLarge
			}
		}
	}
	l.cost = l.size + int64(len(names)+1)*diskBlock
	l.makeChunks()
	return l, nil
}

func linkName(f file) string {
	if f.executable {
		return url.PathEscape(f.name) + executableMark
	}
	return url.PathEscape(f.name)
}

func checkName(name string) error {
	if !filepath.IsLocal(name) || path.Clean(name) != name || name == "." || len(name) > maxName || strings.ContainsRune(name, 0) {
		return fmt.Errorf("%.200q is not a plain path inside the job's folder", name)
	}
	return nil
}

func (l *layout) addFile(link *ipld.Link, names map[string]bool) error {
	escaped, executable := strings.CutSuffix(link.Name, executableMark)
	name, err := url.PathUnescape(escaped)
	if err != nil {
		return errMalformed
	}
	if err := checkName(name); err != nil {
		return err
	}
	if names[name] {
		return fmt.Errorf("two shared files are called %q", name)
	}
	names[name] = true
	size := link.Size
	if node := l.dag[link.Cid]; node != nil {
		inner, err := unixfs.FSNodeFromBytes(node.Data())
		if err != nil {
			return errMalformed
		}
		size = inner.FileSize()
	}
	if len(l.files) == MaxFiles || size > uint64(MaxSize-l.size) {
		return errTooLarge
	}
	l.files = append(l.files, file{name, int64(size), executable})
	l.size += int64(size)
	if size == 0 {
		return nil
	}
	end, err := l.addLeaves(link.Cid, 0, 0)
	if err == nil && end != int64(size) {
		return errMalformed
	}
	return err
}

var errTooLarge = fmt.Errorf("a job can share at most %d files and %d GiB", MaxFiles, MaxSize>>30)

// addLeaves places a part of the last file, and returns where that part ends.
func (l *layout) addLeaves(id cid.Cid, offset int64, depth int) (int64, error) {
	last := len(l.files) - 1
	size := int(min(blockSize, l.files[last].size-offset))
	if id.Prefix() == leafPrefix() && size > 0 {
		at, known := l.leafAt[id]
		if !known {
			at, l.leafAt[id] = len(l.leaves), len(l.leaves)
			l.leaves = append(l.leaves, leaf{id: id, size: size})
		}
		if l.leaves[at].size != size {
			return 0, errMalformed
		}
		l.leaves[at].places = append(l.leaves[at].places, place{last, offset})
		return offset + int64(size), nil
	}
	node := l.dag[id]
	if node == nil || depth == maxDepth {
		return 0, errMalformed
	}
	links := node.Links()
	if len(links) == 0 {
		return 0, errMalformed
	}
	for _, link := range links {
		var err error
		if offset, err = l.addLeaves(link.Cid, offset, depth+1); err != nil {
			return 0, err
		}
	}
	return offset, nil
}

func leafPrefix() cid.Prefix {
	prefix := merkledag.V1CidPrefix()
	prefix.Codec, prefix.MhLength = cid.Raw, 32
	return prefix
}

func (l *layout) makeChunks() {
	size := 0
	for i, leaf := range l.leaves {
		if last := len(l.chunks) - 1; last < 0 || size+leaf.size > blockSize || i-l.chunks[last][0] == chunkBlocks {
			l.chunks, size = append(l.chunks, [2]int{i, i}), 0
		}
		size += leaf.size
		l.chunks[len(l.chunks)-1][1]++
	}
}
