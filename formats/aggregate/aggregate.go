// Package aggregate applies a descriptor's aggregation rule: it takes the pieces of
// an output as they arrive, in any order, and does as much of the merging as it can at once.
package aggregate

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"zing/descriptors"
	"zing/formats"
	"zing/formats/raster"
	"zing/formats/splice"
)

// Piece is what the units From up to, but not including, To added to an output.
type Piece struct {
	From, To int
	// Path must stay as it is until the merge ends.
	Path string
	// Scope is for the rule's expressions.
	Scope descriptors.Scope
}

// Target says where an output goes.
type Target struct {
	// Path is the staged file to create. It is whole only once Finish succeeds,
	// and temporary files are made beside it.
	Path string
	// Stream, if set, gets the output instead, as early as it is known.
	Stream io.Writer
}

// rule is one way to merge.
type rule interface {
	// arrive sees each piece when it comes, and take when all before it have been taken.
	arrive(ctx context.Context, piece Piece) error
	take(ctx context.Context, piece Piece) error
	finish(ctx context.Context) error
	close()
}

// Aggregator merges one output. It is not safe for concurrent use.
type Aggregator struct {
	rule    rule
	file    *os.File
	streams bool
	waiting map[int]Piece
	next    int
	// failure is the fault after which the output can no longer be right.
	failure error
}

// New starts a merge. The caller must call Close.
func New(merge descriptors.Merge, library *descriptors.Library, target Target) (_ *Aggregator, err error) {
	a := &Aggregator{waiting: map[int]Piece{}, streams: target.Stream != nil}
	if !a.streams || merge.Rule == descriptors.MergeFormat {
		if a.file, err = os.Create(target.Path); err != nil {
			return nil, err
		}
	}
	out, dir := target.Stream, filepath.Dir(target.Path)
	if !a.streams {
		out = a.file
	}
	switch merge.Rule {
	case descriptors.MergeFormat:
		if a.rule, err = newFormatRule(merge.Format, library, a.file, target.Stream); err != nil {
			return nil, errors.Join(err, a.file.Close(), os.Remove(target.Path))
		}
	case descriptors.MergeStitch:
		a.rule = &stitch{merge: merge, out: out, dir: dir, stitcher: raster.Stitcher{Strict: merge.Strict}}
	case descriptors.MergeGzip:
		a.rule = compressed{splice.Gzip(out)}
	case descriptors.MergeBzip2:
		a.rule = compressed{splice.Bzip2(out)}
	case descriptors.MergeXZ:
		a.rule = compressed{splice.XZ(out)}
	case descriptors.MergeSorted:
		a.rule = &text{merge: merge, out: out, body: &sorted{order: *cmp.Or(merge.Order, &descriptors.Order{}), dir: dir}}
	case descriptors.MergeReduce:
		a.rule = &text{merge: merge, out: out, body: &reduce{operations: merge.Reduce}}
	default:
		a.rule = &text{merge: merge, out: out, body: concatenate{}}
	}
	return a, nil
}

// Add takes a piece. Together the pieces must cover the units from 0 up, each once.
func (a *Aggregator) Add(ctx context.Context, piece Piece) error {
	if _, taken := a.waiting[piece.From]; taken || piece.From < a.next || piece.To <= piece.From {
		return fmt.Errorf("units %d up to %d are none, or were already merged", piece.From, piece.To)
	}
	a.waiting[piece.From] = piece
	if a.failure == nil {
		a.failure = a.rule.arrive(ctx, piece)
	}
	for a.failure == nil {
		due, ok := a.waiting[a.next]
		if !ok {
			break
		}
		delete(a.waiting, a.next)
		a.next, a.failure = due.To, cmp.Or(a.rule.take(ctx, due), ctx.Err())
	}
	return a.failure
}

// Finish completes the output.
func (a *Aggregator) Finish(ctx context.Context) error {
	if a.failure != nil {
		return a.failure
	}
	if len(a.waiting) > 0 {
		return fmt.Errorf("the piece that starts at unit %d is missing", a.next)
	}
	if err := a.rule.finish(ctx); err != nil || a.streams {
		return err
	}
	file := a.file
	a.file = nil
	return file.Close()
}

// Close removes the temporary files, and the output if it is unfinished.
func (a *Aggregator) Close() error {
	a.rule.close()
	if a.file == nil {
		return nil
	}
	file := a.file
	a.file = nil
	return errors.Join(file.Close(), os.Remove(file.Name()))
}

// Check says why a piece could not be merged, whatever the other pieces hold.
func Check(ctx context.Context, merge descriptors.Merge, library *descriptors.Library, piece Piece) error {
	switch merge.Rule {
	case descriptors.MergeFormat:
		format, err := library.Format(merge.Format)
		if err != nil {
			return err
		}
		return formats.Check(ctx, format, piece.Path)
	case descriptors.MergeStitch:
		_, err := stripOf(merge, piece)
		return err
	case descriptors.MergeGzip:
		return checkMagic(piece, merge.Rule, splice.GzipMagic)
	case descriptors.MergeBzip2:
		return checkMagic(piece, merge.Rule, splice.Bzip2Magic)
	case descriptors.MergeXZ:
		return checkMagic(piece, merge.Rule, splice.XZMagic)
	default:
		_, err := splitMargins(merge, piece.Path)
		return err
	}
}

// buffered runs write through a buffer.
func buffered(out io.Writer, write func(*bufio.Writer) error) error {
	w := bufio.NewWriterSize(out, 256<<10)
	if err := write(w); err != nil {
		return err
	}
	return w.Flush()
}

const temporaryName = ".zing-merge-*"
