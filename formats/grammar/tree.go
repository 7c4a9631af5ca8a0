package grammar

import (
	"context"
	"errors"
	"fmt"
	"io"

	"zing/descriptors/formula"
)

// Limits on one tree.
const (
	maxNodes = 1 << 16
	maxDepth = 200
	// Work is counted in steps, and may grow only in proportion to the file.
	baseSteps    = 1 << 22
	stepsPerByte = 256
)

var (
	errTooMuchWork = errors.New("the descriptor needs far more work than a file of this size should")
	errTooDeep     = fmt.Errorf("fields are nested, or depend on each other, more than %d deep", maxDepth)
	errTooMany     = fmt.Errorf("there are more than %d fields outside the records", maxNodes)
)

// node is one field of a file.
type node struct {
	rule     *rule
	parent   *node
	children []*node
	// subject is the field for which an edit made this one, if any.
	subject *node
	value   formula.Value
	// source and sourceSize say where it was read.
	source, sourceSize int64
	// offset and size say where it is written, once known says so.
	offset, size int64
	known        knowledge
}

type knowledge uint8

const (
	knownValue knowledge = 1 << iota
	knownSize
	knownOffset
	// asRead marks a node that still stands for the bytes from which it was read.
	asRead
	// updated marks a value that an edit gave, which no formula replaces.
	updated
	// deriving and sizing catch a field that depends on itself.
	deriving
	sizing

	settled = knownValue | knownSize | knownOffset | asRead
)

// virtual reports whether a node takes no room in its group.
func (n *node) virtual() bool { return n.rule.at != nil || n.rule.kind == kindComputed }

// walk visits n and all below it, in the order of the file.
func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, child := range n.children {
		child.walk(visit)
	}
}

// tree is a file being read or written, and the scope of the formulas that run meanwhile.
type tree struct {
	grammar *Grammar
	root    *node
	source  io.ReaderAt
	named   map[string][]*node
	body    body
	// runs share out the body among the fields of type units. A tree that is being read has none.
	runs []run

	// group is where the search for a name starts.
	group   *node
	current place
	// reader is nil unless the file is being read.
	reader *reader

	ctx            context.Context
	steps, limit   int64
	depth, created int
}

func newTree(ctx context.Context, g *Grammar, source io.ReaderAt, size int64) *tree {
	return &tree{grammar: g, source: source, named: map[string][]*node{}, current: place{row: -1}, ctx: ctx, limit: baseSteps + stepsPerByte*size}
}

// Spend is part of formula.Scope.
func (t *tree) Spend(steps int) error {
	const checkEvery = 1 << 16
	before := t.steps
	if t.steps += int64(steps); t.steps > t.limit {
		return errTooMuchWork
	}
	if t.steps/checkEvery != before/checkEvery {
		return t.ctx.Err()
	}
	return nil
}

// in makes group the start of the next formula's search for names.
func (t *tree) in(group *node) *tree {
	t.group = group
	return t
}

func (t *tree) enter() error {
	if t.depth++; t.depth > maxDepth {
		return errTooDeep
	}
	return nil
}

func (t *tree) leave() { t.depth-- }

func (t *tree) register(n *node) {
	if n.rule.Name != "" {
		t.named[n.rule.Name] = append(t.named[n.rule.Name], n)
	}
}

// find looks in each enclosing group, and then takes the first field of that name in the file.
func (t *tree) find(path formula.Path) (*node, error) {
	found := t.nearest(path[0])
	for _, name := range path[1:] {
		if found != nil {
			found = t.below(found, name)
		}
	}
	if found == nil {
		return nil, fmt.Errorf("the file has no %s here", path[len(path)-1])
	}
	return found, nil
}

func (t *tree) nearest(name string) *node {
	for group := t.group; group != nil; group = group.parent {
		t.steps += int64(len(group.children) / 8)
		for _, child := range group.children {
			if child.rule.Name == name {
				return child
			}
		}
		if group.rule.Name == name {
			return group
		}
		if group.subject != nil && group.subject.rule.Name == name {
			return group.subject
		}
	}
	if all := t.named[name]; all != nil {
		return all[0]
	}
	return nil
}

func (t *tree) below(group *node, name string) *node {
	for _, child := range group.children {
		if t.steps++; child.rule.Name == name {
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
	case "record":
		return t.fact(path[len(path)-1])
	case "here", "rest":
		if t.reader == nil {
			return formula.Value{}, fmt.Errorf("%s is known only while a file is read", name)
		}
		if name == "here" {
			return formula.Number(t.reader.here), nil
		}
		return formula.Number(t.reader.end - t.reader.here), nil
	case "units":
		return formula.Number(int64(t.body.units)), nil
	case "from":
		return formula.Number(int64(t.body.from)), nil
	case "runs":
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

func (t *tree) fact(name string) (formula.Value, error) {
	column, known := t.grammar.facts[name]
	switch {
	case t.current.row < 0:
		return formula.Value{}, errors.New("there is no current record here")
	case name == "run" && t.grammar.runSize != nil:
		return formula.Number(int64(t.current.run.number)), nil
	case !known:
		return formula.Value{}, fmt.Errorf("records have no fact named %s", name)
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
		if name == "records" {
			runs := t.runsInScope()
			return int64(runs[len(runs)-1].endRow - runs[0].firstRow), nil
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
