package grammar

import (
	"fmt"
	"io"
	"math"
	"sort"

	"zing/formats/window"
)

// maxRecords is a day of video at 60 frames a second, with sound.
const maxRecords = 1 << 24

// The columns that every table has.
const (
	columnOffset = iota
	columnLength
)

// records is a table of numbers with one row for each binary record: where it lies, and its facts.
type records struct {
	rows    int
	columns []column
}

func newRecords(g *Grammar) *records { return &records{columns: make([]column, len(g.facts))} }

// add appends a row whose facts are all 0.
func (t *records) add(offset, length int64) (row int, err error) {
	if t.rows == maxRecords {
		return 0, fmt.Errorf("there are more than %d records", maxRecords)
	}
	t.columns[columnOffset].set(t.rows, offset)
	t.columns[columnLength].set(t.rows, length)
	t.rows++
	return t.rows - 1, nil
}

func (t *records) append(more *records) error {
	for from := range more.rows {
		to, err := t.add(more.offset(from), more.length(from))
		if err != nil {
			return err
		}
		for c := columnLength + 1; c < len(t.columns); c++ {
			t.columns[c].set(to, more.columns[c].get(from))
		}
	}
	return nil
}

func (t *records) offset(row int) int64 { return t.columns[columnOffset].get(row) }

func (t *records) length(row int) int64 { return t.columns[columnLength].get(row) }

// find returns the row that starts at offset. It first tries the row after the last one found.
func (t *records) find(offset int64, last int) (row int, found bool) {
	if row = last + 1; row >= t.rows || t.offset(row) != offset {
		row = sort.Search(t.rows, func(row int) bool { return t.offset(row) >= offset })
	}
	return row, row < t.rows && t.offset(row) == offset
}

// copy writes the records from row up to end, with one copy for each unbroken run.
func (t *records) copy(out *window.Output, source io.ReaderAt, row, end int) error {
	for row < end {
		start := t.offset(row)
		next := start
		for ; row < end && t.offset(row) == next; row++ {
			next += t.length(row)
		}
		if err := out.Copy(source, start, next-start); err != nil {
			return err
		}
	}
	return nil
}

const pageRows = 1024

// column grows a page at a time, so that it is never copied. A page that is all zeros takes no room.
type column []page

// page keeps the upper halves of its numbers only once one of them needs it.
type page struct{ low, high *[pageRows]uint32 }

func (c column) get(row int) int64 {
	if row/pageRows >= len(c) {
		return 0
	}
	var n int64
	p := c[row/pageRows]
	if p.low != nil {
		n = int64(p.low[row%pageRows])
	}
	if p.high != nil {
		n |= int64(p.high[row%pageRows]) << 32
	}
	return n
}

func (c *column) set(row int, n int64) {
	for row/pageRows >= len(*c) {
		*c = append(*c, page{})
	}
	p := &(*c)[row/pageRows]
	setHalf(&p.low, row%pageRows, uint32(n&math.MaxUint32))
	setHalf(&p.high, row%pageRows, uint32(n>>32))
}

func setHalf(half **[pageRows]uint32, i int, n uint32) {
	if *half == nil && n != 0 {
		*half = new([pageRows]uint32)
	}
	if *half != nil {
		(*half)[i] = n
	}
}
