package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"os"
)

// bbolt trusts its file: a bad page makes it fault, loop or allocate without bound, in its own
// checker too. So a file is first read here, with every offset checked. The layout is that of
// bbolt's internal/common/page.go and meta.go, format 2.
const (
	pageHeaderSize   = 16
	elementSize      = 16
	bucketHeaderSize = 16

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
	// longFreelist, as a page's count, means that the true one comes first in the list.
	longFreelist = 0xFFFF
)

var (
	errTruncated = errors.New("cut short")
	errGarbled   = errors.New("garbled")
	native       = binary.NativeEndian
)

type metaPage struct {
	Magic, Format, PageSize, Flags uint32
	Root, _, Freelist, Pages, TxID uint64
	Checksum                       uint64
}

// pageReader reads the pages of a file's last transaction, each at most once.
type pageReader struct {
	file io.ReaderAt
	size uint64
	meta metaPage
	// stale means that one of the two meta pages is bad, so the last transaction may be missing.
	stale bool
	used  map[uint64]bool
}

func newPageReader(file io.ReaderAt, size int64) (*pageReader, error) {
	r := &pageReader{file: file, size: uint64(size), used: map[uint64]bool{0: true, 1: true}}
	first, firstOK := readMeta(file, 0)
	if !firstOK {
		first = metaPage{PageSize: uint32(os.Getpagesize())}
	}
	second, secondOK := readMeta(file, int64(first.PageSize))
	if r.meta, r.stale = first, !firstOK || !secondOK; secondOK && second.TxID >= first.TxID {
		r.meta = second
	}
	switch {
	case size < 2*int64(first.PageSize):
		return nil, errTruncated
	case !firstOK && !secondOK:
		return nil, errGarbled
	}
	return r, nil
}

func readMeta(file io.ReaderAt, offset int64) (meta metaPage, ok bool) {
	data := make([]byte, binary.Size(meta))
	if _, err := file.ReadAt(data, offset+pageHeaderSize); err != nil {
		return meta, false
	}
	_, err := binary.Decode(data, native, &meta)
	sum := fnv.New64a()
	sum.Write(data[:len(data)-8])
	return meta, err == nil && meta.Checksum == sum.Sum64() && meta.PageSize >= 512
}

func (r *pageReader) truncated() bool { return r.meta.Pages > r.size/uint64(r.meta.PageSize) }

func (r *pageReader) claim(id uint64) bool {
	fresh := id < r.meta.Pages && !r.used[id]
	r.used[id] = true
	return fresh
}

// page returns a page with its overflow, or nil.
func (r *pageReader) page(id uint64) []byte {
	pageSize := uint64(r.meta.PageSize)
	present := r.size / pageSize
	if id >= present {
		return nil
	}
	data := make([]byte, pageSize)
	if _, err := r.file.ReadAt(data, int64(id*pageSize)); err != nil || native.Uint64(data) != id {
		return nil
	}
	count := 1 + uint64(native.Uint32(data[12:]))
	for i := range count {
		if id+i >= present || !r.claim(id+i) {
			return nil
		}
	}
	data = append(data, make([]byte, (count-1)*pageSize)...)
	if _, err := r.file.ReadAt(data[pageSize:], int64((id+1)*pageSize)); err != nil {
		return nil
	}
	return data
}

// bucket reads the table that a record of the root describes.
func (r *pageReader) bucket(header []byte) (records []record, sequence uint64, ok bool) {
	if len(header) < bucketHeaderSize {
		return nil, 0, false
	}
	page := header[bucketHeaderSize:]
	if root := native.Uint64(header); root != 0 {
		page = r.page(root)
	}
	ok = r.walk(page, 0, &records)
	return records, native.Uint64(header[8:]), ok
}

// walk appends the records under a page, whose leaves must all have these flags.
func (r *pageReader) walk(page []byte, flags uint32, records *[]record) bool {
	if len(page) < pageHeaderSize {
		return false
	}
	kind, count := native.Uint16(page[8:]), uint64(native.Uint16(page[10:]))
	// Keys and values follow the elements with no gaps.
	next := pageHeaderSize + count*elementSize
	if next > uint64(len(page)) || kind != leafPage && (kind != branchPage || count == 0) {
		return false
	}
	for i := range count {
		at := pageHeaderSize + i*elementSize
		field := func(n uint64) uint64 { return uint64(native.Uint32(page[at+4*n:])) }
		position, keySize, valueSize := field(0), field(1), uint64(0)
		if kind == leafPage {
			position, keySize, valueSize = field(1), field(2), field(3)
		}
		end := next + keySize + valueSize
		if at+position != next || end > uint64(len(page)) {
			return false
		}
		key, before := page[next:next+keySize], len(*records)
		if before > 0 && bytes.Compare((*records)[before-1].key, key) >= 0 {
			return false
		}
		switch {
		case kind == leafPage && field(0) == uint64(flags):
			*records = append(*records, record{key, page[next+keySize : end]})
		case kind == leafPage || !r.walk(r.page(native.Uint64(page[at+8:])), flags, records):
			return false
		case len(*records) > before && bytes.Compare(key, (*records)[before].key) > 0:
			return false
		}
		next = end
	}
	return true
}

// freelistOK says whether the free pages are really free. Call it after reading all the others.
func (r *pageReader) freelistOK() bool {
	page := r.page(r.meta.Freelist)
	if page == nil || native.Uint16(page[8:]) != freelistPage {
		return false
	}
	count, ids := uint64(native.Uint16(page[10:])), page[pageHeaderSize:]
	if count == longFreelist {
		count, ids = native.Uint64(ids), ids[8:]
	}
	for i := range count {
		if i >= uint64(len(ids)/8) || !r.claim(native.Uint64(ids[8*i:])) {
			return false
		}
	}
	return true
}
