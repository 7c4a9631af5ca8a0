package expression

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm"
)

const (
	maxSource = 16 << 10
	maxNodes  = 2000
	maxCached = 8192
	// These functions' names can't be written in an expression.
	lookupName = "scope lookup"
	meterName  = "meter reading"
)

var programs = cache[program]{build: compile}

// cache remembers what build made of each source. It starts afresh when full,
// since peers and users can supply any number of sources.
type cache[T any] struct {
	build func(string) (T, error)
	built sync.Map
	size  atomic.Int64
}

func (c *cache[T]) get(source string) (made T, err error) {
	if found, ok := c.built.Load(source); ok {
		return found.(T), nil
	}
	if len(source) > maxSource {
		return made, fmt.Errorf("it is longer than %d bytes", maxSource)
	}
	if made, err = c.build(source); err != nil {
		return made, err
	}
	if c.size.Add(1)%maxCached == 0 {
		c.built.Clear()
	}
	c.built.Store(source, made)
	return made, nil
}

type program struct {
	code  *vm.Program
	names []string
}

func compile(source string) (program, error) {
	names := freeNames{bound: map[ast.Node]bool{}, declared: map[string]bool{}}
	options := []expr.Option{
		expr.MaxNodes(maxNodes),
		// The same command must give the same plan at any hour.
		expr.DisableBuiltin("now"),
		expr.Function(lookupName, lookup),
		expr.Function(meterName, meter),
		expr.Patch(visitor(names.noteBound)),
		expr.Patch(visitor(names.routeToScope)),
		expr.Patch(visitor(meterOperands)),
	}
	for name, function := range functions() {
		options = append(options, expr.Function(name, function.call, function.signature))
	}
	code, err := expr.Compile(source, options...)
	return program{code, names.free}, err
}

type visitor func(*ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }

// freeNames sends every name that an expression doesn't define itself through lookup.
// Left alone, expr would read a misspelt name as nil, and a name such as count as its built-in.
type freeNames struct {
	bound    map[ast.Node]bool
	declared map[string]bool
	free     []string
}

func (f *freeNames) noteBound(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.VariableDeclaratorNode:
		f.declared[n.Name] = true
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
			_, f.bound[callee] = functions()[callee.Value]
		}
	}
}

func (f *freeNames) routeToScope(node *ast.Node) {
	name, ok := (*node).(*ast.IdentifierNode)
	if !ok || f.bound[name] || f.declared[name.Value] {
		return
	}
	if !slices.Contains(f.free, name.Value) {
		f.free = append(f.free, name.Value)
	}
	ast.Patch(node, internalCall(lookupName, &ast.StringNode{Value: name.Value}))
}

// internalCall passes a function the evaluation, then the argument.
func internalCall(function string, argument ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: function}, Arguments: []ast.Node{&ast.IdentifierNode{Value: "$env"}, argument}}
}

func lookup(args ...any) (any, error) {
	scope, name := args[0].(*evaluation).scope, args[1].(string)
	value, ok := scope[name]
	if !ok {
		return nil, fmt.Errorf("unknown name %q%s", name, Suggest(name, slices.Sorted(maps.Keys(scope))))
	}
	if lazy, ok := value.(Lazy); ok {
		return lazy()
	}
	return value, nil
}
