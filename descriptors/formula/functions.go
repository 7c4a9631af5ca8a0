package formula

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/expr-lang/expr/ast"
)

var (
	errOverflow = errors.New("the number is too large")
	errByZero   = errors.New("division by zero")
)

// arithmetic returns the operator or function of two numbers with this name, or nil.
func arithmetic(name string) func(a, b Value) (Value, error) {
	switch name {
	case "+":
		return add
	case "-":
		return func(a, b Value) (Value, error) { return exact(a.Int-b.Int, (a.Int-b.Int < a.Int) == (b.Int > 0)) }
	case "*":
		return func(a, b Value) (Value, error) {
			return exact(a.Int*b.Int, math.Abs(float64(a.Int)*float64(b.Int)) < math.MaxInt64)
		}
	case "%":
		return dividing(func(a, b int64) int64 { return a % b })
	case "div":
		return dividing(func(a, b int64) int64 { return a / b })
	case "min":
		return func(a, b Value) (Value, error) { return Number(min(a.Int, b.Int)), nil }
	case "max":
		return func(a, b Value) (Value, error) { return Number(max(a.Int, b.Int)), nil }
	case "bitand":
		return func(a, b Value) (Value, error) { return Number(a.Int & b.Int), nil }
	case "bitor":
		return func(a, b Value) (Value, error) { return Number(a.Int | b.Int), nil }
	case "<":
		return func(a, b Value) (Value, error) { return Truth(a.Int < b.Int), nil }
	case "<=":
		return func(a, b Value) (Value, error) { return Truth(a.Int <= b.Int), nil }
	case ">":
		return func(a, b Value) (Value, error) { return Truth(a.Int > b.Int), nil }
	case ">=":
		return func(a, b Value) (Value, error) { return Truth(a.Int >= b.Int), nil }
	}
	return nil
}

func add(a, b Value) (Value, error) { return exact(a.Int+b.Int, (a.Int+b.Int > a.Int) == (b.Int > 0)) }

func exact(n int64, fits bool) (Value, error) {
	if !fits {
		return Value{}, errOverflow
	}
	return Number(n), nil
}

func dividing(operate func(a, b int64) int64) func(a, b Value) (Value, error) {
	return func(a, b Value) (Value, error) {
		if b.Int == 0 {
			return a, errByZero
		}
		return Number(operate(a.Int, b.Int)), nil
	}
}

func (c *compiler) call(name string, args []ast.Node) evaluator {
	switch measure := Measure(name); {
	case (name == "count" || name == "sum") && len(args) == 2 && args[0].String() == "records":
		if name == "sum" {
			return c.total(KindNumber, args[1])
		}
		return c.total(KindTruth, args[1])
	case (measure == Size || measure == CRC32) && len(args) > 0, (measure == Offset || measure == Count) && len(args) == 1:
		return c.measure(measure, args)
	case name == "int" && len(args) == 1:
		return parseInt(c.typed(KindText, args[0]))
	case name == "peek" && len(args) == 1:
		return peek(c.typed(KindNumber, args[0]))
	case arithmetic(name) != nil && len(args) == 2:
		return combine(c.typed(KindNumber, args[0]), c.typed(KindNumber, args[1]), arithmetic(name))
	}
	return c.fail("a grammar has no function %.60s of %d values; it has size(fields…), crc32(fields…), offset(field), count(field), "+
		"count(records, condition), sum(records, number), peek(n), int(text), and div, min, max, bitand and bitor of two numbers", name, len(args))
}

func (c *compiler) measure(measure Measure, args []ast.Node) evaluator {
	var paths []Path
	for _, arg := range args {
		paths = append(paths, c.path(arg))
	}
	return func(s Scope) (Value, error) {
		n, err := s.Measure(measure, paths)
		return Number(n), err
	}
}

// total adds up a term over the records. A condition that holds counts as 1.
func (c *compiler) total(kind Kind, node ast.Node) evaluator {
	before := c.steps
	term := c.typed(kind, node)
	steps := c.steps - before
	return func(s Scope) (sum Value, err error) {
		err = s.EachRecord(func() error {
			v, err := term(s)
			if err == nil {
				sum, err = add(sum, v)
			}
			if err != nil {
				return err
			}
			return s.Spend(steps)
		})
		return sum, err
	}
}

func parseInt(text evaluator) evaluator {
	return func(s Scope) (Value, error) {
		v, err := text(s)
		if err != nil {
			return v, err
		}
		n, err := strconv.ParseInt(v.Text, 10, 64)
		if err != nil {
			return v, fmt.Errorf("%s is not a number", v)
		}
		return Number(n), nil
	}
}

func peek(length evaluator) evaluator {
	return func(s Scope) (Value, error) {
		n, err := length(s)
		if err != nil {
			return n, err
		}
		text, err := s.Peek(n.Int)
		return Text(text), err
	}
}
