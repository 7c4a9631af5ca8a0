package plan

import (
	"errors"
	"fmt"

	"zing/gridlet"
)

// seamChain holds results back until each is known to start in the state in which the one before it ended.
type seamChain struct {
	// waiting holds the results by their first unit, and next is the first unit that isn't proven.
	waiting map[int]seamed
	next    int
	// state is the one in which the proven results end.
	state string
	// proven are not yet handed on.
	proven []seamed
}

// seamed is a result with the states in which it began and ended.
type seamed struct {
	span       gridlet.Span
	result     gridlet.Result
	start, end string
}

// add returns the results that may now be merged. The first waits for the second, in case no two runs start alike.
func (c *seamChain) add(piece seamed, units int) (ready []seamed, err error) {
	if c.waiting == nil {
		c.waiting = map[int]seamed{}
	}
	c.waiting[piece.span.From] = piece
	for piece, ok := c.waiting[c.next]; ok; piece, ok = c.waiting[c.next] {
		if c.next > 0 && piece.start != c.state {
			return nil, fmt.Errorf("it does not start alike twice, or carries something over to unit %d", c.next+1)
		}
		delete(c.waiting, c.next)
		c.next, c.state, c.proven = piece.span.To, piece.end, append(c.proven, piece)
		if piece.span.From > 0 || c.next == units {
			ready, c.proven = append(ready, c.proven...), nil
		}
	}
	return ready, nil
}

// passSeams returns the results that this one frees for merging, which is just itself if the split has no seam.
func (j *job) passSeams(span gridlet.Span, result gridlet.Result) ([]seamed, error) {
	piece, seam := seamed{span: span, result: result}, j.split.Seam
	if seam == nil {
		return []seamed{piece}, nil
	}
	scope := j.resultScope(span, result)
	var errStart, errEnd error
	piece.start, errStart = seam.Start.String(scope)
	piece.end, errEnd = seam.End.String(scope)
	if err := errors.Join(errStart, errEnd); err != nil {
		return nil, err
	}
	return j.seams.add(piece, j.summary.Units)
}
