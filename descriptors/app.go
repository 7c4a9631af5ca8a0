package descriptors

import (
	"errors"
	"fmt"
	"slices"
)

// App says how to run an application in pieces.
type App struct {
	Name     string   `yaml:"name,required" doc:"The name of the descriptor."`
	Programs []string `yaml:"programs" doc:"The programs that it describes. The default is its name."`
	Tools    []string `yaml:"tools" doc:"First arguments that make it act as the program of that name, whose descriptor then applies."`
	Summary  string   `yaml:"summary" doc:"One line on what it splits."`

	Scripted bool `yaml:"scripted" doc:"It runs code that comes with the job, so a donor takes it only in a private circle, and once its owner has allowed the program."`

	Form Form `yaml:"form" doc:"Its tile and form in the desktop app."`

	CommandLine `yaml:",inline"`

	Scripts Named[Script] `yaml:"scripts" doc:"Files of code beside the descriptor, each under the name by which expressions read its text."`

	Let       Named[Let]  `yaml:"let" doc:"Named values, each worked out when it is first needed."`
	Whole     []WholeRule `yaml:"whole" doc:"Cases in which the plain command runs, tried in order."`
	Small     Expr        `yaml:"small" doc:"True if the job is too small to share. Needed only where the cost hint would start a program."`
	Threaded  Expr        `yaml:"threaded" doc:"True if the plain command already keeps all cores busy."`
	Overwrite Expr        `yaml:"overwrite" doc:"What the app does to an existing output: 'replace' (the default), 'ask' or 'refuse'."`

	Env      Named[Template] `yaml:"env" doc:"Environment variables of every command, such as one that limits threads. They may read threads, program and scripts."`
	Shared   []SharedFiles   `yaml:"shared" doc:"Files that every piece reads, besides those that options name."`
	Splits   []Split         `yaml:"split" doc:"The ways to split. The first whose condition holds is used. There may be none."`
	Why      Template        `yaml:"why" doc:"What the user reads when none of the ways to split fits."`
	Unsplit  *Unsplit        `yaml:"unsplit" doc:"How to run a command that can't be split on one other machine."`
	Pipe     *Pipe           `yaml:"pipe" doc:"How to split the command when it reads standard input."`
	Overlap  int             `yaml:"overlap" doc:"Pieces to run at once on each slot, for an app that idles as it starts."`
	Progress Regex           `yaml:"progress" doc:"Finds a number in a line that the app prints, which grows toward the piece's goal."`
	Relay    Regex           `yaml:"relay" doc:"If set, the user sees only these lines of what a piece prints besides its outputs. Prefer ignore."`
	Ignore   Regex           `yaml:"ignore" doc:"Lines that a piece prints and the user doesn't see, such as banners and statistics."`
	Messages []Rewrite       `yaml:"messages" doc:"Changes to the lines that the user sees, such as to numbers that start again in every piece."`
	Scratch  Regex           `yaml:"scratch" doc:"Matches the whole names of files that a piece may write or remove, though no output takes them."`
	Reject   Regex           `yaml:"reject" doc:"A piece that prints such a line has failed, whatever its exit code."`
	Salvage  []Salvage       `yaml:"salvage" doc:"How to keep the finished units of a piece that is lost or stopped. The first entry that fits is used."`

	Compare  []Comparison `yaml:"compare" doc:"How to tell that two outputs agree, where their bytes need not."`
	Probe    Probe        `yaml:"probe" doc:"A tiny run with a known answer, which a machine must pass before it takes pieces."`
	Examples []Example    `yaml:"examples" doc:"Commands whose result through Zing is tested against the plain command's."`
}

// Validate checks what spans several keys.
func (a *App) Validate() error {
	if len(a.Programs) == 0 {
		a.Programs = []string{a.Name}
	}
	if a.Overlap < 0 || a.Overlap > 8 {
		return errors.New("overlap goes from 1 to 8")
	}
	if len(a.Scripts) > maxScripts {
		return fmt.Errorf("a descriptor may have at most %d scripts", maxScripts)
	}
	names := a.ownNames()
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("%q names two things; options, operands, scripts and let share one set of names", name)
		}
		if slices.Contains(givenNames, name) {
			return fmt.Errorf("Zing gives %q its value; choose another name", name) //nolint:staticcheck // Zing is a name.
		}
	}
	return nil
}

// ownNames are those that the descriptor defines for its expressions.
func (a *App) ownNames() []string {
	return slices.Concat(a.AllOptions().Keys(), a.Operands.Keys(), a.Scripts.Keys(), a.Let.Keys())
}

var givenNames = []string{
	"program", "args", "options", "parsed", "terminal", "context", "work", "staged", "threads", "previous",
	"from", "to", "start", "end", "total", "inputs", "file", "n", "piece", "pieces", "result", "value", "values",
	"env", "exists", "isFile", "stat", "size", "read", "written", "glob", "absolute", "zingFlags", "longestPart", "pieceErrors",
	"argv", "item", "piecePrefix",
}

// Command is a program to run. No shell reads it.
type Command struct {
	Run    []Template      `yaml:"run,shorthand" doc:"The program and its arguments. A hole that yields a list gives a word for each element."`
	Env    Named[Template] `yaml:"env" doc:"Further environment variables."`
	Stdin  Template        `yaml:"stdin" doc:"A file to read as standard input."`
	Stdout Template        `yaml:"stdout" doc:"A file to write standard output to."`
}

// Let is a named value: an expression, or what a command prints.
type Let struct {
	Is     Expr       `yaml:"is,shorthand" doc:"An expression."`
	Run    []Template `yaml:"run" doc:"A command that runs in the sandbox, where it finds the inputs under their staged names."`
	Read   Expr       `yaml:"read" doc:"Further files and folders that the command may read."`
	View   bool       `yaml:"view" doc:"Run the command in the user's own folder, with their variables, and let it read all of their files."`
	Pick   Regex      `yaml:"pick" doc:"The part of the command's output to keep: the first group of the first match."`
	As     string     `yaml:"as" enum:"text,json" doc:"How to read the command's output. The default is text."`
	Repeat bool       `yaml:"repeat" doc:"Work the value out again until it stays the same, with the last one as previous (nil at first)."`
}

// Validate checks that the value has one source.
func (l *Let) Validate() error {
	if (l.Is == "") == (len(l.Run) == 0) {
		return errors.New(`a value has either "is" or "run"`)
	}
	return nil
}

// WholeRule is a case in which the plain command must run.
type WholeRule struct {
	When  Expr     `yaml:"when,required" doc:"The condition."`
	Why   Template `yaml:"why,required" doc:"The reason, as the user reads it."`
	Fails bool     `yaml:"fails" doc:"The app will refuse at once or only print, so it may run here even under --remote-only."`
	Error bool     `yaml:"error" doc:"Stop with the reason as an error, because the plain command would spoil its output without failing."`
}

// SharedFiles are files that move once to each machine.
type SharedFiles struct {
	Files Expr     `yaml:"files,required" doc:"Their names, each of which the other keys read as file."`
	At    Template `yaml:"at" doc:"Where each file is on this machine. The default is its name."`
	As    Template `yaml:"as" doc:"Where a piece finds each file. The default is its base name."`
}

// Comparison says when two outputs agree.
type Comparison struct {
	Files  Regex      `yaml:"files,required" doc:"Matches the names of the outputs that this is for."`
	Run    []Template `yaml:"run" doc:"A command that prints the same for two outputs that agree, given each as file."`
	Pixels bool       `yaml:"pixels" doc:"They are PNG, PNM, TGA or BMP images, and agree if their pixels do."`
}

// Validate checks that there is one way to compare.
func (c *Comparison) Validate() error {
	if c.Pixels == (len(c.Run) > 0) {
		return errors.New(`a comparison has either "run" or "pixels"`)
	}
	return nil
}

// Probe proves that a machine's copy of the app works. Machines whose answers are equal may share a job.
type Probe struct {
	Files Named[string] `yaml:"files" doc:"Text files to make first, by name."`
	Steps []ProbeStep   `yaml:"steps" doc:"Commands to run in order. Each must succeed."`
	Early bool          `yaml:"early" doc:"Run it when an agent starts, so that the first job doesn't wait for it. For quick probes only."`
}

// ProbeStep is one command of a Probe.
type ProbeStep struct {
	When    Expr `yaml:"when" doc:"Run the step only if this holds, given program."`
	Command `yaml:",inline"`
	Expect  []Regex  `yaml:"expect" doc:"What the command must print. All that these match is part of the answer."`
	Answer  []string `yaml:"answer" doc:"Files that it must write. Their content is part of the answer."`
}

// Example is a command that is tested against the plain one.
type Example struct {
	Name    string        `yaml:"name,required" doc:"What it shows."`
	Files   Named[string] `yaml:"files" doc:"Text files to make first, by name."`
	Prepare []Command     `yaml:"prepare" doc:"Commands that make the other inputs."`
	Run     []string      `yaml:"run,required" doc:"The command."`
	Whole   bool          `yaml:"whole" doc:"It must run whole."`
}
