package formats

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"zing/descriptors"
	"zing/formats/grammar"
	"zing/formats/window"
)

// Merger builds one file from pieces as they arrive. It is not safe for concurrent use.
type Merger struct {
	format *descriptors.Format
	out    *os.File
	// paths holds every piece given, and next is the first position not yet merged.
	paths map[int]string
	next  int
	// failure is the fault after which the output can no longer be right.
	failure error

	operation Operation
	grammar   *grammar.Grammar
	merge     *grammar.Merge
	// base is the piece that gives all but the units. It stays open to the end.
	base         *parsed
	basePosition int
	// batch holds the pieces whose units have yet to be copied.
	batch []*parsed
}

// NewMerger starts a merge. It writes to out, an empty file that is open for reading too.
// The caller must call Finish or Close, and closes out itself.
func NewMerger(format *descriptors.Format, out *os.File) (m *Merger, err error) {
	m = &Merger{format: format, out: out, paths: map[int]string{}}
	if format.Operation != "" {
		m.operation, err = operationFor(format)
	} else {
		m.grammar, err = grammar.Compile(format)
	}
	if err != nil {
		return nil, err
	}
	if m.grammar != nil && format.MergeFrom == descriptors.MergeFromEmpty {
		m.merge = m.grammar.NewMerge(m.out, nil)
	}
	return m, nil
}

// Add takes the piece for a position, counted from 0, in any order. With a grammar, a piece
// is merged as soon as all before it are, and its file may then be removed.
// With a library operation, the files must stay until Finish.
func (m *Merger) Add(ctx context.Context, position int, path string) error {
	if _, taken := m.paths[position]; taken || position < 0 {
		return fmt.Errorf("position %d of the merge is not free", position)
	}
	if m.failure == nil {
		m.paths[position] = path
		if m.failure = m.advance(ctx, position); m.failure == nil {
			m.failure = m.flush()
		}
	}
	return m.failure
}

// advance appends every piece whose turn has come. The last batch of them is left to be copied.
func (m *Merger) advance(ctx context.Context, arrived int) (err error) {
	if m.grammar == nil {
		for m.paths[m.next] != "" {
			m.next++
		}
		return nil
	}
	if m.merge == nil && (arrived == 0 || m.format.MergeFrom == descriptors.MergeFromArrival) {
		if m.base, err = m.read(ctx, arrived); err != nil {
			return err
		}
		m.merge, m.basePosition = m.grammar.NewMerge(m.out, m.base.Document), arrived
	}
	for m.paths[m.next] != "" {
		if err := m.flush(); err != nil {
			return err
		}
		if err := m.readBatch(ctx); err != nil {
			return err
		}
		for _, piece := range m.batch {
			if err := m.merge.Append(ctx, piece.Document); err != nil {
				return fmt.Errorf("can't merge %q: %w", m.paths[m.next], err)
			}
			m.next++
		}
	}
	return nil
}

// readBatch reads the next few pieces side by side.
func (m *Merger) readBatch(ctx context.Context) error {
	const maxOpen = 16
	for len(m.batch) < maxOpen && m.paths[m.next+len(m.batch)] != "" {
		m.batch = append(m.batch, nil)
	}
	failures := make([]error, len(m.batch))
	var group errgroup.Group
	group.SetLimit(window.CopiesAtOnce())
	for i := range m.batch {
		group.Go(func() error {
			m.batch[i], failures[i] = m.read(ctx, m.next+i)
			return nil
		})
	}
	return cmp.Or(group.Wait(), cmp.Or(failures...), ctx.Err())
}

func (m *Merger) read(ctx context.Context, position int) (*parsed, error) {
	if m.base != nil && position == m.basePosition {
		return m.base, nil
	}
	return parse(ctx, m.format, m.grammar, m.paths[position])
}

func (m *Merger) flush() error {
	if len(m.batch) == 0 {
		return nil
	}
	defer m.closeBatch()
	return m.merge.Flush()
}

func (m *Merger) closeBatch() {
	for _, piece := range m.batch {
		if piece != nil && piece != m.base {
			_ = piece.Close()
		}
	}
	m.batch = nil
}

// Finish completes the file.
func (m *Merger) Finish(ctx context.Context) error {
	defer m.Close()
	switch {
	case m.failure != nil:
		return m.failure
	case m.next < len(m.paths) || m.next == 0 && m.merge == nil:
		return fmt.Errorf("piece %d of the merge is missing", m.next)
	case m.grammar != nil:
		return m.merge.Finish(ctx)
	}
	pieces := make([]string, m.next)
	for position, path := range m.paths {
		pieces[position] = path
	}
	return m.operation.Join(ctx, pieces, m.out)
}

// Close releases the pieces that are still open.
func (m *Merger) Close() {
	m.closeBatch()
	if m.base != nil {
		_ = m.base.Close()
	}
}

// Merge joins pieces that are all at hand, in the order given. If ctx ends first, it closes out to stop the copying.
func Merge(ctx context.Context, format *descriptors.Format, pieces []string, out *os.File) error {
	m, err := NewMerger(format, out)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = out.Close() })()
	maps.Insert(m.paths, slices.All(pieces))
	m.failure = m.advance(ctx, 0)
	return m.Finish(ctx)
}
