package expression

import (
	"errors"
	"reflect"
	"slices"

	"github.com/expr-lang/expr/ast"
)

// What one evaluation may look through, counted in bytes of text. expr's own budget counts what
// is made, and a few lists that hold each other twice take no room but forever to print or compare.
const (
	readBudget  = 1 << 30
	elementCost = 128
	maxNesting  = 64
)

var errTooMuchWork = errors.New("it looks through too much text or too many values")

// evaluation is the state of one run of a program.
type evaluation struct {
	scope Scope
	spent int
}

// charge counts a value with all that it holds.
func (e *evaluation) charge(v reflect.Value, depth int) error {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if e.spent += elementCost; v.Kind() == reflect.String {
		e.spent += v.Len()
	}
	if e.spent > readBudget || depth > maxNesting {
		return errTooMuchWork
	}
	if v.Kind() == reflect.Slice || v.Kind() == reflect.Map {
		for _, element := range v.Seq2() {
			if err := e.charge(element, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

func meter(args ...any) (any, error) {
	return args[1], args[0].(*evaluation).charge(reflect.ValueOf(args[1]), 0)
}

// meterOperands sends through meter each value that an operation looks through.
func meterOperands(node *ast.Node) {
	var operands []*ast.Node
	addAll := func(arguments []ast.Node) {
		for i := range arguments {
			operands = append(operands, &arguments[i])
		}
	}
	switch n := (*node).(type) {
	case *ast.BinaryNode:
		compares := slices.Contains([]string{"==", "!=", "in"}, n.Operator) && !isLiteral(n.Right)
		if compares || n.Operator == "matches" || n.Operator == "contains" {
			operands = append(operands, &n.Left)
		}
	case *ast.BuiltinNode:
		isLoop := slices.ContainsFunc(n.Arguments, func(argument ast.Node) bool { _, ok := argument.(*ast.PredicateNode); return ok })
		if !isLoop && !slices.Contains([]string{"len", "type", "get", "first", "last", "take"}, n.Name) {
			addAll(n.Arguments)
		}
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok && functions()[callee.Value].call != nil {
			addAll(n.Arguments)
		}
	}
	for _, operand := range operands {
		if !isLiteral(*operand) {
			ast.Patch(operand, internalCall(meterName, *operand))
		}
	}
}

func isLiteral(node ast.Node) bool {
	switch node.(type) {
	case *ast.NilNode, *ast.BoolNode, *ast.IntegerNode, *ast.FloatNode, *ast.StringNode:
		return true
	}
	return false
}
