package grammar

import (
	"errors"
	"fmt"

	"zing/descriptors/formula"
	"zing/formats/text"
	"zing/formats/window"
)

var errSecondUnits = errors.New("the file has a second run of data, and Zing can cut only one")

// units reads the run of bytes that pieces share out. It makes no nodes that last.
func (r *reader) units(n *node) (err error) {
	d := r.document
	switch {
	case r.transient || n.virtual():
		return errors.New("units can't lie inside a record, or be looked at")
	case r.body.node == nil:
		r.body.node, d.start, d.end = n, r.here, r.end
	case r.grammar.record == nil:
		return errSecondUnits
	}
	switch {
	case r.grammar.record != nil:
		return window.ReadParallel(recordSequence{r, n}, r.here, r.end)
	case r.grammar.unitSize != nil:
		err = r.fixedUnits(n)
	case r.grammar.format.Units.Text != nil:
		if d.text, err = r.scanner().Index(r.ctx, r.here); err == nil {
			r.body.units = d.text.Records()
		}
	}
	r.here = r.end
	return err
}

func (r *reader) fixedUnits(n *node) error {
	size, err := r.grammar.unitSize.Int(r.in(n.parent))
	if err != nil {
		return err
	}
	if size <= 0 {
		return fmt.Errorf("a unit would have %d bytes; the header is damaged", size)
	}
	r.document.unitSize, r.body.units = size, int((r.end-r.here)/size)
	if left := (r.end - r.here) % size; left > 0 {
		if !r.grammar.format.Units.Partial {
			return located(r.end-left, fmt.Errorf("the last unit has only %d of its %d bytes; the file may be cut short", left, size))
		}
		r.body.units++
	}
	return nil
}

// scanner is made at the first record of text, from which it learns the line break.
func (r *reader) scanner() *text.Scanner {
	d := r.document
	if d.scanner == nil {
		d.scanner = text.NewScanner(*r.grammar.format.Units.Text, r.source, r.here, r.end)
		d.unterminated = r.here < r.end && !d.scanner.Terminated()
	}
	d.scanner.Limit = r.end
	return d.scanner
}

func (r *reader) textRecord() (value formula.Value, err error) {
	end := r.here
	if r.here < r.end {
		if end, err = r.scanner().Next(r.here); err != nil {
			return value, err
		}
	}
	return r.take(end - r.here)
}

// readTransient reads one record or entry, shows it to use, and takes its nodes back.
func (r *reader) readTransient(rule *rule, parent *node, use func(n *node, facts []*node) error) error {
	used, held, transient := r.used, r.held, r.transient
	facts, unverified, waiting := len(r.facts), len(r.unverified), len(r.waiting)
	start := r.here
	r.transient = true
	n, err := r.newNode(rule, parent)
	if err == nil {
		err = r.fields(*rule.fields, n)
	}
	if err == nil {
		err = r.verify(unverified)
	}
	if err == nil && r.here == start {
		err = fmt.Errorf("%s has no bytes", rule.Name)
	}
	if err == nil {
		err = use(n, r.facts[facts:])
	}
	r.transient, r.facts = transient, r.facts[:facts]
	// An index inside a record will need the fields around it.
	if len(r.waiting) == waiting {
		r.used, r.held = used, held
	}
	return located(start, err)
}

func (r *reader) skipped(skip *formula.Program, n *node) (bool, error) {
	if skip == nil {
		return false, nil
	}
	return skip.Holds(r.in(n))
}

func (r *reader) addRecord(offset, length int64, facts []*node) error {
	row, err := r.body.records.add(offset, length)
	if err != nil {
		return err
	}
	r.body.endRow++
	return r.setFacts(row, facts)
}

func (r *reader) setFacts(row int, facts []*node) error {
	for _, fact := range facts {
		if fact.value.Kind == formula.KindText {
			return fmt.Errorf("the fact %s is text, not a number", fact.rule.Name)
		}
		r.body.records.columns[fact.rule.column].set(row, fact.value.Int)
	}
	return nil
}

func (r *reader) index(n *node) error {
	if n.rule.index.locates != nil {
		r.waiting, r.here = append(r.waiting, n), r.end
		return nil
	}
	d := r.document
	if r.body.node == nil || r.body.records.rows > 0 {
		return errors.New("an index that spans the records must follow them, and be the only one")
	}
	next := d.start
	err := r.entries(n, func(entry *node, facts []*node) error {
		length, err := n.rule.index.spans.Int(r.in(entry))
		if err != nil {
			return err
		}
		if length <= 0 || length > d.end-next {
			return fmt.Errorf("the index gives a record %d bytes, but %d are left; the file is damaged", length, d.end-next)
		}
		next += length
		return r.addRecord(next-length, length, facts)
	})
	if err == nil && next != d.end {
		return fmt.Errorf("the index leaves out %d bytes; the file is damaged, or is several files joined", d.end-next)
	}
	return err
}

func (r *reader) entries(n *node, use func(entry *node, facts []*node) error) (err error) {
	index := n.rule.index
	var left int64
	if index.entries != nil {
		if left, err = index.entries.Int(r.in(n.parent)); err != nil {
			return err
		}
	}
	for ; err == nil && (left > 0 || index.entries == nil && r.here < r.end); left-- {
		err = r.readTransient(index.entry, n, func(entry *node, facts []*node) error {
			if skipped, err := r.skipped(index.skip, entry); skipped || err != nil {
				return err
			}
			return use(entry, facts)
		})
	}
	return err
}

// readWaitingIndexes gives the records the facts that indexes hold about them.
func (r *reader) readWaitingIndexes() error {
	var describedBy column
	for i, n := range r.waiting {
		r.here, r.end = n.source, n.source+n.sourceSize
		row := -1
		err := r.entries(n, func(entry *node, facts []*node) error {
			offset, err := n.rule.index.locates.Int(r.in(entry))
			if err != nil {
				return err
			}
			var found bool
			if row, found = r.body.records.find(offset, row); !found {
				return fmt.Errorf("the index points to offset %d, where no record starts; the file is damaged", offset)
			}
			if describedBy.get(row) == int64(i+1) {
				return fmt.Errorf("the index lists the record at offset %d twice, which no piece could keep", offset)
			}
			describedBy.set(row, int64(i+1))
			return r.setFacts(row, facts)
		})
		if err != nil {
			return located(n.source, err)
		}
	}
	return nil
}

// groupRecords finds the records that start units, and the units that may start pieces.
func (r *reader) groupRecords() error {
	d, g := r.document, r.grammar
	r.in(r.root)
	err := r.EachRecord(func() error {
		if starts, err := g.starts.Holds(r); !starts {
			return err
		}
		key, err := g.key.Holds(r)
		d.leaders.set(len(d.keys), int64(r.current.row))
		d.keys = append(d.keys, key)
		return err
	})
	if len(d.keys) == 0 && r.body.records.rows > 0 {
		d.keys = []bool{true}
	}
	r.body.units = len(d.keys)
	return err
}
