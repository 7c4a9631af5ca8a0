// Package tiff takes pages out of TIFF and BigTIFF files and joins such files.
// It copies the pixels as they are stored, so it needs to know no compression.
package tiff

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	// maxItems bounds the tags, strips and tiles of a file, which are held in memory.
	maxItems = 4 << 20
	// maxDepth bounds directories within directories, such as a page's Exif data.
	maxDepth = 4
)

// Tags and types with a meaning of their own here.
const (
	tagStripOffsets = 273
	tagTileOffsets  = 324

	typeLong  = 4
	typeIFD   = 13
	typeLong8 = 16
	typeIFD8  = 18
)

// lengthsTag gives, for a tag that lists the offsets of blocks of data, the tag that lists their lengths.
func lengthsTag(tag uint16) (uint16, bool) {
	const stripLengths, tileLengths, freeOffsets, freeLengths, jpegOffset, jpegLength = 279, 325, 288, 289, 513, 514
	lengths, ok := map[uint16]uint16{
		tagStripOffsets: stripLengths, tagTileOffsets: tileLengths, freeOffsets: freeLengths, jpegOffset: jpegLength,
	}[tag]
	return lengths, ok
}

func holdsDirectories(e entry) bool {
	const subIFDs, exif, gps, interoperability, globalParameters = 330, 34665, 34853, 40965, 400
	return e.kind == typeIFD || e.kind == typeIFD8 || slices.Contains([]uint16{subIFDs, exif, gps, interoperability, globalParameters}, e.tag)
}

// typeSize is 0 for an unknown type.
func typeSize(kind uint16) int64 {
	if sizes := [...]int64{0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8}; int(kind) < len(sizes) {
		return sizes[kind]
	}
	return 0
}

// dialect is a file's byte order, and the width of its offsets: 4, or 8 in BigTIFF.
type dialect struct {
	bigEndian bool
	word      int64
}

func (d dialect) countSize() int64 { return map[int64]int64{4: 2, 8: 8}[d.word] }
func (d dialect) entrySize() int64 { return 4 + 2*d.word }

// number reads an unsigned number of up to 8 bytes. One too large for a file is negative.
func (d dialect) number(data []byte) int64 {
	var full [8]byte
	if d.bigEndian {
		copy(full[8-len(data):], data)
		return int64(binary.BigEndian.Uint64(full[:]))
	}
	copy(full[:], data)
	return int64(binary.LittleEndian.Uint64(full[:]))
}

type extent struct{ offset, length int64 }

type entry struct {
	tag, kind uint16
	count     int64
	// value is where the value is, which for a short one is inside the entry, and so in inline.
	value  extent
	inline []byte
	// blocks or children is what the value points to, if it is a list of offsets.
	blocks   []extent
	children []directory
}

func (e entry) points() bool { return len(e.blocks)+len(e.children) > 0 }

type directory []entry

// Document is an open TIFF file. It is safe for concurrent use.
type Document struct {
	dialect
	file  *os.File
	size  int64
	pages []directory
	// ends[n] is the bytes that the first n pages take.
	ends []int64

	// items and seen bound the reading.
	items int64
	seen  map[int64]bool
}

// Open reads the structure of every page.
func Open(path string) (*Document, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	d := &Document{file: file, ends: []int64{0}, seen: map[int64]bool{}}
	if err := d.readPages(); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("can't read %q as TIFF: %w", path, err)
	}
	return d, nil
}

func (d *Document) readPages() (err error) {
	if d.size, err = d.file.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	head, err := d.read(extent{0, 16})
	if err != nil {
		return err
	}
	var known bool
	if d.dialect, known = map[string]dialect{"II*\x00": {false, 4}, "MM\x00*": {true, 4}, "II+\x00": {false, 8}, "MM\x00+": {true, 8}}[string(head[:4])]; !known {
		return errors.New("it doesn't start as one")
	}
	for next := d.number(head[d.word : 2*d.word]); next != 0 || len(d.pages) == 0; {
		var page directory
		if page, next, err = d.readDirectory(next, 0); err != nil {
			return fmt.Errorf("page %d: %w", len(d.pages)+1, err)
		}
		if !slices.ContainsFunc(page, func(e entry) bool { return e.tag == tagStripOffsets || e.tag == tagTileOffsets }) {
			return fmt.Errorf("page %d has no pixels", len(d.pages)+1)
		}
		end := d.ends[len(d.pages)] + d.writtenSize(page)
		// Pages may share data, and each copy of it is written out.
		if end > 16*d.size+1<<26 {
			return errors.New("its pages hold many times more than the file does")
		}
		d.pages, d.ends = append(d.pages, page), append(d.ends, end)
	}
	return nil
}

func (d *Document) contains(e extent) error {
	if e.offset < 0 || e.length < 0 || e.length > d.size || e.offset > d.size-e.length {
		return fmt.Errorf("%d bytes at offset %d lie outside the file, which is damaged or cut short", uint64(e.length), uint64(e.offset))
	}
	return nil
}

func (d *Document) read(e extent) ([]byte, error) {
	if err := d.contains(e); err != nil {
		return nil, err
	}
	data := make([]byte, e.length)
	_, err := d.file.ReadAt(data, e.offset)
	return data, err
}

func (d *Document) spend(items int64) error {
	if d.items += items; items < 0 || items > maxItems || d.items > maxItems {
		return fmt.Errorf("it has more than %d tags, strips and tiles", maxItems)
	}
	return nil
}

func (d *Document) readDirectory(offset int64, depth int) (entries directory, next int64, err error) {
	if offset < 8 || depth > maxDepth || depth == 0 && d.seen[offset] {
		return nil, 0, fmt.Errorf("the directory at offset %d is missing, or leads back to itself", offset)
	}
	d.seen[offset] = true
	counted, err := d.read(extent{offset, d.countSize()})
	if err != nil {
		return nil, 0, err
	}
	count := d.number(counted)
	if err := d.spend(count); err != nil {
		return nil, 0, err
	}
	offset += d.countSize()
	table, err := d.read(extent{offset, count*d.entrySize() + d.word})
	if err != nil {
		return nil, 0, err
	}
	for ; int64(len(table)) > d.word; table, offset = table[d.entrySize():], offset+d.entrySize() {
		e, err := d.readEntry(table[:d.entrySize()], offset)
		if err != nil {
			return nil, 0, fmt.Errorf("tag %d: %w", e.tag, err)
		}
		entries = append(entries, e)
	}
	for i := range entries {
		if err := d.follow(&entries[i], entries, depth); err != nil {
			return nil, 0, fmt.Errorf("tag %d: %w", entries[i].tag, err)
		}
	}
	return entries, d.number(table), nil
}

func (d *Document) readEntry(data []byte, offset int64) (entry, error) {
	e := entry{tag: uint16(d.number(data[:2])), kind: uint16(d.number(data[2:4])), count: d.number(data[4 : 4+d.word])}
	const firstOldJPEGTable, lastOldJPEGTable = 519, 521
	if firstOldJPEGTable <= e.tag && e.tag <= lastOldJPEGTable {
		return e, errors.New("the obsolete kind of JPEG compression can't be moved to another file")
	}
	if typeSize(e.kind) == 0 || e.count < 0 || e.count > d.size {
		return e, fmt.Errorf("the entry at offset %d is damaged", offset)
	}
	e.value = extent{d.number(data[4+d.word:]), e.count * typeSize(e.kind)}
	if e.value.length <= d.word {
		e.value.offset, e.inline = offset+4+d.word, data[4+d.word:]
	}
	return e, d.contains(e.value)
}

func (d *Document) numbers(e entry) ([]int64, error) {
	if err := d.spend(e.count); err != nil {
		return nil, err
	}
	data, err := d.read(e.value)
	var numbers []int64
	for one := range slices.Chunk(data, int(typeSize(e.kind))) {
		numbers = append(numbers, d.number(one))
	}
	return numbers, err
}

// follow reads what an entry points to, if anything.
func (d *Document) follow(e *entry, siblings directory, depth int) error {
	tag, holdsBlocks := lengthsTag(e.tag)
	if !holdsBlocks && !holdsDirectories(*e) {
		return nil
	}
	offsets, err := d.numbers(*e)
	if err != nil {
		return err
	}
	if !holdsBlocks {
		for _, offset := range offsets {
			child, _, err := d.readDirectory(offset, depth+1)
			if err != nil {
				return err
			}
			e.children = append(e.children, child)
		}
		return nil
	}
	// Counting the search keeps a directory full of such tags from taking quadratic time.
	if err := d.spend(int64(len(siblings))); err != nil {
		return err
	}
	i := slices.IndexFunc(siblings, func(sibling entry) bool { return sibling.tag == tag && sibling.count == e.count })
	if i < 0 {
		return errors.New("the lengths of its data are missing")
	}
	lengths, err := d.numbers(siblings[i])
	if err != nil {
		return err
	}
	for i, offset := range offsets {
		e.blocks = append(e.blocks, extent{offset, lengths[i]})
		if err := d.contains(e.blocks[i]); err != nil {
			return err
		}
	}
	return nil
}

// Units is the number of pages.
func (d *Document) Units() int { return len(d.pages) }

// Size is how many bytes the pages from up to to take.
func (d *Document) Size(from, to int) int64 { return d.ends[to] - d.ends[from] }

// Fields gives the number of pages, for expressions.
func (d *Document) Fields() map[string]any { return map[string]any{"pages": d.Units()} }

// Close closes the file.
func (d *Document) Close() error { return d.file.Close() }
