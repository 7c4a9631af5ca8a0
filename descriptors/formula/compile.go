package formula

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync/atomic"
	"unique"

	"github.com/expr-lang/expr/ast"
)

type evaluator func(Scope) (Value, error)

// compiler keeps its first error, so that the functions that build closures need return none.
type compiler struct {
	names []string
	steps int
	err   error
}

func (c *compiler) fail(format string, args ...any) evaluator {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
	return nil
}

func (c *compiler) compile(node ast.Node) evaluator {
	c.steps++
	switch n := node.(type) {
	case *ast.IntegerNode:
		return constant(Number(int64(n.Value)))
	case *ast.StringNode:
		return constant(Text(n.Value))
	case *ast.BoolNode:
		return constant(Truth(n.Value))
	case *ast.IdentifierNode, *ast.MemberNode:
		path := c.path(n)
		return func(s Scope) (Value, error) { return s.Value(path) }
	case *ast.PredicateNode:
		return c.compile(n.Node)
	case *ast.UnaryNode:
		return c.unary(n)
	case *ast.BinaryNode:
		return c.binary(n)
	case *ast.ConditionalNode:
		return choose(c.typed(KindTruth, n.Cond), c.compile(n.Exp1), c.compile(n.Exp2))
	case *ast.SliceNode:
		return c.slice(n)
	case *ast.BuiltinNode:
		return c.call(n.Name, n.Arguments)
	case *ast.CallNode:
		return c.call(n.Callee.String(), n.Arguments)
	}
	return c.fail("a grammar has whole numbers, text and conditions, but not %.60s", node)
}

func constant(v Value) evaluator { return func(Scope) (Value, error) { return v, nil } }

func (c *compiler) typed(kind Kind, node ast.Node) evaluator {
	inner := c.compile(node)
	if plain, known := kindOf(node); known && plain == kind {
		return inner
	}
	return func(s Scope) (Value, error) {
		v, err := inner(s)
		if err == nil && v.Kind != kind {
			err = v.Mismatch(kind)
		}
		return v, err
	}
}

// kindOf tells a value's kind from its syntax alone, where that is enough.
func kindOf(node ast.Node) (kind Kind, known bool) {
	switch n := node.(type) {
	case *ast.IntegerNode:
		return KindNumber, true
	case *ast.StringNode, *ast.SliceNode:
		return KindText, true
	case *ast.BinaryNode:
		if strings.Contains("+-*%", n.Operator) {
			return KindNumber, true
		}
		return KindTruth, true
	}
	return 0, false
}

func (c *compiler) path(node ast.Node) Path {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		c.names = append(c.names, n.Value)
		return Path{unique.Make(n.Value)}
	case *ast.MemberNode:
		if member, ok := n.Property.(*ast.StringNode); ok {
			c.names = append(c.names, member.Value)
			return append(c.path(n.Node), unique.Make(member.Value))
		}
	}
	c.fail("expected the name of a field, but found %.60s", node)
	return nil
}

func choose(condition, yes, no evaluator) evaluator {
	return func(s Scope) (Value, error) {
		switch v, err := condition(s); {
		case err != nil:
			return v, err
		case v.Int != 0:
			return yes(s)
		default:
			return no(s)
		}
	}
}

func combine(left, right evaluator, operate func(a, b Value) (Value, error)) evaluator {
	return func(s Scope) (Value, error) {
		a, err := left(s)
		if err != nil {
			return a, err
		}
		b, err := right(s)
		if err != nil {
			return b, err
		}
		return operate(a, b)
	}
}

func not(condition evaluator) evaluator {
	return choose(condition, constant(Truth(false)), constant(Truth(true)))
}

func (c *compiler) unary(n *ast.UnaryNode) evaluator {
	switch n.Operator {
	case "!", "not":
		return not(c.typed(KindTruth, n.Node))
	case "-":
		return combine(constant(Number(0)), c.typed(KindNumber, n.Node), arithmetic("-"))
	}
	return c.typed(KindNumber, n.Node)
}

func (c *compiler) binary(n *ast.BinaryNode) evaluator {
	switch n.Operator {
	case "&&", "and":
		return choose(c.typed(KindTruth, n.Left), c.typed(KindTruth, n.Right), constant(Truth(false)))
	case "||", "or":
		return choose(c.typed(KindTruth, n.Left), constant(Truth(true)), c.typed(KindTruth, n.Right))
	case "==":
		return combine(c.compile(n.Left), c.compile(n.Right), equal)
	case "!=":
		return combine(c.compile(n.Left), c.compile(n.Right), unequal)
	case "in":
		return c.oneOf(n)
	case "matches":
		return c.matches(n)
	case "startsWith":
		return c.textTest(n, strings.HasPrefix)
	case "endsWith":
		return c.textTest(n, strings.HasSuffix)
	case "/":
		return c.fail("a grammar has no fractions; write div(a, b) to divide")
	}
	operate := arithmetic(n.Operator)
	if operate == nil {
		return c.fail("a grammar has no operator %s", n.Operator)
	}
	return combine(c.typed(KindNumber, n.Left), c.typed(KindNumber, n.Right), operate)
}

func equal(a, b Value) (Value, error) {
	if a.Kind != b.Kind {
		return a, b.Mismatch(a.Kind)
	}
	return Truth(a == b), nil
}

func unequal(a, b Value) (Value, error) {
	same, err := equal(a, b)
	return Truth(same.Int == 0), err
}

func (c *compiler) oneOf(n *ast.BinaryNode) evaluator {
	list, ok := n.Right.(*ast.ArrayNode)
	if !ok {
		return c.fail(`"in" takes a list in brackets`)
	}
	wanted := c.compile(n.Left)
	var items []evaluator
	for _, item := range list.Nodes {
		items = append(items, c.compile(item))
	}
	return func(s Scope) (Value, error) {
		want, err := wanted(s)
		if err != nil {
			return want, err
		}
		for _, item := range items {
			v, err := item(s)
			if err == nil {
				v, err = equal(want, v)
			}
			if err != nil || v.Int != 0 {
				return v, err
			}
		}
		return Truth(false), nil
	}
}

func (c *compiler) textTest(n *ast.BinaryNode, test func(a, b string) bool) evaluator {
	return combine(c.typed(KindText, n.Left), c.typed(KindText, n.Right), func(a, b Value) (Value, error) {
		return Truth(test(a.Text, b.Text)), nil
	})
}

func (c *compiler) matches(n *ast.BinaryNode) evaluator {
	source, ok := n.Right.(*ast.StringNode)
	if !ok {
		return c.fail(`"matches" takes a pattern in quotes`)
	}
	pattern, err := regexp.Compile(source.Value)
	if err != nil {
		return c.fail("%w", err)
	}
	subject, stepsPerByte, match := c.typed(KindText, n.Left), PatternCost(pattern), memoized(pattern.MatchString)
	return func(s Scope) (Value, error) {
		v, err := subject(s)
		if err == nil {
			err = s.Spend((len(v.Text) + 1) * stepsPerByte)
		}
		return Truth(err == nil && match(v.Text)), err
	}
}

// memoized keeps the answers for the first few short texts, since records repeat a handful of tags.
func memoized(test func(string) bool) func(string) bool {
	const longest = 8
	type answer struct {
		text  string
		holds bool
	}
	var known [8]atomic.Pointer[answer]
	return func(text string) bool {
		for i := 0; i < len(known) && len(text) <= longest; i++ {
			earlier := known[i].Load()
			if earlier == nil {
				earlier = &answer{strings.Clone(text), test(text)}
				known[i].Store(earlier)
			}
			if earlier.text == text {
				return earlier.holds
			}
		}
		return test(text)
	}
}

// PatternCost is the steps that a pattern may need for each byte, which grow with its repeats.
func PatternCost(pattern *regexp.Regexp) int {
	// Neither call can fail on a pattern that has compiled.
	tree, _ := syntax.Parse(pattern.String(), syntax.Perl)
	program, _ := syntax.Compile(tree.Simplify())
	return 1 + len(program.Inst)/16
}

func (c *compiler) slice(n *ast.SliceNode) evaluator {
	clamp := func(text, at Value) int64 { return min(max(at.Int, 0), int64(len(text.Text))) }
	text := c.typed(KindText, n.Node)
	if n.To != nil {
		text = combine(text, c.typed(KindNumber, n.To), func(a, b Value) (Value, error) { return Text(a.Text[:clamp(a, b)]), nil })
	}
	if n.From != nil {
		text = combine(text, c.typed(KindNumber, n.From), func(a, b Value) (Value, error) { return Text(a.Text[clamp(a, b):]), nil })
	}
	return text
}
