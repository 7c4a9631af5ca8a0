package aggregate

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"context"
	"errors"
	"fmt"
	"io"
	"math/big"
	"os"
	"slices"
	"strconv"

	"zing/descriptors"
)

const (
	// fanIn is how many runs of one level are merged into one of the next, which bounds the open files.
	fanIn   = 32
	maxLine = 16 << 20
)

// sorted merges bodies whose lines are already in order. Equal lines keep the order of their pieces.
type sorted struct {
	order descriptors.Order
	dir   string
	// runs are in the order of their pieces, and so by falling level.
	runs []run
}

// run is a piece's body (level 0) or a temporary file.
type run struct {
	section
	level int
}

func (s *sorted) take(ctx context.Context, body section, _ io.Writer) error {
	s.runs = append(s.runs, run{section: body})
	for start := len(s.runs) - fanIn; start >= 0 && s.runs[start].level == s.runs[len(s.runs)-1].level; start = len(s.runs) - fanIn {
		file, err := os.CreateTemp(s.dir, temporaryName)
		if err != nil {
			return err
		}
		err = s.merge(ctx, s.runs[start:], file)
		length, seekErr := file.Seek(0, io.SeekCurrent)
		merged := run{section{file.Name(), 0, length}, s.runs[start].level + 1}
		removeTemporary(s.runs[start:])
		s.runs = append(s.runs[:start], merged)
		if err := cmp.Or(err, seekErr, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (s *sorted) finish(ctx context.Context, out io.Writer) error { return s.merge(ctx, s.runs, out) }

func (s *sorted) close() { removeTemporary(s.runs) }

func removeTemporary(runs []run) {
	for _, r := range runs {
		if r.level > 0 {
			_ = os.Remove(r.path)
		}
	}
}

func (s *sorted) merge(ctx context.Context, runs []run, out io.Writer) error {
	queue := &cursors{order: s.order}
	for rank, r := range runs {
		file, err := os.Open(r.path)
		if err != nil {
			return err
		}
		defer file.Close()
		c := &cursor{lines: bufio.NewScanner(io.NewSectionReader(file, r.offset, r.length)), rank: rank}
		c.lines.Buffer(make([]byte, 64<<10), maxLine)
		c.lines.Split(scanLine)
		if more, err := c.advance(s.order); err != nil {
			return err
		} else if more {
			heap.Push(queue, c)
		}
	}
	return buffered(out, func(w *bufio.Writer) error { return queue.drain(ctx, w) })
}

// scanLine keeps a carriage return, which bufio.ScanLines would drop.
func scanLine(data []byte, atEOF bool) (int, []byte, error) {
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		return end + 1, data[:end], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

// sortKey is the part of a line that is compared.
type sortKey struct {
	text   []byte
	number float64
}

func keyOf(order descriptors.Order, line []byte) (key sortKey, err error) {
	key.text = line
	if order.Field > 0 {
		fields := bytes.FieldsSeq(line)
		if order.Separator != "" {
			fields = bytes.SplitSeq(withoutLineEnd(line), []byte(order.Separator))
		}
		key.text = nil
		left := order.Field
		for field := range fields {
			if left--; left == 0 {
				key.text = field
				break
			}
		}
	}
	if order.Numeric {
		if key.text = bytes.TrimSpace(key.text); !numberPattern.Whole().Compiled().Match(key.text) {
			return key, fmt.Errorf("the line %.80q has no number to sort by", line)
		}
		// A number out of range becomes infinite, and compare tells those apart.
		key.number, _ = strconv.ParseFloat(string(key.text), 64)
	}
	return key, nil
}

func compare(order descriptors.Order, a, b sortKey) int {
	if order.Reverse {
		a, b = b, a
	}
	switch {
	case !order.Numeric:
		return bytes.Compare(a.text, b.text)
	case a.number != b.number || bytes.Equal(a.text, b.text):
		return cmp.Compare(a.number, b.number)
	default:
		// They may differ beyond what a float holds.
		return exact(string(a.text)).Cmp(exact(string(b.text)))
	}
}

// exact takes text that matches numberPattern.
func exact(number string) *big.Rat {
	value, _ := new(big.Rat).SetString(number)
	return value
}

// cursor stands at a line of one run.
type cursor struct {
	lines *bufio.Scanner
	key   sortKey
	rank  int
}

func (c *cursor) advance(order descriptors.Order) (more bool, err error) {
	if !c.lines.Scan() {
		if errors.Is(c.lines.Err(), bufio.ErrTooLong) {
			return false, fmt.Errorf("a line is over the limit of %d MiB for sorting", maxLine>>20)
		}
		return false, c.lines.Err()
	}
	c.key, err = keyOf(order, c.lines.Bytes())
	return true, err
}

// cursors is a heap with the next line to write on top.
type cursors struct {
	order descriptors.Order
	all   []*cursor
}

func (q *cursors) Len() int      { return len(q.all) }
func (q *cursors) Swap(i, j int) { q.all[i], q.all[j] = q.all[j], q.all[i] }
func (q *cursors) Push(c any)    { q.all = append(q.all, c.(*cursor)) }

func (q *cursors) Pop() any {
	q.all = slices.Delete(q.all, len(q.all)-1, len(q.all))
	return nil
}

func (q *cursors) Less(i, j int) bool {
	return cmp.Or(compare(q.order, q.all[i].key, q.all[j].key), q.all[i].rank-q.all[j].rank) < 0
}

func (q *cursors) drain(ctx context.Context, w *bufio.Writer) error {
	var last sortKey
	for first := true; q.Len() > 0; first = false {
		top, step := q.all[0], 1
		if !first {
			step = compare(q.order, top.key, last)
		}
		if step < 0 {
			return fmt.Errorf("the line %.80q is out of the order that the descriptor gives", top.lines.Bytes())
		}
		if step > 0 || !q.order.Unique {
			// A bufio.Writer keeps its first error, so the second write reports both.
			_, _ = w.Write(top.lines.Bytes())
			if err := w.WriteByte('\n'); err != nil {
				return err
			}
		}
		last = sortKey{append(last.text[:0], top.key.text...), top.key.number}
		more, err := top.advance(q.order)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if more {
			heap.Fix(q, 0)
		} else {
			heap.Pop(q)
		}
	}
	return nil
}
