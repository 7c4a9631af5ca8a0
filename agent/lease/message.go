// Package lease is the protocol between a submitter and one donor.
//
// A lease is one stream, which carries all of the submitter's jobs and outlives them. The
// submitter opens a job with a Request, and the donor answers with Terms or a Refusal. After one
// Setup, any number of gridlets stream through: a Task, its files and an End one way; the result's
// files and an Outcome the other way. A submitter that knows the answer need not wait for it.
//
// Every message is addressed to a job, and to one of its attempts if it concerns one. Files move
// in short chunks, which wait for room, so no other message queues behind much of a large file.
// A Streamed task's standard input follows its End, as the donor gives that attempt Credit.
package lease

import (
	"fmt"
	"io/fs"
	"time"

	"zing/agent/view"
	"zing/gridlet"
	"zing/gridlet/placement"
)

// Protocol names this version of the conversation.
const Protocol = "/zing/lease/2"

const (
	// DonorBeat and SubmitterBeat are how often each side shows that it is alive. Only a donor's silence moves work.
	DonorBeat, SubmitterBeat = 375 * time.Millisecond, 3 * time.Second
	// LostAfter is the silence that ends a lease.
	LostAfter = 30 * time.Second
)

// ReportPause grows with a run's age, up to a second. Each report wakes the submitter, which may have a hundred donors.
func ReportPause(first time.Duration, began time.Time) time.Duration {
	return min(max(first, time.Since(began)/20), time.Second)
}

// Message has one of its fields set, beside its address, or a Task with its End. With none, it is a heartbeat.
type Message struct {
	// Job numbers a job within the lease, and Attempt one run of one gridlet within the job.
	Job     int `cbor:"16,keyasint,omitempty"`
	Attempt int `cbor:"1,keyasint,omitempty"`

	// From the submitter.
	Request *Request `cbor:"2,keyasint,omitempty"`
	Setup   *Setup   `cbor:"3,keyasint,omitempty"`
	Task    *Task    `cbor:"4,keyasint,omitempty"`
	End     bool     `cbor:"5,keyasint,omitempty"`
	Revoke  bool     `cbor:"6,keyasint,omitempty"`
	// Allocation is how many of the lease's slots the job may fill. Until there is one, it may fill all.
	Allocation *int `cbor:"17,keyasint,omitempty"`
	// Signal is for the attempt's command.
	Signal int `cbor:"50,keyasint,omitempty"`
	// Stdin marks Data of standard input, or its End.
	Stdin bool `cbor:"19,keyasint,omitempty"`
	// Close ends the job.
	Close bool `cbor:"18,keyasint,omitempty"`

	// From either side. Data counts the raw bytes that follow, which belong to the last File.
	File *File `cbor:"7,keyasint,omitempty"`
	Data int   `cbor:"8,keyasint,omitempty"`

	// From the donor. Terms may come again when they change; a Refusal may end a job at any time.
	Terms    *Terms   `cbor:"9,keyasint,omitempty"`
	Refusal  *Refusal `cbor:"10,keyasint,omitempty"`
	Ready    bool     `cbor:"11,keyasint,omitempty"`
	Received bool     `cbor:"12,keyasint,omitempty"`
	Started  bool     `cbor:"13,keyasint,omitempty"`
	Progress float64  `cbor:"14,keyasint,omitempty"`
	Outcome  *Outcome `cbor:"15,keyasint,omitempty"`
	// Credit is how many bytes of standard input may have been sent in all. Received follows the first Window of them.
	Credit int64 `cbor:"20,keyasint,omitempty"`
	// Report goes with the End of a Checkpoint from a view.
	Report *gridlet.Report `cbor:"33,keyasint,omitempty"`
	// Growth takes the Data of its own message.
	Growth *Growth `cbor:"30,keyasint,omitempty"`
}

// Request opens a job, which runs one program.
type Request struct {
	Job    string
	Circle string
	// App names a descriptor. Without one, the donor's owner must have allowed Program.
	App     string
	Program string
	// Published is the CID of the descriptor, if it was published, so that a donor can be offered it.
	Published string `cbor:",omitempty"`
	// Describe asks for an Advert with all Terms.
	Describe bool `cbor:",omitempty"`
	// View, if set, offers the submitter's own program and files to a donor with such a processor.
	View view.Processor `cbor:",omitzero"`
}

// Key is the name under which donors of the requested program advertise.
func (r Request) Key() string {
	if r.App != "" {
		return "app/" + r.Program
	}
	return "program/" + r.Program
}

// ViewFingerprint is in the terms of a donor that runs the submitter's own program, in its view.
const ViewFingerprint = "view"

// AnyKey is the name under which such donors advertise.
const AnyKey = "any"

// Terms are what a donor grants.
type Terms struct {
	// Slots are the lease's, for all of the submitter's jobs together.
	Slots  int
	Advert *placement.Advert `cbor:",omitempty"`
	// Overlap is how many gridlets share a slot, for apps that idle as they start.
	Overlap int
	// Grant is the longest that a gridlet may run, or 0 for no limit.
	Grant time.Duration
	// Fingerprint sums up the app's version and probe. Only equal ones give pieces that may be mixed.
	Fingerprint string
	// NoView says why a donor uses its own copy of the program, if a view was offered.
	NoView string `cbor:",omitempty"`
	// Frozen means that the owner is back and the gridlets are stopped for now.
	Frozen bool
	// Hold is why, in the words of a Refusal.
	Hold string `cbor:",omitempty"`
}

// Bounded returns a peer's terms within what any real machine could grant.
func (t Terms) Bounded() Terms {
	const maxSlots, maxOverlap = 1024, 4
	t.Slots, t.Overlap, t.Grant = min(max(t.Slots, 0), maxSlots), min(t.Overlap, maxOverlap), max(t.Grant, 0)
	return t
}

// Lanes says how many gridlets run at once in so many slots, and on how many threads each, if each wants width slots.
func Lanes(slots, width, overlap int) (lanes, threads int) {
	if slots <= 0 {
		return 0, 1
	}
	lanes = max(1, slots/max(1, width))
	return lanes * max(1, overlap), slots / lanes
}

// Refusal says why a donor won't work, or won't go on, and what would change that.
type Refusal struct {
	Why string
	// Passing means that asking again soon may succeed.
	Passing bool
}

func (r *Refusal) Error() string { return r.Why }

// Bounded returns a peer's refusal at a length that fits in a message.
func (r Refusal) Bounded() *Refusal {
	r.Why = Clip(r.Why)
	return &r
}

// Clip shortens a peer's explanation.
func Clip(text string) string { return fmt.Sprintf("%.400s", text) }

// Setup is sent once the job is planned. If it names shared inputs or a view, the donor answers Ready when it can start.
type Setup struct {
	// Width is the slots that each gridlet should have.
	Width int
	// Shared is the content id of the shared inputs, if there are any.
	Shared string
	View   *view.Setup `cbor:",omitempty"`
	// Staggered says that gridlets will overlap only as one ends and the next starts, so that each fills its slots.
	Staggered bool `cbor:",omitempty"`
	// Keep says that later jobs will read this one's results, so the donor should cache the large ones.
	Keep bool `cbor:",omitempty"`
	// Terse says that the start of a gridlet need be told only once it has run for TerseDelay.
	Terse bool `cbor:",omitempty"`
}

// TerseDelay spares both ends a wake-up for each short call.
const TerseDelay = 100 * time.Millisecond

// KeptSize is the smallest result that is worth keeping, and fetching by its content.
const KeptSize = 1 << 20

// Task opens a gridlet.
type Task struct {
	Command gridlet.Command
	Goal    float64       `cbor:",omitempty"`
	Timeout time.Duration `cbor:",omitempty"`
	// Streamed means that Command.Stdin names no file, and that standard input follows.
	Streamed bool `cbor:",omitempty"`
	// Echo asks for so many first bytes of each stream as Growth, though no file is Growing.
	Echo int `cbor:",omitempty"`
	// Growing is as in gridlet.Gridlet.
	Growing []string        `cbor:",omitempty"`
	Ticket  *gridlet.Ticket `cbor:",omitempty"`
}

// Stream marks a File that is captured output.
type Stream int

// The streams of a result.
const (
	Stdout Stream = iota + 1
	Stderr
	// Checkpoint is a copy of a running task's saved progress. It counts once an End follows it.
	Checkpoint
)

// File opens a file, a folder or a stream.
type File struct {
	Stream     Stream      `cbor:",omitempty"`
	Name       string      `cbor:",omitempty"`
	Mode       fs.FileMode `cbor:",omitempty"`
	ModTime    time.Time   `cbor:",omitzero"`
	AccessTime time.Time   `cbor:",omitzero"`
	// Size, if the sender knows it, lets the receiver make room at once.
	Size int64 `cbor:",omitempty"`
	// Grown is how many of its first bytes have come as Growth, and don't come again.
	Grown int64 `cbor:",omitempty"`
}

// Outcome closes a result.
type Outcome struct {
	Exit     int              `cbor:",omitempty"`
	TimedOut bool             `cbor:",omitempty"`
	Elapsed  time.Duration    `cbor:",omitempty"`
	Removed  []string         `cbor:",omitempty"`
	Report   *gridlet.Report  `cbor:",omitempty"`
	Lookups  *gridlet.Lookups `cbor:",omitempty"`
	// Fault says why the donor could not run the gridlet to its end.
	Fault string `cbor:",omitempty"`
	// Limit, in place of a result, is the gridlet.LimitError's Limit that the gridlet passed.
	Limit string `cbor:",omitempty"`
	// Dropped means that the donor took the slot back, through no fault of anyone.
	Dropped bool `cbor:",omitempty"`
}
