package blobs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	chunker "github.com/ipfs/boxo/chunker"
	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs"
	"github.com/ipfs/boxo/ipld/unixfs/importer/balanced"
	"github.com/ipfs/boxo/ipld/unixfs/importer/helpers"
	"github.com/ipfs/go-cid"
	ipld "github.com/ipfs/go-ipld-format"
	"github.com/moby/sys/atomicwriter"

	"zing/agent/wire"
	"zing/gridlet"
	"zing/gridlet/outputs"
)

// digestLifetime is how long an unused digest is kept.
const digestLifetime = 30 * 24 * time.Hour

// source is a shared file on the submitter.
type source struct {
	path  string
	stamp outputs.Stamp
}

// digest is what hashing a file gave.
type digest struct {
	Stamp outputs.Stamp
	Root  []byte
	Size  uint64
	DAG   [][]byte
	// Checksum shows damage to a stored digest.
	Checksum uint32
}

func (d digest) checksum() uint32 {
	d.Checksum = 0
	data, _ := wire.Marshal(d) // It is plain data.
	return crc32.ChecksumIEEE(data)
}

// importFiles hashes the files where they are. The sources come back in the layout's order.
func (s *Store) importFiles(ctx context.Context, files []gridlet.Shared) (*layout, []source, error) {
	if len(files) > MaxFiles {
		return nil, nil, errTooLarge
	}
	files = slices.Compact(slices.SortedFunc(slices.Values(files), func(a, b gridlet.Shared) int { return cmp.Compare(a.Name, b.Name) }))
	o, sources := dag{}, map[string]source{}
	var pages [][]*ipld.Link
	room := 0
	for _, shared := range files {
		info, err := os.Stat(shared.Path)
		if err != nil {
			return nil, nil, err
		} else if !info.Mode().IsRegular() {
			return nil, nil, fmt.Errorf("%s is not a regular file, so it can't be shared", shared.Path)
		} else if info.Size() > MaxSize {
			return nil, nil, errTooLarge
		}
		from := source{shared.Path, outputs.StampOf(info)}
		link, err := s.importFile(ctx, from, o)
		if err != nil {
			return nil, nil, err
		}
		sources[shared.Name] = from
		link.Name = linkName(file{name: shared.Name, executable: info.Mode()&0o100 != 0})
		const linkOverhead = 64
		if room -= len(link.Name) + linkOverhead; room < 0 {
			pages, room = append(pages, nil), pageSize
		}
		pages[len(pages)-1] = append(pages[len(pages)-1], link)
	}
	root, err := o.addPages(pages)
	if err != nil {
		return nil, nil, err
	}
	l, err := newLayout(root, o)
	if err != nil {
		return nil, nil, err
	}
	ordered := make([]source, len(l.files))
	for i, f := range l.files {
		ordered[i] = sources[f.name]
	}
	return l, ordered, nil
}

func (o dag) addPages(pages [][]*ipld.Link) (cid.Cid, error) {
	links := make([]*ipld.Link, len(pages))
	for i, page := range pages {
		var err error
		if links[i], err = o.addDirectory(page); err != nil {
			return cid.Undef, err
		}
		links[i].Name = strconv.Itoa(i)
	}
	root, err := o.addDirectory(links)
	if err != nil {
		return cid.Undef, err
	}
	return root.Cid, nil
}

func (o dag) addDirectory(links []*ipld.Link) (*ipld.Link, error) {
	directory := unixfs.EmptyDirNode()
	if err := directory.SetLinks(links); err != nil {
		return nil, err
	}
	node, err := o.add(directory.RawData())
	if err != nil {
		return nil, err
	}
	return ipld.MakeLink(node)
}

// importFile hashes a file, unless a stored digest shows that it has not changed.
func (s *Store) importFile(ctx context.Context, from source, o dag) (*ipld.Link, error) {
	name := sha256.Sum256([]byte(from.path))
	stored := filepath.Join(s.digests, hex.EncodeToString(name[:]))
	worthKeeping := from.stamp.Size > blockSize && from.stamp.Changed != 0
	var d digest
	if worthKeeping {
		d, _ = readRecord[digest](stored)
	}
	if d.Stamp == from.stamp && d.Checksum == d.checksum() {
		_ = os.Chtimes(stored, time.Time{}, time.Now())
	} else {
		var err error
		if d, err = hashFile(ctx, from); err != nil {
			return nil, err
		}
		if d.Checksum = d.checksum(); worthKeeping {
			// Without it, the next job only takes longer to start.
			_ = writeRecord(stored, d)
			s.forgetOldDigests()
		}
	}
	root, err := cid.Cast(d.Root)
	if err != nil {
		return nil, err
	}
	return &ipld.Link{Cid: root, Size: d.Size}, o.addAll(d.DAG)
}

func hashFile(ctx context.Context, from source) (digest, error) {
	from.stamp.Settle()
	content, err := os.Open(from.path)
	if err != nil {
		return digest{}, err
	}
	defer content.Close()
	defer context.AfterFunc(ctx, func() { _ = content.Close() })()
	inner := &innerNodes{}
	params := helpers.DagBuilderParams{Dagserv: inner, RawLeaves: true, Maxlinks: 1024, CidBuilder: merkledag.V1CidPrefix()}
	builder, err := params.New(chunker.NewSizeSplitter(content, blockSize))
	if err != nil {
		return digest{}, err
	}
	root, err := balanced.Layout(builder)
	if err != nil {
		return digest{}, cmp.Or(ctx.Err(), err)
	}
	size, err := root.Size()
	if err != nil {
		return digest{}, err
	}
	return digest{Stamp: from.stamp, Root: root.Cid().Bytes(), Size: size, DAG: inner.encoded}, from.unchanged(content)
}

func (from source) unchanged(content fs.File) error {
	info, err := content.Stat()
	if err == nil && outputs.StampOf(info) != from.stamp {
		return fmt.Errorf("%s changed while the job was using it; run the job again", from.path)
	}
	return err
}

// innerNodes takes the importer's nodes and lets the leaves go. The importer calls nothing but Add.
type innerNodes struct {
	ipld.DAGService
	encoded [][]byte
}

func (n *innerNodes) Add(_ context.Context, node ipld.Node) error {
	if node.Cid().Type() != cid.Raw {
		n.encoded = append(n.encoded, node.RawData())
	}
	return nil
}

func (s *Store) forgetOldDigests() {
	s.sweptDigests.Do(func() {
		entries, _ := os.ReadDir(s.digests)
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > digestLifetime {
				_ = os.Remove(filepath.Join(s.digests, entry.Name()))
			}
		}
	})
}

func readRecord[T any](path string) (T, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		var none T
		return none, err
	}
	return wire.Unmarshal[T](data)
}

func writeRecord[T any](path string, record T) error {
	data, err := wire.Marshal(record)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(path, data, 0o600)
}
