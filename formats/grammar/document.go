package grammar

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"unique"

	"zing/descriptors/formula"
	"zing/formats/text"
	"zing/formats/window"
)

// Document is a file that has been read. It is safe for concurrent use.
type Document struct {
	tree *tree
	size int64
	// start and end bound the units, or the first run of them.
	start, end int64

	// Units of one size:
	unitSize int64
	// Units of text:
	scanner      *text.Scanner
	text         *text.Index
	unterminated bool
	// Units of binary records: each one's leading record, and whether a piece may start there.
	leaders column
	keys    []bool
}

// body is the units of a tree.
type body struct {
	node        *node
	from, units int
	size        int64
	// The records from firstRow up to endRow are the body's.
	records          *records
	firstRow, endRow int
	write            func(*window.Output, *run) error
}

// Read parses the first size bytes of source, which must stay open while the Document is used.
func (g *Grammar) Read(ctx context.Context, source io.ReaderAt, size int64) (*Document, error) {
	d := &Document{tree: newTree(ctx, g, source, size), size: size}
	r := &reader{tree: d.tree, document: d, w: window.New(source, size), end: size}
	r.reader, r.body.records = r, newRecords(g)
	r.root = &node{rule: g.root, size: size, sourceSize: size, known: settled}
	err := r.file()
	if failure := r.w.Err(); failure != nil {
		return nil, failure
	}
	if err != nil {
		return nil, d.explain(located(r.here, err))
	}
	r.reader = nil
	return d, nil
}

func (r *reader) file() error {
	if err := r.fields(*r.root.rule.fields, r.root); err != nil {
		return err
	}
	if r.here < r.end {
		return fmt.Errorf("%d bytes follow where the file should end", r.end-r.here)
	}
	if r.body.node == nil {
		return errors.New("the file has no data to cut")
	}
	if err := r.verify(0); err != nil {
		return err
	}
	if err := r.readWaitingIndexes(); err != nil {
		return err
	}
	if d := r.document; d.unitSize > 0 || d.text != nil {
		return nil
	}
	if d := r.document; r.grammar.record == nil && r.body.records.rows == 0 && d.start < d.end {
		return errors.New("the file has no index of its data")
	}
	return r.groupRecords()
}

// explain gives a line in place of an offset, for a file of text.
func (d *Document) explain(err error) error {
	units := d.tree.grammar.format.Units.Text
	if at, ok := errors.AsType[*Error](err); ok && units != nil && d.tree.ctx.Err() == nil {
		return &text.Error{Line: text.NewScanner(*units, d.tree.source, 0, d.size).LineAt(at.Offset), Cause: at.Cause.Error()}
	}
	return err
}

// Units is how many the file has.
func (d *Document) Units() int { return d.tree.body.units }

// CanStart reports whether a piece may start at a unit.
func (d *Document) CanStart(unit int) bool {
	return unit == 0 || unit > 0 && unit < d.Units() && (d.keys == nil || d.keys[unit])
}

// Fact returns a number kept with the record that leads a unit, or 0 if there is none.
func (d *Document) Fact(unit int, name string) int64 {
	column := slices.Index(d.tree.grammar.facts, unique.Make(name))
	if column < 0 || unit < 0 || unit >= len(d.keys) {
		return 0
	}
	return d.tree.body.records.columns[column].get(int(d.leaders.get(unit)))
}

// Fields gives the first value of each name, as an int, a string or a bool.
func (d *Document) Fields() map[string]any {
	fields := map[string]any{}
	for _, nodes := range d.tree.named {
		switch n, name := nodes[0], nodes[0].rule.Name; {
		case !n.rule.hasValue():
		case n.value.Kind == formula.KindText:
			fields[name] = n.value.Text
		case n.value.Kind == formula.KindTruth:
			fields[name] = n.value.Int != 0
		default:
			fields[name] = int(n.value.Int)
		}
	}
	return fields
}

// Size is close to the bytes in the units from up to to. It reads nothing.
func (d *Document) Size(from, to int) int64 { return d.near(to) - d.near(from) }

func (d *Document) near(unit int) int64 {
	unit = min(max(unit, 0), d.Units())
	records := d.tree.body.records
	switch {
	case d.text != nil:
		return d.text.Estimate(unit)
	case d.unitSize > 0:
		return min(d.start+int64(unit)*d.unitSize, d.end)
	case records.rows == 0:
		return 0
	case unit == d.Units():
		return records.offset(records.rows-1) + records.length(records.rows-1)
	default:
		return records.offset(d.firstRow(unit))
	}
}

// firstRow gives the first unit the records that precede its leader.
func (d *Document) firstRow(unit int) int {
	switch unit {
	case d.Units():
		return d.tree.body.records.rows
	case 0:
		return 0
	}
	return int(d.leaders.get(unit))
}

// WritePiece writes a valid file that holds the units from up to to.
func (d *Document) WritePiece(w io.Writer, from, to int) error {
	if from < 0 || to < from || to > d.Units() {
		return fmt.Errorf("there are no units %d to %d in a file of %d", from, to, d.Units())
	}
	if from < to && !d.CanStart(from) {
		return fmt.Errorf("a piece can't start at unit %d, which depends on earlier ones", from)
	}
	part, err := d.body(from, to)
	if err != nil {
		return err
	}
	// Closing the file, or failing a write, is what stops a piece.
	t, err := d.tree.grammar.rebuild(context.Background(), d, part)
	if err != nil {
		return err
	}
	out := window.NewOutput(w)
	if err := t.write(out, t.root); err != nil {
		return err
	}
	return out.Flush()
}

func (d *Document) body(from, to int) (body, error) {
	source, records := d.tree.source, d.tree.body.records
	b := body{from: from, units: to - from, records: records}
	if d.unitSize == 0 && d.text == nil {
		b.firstRow, b.endRow = d.firstRow(from), d.firstRow(to)
		for row := b.firstRow; row < b.endRow; row++ {
			b.size += records.length(row)
		}
		b.write = func(out *window.Output, r *run) error { return records.copy(out, source, r.firstRow, r.endRow) }
		return b, nil
	}
	start, end := d.near(from), d.near(to)
	if d.text != nil {
		var startErr, endErr error
		start, startErr = d.text.Offset(from)
		end, endErr = d.text.Offset(to)
		if err := errors.Join(startErr, endErr); err != nil {
			return b, err
		}
	}
	b.size = end - start
	b.write = func(out *window.Output, _ *run) error { return out.Copy(source, start, end-start) }
	return b, nil
}
