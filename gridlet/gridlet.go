// Package gridlet holds what every stage of a job agrees on: the piece of work
// that travels to a donor, the result that comes back, and the job they belong to.
package gridlet

import (
	"fmt"
	"io"
	"io/fs"
	"time"
)

// Span is the units From up to, but not including, To.
type Span struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// Len is the number of units.
func (s Span) Len() int { return s.To - s.From }

func (s Span) String() string { return fmt.Sprintf("%d-%d", s.From, s.To) }

// Command is one run of a program in a folder of its own. No shell reads it.
type Command struct {
	// Argv[0] is a bare program name, which each machine looks up for itself.
	Argv []string
	// Env holds NAME=value pairs, added to the sandbox's few fixed ones.
	Env []string
	// Stdin names a file in the folder. Empty means no input.
	Stdin string
	// Stdout names a file in the folder. Empty means Result.Stdout.
	Stdout string
	// Checkpoint names a file in the folder that holds the run's saved progress.
	Checkpoint string `cbor:",omitempty"`
	// Umask, if set, replaces the sandbox's 022.
	Umask *fs.FileMode `cbor:",omitempty"`
	// Helpers are the fingerprints, by name, of further programs that it may start. A donor's must be the same.
	Helpers map[string]string `cbor:",omitempty"`
	// Streams is for a command in a view that stands in for the user's own process.
	Streams Streams `cbor:",omitzero"`
	// MostPrinted, if set, ends a run with a LimitError once one of its streams has had so many bytes.
	MostPrinted int64 `cbor:",omitempty"`
}

// Streams describes the standard streams of a user's process.
type Streams struct {
	// Terminal says which of the three are one, and Controlling that the process has one. A run that reads it is void.
	Terminal      [3]bool
	Controlling   bool
	Rows, Columns uint16
	// Merged means that standard error goes where standard output does, and Piped that this is a pipe or a socket.
	Merged, Piped bool
	// Inherited are its further descriptors, all below MaxInherited. A run that uses one is void.
	Inherited []int
}

// MaxInherited is the usual limit on open files.
const MaxInherited = 1000

// Input is a file, a link or an empty folder that one gridlet uses and that travels with it.
type Input struct {
	// Name is a slash-separated path inside the gridlet's folder.
	Name string
	// Mode and ModTime are kept when they are not zero.
	Mode    fs.FileMode
	ModTime time.Time
	// Write streams the content, so that no input is ever held in memory. A folder has none, and a link's is its target.
	Write func(io.Writer) error
	// Streamed, on the input that Command.Stdin names, makes it a pipe that fills while the app runs.
	// Write then waits for the app, for as long as that takes, and several may be under way at once.
	Streamed bool
}

// Shared is a file that every gridlet of a job reads. It moves once per donor, by content.
type Shared struct {
	// Name is where a gridlet finds it, read-only, inside its folder.
	Name string
	// Path is where it is on the submitter.
	Path string
}

// Gridlet is a piece of a job, ready to run anywhere.
type Gridlet struct {
	Command Command
	Inputs  []Input
	// Goal is the figure that the app's progress lines reach at the end, or 0 if unknown.
	Goal float64
	// Growing are patterns, as for path.Match, of the files that come back while they are written, for a Salvager.
	Growing []string
	// Timeout is the user's limit on running time, or 0 for none.
	Timeout time.Duration
	// Naming and Ticket are for a gridlet that runs in a view.
	Naming Naming
	Ticket *Ticket
	// Save, if set, takes each copy of Command.Checkpoint that arrives while it runs.
	Save func(Progress) error
}

// Progress is a copy of a running gridlet's checkpoint.
type Progress struct {
	// Path lasts only until Save returns.
	Path string
	Mode fs.FileMode
	// Report is what it had seen by then, if it runs in a view.
	Report *Report
}
