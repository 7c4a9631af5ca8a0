package text

import (
	"context"
	"sort"

	"zing/formats/window"
)

// maxMarks keeps an index to about a megabyte, however many records there are.
const maxMarks = 1 << 16

// Index knows where some of the records start, and finds the others from there.
// It is safe for concurrent use.
type Index struct {
	scanner *Scanner
	// marks begins with the first record, and ends with the limit.
	marks []mark
}

type mark struct {
	record int
	offset int64
}

// Index reads every record from offset on.
func (s *Scanner) Index(ctx context.Context, offset int64) (*Index, error) {
	x := &indexer{ctx: ctx, scanner: s, spacing: (s.Limit - offset) / maxMarks, next: mark{offset: offset}}
	if err := window.ReadParallel(x, offset, s.Limit); err != nil {
		return nil, s.numbered(err)
	}
	return &Index{scanner: s, marks: append(x.marks, x.next)}, nil
}

// indexer is a window.Sequence that leaves a mark every so many bytes.
type indexer struct {
	ctx          context.Context
	scanner      *Scanner
	spacing, due int64
	marks        []mark
	next         mark
}

func (x *indexer) ReadTo(limit int64) (int64, error) {
	for ; x.next.offset < limit; x.next.record++ {
		if x.next.offset >= x.due {
			if err := x.ctx.Err(); err != nil {
				return 0, err
			}
			x.marks, x.due = append(x.marks, x.next), x.next.offset+x.spacing
		}
		var err error
		if x.next.offset, err = x.scanner.next(x.next.offset); err != nil {
			return 0, err
		}
	}
	return x.next.offset, nil
}

// Guess takes the end of the first record that can be read from the start of a line.
func (x *indexer) Guess(offset int64) (int64, bool) {
	// Records longer than this are quick to read anyway.
	const reach = 1 << 20
	s := x.scanner.clone()
	s.Limit = min(s.Limit, offset+reach)
	for range len(s.units.Lines) + 1 {
		if offset = s.line(offset); offset == s.Limit {
			break
		}
		if end, err := s.next(offset); err == nil {
			return end, end < s.Limit
		}
	}
	return 0, false
}

func (x *indexer) Ahead(start int64) (window.Sequence, func() error) {
	ahead := &indexer{ctx: x.ctx, scanner: x.scanner.clone(), spacing: x.spacing, next: mark{offset: start}}
	return ahead, func() error {
		for _, m := range ahead.marks {
			x.marks = append(x.marks, mark{x.next.record + m.record, m.offset})
		}
		x.next, x.due = mark{x.next.record + ahead.next.record, ahead.next.offset}, ahead.due
		return nil
	}
}

// Records is how many there are.
func (x *Index) Records() int { return x.marks[len(x.marks)-1].record }

func (x *Index) markBefore(record int) int {
	return sort.Search(len(x.marks), func(i int) bool { return x.marks[i].record > record }) - 1
}

// Estimate is near Offset, and reads nothing.
func (x *Index) Estimate(record int) int64 {
	i := x.markBefore(record)
	before := x.marks[i]
	if before.record == record {
		return before.offset
	}
	after := x.marks[i+1]
	return before.offset + (after.offset-before.offset)/int64(after.record-before.record)*int64(record-before.record)
}

// Offset is where a record starts. That of Records() is the limit.
func (x *Index) Offset(record int) (offset int64, err error) {
	before := x.marks[x.markBefore(record)]
	scanner, offset := x.scanner.clone(), before.offset
	for i := before.record; i < record && offset < scanner.Limit && err == nil; i++ {
		offset, err = scanner.Next(offset)
	}
	return offset, err
}
