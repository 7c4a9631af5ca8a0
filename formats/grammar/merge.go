package grammar

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"zing/descriptors/formula"
	"zing/formats/window"
)

// Merge builds one file from pieces. Each piece's units go straight to their
// place on disk, and Finish writes the fields around them.
type Merge struct {
	grammar *Grammar
	file    *os.File
	base    *Document
	// start is where the units lie in the file, once started.
	start   int64
	started bool
	body    body
	// agreed is what the first piece had in the fields on which all must agree.
	agreed []agreement
	// missingBreak is the line break that the text so far lacks at its end.
	missingBreak string
	// copies put the units of appended pieces in their places.
	copies []func() error
}

type agreement struct {
	label string
	value formula.Value
}

// NewMerge starts a merge into an empty file that is open for reading and writing. The
// fields around the units come from base, or from the grammar alone if it is nil.
func (g *Grammar) NewMerge(file *os.File, base *Document) *Merge {
	return &Merge{grammar: g, file: file, base: base, body: body{records: newRecords(g)}}
}

// Append adds a piece's units. The piece must stay open until Flush or Finish.
func (m *Merge) Append(ctx context.Context, piece *Document) error {
	if err := m.checkAgreement(piece); err != nil {
		return err
	}
	part, err := piece.body(0, piece.Units())
	if err != nil {
		return err
	}
	if err := m.body.records.append(part.records); err != nil {
		return err
	}
	lineBreak := ""
	if part.size > 0 {
		lineBreak, m.missingBreak = m.missingBreak, ""
	}
	if piece.unterminated && (part.size > 0 || piece == m.base && m.body.size == 0) {
		m.missingBreak = piece.scanner.Break
	}
	m.body.endRow = m.body.records.rows
	m.body.units += part.units
	before := m.body.size
	m.body.size += int64(len(lineBreak)) + part.size
	if err := m.place(ctx); err != nil {
		return err
	}
	m.copies = append(m.copies, func() error {
		out := window.NewOutputAt(m.file, m.start+before)
		// A failure here comes back from Flush.
		_, _ = out.WriteString(lineBreak)
		return cmp.Or(part.write(out, new(part.whole())), out.Flush())
	})
	return nil
}

// Flush copies the units of the pieces appended since the last time.
func (m *Merge) Flush() error {
	var group errgroup.Group
	group.SetLimit(window.CopiesAtOnce())
	for _, copyUnits := range m.copies {
		group.Go(copyUnits)
	}
	m.copies = nil
	return group.Wait()
}

// place leaves room for the fields before the units, as long as they are with the first piece.
func (m *Merge) place(ctx context.Context) error {
	if m.started {
		return nil
	}
	_, starts, err := m.layOut(ctx, func() error { return nil })
	if err == nil {
		m.start, m.started = starts[0], true
	}
	return err
}

// layOut gives the tree of the file so far, and the offset at which each of its runs belongs.
// Whatever reads the units waits for them first.
func (m *Merge) layOut(ctx context.Context, awaitUnits func() error) (t *tree, starts []int64, err error) {
	m.body.write = func(out *window.Output, r *run) error {
		return cmp.Or(awaitUnits(), out.Copy(m.file, m.start+r.start, r.size))
	}
	if t, err = m.grammar.rebuild(ctx, m.base, m.body); err != nil {
		return nil, nil, err
	}
	starts = make([]int64, len(t.runs))
	for i, r := range t.runs {
		if starts[i], err = t.offsetOf(r.node); err != nil {
			return nil, nil, err
		}
	}
	return t, starts, nil
}

func (m *Merge) checkAgreement(piece *Document) error {
	found, err := piece.agreements()
	if err != nil {
		return err
	}
	if !m.started {
		m.agreed = found
	}
	for i := range min(len(found), len(m.agreed)) {
		if want := m.agreed[i]; found[i] != want {
			return fmt.Errorf("its %s is %s, but the first piece's is %s; only pieces of one kind of file can be merged", found[i].label, found[i].value, want.value)
		}
	}
	if len(found) != len(m.agreed) {
		return fmt.Errorf("its header has other fields than the first piece's; only pieces of one kind of file can be merged")
	}
	return nil
}

func (d *Document) agreements() (found []agreement, err error) {
	d.tree.root.walk(func(n *node) {
		if !n.rule.Same || err != nil {
			return
		}
		field := agreement{n.rule.label(), n.value}
		if n.rule.kind == kindRecord {
			field.value.Text = strings.TrimRight(n.value.Text, "\r\n")
		} else if !n.rule.hasValue() {
			field.label += "'s checksum"
			field.value.Int, err = d.tree.checksum([]*node{n})
		}
		found = append(found, field)
	})
	return found, err
}

// Finish writes everything but the units, while the last of those are copied.
func (m *Merge) Finish(ctx context.Context) error {
	var copying errgroup.Group
	copying.Go(m.Flush)
	err := m.writeFields(ctx, copying.Wait)
	return cmp.Or(copying.Wait(), err)
}

func (m *Merge) writeFields(ctx context.Context, awaitUnits func() error) error {
	t, starts, err := m.layOut(ctx, awaitUnits)
	if err != nil {
		return err
	}
	size, err := t.sizeOf(t.root)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(t.runs, func(r run) bool { return starts[r.number] != m.start+r.start }) {
		if err := cmp.Or(awaitUnits(), m.moveRuns(ctx, t.runs, starts)); err != nil {
			return err
		}
	}
	out := window.NewOutputAt(m.file, 0)
	t.body.write = func(to *window.Output, r *run) error {
		if to != out {
			// A checksum is reading them.
			return cmp.Or(awaitUnits(), to.Copy(m.file, starts[r.number], r.size))
		}
		_, err := out.Skip(r.size)
		return err
	}
	if err := t.write(out, t.root); err != nil {
		return err
	}
	return cmp.Or(out.Flush(), awaitUnits(), m.file.Truncate(size))
}

// moveRuns makes room between the runs, and for a header that has changed its length, as one with
// a count in digits does. Its order keeps any run from landing on one that has yet to move.
func (m *Merge) moveRuns(ctx context.Context, runs []run, starts []int64) error {
	for i, r := range runs {
		if from := m.start + r.start; starts[i] < from {
			if err := m.move(ctx, from, starts[i], r.size); err != nil {
				return err
			}
		}
	}
	for i, r := range slices.Backward(runs) {
		if from := m.start + r.start; starts[i] > from {
			if err := m.move(ctx, from, starts[i], r.size); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Merge) move(ctx context.Context, from, to, size int64) error {
	buffer := make([]byte, min(size, 1<<20))
	for done := int64(0); done < size; done += int64(len(buffer)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		buffer = buffer[:min(int64(len(buffer)), size-done)]
		at := done
		if to > from {
			at = size - done - int64(len(buffer))
		}
		if _, err := m.file.ReadAt(buffer, from+at); err != nil {
			return err
		}
		if _, err := m.file.WriteAt(buffer, to+at); err != nil {
			return err
		}
	}
	return nil
}
