package formula

import (
	"fmt"
	"strconv"
)

// Kind tells numbers, text and truth values apart.
type Kind uint8

// The kinds of value.
const (
	KindNumber Kind = iota
	KindText
	KindTruth
)

func (k Kind) String() string { return [...]string{"a whole number", "text", "true or false"}[k] }

// Value is what a formula or a field holds. True has an Int of 1.
type Value struct {
	Kind Kind
	Int  int64
	Text string
}

// Number makes a whole number.
func Number(n int64) Value { return Value{Int: n} }

// Text makes text, which may hold any bytes.
func Text(s string) Value { return Value{Kind: KindText, Text: s} }

// Truth makes true or false.
func Truth(b bool) Value {
	if b {
		return Value{Kind: KindTruth, Int: 1}
	}
	return Value{Kind: KindTruth}
}

// String is safe to print: text from a file is quoted and cut short.
func (v Value) String() string {
	switch v.Kind {
	case KindText:
		return fmt.Sprintf("%.60q", v.Text)
	case KindTruth:
		return strconv.FormatBool(v.Int != 0)
	default:
		return strconv.FormatInt(v.Int, 10)
	}
}

// Mismatch is the error for finding v where another kind was needed.
func (v Value) Mismatch(want Kind) error { return fmt.Errorf("expected %s, but got %s", want, v) }
