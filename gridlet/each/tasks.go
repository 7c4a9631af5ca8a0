package each

import (
	"fmt"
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
	words  []word
	copies int
	// once, own and folders are as in Spec.
	once         bool
	own, folders []string

	mutex sync.RWMutex
	// Each axis holds columns that are linked.
	axes [][]*column
}

func newTasks(spec *Spec) (*tasks, error) {
	t := &tasks{copies: max(spec.Copies, 1), once: spec.Once, own: spec.Own.Words(), folders: spec.Folders.Words()}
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
		size *= float64(axisLength(axis))
	}
	if size > mostTasks {
		return nil, fmt.Errorf("that makes %.3g tasks, and a job takes up to a billion; split the sweep", size)
	}
	if spec.Once && len(spec.Command) > 0 {
		t.words = literal(spec.Command.Words())
		return t, nil
	}
	var err error
	t.words, err = parseWords(spec.Command.Words(), len(sources), spec.Stream || len(spec.Sources) > 0)
	return t, err
}

func axisLength(axis []*column) int {
	length := axis[0].count()
	for _, c := range axis {
		length = min(length, c.count())
	}
	return length
}

func (t *tasks) count() int {
	t.mutex.RLock()
	defer t.mutex.RUnlock()
	n := t.copies
	for _, axis := range t.axes {
		n *= axisLength(axis)
	}
	return n
}

func (t *tasks) add(values []string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, value := range values {
		t.axes[0][0].add(value)
	}
}

// values returns one value from each source, for the task with this index.
func (t *tasks) values(index int) []string {
	t.mutex.RLock()
	defer t.mutex.RUnlock()
	rows := make([]int, len(t.axes))
	index /= t.copies
	for i := len(t.axes) - 1; i >= 0; i-- {
		length := axisLength(t.axes[i])
		rows[i], index = index%length, index/length
	}
	var values []string
	for i, axis := range t.axes {
		for _, c := range axis {
			values = append(values, c.at(rows[i]))
		}
	}
	return values
}
