package expression

import (
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
)

// Condition prepares e for many evaluations in a row. The function is not safe for concurrent use.
func (e Expr) Condition() (func(Scope) (bool, error), error) {
	p, err := programs.get(string(e))
	machine, state := &vm.VM{MemoryBudget: memoryBudget}, &evaluation{}
	return func(scope Scope) (bool, error) {
		*state = evaluation{scope: scope}
		value, err := machine.Run(p.code, state)
		if err != nil {
			return false, e.explain(err)
		}
		holds, err := toBool(value)
		return holds, e.explain(err)
	}, e.explain(err)
}

// Clauses splits a condition at each outermost "and".
func (e Expr) Clauses() []Expr {
	if e.Validate() != nil {
		return []Expr{e}
	}
	tree, err := parser.Parse(string(e))
	if err != nil {
		return []Expr{e}
	}
	return clauses(tree.Node)
}

func clauses(node ast.Node) []Expr {
	if both, ok := node.(*ast.BinaryNode); ok && (both.Operator == "and" || both.Operator == "&&") {
		return append(clauses(both.Left), clauses(both.Right)...)
	}
	return []Expr{Expr(node.String())}
}
