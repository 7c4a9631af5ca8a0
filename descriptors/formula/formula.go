// Package formula is the part of the expression language that format grammars use:
// whole numbers, text and conditions over the fields of a file. It has expr's syntax
// and parser, but compiles to closures, because a grammar runs once for each of a
// file's records, and because size(body) means a field's place rather than its value.
package formula

import (
	"errors"
	"fmt"
	"unique"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
)

const maxSource = 2048

// Formula is the source of an expression in a grammar.
type Formula string

// Name is a field's name. It compares as quickly as a pointer, and several are looked up for each record.
type Name = unique.Handle[string]

// Path names a field, and then fields inside it: body.kind.
type Path []Name

// Measure is a function of fields themselves, not of their values.
type Measure string

// The measures.
const (
	Size   Measure = "size"
	Offset Measure = "offset"
	Count  Measure = "count"
	CRC32  Measure = "crc32"
)

// Scope is the place in a file at which a formula is evaluated.
type Scope interface {
	Value(Path) (Value, error)
	Measure(Measure, []Path) (int64, error)
	// Peek returns up to n of the bytes that come next.
	Peek(n int64) (string, error)
	// EachRecord makes each record the current one in turn.
	EachRecord(visit func() error) error
	// Spend counts steps of work, and fails once there have been too many.
	Spend(steps int) error
}

// Program is a compiled formula.
type Program struct {
	// Names lists every name that the formula reads.
	Names  []string
	source Formula
	steps  int
	run    evaluator
}

// Validate reports a fault of syntax, or a construct that grammars don't have.
func (f Formula) Validate() error {
	_, err := f.Compile()
	return err
}

// Compile returns nil for an empty formula.
func (f Formula) Compile() (*Program, error) {
	if f == "" {
		return nil, nil
	}
	if len(f) > maxSource {
		return nil, fmt.Errorf("a formula may have at most %d bytes", maxSource)
	}
	tree, err := parser.Parse(string(f))
	if located, ok := errors.AsType[*file.Error](err); ok {
		err = errors.New(located.Message)
	}
	if err != nil {
		return nil, f.explain(err)
	}
	var c compiler
	run := c.compile(tree.Node)
	if c.err != nil {
		return nil, f.explain(c.err)
	}
	return &Program{Names: c.names, source: f, steps: c.steps, run: run}, nil
}

// Error is a fault in the evaluation of a formula.
type Error struct {
	Formula Formula
	Cause   error
}

func (e *Error) Error() string { return fmt.Sprintf("in `%.200s`: %v", e.Formula, e.Cause) }

func (e *Error) Unwrap() error { return e.Cause }

// explain names only the innermost formula, since one may lead to many others.
func (f Formula) explain(err error) error {
	if _, named := errors.AsType[*Error](err); named || err == nil {
		return err
	}
	return &Error{Formula: f, Cause: err}
}

func (p *Program) String() string { return string(p.source) }

// Value evaluates the formula, whatever its kind.
func (p *Program) Value(scope Scope) (Value, error) {
	if err := scope.Spend(p.steps); err != nil {
		return Value{}, err
	}
	value, err := p.run(scope)
	if err != nil {
		return value, p.source.explain(err)
	}
	return value, nil
}

// Int evaluates a number.
func (p *Program) Int(scope Scope) (int64, error) { return p.of(KindNumber, scope) }

// Holds evaluates a condition. A missing one, which is a nil Program, holds.
func (p *Program) Holds(scope Scope) (bool, error) {
	if p == nil {
		return true, nil
	}
	truth, err := p.of(KindTruth, scope)
	return truth != 0, err
}

func (p *Program) of(kind Kind, scope Scope) (int64, error) {
	value, err := p.Value(scope)
	if err == nil && value.Kind != kind {
		err = p.source.explain(value.Mismatch(kind))
	}
	return value.Int, err
}
