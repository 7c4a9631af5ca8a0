package timed

import (
	"cmp"
	"math"
	"strconv"
	"time"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/formats/timeline"
)

// evaluator works out several expressions, and keeps the first error. An empty one gives zero.
type evaluator struct {
	scope expression.Scope
	err   error
}

func evaluate[T any](e *evaluator, source descriptors.Expr, as func(descriptors.Expr, expression.Scope) (T, error)) (value T) {
	if source != "" && e.err == nil {
		value, e.err = as(source, e.scope)
	}
	return value
}

func (e *evaluator) bool(x descriptors.Expr) bool     { return evaluate(e, x, descriptors.Expr.Bool) }
func (e *evaluator) int(x descriptors.Expr) int       { return evaluate(e, x, descriptors.Expr.Int) }
func (e *evaluator) float(x descriptors.Expr) float64 { return evaluate(e, x, descriptors.Expr.Float) }
func (e *evaluator) string(x descriptors.Expr) string { return evaluate(e, x, descriptors.Expr.String) }
func (e *evaluator) value(x descriptors.Expr) any     { return evaluate(e, x, descriptors.Expr.Value) }

func (e *evaluator) strings(x descriptors.Expr) []string {
	return evaluate(e, x, descriptors.Expr.Strings)
}

func (e *evaluator) expand(t descriptors.Template) string {
	text, err := t.Expand(e.scope)
	e.err = cmp.Or(e.err, err)
	return text
}

func (e *evaluator) ratio(x descriptors.Expr) timeline.Ratio {
	ratio, err := timeline.ParseRatio(e.string(x))
	if e.err = cmp.Or(e.err, err); e.err != nil {
		return timeline.Ratio{Num: 1, Den: 1}
	}
	return ratio
}

func (e *evaluator) integers(x descriptors.Expr) (numbers []int64) {
	for _, word := range e.strings(x) {
		number, err := strconv.ParseInt(word, 10, 64)
		numbers, e.err = append(numbers, number), cmp.Or(e.err, err)
	}
	return numbers
}

// duration reads seconds, to the microsecond.
func (e *evaluator) duration(x descriptors.Expr) time.Duration {
	return time.Duration(math.Round(e.float(x)*1e6)) * time.Microsecond
}

func (e *evaluator) excerpt(x descriptors.Excerpt) timeline.Excerpt {
	limit := func(x descriptors.Expr) *time.Duration {
		if e.value(x) == nil {
			return nil
		}
		return new(e.duration(x))
	}
	return timeline.Excerpt{Start: limit(x.Start), Length: limit(x.Length)}
}
