package blobs

import (
	"path/filepath"
	"testing"

	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs"
	ipld "github.com/ipfs/go-ipld-format"
)

// A DAG comes from a submitter. One that is accepted names only files in its folder, and blocks within them.
func FuzzLayout(f *testing.F) {
	leaf, err := leafPrefix().Sum([]byte("content"))
	if err != nil {
		f.Fatal(err)
	}
	encode := func(data []byte, name string, link ipld.Link) []byte {
		node := merkledag.NodeWithData(data)
		if err := node.AddRawLink(name, &link); err != nil {
			f.Fatal(err)
		}
		return node.RawData()
	}
	f.Add(encode(nil, "a%2Fb*", ipld.Link{Cid: leaf, Size: 7}), encode(unixfs.FilePBData(nil, 7), "", ipld.Link{Cid: leaf}), "a")
	f.Fuzz(func(t *testing.T, pageData, fileData []byte, name string) {
		o := dag{}
		page, errPage := dag{}.add(pageData)
		inner, errInner := o.add(fileData)
		if errPage != nil || errInner != nil || page.AddRawLink(name, &ipld.Link{Cid: inner.Cid()}) != nil {
			return
		}
		root := merkledag.NodeWithData(nil)
		if page, err := o.add(page.RawData()); err != nil || root.AddRawLink("", &ipld.Link{Cid: page.Cid()}) != nil {
			return
		}
		o[root.Cid()] = root
		l, err := newLayout(root.Cid(), o)
		if err != nil {
			return
		}
		for _, file := range l.files {
			if !filepath.IsLocal(file.name) || file.size < 0 || file.size > MaxSize {
				t.Errorf("it has the file %+v", file)
			}
		}
		for _, leaf := range l.leaves {
			for _, at := range leaf.places {
				if at.offset < 0 || at.offset+int64(leaf.size) > l.files[at.file].size {
					t.Errorf("%d bytes at %d are outside %+v", leaf.size, at.offset, l.files[at.file])
				}
			}
		}
	})
}
