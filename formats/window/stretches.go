package window

import (
	"runtime"
	"sync"
)

const (
	// leastStretch takes long enough to read that guessing where it starts pays.
	leastStretch = 32 << 20
	// mostStretches is about what memory and disks can feed.
	mostStretches = 8
)

// Row is records that follow one another, so that only reading one shows where the next starts.
type Row interface {
	// ReadTo reads on, until the next record starts at or after limit. It returns where that is.
	ReadTo(limit int64) (int64, error)
	// Guess returns a likely start of a record soon after offset.
	Guess(offset int64) (start int64, found bool)
	// Ahead returns a reader that begins at a guess, and that may run beside this one. Calling
	// adopt on what it has read leaves this one as if it had read those records itself.
	Ahead(start int64) (ahead Row, adopt func() error)
}

// ReadRow reads the records from start to end on several cores. A stretch that was read ahead
// counts only if the records before it end just where it began. Otherwise it is read again in
// its turn, so a wrong guess changes neither the result nor an error.
func ReadRow(row Row, start, end int64) error {
	return readStretches(row, start, end, min((end-start)/leastStretch, int64(runtime.GOMAXPROCS(0)), mostStretches))
}

func readStretches(row Row, start, end, count int64) error {
	type stretch struct {
		start   int64
		adopt   func() error
		reading sync.WaitGroup
		err     error
	}
	var stretches []*stretch
	for i, until := count-1, end; i > 0; i-- {
		from, found := row.Guess(start + (end-start)/count*i)
		if !found || from >= until {
			continue
		}
		ahead, adopt := row.Ahead(from)
		s, limit := &stretch{start: from, adopt: adopt}, until
		s.reading.Go(func() { _, s.err = ahead.ReadTo(limit) })
		defer s.reading.Wait()
		stretches, until = append([]*stretch{s}, stretches...), from
	}
	for _, s := range stretches {
		here, err := row.ReadTo(s.start)
		if s.reading.Wait(); err == nil && here == s.start && s.err == nil {
			err = s.adopt()
		}
		if err != nil {
			return err
		}
	}
	_, err := row.ReadTo(end)
	return err
}
