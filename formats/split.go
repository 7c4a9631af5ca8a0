package formats

import (
	"cmp"
	"context"
	"os"
	"sort"

	"golang.org/x/sync/errgroup"

	"zing/formats/window"
)

// Cuts returns the bounds of n pieces of about equal size: 0, the start of each later
// piece, and Units. There are fewer pieces only if there are too few places to cut.
func (f *File) Cuts(n int) []int {
	units := f.Units()
	// latest[i] is the last unit that leaves room for i more pieces after its own.
	var latest []int
	for unit := units - 1; unit > 0 && len(latest) < n-1; unit-- {
		if f.CanStart(unit) {
			latest = append(latest, unit)
		}
	}
	cuts := []int{0}
	for left := len(latest); left > 0; left-- {
		from, last := cuts[len(cuts)-1], latest[left-1]
		share := f.Size(from, units) / int64(left+1)
		ideal := from + 1 + sort.Search(last-from-1, func(i int) bool { return f.Size(from, from+1+i) >= share })
		before, after := ideal-1, ideal
		for before > from && !f.CanStart(before) {
			before--
		}
		for !f.CanStart(after) {
			after++
		}
		if before > from && share-f.Size(from, before) < f.Size(from, after)-share {
			after = before
		}
		cuts = append(cuts, after)
	}
	return append(cuts, units)
}

// Split writes the piece between each two cuts, several at a time, to the file that create gives for it.
// It closes each file.
func (f *File) Split(ctx context.Context, cuts []int, create func(piece int) (*os.File, error)) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(window.CopiesAtOnce())
	for i := range cuts[1:] {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			out, err := create(i)
			if err != nil {
				return err
			}
			defer context.AfterFunc(ctx, func() { _ = out.Close() })()
			return cmp.Or(f.WritePiece(out, cuts[i], cuts[i+1]), out.Close())
		})
	}
	return group.Wait()
}
