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
	known        nodeFlags
}

type nodeFlags uint8

const (
	knownValue nodeFlags = 1 << iota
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
	named   map[formula.Name][]*node
	body    body
	// runs share out the body among the fields of type units. A tree that is being read has none.
	runs []run

	// group is where the search for a name starts.
	group   *node
	current place
	// reader is nil unless the file is being read.
	reader *reader
	// partial is set while reading ahead, when the earlier records are unknown.
	partial error

	ctx                   context.Context
	steps, checkAt, limit int64
	depth, created        int
}

func newTree(ctx context.Context, g *Grammar, source io.ReaderAt, size int64) *tree {
	return &tree{grammar: g, source: source, named: map[formula.Name][]*node{}, current: place{row: -1}, ctx: ctx, limit: baseSteps + stepsPerByte*size}
}

// Spend is part of formula.Scope.
func (t *tree) Spend(steps int) error {
	if t.steps += int64(steps); t.steps < t.checkAt {
		return nil
	}
	return t.check()
}

func (t *tree) check() error {
	const checkEvery = 1 << 16
	if t.steps > t.limit {
		return errTooMuchWork
	}
	t.checkAt = min(t.steps+checkEvery, t.limit)
	return t.ctx.Err()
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
		t.named[n.rule.name] = append(t.named[n.rule.name], n)
	}
}
