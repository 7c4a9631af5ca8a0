// Package flow is a graph of steps: how it is read and checked, which steps may
// start, and whether a step's earlier run still stands.
package flow

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/gridlet/placement"
)

// Version is the format of a flow's file.
const Version = 1

const (
	mostSteps = 10_000
	// mostNesting bounds flows within flows.
	mostNesting = 16
	// readLimit is past the size at which the reader refuses a file.
	readLimit = 2 << 20
)

type document struct {
	Version int                        `yaml:"version"`
	Steps   descriptors.Named[written] `yaml:"steps,required"`
}

func (d *document) Validate() error {
	switch {
	case d.Version > Version:
		return fmt.Errorf("it has version %d and this Zing reads up to %d; install a newer Zing", d.Version, Version)
	case len(d.Steps) == 0:
		return errors.New("it has no steps; give each a name and a command, as in steps: {greet: {run: [echo, hello]}}")
	}
	return nil
}

// written is a step as its file has it.
type written struct {
	descriptors.Place
	Run        []string `yaml:"run"`
	Each       []string `yaml:"each"`
	Flow       string   `yaml:"flow"`
	Needs      []need   `yaml:"needs"`
	With       []string `yaml:"with"`
	Outputs    []string `yaml:"outputs"`
	Require    []string `yaml:"require"`
	Prefer     []string `yaml:"prefer"`
	Cores      int      `yaml:"cores"`
	Together   bool     `yaml:"together"`
	Fallback   []string `yaml:"fallback"`
	Time       length   `yaml:"time"`
	Checkpoint string   `yaml:"checkpoint"`
}

type need struct {
	descriptors.Place
	name string
}

func (n *need) UnmarshalText(text []byte) error {
	n.name = string(text)
	return nil
}

type length float64

func (l *length) UnmarshalText(text []byte) error {
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(string(text), " ", "")))
	if err != nil || d <= 0 {
		return fmt.Errorf("%q is not a length of time such as 90s, 5m or 2h", text)
	}
	*l = length(d.Seconds())
	return nil
}

func (w *written) placing() placement.Needs {
	return placement.Needs{Require: w.Require, Prefer: w.Prefer, Cores: w.Cores, Together: w.Together}
}

func (w *written) Validate() error {
	switch {
	case (len(w.Run) == 0) == (w.Flow == ""):
		return errors.New(`a step has either "run", with a command's words, or "flow", with another flow's file`)
	case w.Flow != "" && (len(w.Each)+len(w.Outputs)+len(w.Fallback)+len(w.Checkpoint)+w.Cores > 0 || w.Together || w.Time > 0):
		return errors.New(`beside "flow", a step takes only needs, with, require and prefer`)
	case w.Flow != "":
	case len(w.Run) == 1 && strings.ContainsAny(w.Run[0], " \n|;<>") && !strings.HasPrefix(w.Run[0], "./"):
		return errors.New(`no shell reads "run"; list its words, as in [sort, -o, b.txt, a.txt] or [sh, -c, "sort a.txt > b.txt"]`)
	case w.Run[0] == "zing":
		return errors.New(`leave out "zing": a step is split as it is, and "each" gives a sweep its values`)
	}
	return w.placing().Check()
}

// Load reads a flow, and the flows that it names, into one graph whose steps all run in dir.
func Load(dir, file string) (*Graph, error) {
	l := loader{dir: string(FolderAt(dir))}
	if err := l.load(file, Step{}); err != nil {
		return nil, err
	}
	return &l.graph, nil
}

type loader struct {
	dir   string
	graph Graph
	// open are the files being read, outermost first.
	open []os.FileInfo
}

// load adds a file's steps, each after those that it needs. They inherit from the step that named the file.
func (l *loader) load(file string, outer Step) error {
	doc, err := l.read(file)
	if err != nil && outer.File != "" {
		return outer.errorf("%w", err)
	} else if err != nil {
		return err
	}
	defer func() { l.open = l.open[:len(l.open)-1] }()
	order, err := sorted(file, doc.Steps)
	if err != nil {
		return err
	}
	became := map[string][]int{}
	for _, entry := range order {
		w, first := entry.Value, len(l.graph.Steps)
		step := Step{
			Name: entry.Name, File: file, Line: w.Line, Run: w.Run, Fallback: w.Fallback, Needs: slices.Clone(outer.Needs),
			With: slices.Concat(outer.With, w.With), Outputs: w.Outputs, Placing: w.placing(), Seconds: float64(w.Time), Checkpoint: w.Checkpoint,
		}
		step.Placing.Require, step.Placing.Prefer = slices.Concat(outer.Placing.Require, w.Require), slices.Concat(outer.Placing.Prefer, w.Prefer)
		if outer.File != "" {
			step.Name = outer.Name + "/" + step.Name
		}
		if w.Each != nil {
			step.Run = slices.Concat(w.Run, []string{":::"}, w.Each)
		}
		for _, n := range w.Needs {
			step.Needs = append(step.Needs, became[n.name]...)
		}
		slices.Sort(step.Needs)
		step.Needs = slices.Compact(step.Needs)
		switch {
		case entry.Name == "" || strings.Contains(entry.Name, "/"):
			return step.errorf("a step's name can't be empty or hold a /, which parts a flow from its steps")
		case first >= mostSteps:
			return step.errorf("a flow has up to %d steps; make like steps one sweep, with \"each\"", mostSteps)
		case w.Flow == "":
			l.graph.Steps = append(l.graph.Steps, step)
		default:
			if err := l.load(resolve(filepath.Dir(file), w.Flow), step); err != nil {
				return err
			}
		}
		for i := first; i < len(l.graph.Steps); i++ {
			became[entry.Name] = append(became[entry.Name], i)
		}
	}
	return nil
}

func (l *loader) read(name string) (doc document, err error) {
	file, err := os.Open(resolve(l.dir, name))
	if err != nil {
		return doc, fmt.Errorf("can't read the flow %s: %w", name, errors.Unwrap(err))
	}
	defer file.Close()
	info, errStat := file.Stat()
	data, errRead := io.ReadAll(io.LimitReader(file, readLimit))
	switch {
	case errStat != nil || errRead != nil:
		return doc, fmt.Errorf("can't read the flow %s: %w", name, errors.Unwrap(cmp.Or(errStat, errRead)))
	case slices.ContainsFunc(l.open, func(other os.FileInfo) bool { return os.SameFile(info, other) }):
		return doc, fmt.Errorf("%s would run itself", name)
	case len(l.open) >= mostNesting:
		return doc, fmt.Errorf("flows are nested more than %d deep", mostNesting)
	case len(bytes.TrimSpace(data)) == 0:
		data = []byte("steps: {}")
	}
	l.open = append(l.open, info)
	return descriptors.Read[document]("flow", name, data)
}

// sorted keeps the file's order, but for moving each step behind those that it needs.
func sorted(file string, steps descriptors.Named[written]) (order descriptors.Named[written], err error) {
	index, names := map[string]int{}, []string{}
	for i, entry := range steps {
		index[entry.Name], names = i, append(names, entry.Name)
	}
	const entered, placed = 1, 2
	marks := make([]int, len(steps))
	var trail []string
	var visit func(i int) error
	visit = func(i int) error {
		if marks[i] == placed {
			return nil
		}
		marks[i], trail = entered, append(trail, names[i])
		for _, n := range steps[i].Value.Needs {
			at := Step{Name: names[i], File: file, Line: n.Line}
			j, known := index[n.name]
			if !known {
				return at.errorf("it needs the unknown step %q%.300s", n.name, expression.Suggest(n.name, names))
			}
			if marks[j] == entered {
				cycle := slices.Concat(trail[slices.Index(trail, n.name):], []string{n.name})
				return at.errorf("this is a cycle, so none of its steps could start: %s", strings.Join(cycle, " needs "))
			}
			if err := visit(j); err != nil {
				return err
			}
		}
		marks[i], trail, order = placed, trail[:len(trail)-1], append(order, steps[i])
		return nil
	}
	for i := 0; err == nil && i < len(steps); i++ {
		err = visit(i)
	}
	return order, err
}

func resolve(dir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}
