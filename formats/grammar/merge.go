package grammar

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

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

// Append adds a piece's units. The piece is not needed afterwards.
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
	m.body.size += int64(len(lineBreak)) + part.size
	if err := m.place(ctx); err != nil {
		return err
	}
	out := window.NewOutput(m.file)
	// A failure here comes back from Flush.
	_, _ = out.WriteString(lineBreak)
	if err := part.write(out); err != nil {
		return err
	}
	return out.Flush()
}

// place leaves room for the fields before the units, as long as they are with the first piece.
func (m *Merge) place(ctx context.Context) (err error) {
	if m.started {
		return nil
	}
	if _, m.start, err = m.layOut(ctx); err != nil {
		return err
	}
	m.started = true
	_, err = m.file.Seek(m.start, io.SeekStart)
	return err
}

func (m *Merge) layOut(ctx context.Context) (t *tree, start int64, err error) {
	m.body.write = func(out *window.Output) error { return out.Copy(m.file, m.start, m.body.size) }
	if t, err = m.grammar.rebuild(ctx, m.base, m.body); err != nil {
		return nil, 0, err
	}
	start, err = t.offsetOf(t.body.node)
	return t, start, err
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

// Finish writes everything but the units.
func (m *Merge) Finish(ctx context.Context) error {
	t, start, err := m.layOut(ctx)
	if err != nil {
		return err
	}
	if err := m.moveUnits(ctx, start); err != nil {
		return err
	}
	size, err := t.sizeOf(t.root)
	if err != nil {
		return err
	}
	position := io.NewOffsetWriter(m.file, 0)
	out := window.NewOutput(position)
	copyUnits := t.body.write
	t.body.write = func(to *window.Output) error {
		if to != out {
			// A checksum is reading them.
			return copyUnits(to)
		}
		if err := out.Flush(); err != nil {
			return err
		}
		_, err := position.Seek(m.body.size, io.SeekCurrent)
		return err
	}
	if err := t.write(out, t.root); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	return m.file.Truncate(size)
}

// moveUnits is for a header that has changed its length, as one with a count in digits does.
func (m *Merge) moveUnits(ctx context.Context, start int64) error {
	if start == m.start {
		return nil
	}
	buffer := make([]byte, min(m.body.size, 1<<20))
	for done := int64(0); done < m.body.size; done += int64(len(buffer)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		buffer = buffer[:min(int64(len(buffer)), m.body.size-done)]
		at := done
		if start > m.start {
			at = m.body.size - done - int64(len(buffer))
		}
		if _, err := m.file.ReadAt(buffer, m.start+at); err != nil {
			return err
		}
		if _, err := m.file.WriteAt(buffer, start+at); err != nil {
			return err
		}
	}
	m.start = start
	return nil
}
