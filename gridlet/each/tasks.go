package each

import (
	"fmt"
	"regexp"
	"slices"
	"sort"
	"sync"
)

// column is a Source with its values indexed.
type column struct {
	Source
	ends []int
}

func newColumn(source Source) *column {
	c := &column{Source: source}
	for i, b := range source.Values {
		if b == 0 {
			c.ends = append(c.ends, i)
		}
	}
	return c
}

func (c *column) add(value string) {
	c.Values = c.Values.with(value)
	c.ends = append(c.ends, len(c.Values)-1)
}

func (c *column) count() int {
	if c.Range != nil {
		return c.Range.Count
	}
	return len(c.ends)
}

func (c *column) at(i int) string {
	if r := c.Range; r != nil {
		return fmt.Sprintf("%0*d", r.Width, r.First+i*r.Step)
	}
	start := 0
	if i > 0 {
		start = c.ends[i-1] + 1
	}
	return string(c.Values[start:c.ends[i]])
}

// tasks numbers the combinations of values without ever listing them.
type tasks struct {
	spec *Spec
	// words are the command's. For a shell, they are the pieces of its text.
	words         []word
	copies, group int
	colsep        *regexp.Regexp
	// skipped are the numbers of the tasks that don't run, in order.
	skipped []int
	// tag, results and checkpoint are the Spec's, or nil.
	tag, results, checkpoint word
	own, folders             []string

	mutex sync.RWMutex
	// Each axis holds columns that are linked.
	axes [][]*column
}

func newTasks(spec *Spec) (t *tasks, err error) {
	t = &tasks{spec: spec, copies: max(spec.Copies, 1), group: max(spec.Group, 1), own: spec.Own.Words(), folders: spec.Folders.Words()}
	sources := spec.Sources
	switch {
	case spec.Stream:
		sources = []Source{{}}
	case len(sources) == 0:
		sources, t.copies = []Source{{Range: &Range{First: 1, Step: 1, Count: t.copies}}}, 1
	}
	for i, source := range sources {
		if !source.Linked || i == 0 {
			t.axes = append(t.axes, nil)
		}
		last := len(t.axes) - 1
		t.axes[last] = append(t.axes[last], newColumn(source))
	}
	size := float64(t.copies)
	for _, axis := range t.axes {
		size *= float64(t.axisLength(axis))
	}
	if size > mostTasks {
		return nil, fmt.Errorf("that makes %.3g tasks, and a job takes up to a billion; split the sweep", size)
	}
	for number, last := 1, min(t.count(), 8*len(spec.Skip)-1); number <= last; number++ {
		if spec.Skip[number/8]&(1<<(number%8)) != 0 {
			t.skipped = append(t.skipped, number)
		}
	}
	if t.colsep, err = parseColsep(spec.Colsep); err != nil {
		return nil, err
	}
	return t, t.parseTemplates(len(sources))
}

func (t *tasks) parseTemplates(values int) (err error) {
	spec := t.spec
	if values *= t.group; t.colsep != nil {
		values = anyCount
	}
	optional := func(text []byte) word {
		if len(text) == 0 {
			return nil
		}
		return parseWord(string(text), values)
	}
	t.tag, t.results, t.checkpoint = optional(spec.Tag), optional(spec.Results), optional(spec.Checkpoint)
	command := spec.Command.Words()
	switch {
	case len(command) == 0:
		return errNoCommand
	case spec.Once:
		t.words = literal(command)
		return nil
	case spec.Shell != "":
		command = splitText(command[0])
	case spec.Assigns:
		command = append([]string{"env"}, command...)
	}
	if t.words, err = parseWords(command, values); err != nil {
		return err
	}
	hasValues := (spec.Stream || len(spec.Sources) > 0) && spec.Pipe == nil && spec.Group >= 0
	if hasValues && !slices.ContainsFunc(t.words, word.varies) {
		if spec.Shell != "" {
			t.words = append(t.words, word{{text: " "}})
		}
		t.words = append(t.words, word{{slot: true}})
	}
	return nil
}

// program is the command's first word.
func (t *tasks) program() string {
	if t.spec.Shell != "" {
		return t.spec.Shell
	}
	return t.words[0][0].text
}

func (t *tasks) usesSlotNumber() bool {
	return slices.ContainsFunc(slices.Concat(t.words...), func(p part) bool { return p.edit == "%" })
}

func (t *tasks) axisLength(axis []*column) int {
	shortest, longest := axis[0].count(), 0
	for _, c := range axis {
		shortest, longest = min(shortest, c.count()), max(longest, c.count())
	}
	if t.spec.Wrap && shortest > 0 {
		return longest
	}
	return shortest
}

func (t *tasks) combinations() int {
	t.mutex.RLock()
	defer t.mutex.RUnlock()
	n := 1
	for _, axis := range t.axes {
		n *= t.axisLength(axis)
	}
	return n
}

// count is how many tasks run.
func (t *tasks) count() int { return (t.combinations()+t.group-1)/t.group*t.copies - len(t.skipped) }

func (t *tasks) add(values []string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, value := range values {
		t.axes[0][0].add(value)
	}
}

// row returns what fills the slots of the task with this index among those that run.
func (t *tasks) row(index int) row {
	r := row{number: index + 1 + sort.Search(len(t.skipped), func(i int) bool { return t.skipped[i]-i > index+1 }), slot: 1}
	if t.spec.Jobs > 0 {
		r.slot += index % t.spec.Jobs
	}
	first := (r.number - 1) / t.copies * t.group
	for i, end := first, min(first+t.group, t.combinations()); i < end && t.spec.Group >= 0; i++ {
		r.values = append(r.values, t.combination(i)...)
	}
	if t.spec.Pipe != nil {
		r.values, r.block = nil, r.values[0]
	}
	return r
}

// combination returns one value, or its columns, from each source.
func (t *tasks) combination(index int) (values []string) {
	t.mutex.RLock()
	defer t.mutex.RUnlock()
	rows := make([]int, len(t.axes))
	for i := len(t.axes) - 1; i >= 0; i-- {
		length := t.axisLength(t.axes[i])
		rows[i], index = index%length, index/length
	}
	for i, axis := range t.axes {
		for _, c := range axis {
			values = append(values, splitColumns(c.at(rows[i]%c.count()), t.colsep)...)
		}
	}
	return values
}

// wordsFor repeats, under -X and -N, each word that takes all values, once for each of them.
func (t *tasks) wordsFor(r row) (words []word) {
	if !t.spec.Repeat {
		return t.words
	}
	for _, w := range t.words {
		if !slices.ContainsFunc(w, part.takesAll) {
			words = append(words, w)
			continue
		}
		for i := range r.values {
			if i > 0 && t.spec.Shell != "" {
				words = append(words, word{{text: " "}})
			}
			single := slices.Clone(w)
			for j := range single {
				if single[j].takesAll() {
					single[j].source = i + 1
				}
			}
			words = append(words, single)
		}
	}
	return words
}
