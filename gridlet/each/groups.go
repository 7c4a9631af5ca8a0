package each

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// longestGroup bounds the bytes of the values that -X or -m puts on one command line.
const longestGroup = 100 << 10

func parseColsep(text string) (*regexp.Regexp, error) {
	if text == "" {
		return nil, nil
	}
	pattern, err := regexp.Compile(text)
	if err != nil {
		return nil, fmt.Errorf("--colsep takes a regular expression: %w", err)
	}
	return pattern, nil
}

// splitColumns trims each column, as GNU parallel does.
func splitColumns(value string, colsep *regexp.Regexp) []string {
	if colsep == nil {
		return []string{value}
	}
	columns := colsep.Split(value, -1)
	for i, column := range columns {
		columns[i] = strings.TrimSpace(column)
	}
	return columns
}

// takeHeader makes each source's first value the names of its columns.
func (p *parser) takeHeader() error {
	colsep, err := parseColsep(p.Colsep)
	if err != nil {
		return err
	}
	if p.options.Header != ":" {
		return errors.New("--header takes :, which makes the first value of each list its name")
	}
	for i, source := range p.Sources {
		names, rest, found := strings.Cut(string(source.Values), "\x00")
		if !found {
			return errors.New("--header needs a first value in each list, to be its name")
		}
		if colsep == nil && strings.Contains(names, "\t") {
			p.Colsep, colsep = "\t", regexp.MustCompile("\t")
		}
		p.Sources[i].Values, p.Columns = List(rest), append(p.Columns, listOf(splitColumns(names, colsep)...)...)
		if numbers := parseRange(p.Sources[i].Values.Words()); numbers != nil {
			p.Sources[i].Values, p.Sources[i].Range = nil, numbers
		}
	}
	return nil
}

// slotRenamer turns the slots of --header and -I into the usual ones.
func (p *parser) slotRenamer() *strings.Replacer {
	var pairs []string
	for i, name := range p.Columns.Words() {
		for _, edit := range []string{"", ".", "/", "//", "/."} {
			if _, err := strconv.Atoi(name); name != "" && err != nil {
				pairs = append(pairs, "{"+name+edit+"}", fmt.Sprintf("{%d%s}", i+1, edit))
			}
		}
	}
	if p.options.Replace != "" {
		pairs = append(pairs, p.options.Replace, "{}", "{}", plainBraces)
	}
	return strings.NewReplacer(pairs...)
}

func (p *parser) readGroups() error {
	o := &p.options
	if p.Pipe != nil {
		return nil
	}
	p.Repeat = o.XargsRepeat || o.MaxReplace != ""
	if text := cmp.Or(o.MaxReplace, o.MaxArgs); text != "" {
		n, err := strconv.Atoi(text)
		if err != nil || n < 0 || n > mostTasks {
			return fmt.Errorf("-N and -n take a number of values, not %q", text)
		}
		p.Group = cmp.Or(n, -1)
		return nil
	}
	if !o.Xargs && !o.XargsRepeat {
		return nil
	}
	tasks, err := newTasks(p.Spec)
	if err != nil {
		return err
	}
	// As in GNU parallel, the values are spread evenly over the jobs, as far as a command line holds them.
	jobs := cmp.Or(p.Jobs, runtime.NumCPU())
	p.Group = max(1, min((tasks.combinations()+jobs-1)/jobs, longestGroup/p.bytesPerValue(tasks)))
	return nil
}

// bytesPerValue bounds what one combination adds to a command line, with its quotes and the words that it repeats.
func (p *parser) bytesPerValue(tasks *tasks) int {
	const overhead = 24
	longest, size := 0, 0
	for _, source := range p.Sources {
		words := append(source.Values.Words(), strings.Repeat("9", 15))
		longest += len(quote(slices.MaxFunc(words, func(a, b string) int { return cmp.Compare(len(quote(a)), len(quote(b))) })))
	}
	for _, w := range tasks.words {
		for _, part := range w {
			if part.slot {
				size += longest + overhead
			} else if w.varies() {
				size += len(part.text)
			}
		}
	}
	return max(size, 1)
}
