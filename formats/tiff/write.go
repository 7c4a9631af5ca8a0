package tiff

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// A directory is written as its table, then for each entry in turn its value (unless that
// fits in the table) and what the value points to. So every offset is known in advance.

func even(n int64) int64 { return n + n&1 }

func (d dialect) tableSize(dir directory) int64 {
	return d.countSize() + int64(len(dir))*d.entrySize() + d.word
}

// valueSize is the bytes that an entry's value takes outside the table.
func (d dialect) valueSize(e entry) int64 {
	size := e.value.length
	if e.points() {
		size = e.count * d.word
	}
	if size <= d.word {
		return 0
	}
	return even(size)
}

// place gives the offsets of what e points to, and their end, if its value is written at the given offset.
func (d dialect) place(e entry, offset int64) (targets []int64, end int64) {
	end = offset + d.valueSize(e)
	for _, block := range e.blocks {
		targets, end = append(targets, end), end+even(block.length)
	}
	for _, child := range e.children {
		targets, end = append(targets, end), end+d.writtenSize(child)
	}
	return targets, end
}

func (d dialect) writtenSize(dir directory) int64 {
	size := d.tableSize(dir)
	for _, e := range dir {
		_, size = d.place(e, size)
	}
	return size
}

// writer leaves write errors to its bufio.Writer, which keeps the first for Flush.
type writer struct {
	dialect
	out    *bufio.Writer
	offset int64
}

func newWriter(w io.Writer, d dialect) *writer {
	out := &writer{dialect: d, out: bufio.NewWriterSize(w, 256<<10)}
	out.bytes([]byte(map[bool]string{false: "II", true: "MM"}[d.bigEndian]))
	if d.word == 4 {
		out.numbers(2, 42)
	} else {
		out.numbers(2, 43, d.word, 0)
	}
	out.numbers(d.word, 2*d.word)
	return out
}

func (w *writer) bytes(data []byte) {
	_, _ = w.out.Write(data)
	w.offset += int64(len(data))
}

func (w *writer) numbers(size int64, values ...int64) {
	for _, value := range values {
		if w.bigEndian {
			w.bytes(binary.BigEndian.AppendUint64(nil, uint64(value))[8-size:])
		} else {
			w.bytes(binary.LittleEndian.AppendUint64(nil, uint64(value))[:size])
		}
	}
}

func (w *writer) copy(from io.ReaderAt, e extent) error {
	_, err := io.CopyN(w.out, io.NewSectionReader(from, e.offset, e.length), e.length)
	w.offset += e.length
	w.bytes(make([]byte, e.length&1))
	return err
}

func (w *writer) table(dir directory, next int64) {
	offset := w.offset + w.tableSize(dir)
	w.numbers(w.countSize(), int64(len(dir)))
	for _, e := range dir {
		targets, end := w.place(e, offset)
		kind := int64(e.kind)
		if e.points() && typeSize(e.kind) != w.word {
			kind = map[int64]int64{4: typeLong, 8: typeLong8}[w.word]
		}
		w.numbers(2, int64(e.tag), kind)
		w.numbers(w.word, e.count)
		switch {
		case w.valueSize(e) > 0:
			w.numbers(w.word, offset)
		case e.points():
			w.numbers(w.word, targets...)
		default:
			w.bytes(e.inline)
		}
		offset = end
	}
	w.numbers(w.word, next)
}

func (w *writer) directory(from io.ReaderAt, dir directory, next int64) error {
	w.table(dir, next)
	for _, e := range dir {
		var err error
		if targets, _ := w.place(e, w.offset); len(targets) > 1 {
			w.numbers(w.word, targets...)
		} else if w.valueSize(e) > 0 {
			err = w.copy(from, e.value)
		}
		for _, block := range e.blocks {
			err = cmp.Or(err, w.copy(from, block))
		}
		for _, child := range e.children {
			err = cmp.Or(err, w.directory(from, child, 0))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pages writes a range of d's pages. Unless they are the last, more must follow.
func (w *writer) pages(d *Document, from, to int, last bool) error {
	if from < 0 || to <= from || to > len(d.pages) {
		return fmt.Errorf("%q has %d pages, so pages %d to %d can't be taken from it", d.file.Name(), len(d.pages), from+1, to)
	}
	if w.word == 4 && w.offset+d.Size(from, to) >= 1<<32 {
		return errors.New("a TIFF can't be larger than 4 GiB unless its pieces are BigTIFF")
	}
	for page := from; page < to; page++ {
		next := w.offset + d.Size(page, page+1)
		if last && page == to-1 {
			next = 0
		}
		if err := w.directory(d.file, d.pages[page], next); err != nil {
			return err
		}
	}
	return w.out.Flush()
}

// WritePiece writes a TIFF of the pages from up to to, counted from 0.
func (d *Document) WritePiece(w io.Writer, from, to int) error {
	return newWriter(w, d.dialect).pages(d, from, to, true)
}

// Join writes one TIFF with the pages of all.
func Join(ctx context.Context, paths []string, w io.Writer) error {
	var out *writer
	for i, path := range paths {
		d, err := Open(path)
		if err != nil {
			return err
		}
		if out == nil {
			out = newWriter(w, d.dialect)
		}
		if d.dialect == out.dialect {
			err = out.pages(d, 0, d.Units(), i == len(paths)-1)
		} else {
			err = fmt.Errorf("%q and %q differ in byte order, or only one is BigTIFF, so their pages can't share a file", paths[0], path)
		}
		if err := cmp.Or(err, d.Close(), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}
