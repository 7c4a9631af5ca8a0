package grammar

import (
	"errors"
	"fmt"
	"slices"
	"unique"

	"zing/descriptors/formula"
)

// The names that the engine itself gives a meaning.
var (
	nameRecord, nameRecords = unique.Make("record"), unique.Make("records")
	nameHere, nameRest      = unique.Make("here"), unique.Make("rest")
	nameUnits, nameFrom     = unique.Make("units"), unique.Make("from")
	nameRun, nameRuns       = unique.Make("run"), unique.Make("runs")
)

// find looks in each enclosing group, and then takes the first field of that name in the file.
func (t *tree) find(path formula.Path) (*node, error) {
	found := t.nearest(path[0])
	for _, name := range path[1:] {
		if found != nil {
			found = t.below(found, name)
		}
	}
	if found == nil {
		return nil, fmt.Errorf("the file has no %s here", path[len(path)-1].Value())
	}
	return found, nil
}

func (t *tree) nearest(name formula.Name) *node {
	for group := t.group; group != nil; group = group.parent {
		t.steps += int64(len(group.children) / 8)
		for _, child := range group.children {
			if child.rule.name == name {
				return child
			}
		}
		if group.rule.name == name {
			return group
		}
		if group.subject != nil && group.subject.rule.name == name {
			return group.subject
		}
	}
	if all := t.named[name]; all != nil {
		return all[0]
	}
	return nil
}

func (t *tree) below(group *node, name formula.Name) *node {
	for _, child := range group.children {
		if t.steps++; child.rule.name == name {
			return child
		}
		if found := t.below(child, name); found != nil {
			return found
		}
	}
	return nil
}

// Value is part of formula.Scope.
func (t *tree) Value(path formula.Path) (formula.Value, error) {
	switch name := path[0]; name {
	case nameRecord:
		return t.fact(path[len(path)-1])
	case nameHere, nameRest:
		if t.reader == nil {
			return formula.Value{}, fmt.Errorf("%s is known only while a file is read", name.Value())
		}
		if name == nameHere {
			return formula.Number(t.reader.here), nil
		}
		return formula.Number(t.reader.end - t.reader.here), nil
	case nameUnits:
		return formula.Number(int64(t.body.units)), nil
	case nameFrom:
		return formula.Number(int64(t.body.from)), nil
	case nameRuns:
		if t.grammar.runSize != nil {
			return formula.Number(int64(len(t.runs))), nil
		}
	}
	n, err := t.find(path)
	if err != nil {
		return formula.Value{}, err
	}
	if !n.rule.hasValue() {
		return formula.Value{}, fmt.Errorf("%s has a size and an offset, but no value", n.rule.Name)
	}
	return t.valueOf(n)
}

func (t *tree) fact(name formula.Name) (formula.Value, error) {
	column := slices.Index(t.grammar.facts, name)
	switch {
	case t.current.row < 0:
		return formula.Value{}, errors.New("there is no current record here")
	case name == nameRun && t.grammar.runSize != nil:
		return formula.Number(int64(t.current.run.number)), nil
	case column < 0:
		return formula.Value{}, fmt.Errorf("records have no fact named %s", name.Value())
	case column == columnOffset && t.reader == nil:
		start, err := t.offsetOf(t.current.run.node)
		return formula.Number(start + t.current.offset), err
	}
	return formula.Number(t.body.records.columns[column].get(t.current.row)), nil
}

// Measure is part of formula.Scope.
func (t *tree) Measure(measure formula.Measure, paths []formula.Path) (total int64, err error) {
	if measure == formula.Count {
		name := paths[0][len(paths[0])-1]
		if name == nameRecords {
			runs := t.runsInScope()
			return int64(runs[len(runs)-1].endRow - runs[0].firstRow), t.partial
		}
		return int64(len(t.named[name])), nil
	}
	var few [4]*node
	nodes := few[:0]
	for _, path := range paths {
		n, err := t.find(path)
		if err != nil {
			return 0, err
		}
		nodes = append(nodes, n)
	}
	switch measure {
	case formula.Offset:
		return t.offsetOf(nodes[0])
	case formula.CRC32:
		return t.checksum(nodes)
	default:
		return t.sizeOfAll(nodes)
	}
}

// Peek is part of formula.Scope.
func (t *tree) Peek(n int64) (string, error) {
	const maxPeek = 256
	r := t.reader
	if r == nil || n < 0 || n > maxPeek {
		return "", fmt.Errorf("peek sees up to %d bytes, and only while a file is read", maxPeek)
	}
	return string(r.w.Peek(r.here, int(min(n, r.end-r.here)))), nil
}
