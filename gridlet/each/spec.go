// Package each is a bag of tasks: one command, run once for each of many values,
// with the replacement strings and habits of GNU parallel but no shell.
package each

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
)

// Spec is a parsed command line. It is plain data, and gives the same Bag after a restart.
type Spec struct {
	Command List
	// Sources multiply, the last varying fastest.
	Sources []Source
	// Stream means that there are no Sources: values arrive through Bag.Add.
	Stream bool
	// Copies, if set, runs each task so many times.
	Copies int
	// Common are the staged names of files and folders that every task gets, beside those that its words name.
	Common List
	// Variables are the names given to --env.
	Variables []string `cbor:",omitempty"`
	// Joblog is the log's path, if any, and JoblogKeep the bytes of it from earlier jobs.
	Joblog     []byte
	JoblogKeep int64
	Halt       Halt
	Timeout    time.Duration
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

// Options are the flags of `zing each` and the surroundings in which it was typed.
type Options struct {
	Dir string
	// Path is not read: the program is looked up by the job's own PATH.
	Path string
	// Stdin is read to its end for `:::: -` beside other sources, or with Gather in place of a Stream.
	Stdin  io.Reader
	Gather bool
	// Null means that values in files end with a NUL instead of a newline.
	Null            bool
	Copies          int
	With, Variables []string
	// Fallback is the words of a cheaper command.
	Fallback []string
	// Joblog, Halt and Timeout are as typed.
	Joblog, Halt, Timeout string
}

// Parse reads the words after the flags: a command, then its sources of values.
func Parse(args []string, options Options) (*Spec, error) {
	split := ValuesAt(args)
	if options.Copies < 0 {
		return nil, errors.New("--copies must be 1 or more")
	}
	where, err := newFolder(options.Dir)
	if err != nil {
		return nil, err
	}
	if err := checkProgram(args[:split], where); err != nil {
		return nil, err
	}
	spec := &Spec{Command: listOf(args[:split]...), Copies: options.Copies, Variables: options.Variables}
	sources, stdin := args[split:], []string{"::::", "-"}
	if len(sources) == 0 && options.Copies == 0 {
		sources = stdin
	}
	if slices.Equal(sources, stdin) && !options.Gather {
		spec.Stream = true
	} else if spec.Sources, err = parseSources(sources, where, options); err != nil {
		return nil, err
	}
	if spec.Halt, err = parseHalt(options.Halt); err != nil {
		return nil, err
	}
	if spec.Timeout, err = parseTimeout(options.Timeout); err != nil {
		return nil, err
	}
	log, appends := strings.CutPrefix(options.Joblog, "+")
	spec.Joblog = []byte(log)
	if info, err := os.Stat(where.path(log)); appends && err == nil {
		spec.JoblogKeep = info.Size()
	}
	if _, err := newTasks(spec); err != nil {
		return nil, err
	}
	if spec.Common, err = where.stageAll(options.With); err != nil {
		return nil, err
	}
	for _, text := range args[1:split] {
		if (text == "." || text == "./" || text == "..") && !slices.Contains(spec.Common.Words(), staged(text)) {
			spec.Notes = append(spec.Notes, fmt.Sprintf("the files in %q are not sent to peers; if tasks read them, add --with %s", text, text))
		}
	}
	if len(options.Fallback) > 0 {
		spec.Fallback, err = listOf(options.Fallback...), checkProgram(options.Fallback, where)
	}
	return spec, err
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
