// Package each is a bag of tasks: one command, run once for each of many values,
// with the replacement strings and options of GNU parallel.
package each

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"zing/gridlet"
)

// Spec is a parsed command line. It is plain data, and gives the same Bag after a restart.
type Spec struct {
	Command List
	// Shell, if set, reads Command's one word. Assigns means that Command starts with NAME=value words.
	Shell   string `cbor:",omitempty"`
	Assigns bool   `cbor:",omitempty"`
	// Sources multiply, the last varying fastest. With Wrap, linked ones repeat to the longest's length.
	Sources []Source
	Wrap    bool `cbor:",omitempty"`
	// Stream means that there are no Sources: values arrive through Bag.Add.
	Stream bool
	// Colsep is a regular expression that splits each value into several.
	Colsep string `cbor:",omitempty"`
	// Columns are the values' names, from --header.
	Columns List `cbor:",omitempty"`
	// Group, if set, is how many combinations a task takes, and -1 that it uses none.
	// Repeat means that a word is repeated for each of their values.
	Group  int  `cbor:",omitempty"`
	Repeat bool `cbor:",omitempty"`
	// Pipe, if set, makes each value stand for a block of standard input.
	Pipe *Pipe `cbor:",omitempty"`
	// Copies, if set, runs each task so many times.
	Copies int
	// Skip has a bit set for each task, by its number, that an earlier job has done.
	Skip []byte `cbor:",omitempty"`
	// Common are the staged names of files and folders that every task gets, beside those that its words name.
	Common List
	// Variables are the names given to --env.
	Variables []string `cbor:",omitempty"`
	// Joblog is the log's path, if any, and JoblogKeep the bytes of it from earlier jobs.
	Joblog     []byte
	JoblogKeep int64
	Halt       Halt
	Timeout    time.Duration
	// Jobs, if set, bounds the tasks that run at once, and Tries the runs of one that fails.
	Jobs  int `cbor:",omitempty"`
	Tries int `cbor:",omitempty"`
	// Tag, Results and Checkpoint are words that may hold replacement strings.
	Tag        []byte `cbor:",omitempty"`
	Results    []byte `cbor:",omitempty"`
	Checkpoint []byte `cbor:",omitempty"`
	LineBuffer bool   `cbor:",omitempty"`
	// Notes are things for the user to know, printed as the job starts.
	Notes []string
	// Fallback is a cheaper Command, for when a deadline is at risk.
	Fallback List

	// These are for the steps of flows. Once means that Command has no replacement strings, and that
	// its one task may change Own and whatever it names. Folders are made for every task.
	Once         bool
	Own, Folders List
	// Noting keeps the list for Bag.Wrote.
	Noting bool
	// Call means that the task is a whole command, with these Streams.
	Call    bool            `cbor:",omitempty"`
	Streams gridlet.Streams `cbor:",omitzero"`
}

// List is words, each ended by a NUL. Unlike strings, bytes that
// aren't UTF-8 survive JSON and CBOR, and file names may hold any.
type List []byte

func listOf(words ...string) List {
	var list List
	for _, word := range words {
		list = list.with(word)
	}
	return list
}

func (l List) with(word string) List { return append(append(l, word...), 0) }

// Words returns the words of the list.
func (l List) Words() []string {
	words := strings.Split(string(l), "\x00")
	return words[:len(words)-1]
}

// Options are the flags of `zing each` and the surroundings in which it was typed. Text is as typed.
type Options struct {
	Dir string
	// Path is not read: the program is looked up by the job's own PATH.
	Path string
	// Stdin is read to its end for `:::: -` beside other sources, or with Gather in place of a Stream.
	Stdin  io.Reader
	Gather bool
	// Null means that values in files end with a NUL instead of a newline.
	Null            bool
	ArgFiles        []string
	Copies          int
	With, Variables []string
	// Fallback is the words of a cheaper command.
	Fallback []string

	Joblog, Halt, Timeout, Jobs, Checkpoint string
	Resume, ResumeFailed                    bool
	Retries                                 int

	Colsep, Header, Replace string
	Link                    bool
	// MaxArgs is -n and MaxReplace -N. Xargs is -m, and XargsRepeat -X.
	MaxArgs, MaxReplace string
	Xargs, XargsRepeat  bool

	Pipe, PipePart bool
	Block          string
	// RecStart and RecEnd are nil unless they were given.
	RecStart, RecEnd *string

	Tag, LineBuffer    bool
	TagString, Results string
}

// Parse reads the words after the flags: a command, then its sources of values.
func Parse(args []string, options Options) (*Spec, error) {
	where, err := newFolder(options.Dir)
	if err != nil {
		return nil, err
	}
	split := ValuesAt(args)
	p := parser{Spec: &Spec{Variables: options.Variables}, options: options, folder: where, command: slices.Clone(args[:split]), sources: args[split:]}
	for _, step := range []func() error{p.readLimits, p.readJoblog, p.readValues, p.readCommand, p.readGroups, p.readFiles} {
		if err := step(); err != nil {
			return nil, errors.Join(err, p.Pipe.Remove())
		}
	}
	tasks, err := newTasks(p.Spec)
	if err == nil && tasks.checkpoint != nil && !tasks.checkpoint.varies() && (p.Stream || tasks.count() > 1) {
		err = errors.New("each task needs its own checkpoint; put {} or {#} in the name")
	}
	return p.Spec, err
}

// parser fills a Spec.
type parser struct {
	*Spec
	options          Options
	folder           folder
	command, sources []string
}

func (p *parser) readLimits() (err error) {
	o := &p.options
	if o.Copies < 0 || o.Retries < 0 {
		return errors.New("--copies and --retries must be 1 or more")
	}
	p.Copies, p.Tries, p.LineBuffer = o.Copies, o.Retries, o.LineBuffer
	var errs [3]error
	p.Halt, errs[0] = parseHalt(o.Halt)
	p.Timeout, errs[1] = parseTimeout(o.Timeout)
	p.Jobs, errs[2] = parseJobs(o.Jobs)
	return errors.Join(errs[:]...)
}

func (p *parser) readValues() (err error) {
	o := &p.options
	if o.Pipe || o.PipePart {
		return p.readPipe()
	}
	if len(o.ArgFiles) > 0 {
		p.sources = slices.Concat([]string{"::::"}, o.ArgFiles, p.sources)
	}
	stdin := []string{"::::", "-"}
	if len(p.sources) == 0 && o.Copies == 0 {
		p.sources = stdin
	}
	p.Colsep, p.Wrap = o.Colsep, o.Link
	needsAll := o.Header != "" || o.Xargs || o.XargsRepeat || o.Resume || o.ResumeFailed ||
		slices.ContainsFunc([]string{o.MaxArgs, o.MaxReplace}, func(n string) bool { return n != "" && n != "0" && n != "1" })
	if p.Stream = slices.Equal(p.sources, stdin) && !o.Gather && !needsAll; p.Stream {
		return nil
	}
	if p.Sources, err = parseSources(p.sources, p.folder, *o); err != nil || o.Header == "" {
		return err
	}
	return p.takeHeader()
}

func (p *parser) readCommand() (err error) {
	o := &p.options
	rename := p.slotRenamer()
	for i, text := range p.command {
		p.command[i] = rename.Replace(text)
	}
	if p.Tag = []byte(strings.ReplaceAll(rename.Replace(o.TagString), `\t`, "\t")); o.Tag && o.TagString == "" {
		p.Tag = []byte("{}")
	}
	p.Results, p.Checkpoint = []byte(rename.Replace(o.Results)), []byte(rename.Replace(o.Checkpoint))
	if err := checkResults(o.Results); err != nil {
		return err
	}
	hasValues := p.Pipe == nil && (p.Stream || len(p.Sources) > 0)
	switch {
	case len(p.command) == 0 && hasValues:
		p.command = []string{"{}"}
	case len(p.command) == 0:
		return errNoCommand
	}
	name := slices.IndexFunc(p.command, func(text string) bool { return !isAssignment(text) })
	if name < 0 || isShellText(p.command[name], p.folder) {
		p.Shell, p.command = userShell(), []string{strings.Join(p.command, " ")}
	}
	p.Assigns = name > 0 && p.Shell == ""
	if p.Command = listOf(p.command...); len(o.Fallback) > 0 {
		if p.Fallback = listOf(o.Fallback...); p.Shell != "" || p.Assigns {
			return errors.New("a fallback goes with a command that is a program and its words; use sh -c '…' for both")
		}
		err = checkProgram(o.Fallback, p.folder)
	}
	if err != nil || p.Shell != "" || p.Assigns {
		return err
	}
	return checkProgram(p.command, p.folder)
}

func (p *parser) readFiles() (err error) {
	if p.Common, err = p.folder.stageAll(p.options.With); err != nil {
		return err
	}
	for _, text := range p.command[1:] {
		if slices.Contains([]string{"|", ">", ">>", "<", "2>", "2>&1", "&&", "||"}, text) || strings.HasPrefix(text, ">{") {
			p.Notes = append(p.Notes, fmt.Sprintf("%q goes to %s as a word; for a shell to read it, quote the whole command as one", text, p.command[0]))
		}
		if (text == "." || text == "./" || text == "..") && !slices.Contains(p.Common.Words(), staged(text)) {
			p.Notes = append(p.Notes, fmt.Sprintf("the files in %q are not sent to peers; if tasks read them, add --with %s", text, text))
		}
	}
	return nil
}

// parseTimeout takes seconds, or a time such as 1h30m.
func parseTimeout(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	for _, unit := range []string{"", "s"} {
		if limit, err := time.ParseDuration(text + unit); err == nil && limit > 0 {
			return limit, nil
		}
	}
	return 0, fmt.Errorf("--timeout %q is not a time; give seconds, or a time such as 90s or 1h30m", text)
}

// parseJobs returns 0 for the forms that count cores, such as +0 and 200%, since slots do that already.
func parseJobs(text string) (int, error) {
	number, percent := strings.CutSuffix(text, "%")
	n, err := strconv.Atoi(number)
	switch {
	case text == "":
	case err != nil:
		return 0, fmt.Errorf("--jobs %q is not a number of tasks", text)
	case !percent && number[0] != '+' && n > 0:
		return n, nil
	}
	return 0, nil
}
