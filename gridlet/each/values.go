package each

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// mostTasks is far above any real sweep, and keeps a product from overflowing.
	mostTasks = 1_000_000_000
	// longestValue is the longest argument that Linux takes.
	longestValue = 128<<10 - 1
)

// Source is the values after one separator: a list, or a range of numbers.
type Source struct {
	Values List
	Range  *Range
	// Linked means that it steps together with the source before it, instead of multiplying it.
	Linked bool
}

// Range is Count numbers, padded with zeros to Width.
type Range struct {
	First, Step, Count, Width int
}

func isSeparator(word string) bool {
	return word == ":::" || word == "::::" || word == ":::+" || word == "::::+"
}

func parseSources(args []string, where folder, options Options) ([]Source, error) {
	var sources []Source
	fromLines := map[int]bool{}
	for len(args) > 0 {
		separator, end := args[0], 1
		for end < len(args) && !isSeparator(args[end]) {
			end++
		}
		words := args[1:end]
		args = args[end:]
		linked := (options.Link || strings.HasSuffix(separator, "+")) && len(sources) > 0
		if !strings.HasPrefix(separator, "::::") {
			source := Source{Linked: linked}
			if source.Range = parseRange(words); source.Range == nil {
				source.Values = listOf(words...)
			}
			sources = append(sources, source)
			continue
		}
		if len(words) == 0 {
			return nil, errors.New(":::: needs the name of a file of values, or - for standard input")
		}
		for i, name := range words {
			paired := linked || options.Link || len(args) > 0 && strings.HasSuffix(args[0], "+") && i == len(words)-1
			values, err := readSource(name, where, options, paired)
			if err != nil {
				return nil, err
			}
			sources = append(sources, Source{Values: values, Linked: linked || options.Link})
			fromLines[len(sources)-1] = !options.Null
		}
	}
	for from, to := 0, 1; from < len(sources); from, to = to, to+1 {
		allLines := fromLines[from]
		for ; to < len(sources) && sources[to].Linked; to++ {
			allLines = allLines && fromLines[to]
		}
		if allLines && to-from > 1 {
			dropBlankRows(sources[from:to])
		}
	}
	return sources, nil
}

// dropBlankRows removes the lines that are blank in all of the paired files. Any other blank line is a value.
func dropBlankRows(paired []Source) {
	columns, filled := make([][]string, len(paired)), map[int]bool{}
	for i, source := range paired {
		columns[i] = source.Values.Words()
		for row, value := range columns[i] {
			filled[row] = filled[row] || !isBlank(value)
		}
	}
	for i, column := range columns {
		paired[i].Values = nil
		for row, value := range column {
			if filled[row] {
				paired[i].Values = paired[i].Values.with(value)
			}
		}
	}
}

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

var rangePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\{(-?\d{1,15})\.\.(-?\d{1,15})(?:\.\.-?(\d{1,15}))?\}$`)
})

// parseRange reads a lone {FIRST..LAST} or {FIRST..LAST..STEP} as a shell would.
func parseRange(words []string) *Range {
	if len(words) != 1 {
		return nil
	}
	parts := rangePattern().FindStringSubmatch(words[0])
	if parts == nil {
		return nil
	}
	first, _ := strconv.Atoi(parts[1])
	last, _ := strconv.Atoi(parts[2])
	step, _ := strconv.Atoi(parts[3])
	numbers := &Range{First: first, Step: max(step, 1)}
	if last < first {
		numbers.Step = -numbers.Step
	}
	numbers.Count = (last-first)/numbers.Step + 1
	for _, bound := range parts[1:3] {
		if digits := strings.TrimPrefix(bound, "-"); len(digits) > 1 && digits[0] == '0' {
			numbers.Width = max(len(parts[1]), len(parts[2]))
		}
	}
	return numbers
}

func readSource(name string, where folder, options Options, keepBlank bool) (List, error) {
	from := options.Stdin
	if name != "-" {
		file, err := os.Open(where.path(name))
		if err != nil {
			return nil, fmt.Errorf("can't read values: %w; use ::: for values and :::: for a file of them", err)
		}
		defer file.Close()
		from = file
	}
	var values List
	for value, err := range scanValues(from, options.Null, keepBlank) {
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		values = values.with(value)
	}
	return values, nil
}

// Values yields each line of r that isn't blank, as soon as it is whole.
// With null, it yields whatever lies between NULs, untouched.
func Values(r io.Reader, null bool) iter.Seq2[string, error] { return scanValues(r, null, false) }

func scanValues(r io.Reader, null, keepBlank bool) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		split := scanNulls
		if !null {
			r, split = transform.NewReader(r, unicode.BOMOverride(transform.Nop)), bufio.ScanLines
		}
		lines := bufio.NewScanner(r)
		lines.Buffer(nil, longestValue+1)
		lines.Split(split)
		number := 1
		for ; lines.Scan(); number++ {
			value := lines.Text()
			if strings.ContainsRune(value, 0) {
				yield("", fmt.Errorf("line %d holds a NUL byte; add -0 if NULs separate the values", number))
				return
			}
			if (null || keepBlank || !isBlank(value)) && !yield(value, nil) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield("", fmt.Errorf("value %d is over 128 KiB, more than a program can be given; pass it in a file", number))
		} else if err != nil {
			yield("", err)
		}
	}
}

func scanNulls(data []byte, atEOF bool) (advance int, token []byte, err error) {
	if end := bytes.IndexByte(data, 0); end >= 0 {
		return end + 1, data[:end], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}
