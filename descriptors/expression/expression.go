// Package expression is the one expression language of descriptors, owner rules and
// job requirements: expr-lang, bounded in cost, and strict about names.
package expression

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"strconv"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"
)

// memoryBudget bounds the list elements, loop steps and text that one evaluation may make.
const memoryBudget = 4 << 20

// Expr is the source of an expression. It is compiled on first use, and the program is cached.
type Expr string

// Scope gives names their values. A Go func in it can be called, and may return an error
// as its second result. A name that is missing from it is an error, never nil.
type Scope map[string]any

// Lazy is a value in a Scope that is worked out each time an expression reads it.
type Lazy func() (any, error)

// With returns a copy of s that also holds more.
func (s Scope) With(more Scope) Scope {
	all := make(Scope, len(s)+len(more))
	maps.Copy(all, s)
	maps.Copy(all, more)
	return all
}

// Validate reports a syntax error.
func (e Expr) Validate() error {
	_, err := programs.get(string(e))
	return e.explain(err)
}

// Names lists what e needs from its Scope, functions included. The caller must not change it.
func (e Expr) Names() []string {
	p, _ := programs.get(string(e))
	return p.names
}

// Value evaluates e, whatever its type.
func (e Expr) Value(scope Scope) (any, error) {
	p, err := programs.get(string(e))
	if err != nil {
		return nil, e.explain(err)
	}
	machine := vm.VM{MemoryBudget: memoryBudget}
	value, err := machine.Run(p.code, &evaluation{scope: scope})
	return value, e.explain(err)
}

// Bool evaluates a condition.
func (e Expr) Bool(scope Scope) (bool, error) { return evaluate(e, scope, toBool) }

// Holds is Bool for an optional condition: an empty one holds.
func (e Expr) Holds(scope Scope) (bool, error) {
	if e == "" {
		return true, nil
	}
	return e.Bool(scope)
}

// Int evaluates a whole number. A fraction is an error.
func (e Expr) Int(scope Scope) (int, error) { return evaluate(e, scope, toInt) }

// Float evaluates a number.
func (e Expr) Float(scope Scope) (float64, error) { return evaluate(e, scope, toFloat) }

// String evaluates text, a number or a truth value, as a Template would print it.
func (e Expr) String(scope Scope) (string, error) { return evaluate(e, scope, toText) }

// Strings evaluates a list, flattening lists within it. A single value is a list of one.
func (e Expr) Strings(scope Scope) ([]string, error) { return evaluate(e, scope, toWords) }

func evaluate[T any](e Expr, scope Scope, convert func(any) (T, error)) (result T, err error) {
	value, err := e.Value(scope)
	if err != nil {
		return result, err
	}
	result, err = convert(value)
	return result, e.explain(err)
}

// explain names the expression, and keeps the cause to one line.
func (e Expr) explain(err error) error {
	if err == nil {
		return nil
	}
	if located, ok := errors.AsType[*file.Error](err); ok {
		if err = located.Prev; err == nil {
			err = errors.New(located.Message)
		}
	}
	return fmt.Errorf("in `%.200s`: %w", string(e), err)
}

func mismatch(value any, want string) error {
	switch reflect.ValueOf(value).Kind() {
	case reflect.Invalid:
		return fmt.Errorf("expected %s, but there is no value", want)
	case reflect.Slice:
		return fmt.Errorf("expected %s, but got a list", want)
	case reflect.Map, reflect.Struct, reflect.Pointer, reflect.Func:
		return fmt.Errorf("expected %s, but got a record or a function", want)
	case reflect.String:
		return fmt.Errorf("expected %s, but got the text %.80q", want, value)
	default:
		return fmt.Errorf("expected %s, but got %v", want, value)
	}
}

func toBool(value any) (bool, error) {
	if b, ok := value.(bool); ok {
		return b, nil
	}
	return false, mismatch(value, "true or false")
}

func toInt(value any) (int, error) {
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return int(v.Int()), nil
	case v.CanUint() && v.Uint() <= math.MaxInt:
		return int(v.Uint()), nil
	case v.CanFloat() && v.Float() == math.Trunc(v.Float()) && math.Abs(v.Float()) <= 1<<53:
		return int(v.Float()), nil
	}
	return 0, mismatch(value, "a whole number")
}

func toFloat(value any) (float64, error) {
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return float64(v.Int()), nil
	case v.CanUint():
		return float64(v.Uint()), nil
	case v.CanFloat() && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0):
		return v.Float(), nil
	}
	return 0, mismatch(value, "a number")
}

func toText(value any) (string, error) {
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.String:
		return v.String(), nil
	case v.Kind() == reflect.Bool, v.CanInt(), v.CanUint():
		return fmt.Sprint(value), nil
	case v.CanFloat():
		// Apps don't read exponents, so 1e6 is written out.
		f, err := toFloat(value)
		return strconv.FormatFloat(f, 'f', -1, 64), err
	}
	return "", mismatch(value, "text or a number")
}

func toWords(value any) ([]string, error) {
	if err := new(evaluation).charge(reflect.ValueOf(value), 0); err != nil {
		return nil, err
	}
	return appendWords(nil, value)
}

func appendWords(words []string, value any) ([]string, error) {
	list := reflect.ValueOf(value)
	if list.Kind() != reflect.Slice {
		word, err := toText(value)
		return append(words, word), err
	}
	for i := range list.Len() {
		var err error
		if words, err = appendWords(words, list.Index(i).Interface()); err != nil {
			return nil, err
		}
	}
	return words, nil
}
