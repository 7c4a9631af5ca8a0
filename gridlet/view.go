package gridlet

import (
	"slices"
	"strings"
)

import "context"

// RootMark starts the name of a task's file that lies outside the working folder. Its absolute path follows.
const RootMark = "_zing_root"

// Viewer is a Job whose tasks can run in the user's own folder, as a donor sees it through a view.
// Other jobs' gridlets keep a folder of their own, and take only their program from the view.
type Viewer interface {
	ViewSpec() ViewSpec
	// CutForView is Cut for such a donor. The gridlet has no Inputs.
	CutForView(ctx context.Context, span Span, threads int) (Gridlet, error)
}

// ViewSpec is what all of a job's tasks name.
type ViewSpec struct {
	// Program is the file that runs, and Words are the arguments that don't vary.
	Program string
	Words   []string
	// With and Variables are what --with and --env add.
	With, Variables []string
}

// Naming is what one task adds to its job's ViewSpec.
type Naming struct{ Words, Values []string }

// Ticket goes with an attempt in a view.
type Ticket struct {
	Grant uint64 `cbor:"1,keyasint,omitempty"`
	// When Epoch rises, a donor forgets the entries that aren't stable. When Generation does, it forgets all.
	Epoch      int `cbor:"2,keyasint,omitempty"`
	Generation int `cbor:"3,keyasint,omitempty"`
	// Paths are the attempt's own inputs, which a donor can fetch while it waits.
	Paths []string `cbor:"4,keyasint,omitempty"`
	// Brief is the view's answers to what the attempt is likely to ask.
	Brief []byte `cbor:"5,keyasint,omitempty"`
	// Temporary are names that the last attempt made up. A donor may take others like them to be missing, and reports that as it does an answer.
	Temporary []string `cbor:"6,keyasint,omitempty"`
	// Owners has files show their true owners. Without it, which is quicker, all seem the user's.
	Owners bool `cbor:"7,keyasint,omitempty"`
}

// Report is what an attempt in a view saw of all that isn't stable.
type Report struct {
	// Seen holds the version of each path that it looked up, or 0 where it found nothing.
	Seen map[string]uint64 `cbor:"1,keyasint,omitempty"`
	// Refused is a path whose content or names it didn't get, and Changed one that changed under it.
	Refused string `cbor:"2,keyasint,omitempty"`
	Changed string `cbor:"3,keyasint,omitempty"`
	// Unsupported is something that it did and that works only on the submitter.
	Unsupported string `cbor:"4,keyasint,omitempty"`
	// Foreign is another owner's file that it met without Ticket.Owners. Disturbed means that showing owners may have failed one of its calls.
	Foreign   string `cbor:"5,keyasint,omitempty"`
	Disturbed bool   `cbor:"6,keyasint,omitempty"`
	// Began and Ended are by the donor's clock, in Unix nanoseconds, as the dates of the files that it wrote are.
	Began int64 `cbor:"10,keyasint,omitempty"`
	Ended int64 `cbor:"11,keyasint,omitempty"`
}

// Void reports whether the donor itself knows that the attempt doesn't count.
func (r Report) Void() bool {
	return r.Refused != "" || r.Changed != "" || r.Unsupported != "" || r.Foreign != "" || r.Disturbed
}

// Lookups are where a task on a donor without a view looked for files that it may not have been given.
// A path starts with "./" for the working folder, "../" for the one above, "~/" for the home, or "/".
type Lookups struct {
	Missed []string `cbor:",omitempty"`
	Listed []string `cbor:",omitempty"`
	// Unsure means that the donor can't tell. Tried is something that its sandbox lacks, such as the network.
	Unsure bool   `cbor:",omitempty"`
	Tried  string `cbor:",omitempty"`
}

// PassedOn lists the words that an option hands to another program, as -Wp,-MMD,FILE does. It leaves out options.
func PassedOn(word string) []string {
	if !strings.HasPrefix(word, "-") {
		return nil
	}
	return slices.DeleteFunc(strings.Split(word, ",")[1:], func(part string) bool { return part == "" || part[0] == '-' })
}
