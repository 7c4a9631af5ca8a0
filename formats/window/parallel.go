package window

import (
	"runtime"
	"sync"
)

const (
	// minSegment takes long enough to read that guessing where it starts pays.
	minSegment = 32 << 20
	// maxSegments is about what memory and disks can feed.
	maxSegments = 8
)

// Sequence is records that follow one another, so that only reading one shows where the next starts.
type Sequence interface {
	// ReadTo reads on, until the next record starts at or after limit. It returns where that is.
	ReadTo(limit int64) (int64, error)
	// Guess returns a likely start of a record soon after offset.
	Guess(offset int64) (start int64, found bool)
	// Ahead returns a reader that begins at a guess, and that may run beside this one. Calling
	// adopt on what it has read leaves this one as if it had read those records itself.
	Ahead(start int64) (ahead Sequence, adopt func() error)
}

// ReadParallel reads the records from start to end on several cores. A segment that was read ahead
// counts only if the records before it end just where it began. Otherwise it is read again in
// its turn, so a wrong guess changes neither the result nor an error.
func ReadParallel(sequence Sequence, start, end int64) error {
	return readSegments(sequence, start, end, min((end-start)/minSegment, int64(runtime.GOMAXPROCS(0)), maxSegments))
}

func readSegments(sequence Sequence, start, end, count int64) error {
	type segment struct {
		start   int64
		adopt   func() error
		reading sync.WaitGroup
		err     error
	}
	var segments []*segment
	for i, until := count-1, end; i > 0; i-- {
		from, found := sequence.Guess(start + (end-start)/count*i)
		if !found || from >= until {
			continue
		}
		ahead, adopt := sequence.Ahead(from)
		s, limit := &segment{start: from, adopt: adopt}, until
		s.reading.Go(func() { _, s.err = ahead.ReadTo(limit) })
		defer s.reading.Wait()
		segments, until = append([]*segment{s}, segments...), from
	}
	for _, s := range segments {
		here, err := sequence.ReadTo(s.start)
		if s.reading.Wait(); err == nil && here == s.start && s.err == nil {
			err = s.adopt()
		}
		if err != nil {
			return err
		}
	}
	_, err := sequence.ReadTo(end)
	return err
}
