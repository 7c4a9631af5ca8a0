package terminal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"zing/agent/api"
	"zing/gridlet/flow"
)

// mostLanes bounds the width of a drawn graph. Beyond it, the NEEDS column says it all.
const mostLanes = 24

func (c jobCommands) flowCommand() *cobra.Command {
	var flags jobFlags
	var choice flow.Choice
	command := &cobra.Command{
		Use:   "flow [flags] FILE [STEP…]",
		Short: "Run a graph of steps, and on a rerun only those that changed",
		Long: `Run a graph of steps from a YAML or JSON file, in the current folder:

  steps:
    sort:  {run: [sh, -c, "sort words.txt > sorted.txt"]}
    pack:  {run: [xz, -k, sorted.txt], needs: [sort]}
    count: {run: [wc, -l, "{}"], each: ["*.txt"], needs: [sort]}

A step sees the files written by the steps that it needs, and all come back here.
With STEPs, only those run, and the ones that they need.
A failed step stops only what needs it. "zing plan FILE" draws the graph.`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("give the flow's file; see `zing flow --help`")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			submission, err := flags.buildFlow(args)
			if choice.Names = args[1:]; err == nil {
				err = submission.Flow.Choose(choice)
			}
			if err != nil {
				return err
			}
			return c.submit(command.Context(), submission, flags.quiet, nil)
		},
	}
	flags.add(command)
	command.Flags().BoolVar(&choice.Force, "force", false, "run the named steps, or all, even if nothing has changed")
	command.Flags().StringArrayVar(&choice.With, "with", nil, "give every step this file or folder (`path`, repeatable)")
	command.Flags().StringArrayVar(&choice.Variables, "env", nil, "let this variable travel to peers (`name`, repeatable)")
	command.Flags().SetInterspersed(true)
	return command
}

func (f *jobFlags) buildFlow(args []string) (api.Submission, error) {
	submission, err := f.build([]string{"flow", args[0]})
	if err == nil {
		submission.Flow, err = flow.Load(submission.Dir, args[0])
	}
	return submission, err
}

// flowIn recognises `plan flow FILE` and `plan FILE.yaml`.
func flowIn(args []string) (file string, isFlow bool) {
	file = args[len(args)-1]
	named := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file)))
	return file, len(args) == 1 && named || len(args) == 2 && args[0] == "flow"
}

func unchangedSteps(steps []api.Step) (n int) {
	for _, step := range steps {
		if step.State == api.Unchanged {
			n++
		}
	}
	return n
}

func flowSummary(job api.Job) string {
	text := count(len(job.Steps), "step")
	if n := unchangedSteps(job.Steps); n > 0 {
		text += fmt.Sprintf(" (%d unchanged)", n)
	}
	text += ", " + clock(job.Seconds)
	if parts := shares(job.Peers, func(peer api.JobPeer) string {
		if peer.Gridlets == 0 {
			return ""
		}
		return peerName(peer)
	}); parts != "" {
		text += ", on " + parts
	}
	return text
}

func printFlowForecast(w io.Writer, forecast api.Forecast) {
	steps := forecast.Steps
	row(w, fmt.Sprintf("%s, of which %d would run. ● marks the longest path.", count(len(steps), "step"), len(steps)-unchangedSteps(steps)))
	row(w)
	printSteps(w, steps)
}

func printSteps(w io.Writer, steps []api.Step) {
	row(w, "", "STEP", "STATE", "TIME", "NEEDS", "COMMAND")
	for i, drawing := range drawGraph(steps) {
		step, state, took := steps[i], string(steps[i].State), "-"
		if step.State == api.Failed {
			state += fmt.Sprintf(" (%d)", step.Exit)
		}
		if step.Seconds > 0 {
			took = clock(step.Seconds)
		}
		row(w, drawing, step.Name, state, took, cmp.Or(shorten(strings.Join(step.Needs, ", "), 30), "-"), commandLine(step.Command, 60))
	}
}

// drawGraph gives each step a row. A line runs down from a step for as long as later ones need it,
// and branches into each of those.
func drawGraph(steps []api.Step) []string {
	lastNeeded := map[string]int{}
	for i, step := range steps {
		for _, name := range step.Needs {
			lastNeeded[name] = i
		}
	}
	var lanes []string
	rows := make([]string, len(steps))
	for i, step := range steps {
		needed := func(name string) bool { return name != "" && slices.Contains(step.Needs, name) }
		own := slices.IndexFunc(lanes, func(name string) bool { return needed(name) && lastNeeded[name] == i })
		if own < 0 {
			own = slices.Index(lanes, "")
		}
		if own < 0 {
			own, lanes = len(lanes), append(lanes, "")
		}
		left, right := own, own
		for at, name := range lanes {
			if needed(name) {
				left, right = min(left, at), max(right, at)
			}
		}
		var line strings.Builder
		for at, name := range lanes[:min(len(lanes), mostLanes)] {
			ends := needed(name) && lastNeeded[name] == i
			switch {
			case at == own && step.Critical:
				line.WriteString("●")
			case at == own:
				line.WriteString("○")
			default:
				line.WriteRune(joint(name != "", needed(name), ends, at > left && at <= right, at >= left && at < right))
			}
			line.WriteString(map[bool]string{true: "─", false: " "}[at >= left && at < right])
		}
		for at, name := range lanes {
			if lastNeeded[name] <= i {
				lanes[at] = ""
			}
		}
		if lastNeeded[step.Name] > i {
			lanes[own] = step.Name
		}
		rows[i] = strings.TrimRight(line.String(), " ")
	}
	return rows
}

// joint is where a row's line, if it comes from the left or goes on to the right, meets a lane.
func joint(used, needed, ends, fromLeft, toRight bool) rune {
	switch {
	case used && !needed:
		return '│'
	case !used && fromLeft:
		return '─'
	case !used:
		return ' '
	}
	shapes := []rune("├┤┼")
	if ends {
		shapes = []rune("╰╯┴")
	}
	switch {
	case !fromLeft:
		return shapes[0]
	case !toRight:
		return shapes[1]
	}
	return shapes[2]
}
