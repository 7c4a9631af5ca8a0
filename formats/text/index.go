package text

import (
	"context"
	"sort"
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
	index := &Index{scanner: s}
	spacing := (s.Limit - offset) / maxMarks
	record := 0
	for due := offset; offset < s.Limit; record++ {
		if offset >= due {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			index.marks, due = append(index.marks, mark{record, offset}), offset+spacing
		}
		var err error
		if offset, err = s.Next(offset); err != nil {
			return nil, err
		}
	}
	index.marks = append(index.marks, mark{record, offset})
	return index, nil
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
