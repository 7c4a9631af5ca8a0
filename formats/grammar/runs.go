package grammar

// run is the part of a body that one field of type units holds. Most files have one.
type run struct {
	number int
	node   *node
	// The records from firstRow up to endRow are the run's.
	firstRow, endRow int
	// start is the bytes of the body before it.
	start, size int64
}

// place is the record that formulas see. Its row is -1 if there is none.
type place struct {
	run *run
	row int
	// offset is the length of the run's records before it.
	offset int64
}

func (b *body) whole() run { return run{firstRow: b.firstRow, endRow: b.endRow, size: b.size} }

// divide cuts the body into runs of the size that the descriptor allows. A longer record gets a run to itself.
func (t *tree) divide() error {
	if t.grammar.runSize == nil {
		return nil
	}
	most, err := t.grammar.runSize.Int(t.in(t.root))
	if err != nil || most <= 0 {
		return err
	}
	t.runs = []run{{firstRow: t.body.firstRow, endRow: t.body.firstRow}}
	for row := t.body.firstRow; row < t.body.endRow; row++ {
		length := t.body.records.length(row)
		if last := t.runs[len(t.runs)-1]; last.size > 0 && last.size+length > most {
			if len(t.runs) == maxNodes {
				return errTooMany
			}
			t.runs = append(t.runs, run{number: len(t.runs), firstRow: row, start: last.start + last.size})
		}
		last := &t.runs[len(t.runs)-1]
		last.endRow, last.size = row+1, last.size+length
	}
	return t.reindex()
}

// runIn returns nil for a field of type units that is left empty. Such a field's value is its number.
func (t *tree) runIn(units *node) *run {
	if units.value.Int >= int64(len(t.runs)) {
		return nil
	}
	return &t.runs[units.value.Int]
}

// runsInScope is the run of the nearest enclosing group that holds one, or else all.
func (t *tree) runsInScope() []run {
	if t.runs == nil {
		return []run{t.body.whole()}
	}
	for group := t.group; group != nil && len(t.runs) > 1; group = group.parent {
		t.steps += int64(len(group.children) / 8)
		for _, child := range group.children {
			if child.rule.kind == kindUnits && t.runIn(child) != nil {
				return t.runs[child.value.Int:][:1]
			}
		}
	}
	return t.runs
}

// EachRecord is part of formula.Scope.
func (t *tree) EachRecord(visit func() error) error {
	defer func(outer place) { t.current = outer }(t.current)
	runs := t.runsInScope()
	for i := range runs {
		for t.current = (place{run: &runs[i], row: runs[i].firstRow}); t.current.row < runs[i].endRow; t.current.row++ {
			if err := visit(); err != nil {
				return err
			}
			t.current.offset += t.body.records.length(t.current.row)
		}
	}
	return t.partial
}
