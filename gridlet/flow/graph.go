package flow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/gridlet/placement"
)

// Graph is a flow. It is plain data, and each step comes after those that it needs.
type Graph struct {
	Steps  []Step
	Choice Choice
}

// Choice narrows a run to the named steps and those that they need. With Force, the named ones,
// or else all, run even if nothing has changed.
type Choice struct {
	Names []string
	Force bool
	// Variables are the names given to --env, and With the paths given to --with. Every step gets them.
	Variables, With []string `cbor:",omitempty"`
}

// Step is one command, or one sweep.
type Step struct {
	Name string
	// File and Line say where it is written.
	File string
	Line int
	// Run is the command's words. Those of a sweep end with its values, as for `zing each`.
	Run, Fallback []string
	// Needs are positions in the graph.
	Needs []int
	// With and Outputs are the paths or patterns that it is declared to read and to write.
	With, Outputs []string
	// Variables are those of the Choice.
	Variables []string `cbor:",omitempty"`
	Placing   placement.Needs
	// Seconds is how long it is said to take, or 0.
	Seconds float64
	// Checkpoint is the file in which it saves its progress, if any.
	Checkpoint string
	// Omitted and Forced are set by Choose.
	Omitted, Forced bool
}

func (s Step) errorf(format string, args ...any) error {
	return &descriptors.Error{File: s.File, Line: s.Line, Cause: fmt.Errorf("step %s: "+format, append([]any{s.Name}, args...)...)}
}

// Check refuses a graph that Load could not have made, since any client of the agent can send one.
func (g *Graph) Check() error {
	if len(g.Steps) == 0 || len(g.Steps) > mostSteps {
		return fmt.Errorf("a flow has from 1 to %d steps", mostSteps)
	}
	for i, step := range g.Steps {
		if len(step.Run) == 0 || slices.ContainsFunc(step.Needs, func(j int) bool { return j < 0 || j >= i }) {
			return errors.New("each step of a flow has a command, and comes after those that it needs")
		}
	}
	return nil
}

// Choose marks the steps. A name may also be that of an inner flow.
func (g *Graph) Choose(choice Choice) error {
	g.Choice = choice
	var names []string
	for i := range g.Steps {
		step := &g.Steps[i]
		step.Omitted, step.Forced, names = len(choice.Names) > 0, choice.Force && len(choice.Names) == 0, append(names, step.Name)
		step.With, step.Variables = slices.Concat(step.With, choice.With), choice.Variables
	}
	for _, name := range choice.Names {
		found := false
		for i, step := range g.Steps {
			if step.Name == name || strings.HasPrefix(step.Name, name+"/") {
				found, g.Steps[i].Forced = true, choice.Force
				for _, j := range append(g.Ancestors(i), i) {
					g.Steps[j].Omitted = false
				}
			}
		}
		if !found {
			return fmt.Errorf("the flow has no step %q%.300s", name, expression.Suggest(name, names))
		}
	}
	return nil
}

// Ancestors lists the steps that a step needs, directly or not, in order.
func (g *Graph) Ancestors(step int) (list []int) {
	needed := make([]bool, step+1)
	needed[step] = true
	for i := step; i >= 0; i-- {
		if !needed[i] {
			continue
		}
		for _, j := range g.Steps[i].Needs {
			needed[j] = true
		}
		list = append(list, i)
	}
	slices.Reverse(list)
	return list[:len(list)-1]
}

// Paths gives, for each step, the longest time from its start to the end of the flow.
func (g *Graph) Paths(seconds []float64) []float64 {
	paths := make([]float64, len(g.Steps))
	for i, step := range slices.Backward(g.Steps) {
		paths[i] += seconds[i]
		for _, j := range step.Needs {
			paths[j] = max(paths[j], paths[i])
		}
	}
	return paths
}

// Critical lists the steps of the longest path, given what Paths returned.
func (g *Graph) Critical(paths []float64) (steps []int) {
	for next := slices.Index(paths, slices.Max(paths)); next >= 0; {
		last := next
		steps, next = append(steps, last), -1
		for i := last + 1; i < len(paths); i++ {
			if slices.Contains(g.Steps[i].Needs, last) && (next < 0 || paths[i] > paths[next]) {
				next = i
			}
		}
	}
	return steps
}

// Course follows which steps of a graph may start.
type Course struct {
	paths []float64
	// unmet counts each step's needs that have yet to succeed, and is negative once one has failed.
	unmet      []int
	dependents [][]int
	ready      []int
}

// NewCourse starts a graph whose steps have the given remaining paths.
func NewCourse(g *Graph, paths []float64) *Course {
	c := &Course{paths: paths, unmet: make([]int, len(g.Steps)), dependents: make([][]int, len(g.Steps))}
	for i, step := range g.Steps {
		for _, j := range step.Needs {
			c.dependents[j] = append(c.dependents[j], i)
		}
		if c.unmet[i] = len(step.Needs); c.unmet[i] == 0 {
			c.ready = append(c.ready, i)
		}
	}
	return c
}

// Next takes the ready step with the longest remaining path.
func (c *Course) Next() (step int, ok bool) {
	if len(c.ready) == 0 {
		return 0, false
	}
	step = slices.MaxFunc(c.ready, func(a, b int) int { return cmp.Compare(c.paths[a], c.paths[b]) })
	c.ready = slices.DeleteFunc(c.ready, func(other int) bool { return other == step })
	return step, true
}

// Succeeded readies the steps that waited only for this one.
func (c *Course) Succeeded(step int) {
	for _, i := range c.dependents[step] {
		if c.unmet[i]--; c.unmet[i] == 0 {
			c.ready = append(c.ready, i)
		}
	}
}

// Failed returns the steps that now can't run.
func (c *Course) Failed(step int) (skipped []int) {
	for _, i := range c.dependents[step] {
		if c.unmet[i] > 0 {
			c.unmet[i] = -1
			skipped = append(append(skipped, i), c.Failed(i)...)
		}
	}
	return skipped
}
