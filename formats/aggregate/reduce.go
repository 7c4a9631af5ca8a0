package aggregate

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/big"
	"strings"

	"zing/descriptors"
)

const (
	maxReduced = 4 << 20
	// numberPattern bounds the digits and the exponent, since numbers are added exactly.
	numberPattern descriptors.Regex = `[-+]?(?:\d{1,200}(?:\.\d{1,200})?|\.\d{1,200})(?:[eE][-+]?\d{1,3})?`
	// wordPattern is a word, a line break or a sign between words, with the blanks before it.
	wordPattern descriptors.Regex = `([^\S\n]*)([^\s,;:=()]+|\S|\n|$)`
)

// reduce takes bodies that differ only in their numbers and spacing, and combines those number by number.
type reduce struct {
	operations []string
	words      []word
}

type word struct {
	blanks, text string
	// value is nil unless the word is a number.
	value     *big.Rat
	decimals  int
	operation string
}

func (r *reduce) read(body section) ([]word, error) {
	if body.length > maxReduced {
		return nil, fmt.Errorf("a piece to reduce may have at most %d bytes", maxReduced)
	}
	var content strings.Builder
	if err := (concatenate{}).take(context.Background(), body, &content); err != nil {
		return nil, err
	}
	var words []word
	column, isNumber := 0, numberPattern.Whole().Compiled()
	for _, match := range wordPattern.Compiled().FindAllStringSubmatch(content.String(), -1) {
		w := word{blanks: match[1], text: match[2], operation: "sum"}
		if w.text == "\n" {
			column = 0
		} else if isNumber.MatchString(w.text) {
			_, fraction, _ := strings.Cut(w.text, ".")
			w.value, w.decimals = exact(w.text), len(fraction)-len(strings.TrimLeft(fraction, "0123456789"))
			if len(r.operations) > 0 {
				w.operation = r.operations[min(column, len(r.operations)-1)]
			}
			column++
		}
		words = append(words, w)
	}
	return words, nil
}

func (r *reduce) take(_ context.Context, body section, _ io.Writer) error {
	words, err := r.read(body)
	if err != nil || r.words == nil {
		r.words = words
		return err
	}
	if len(words) != len(r.words) {
		return errors.New("the piece has more or fewer words than the first")
	}
	for i, w := range words {
		if err := r.words[i].combine(w); err != nil {
			return err
		}
	}
	return nil
}

func (w *word) combine(other word) error {
	switch {
	case w.value == nil || other.value == nil:
		if w.text != other.text {
			return fmt.Errorf("the piece has %.40q where the first has %.40q", other.text, w.text)
		}
	case w.operation == "sum":
		needed, _ := w.value.Add(w.value, other.value).FloatPrec()
		w.decimals = max(w.decimals, other.decimals)
		w.replace(w.value.FloatString(max(w.decimals, needed)))
	case other.value.Cmp(w.value) == map[string]int{"min": -1, "max": 1}[w.operation]:
		w.value = other.value
		w.replace(other.text)
	}
	return nil
}

// replace keeps a padded column's right edge while there are spaces to spare.
func (w *word) replace(text string) {
	if strings.HasPrefix(w.blanks, "  ") && strings.Trim(w.blanks, " ") == "" {
		w.blanks = strings.Repeat(" ", max(1, len(w.blanks)+len(w.text)-len(text)))
	}
	w.text = text
}

func (r *reduce) finish(_ context.Context, out io.Writer) error {
	return buffered(out, func(w *bufio.Writer) error {
		for _, word := range r.words {
			if _, err := w.WriteString(word.blanks + word.text); err != nil {
				return err
			}
		}
		return nil
	})
}

func (*reduce) close() {}
