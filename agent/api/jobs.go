package api

import (
	"io/fs"
	"time"

	"early.zing/call"

	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/each"
	"zing/gridlet/flow"
	"zing/gridlet/placement"
)

// The endpoints for the owner's jobs. Those that take a job's id also take a unique start of one.
var (
	// Submit starts a job and follows it. Unless it is detached, the job is interrupted if the client goes away.
	Submit = Stream[Submission, Event]{"/v1/jobs/submit"}
	// Follow sends a job's events from the given offsets until the job ends.
	Follow = Stream[Following, Event]{"/v1/jobs/follow"}
	// Watch sends every job now, and again whenever one changes.
	Watch = Stream[Nothing, Job]{"/v1/jobs/watch"}
	// Feed adds values to a bag of tasks that was submitted open.
	Feed = Endpoint[Values, Nothing]{"/v1/jobs/feed"}
	// Input passes on standard input, after an Event asks for it. It waits for room, and answers false once the job wants no more.
	Input = Upload[Chunk, bool]{"/v1/jobs/input"}
	// Settle reports the end of a plain command that the client was asked to run.
	Settle = Endpoint[Settlement, Nothing]{"/v1/jobs/settle"}
	// Room answers an Event that asks for it.
	Room = Endpoint[RoomAnswer, Nothing]{"/v1/jobs/room"}
	// Delivered says that a job's owner has written all of its output, so a stream longer than KeptOutput can go.
	Delivered = Endpoint[string, Nothing]{"/v1/jobs/delivered"}

	Plan   = Endpoint[Submission, Forecast]{"/v1/jobs/plan"}
	Jobs   = Endpoint[Nothing, []Job]{"/v1/jobs/list"}
	Show   = Endpoint[string, Job]{"/v1/jobs/show"}
	Pause  = Endpoint[string, Nothing]{"/v1/jobs/pause"}
	Resume = Endpoint[string, Nothing]{"/v1/jobs/resume"}
	// Cancel returns once the job has stopped everywhere and its files are gone.
	Cancel = Endpoint[string, Nothing]{"/v1/jobs/cancel"}
	// Interrupt stops a job whose client is going away. One that has finished pieces is paused, and any other cancelled.
	Interrupt = Endpoint[string, Job]{"/v1/jobs/interrupt"}
	// Retry starts a failed or cancelled job anew, detached.
	Retry = Endpoint[Repeat, Repeated]{"/v1/jobs/retry"}
	// Result says where to find what a job has made.
	Result = Endpoint[string, Product]{"/v1/jobs/result"}
)

// DefaultVerify is the share of pieces that are run twice when checking is on and no share is given.
const DefaultVerify = 0.1

// KeptOutput is how much of a stream stays for `zing job logs` once it is Delivered.
const KeptOutput = 1 << 20

// Submission is a command to run, with the surroundings in which it was typed.
type Submission struct {
	// Argv is the plain command. For a bag of tasks it only labels the job.
	Argv []string
	Each *each.Spec
	// Flow is a graph of steps, and Argv then only its label.
	Flow *flow.Graph
	// Batch is a form to apply to many files. Argv is then set by the agent, as a label.
	Batch *Order `cbor:",omitempty"`
	// Descriptors is set by the agent. The job goes by these to its end, whatever is installed meanwhile.
	Descriptors descriptors.Snapshot

	Dir   string
	Env   []string
	Umask fs.FileMode
	// Terminal means that standard output is one.
	Terminal bool
	// Piped means that standard input is a pipe or a file.
	Piped bool
	// Movable means that it has no input but a terminal, so it may run whole on a peer, with such Streams.
	Movable bool
	Streams gridlet.Streams `cbor:",omitzero"`
	// Call means that the client would take it to the socket for calls, if it runs whole.
	Call bool `cbor:"call,omitempty"`
	// StdinSize and StdinModified are set if it is a file.
	StdinSize     int64     `cbor:",omitempty"`
	StdinModified time.Time `cbor:",omitzero"`
	// Origin is set if the command comes from a form.
	Origin *Origin
	// Overwrite means that the user has agreed to replace the output.
	Overwrite bool

	// With and Variables are what --with and --env let travel with an app's pieces. A bag's are in Each.
	With, Variables []string `cbor:",omitempty"`

	RemoteOnly bool
	Pieces     int
	Detach     bool
	// Report is the absolute path of a JSON report to write at the end.
	Report string
	// Verify is the share of pieces to run twice, from 0 to 1.
	Verify float64
	// Circle names the one circle to use. Empty means all that are not open.
	Circle string

	Needs placement.Needs
	// Priority, and then Deadline, order the user's jobs. The zero time is no deadline.
	Priority int
	Deadline time.Time
	// Fallback is a cheaper plain command, for when the deadline is at risk. A bag's is in Each.
	Fallback []string
}

// SetFiles takes those of the client's process.
func (s *Submission) SetFiles(f call.Files) {
	s.Movable = !f.Input
	s.Streams = gridlet.Streams{
		Terminal: f.Terminal, Controlling: f.Controlling, Rows: uint16(f.Rows), Columns: uint16(f.Columns),
		Merged: f.Merged, Piped: f.Piped, Inherited: f.Inherited,
	}
}

// Following picks a job and the bytes of its output that the client already has.
type Following struct {
	ID             string
	Stdout, Stderr int64
	// Notes counts the notes that the client already has.
	Notes int
	// Own takes the job back after the agent has restarted, as if by Submit.
	Own bool
	// Quiet leaves the output out. Once stops at the end of what there is so far.
	Quiet, Once bool
	// Drafts adds the output of the running task that is next in order, though that run may yet be lost.
	Drafts bool
}

// Values are the next values of an open bag.
type Values struct {
	ID string
	// Offset counts the values sent before, so that sending a batch again is harmless.
	Offset int
	Values []string
	More   bool
}

// Chunk comes before the next bytes of a job's standard input. Last marks its end.
type Chunk struct {
	ID   string
	Last bool
}

// Settlement is how a plain command ended.
type Settlement struct {
	ID   string
	Exit int
}

// RoomAnswer says whether a job's output would be written at once.
type RoomAnswer struct {
	ID   string
	Fits bool
}

// Resubmitting, as a Settlement's Exit, withdraws the job because the client submits it again.
const Resubmitting = -1

// Repeat picks a job to try again. Replace means that the user has agreed to lose its existing outputs.
type Repeat struct {
	ID      string
	Replace bool
}

// Repeated has the new jobs' ids, or else the existing files that they would replace.
type Repeated struct{ IDs, Exists []string }

// Product is a job's one output, or the folder of its several. If it only printed text, Printed is the start of that.
type Product struct {
	Path, Printed string
}

// Event has one of its fields set.
type Event struct {
	// Job is the job's latest state. It is a stream's first event and its last.
	Job            *Job
	Stdout, Stderr []byte
	// Note is a message of Zing's own.
	Note string
	// Plain asks the job's owner to run the plain command itself, and to Settle.
	Plain *Plain
	// ReadInput asks the job's owner to send its standard input to Input.
	ReadInput bool
	// Room asks the job's owner whether its standard output and error would take so many bytes at once.
	Room *call.Sizes
}

// Plain is a job that runs whole, as the user typed it.
type Plain struct {
	// Argv leaves out the files that the job has already finished.
	Argv []string
	Why  string
	// Protect are existing files that the command replaces. They are put back if it fails.
	Protect []string
	// Exists is an output that the app would ask about. If the user agrees, submit again with Overwrite.
	Exists string
	// Input are the files that hold what Input has taken, which the command must read first.
	Input []string
	// Call means that the owner should offer it as a call first, which may yet move.
	Call bool
}

// State is where a job stands.
type State string

// The states of a job. A job is failed if its exit code is not 0.
const (
	Running   State = "running"
	Paused    State = "paused"
	Done      State = "done"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Ended reports whether the state is final.
func (s State) Ended() bool { return s != Running && s != Paused }

// Job is what is known of a job.
type Job struct {
	ID      string    `json:"id"`
	State   State     `json:"state"`
	Command []string  `json:"command"`
	Dir     string    `json:"dir"`
	Started time.Time `json:"started"`
	// Seconds is the time from its start until now, or until its end.
	Seconds float64 `json:"seconds"`
	Exit    int     `json:"exit"`
	// Origin is set for one file from a form, and Batch for several. A batch is Waiting while the same one runs already.
	Origin  *Origin `json:"-" cbor:"origin,omitempty"`
	Batch   *Batch  `json:"batch,omitempty"`
	Waiting bool    `json:"waiting,omitempty"`
	// Error is Zing's own reason for a failure, as against the app's.
	Error string `json:"error,omitempty"`
	// Whole is why the job runs as the plain command, if it does.
	Whole string `json:"whole,omitempty"`
	// Calls counts the commands that its own has started through Zing.
	Calls int `json:"calls,omitempty"`

	Unit     string  `json:"unit,omitempty"`
	Units    int     `json:"units"`
	Gridlets int     `json:"gridlets"`
	Fraction float64 `json:"fraction"`
	// PlainSeconds estimates the plain command's time from the work done. It is 0 for a job that ran whole.
	PlainSeconds float64 `json:"plain_seconds,omitempty"`
	// SecondsLeft is 0 while unknown.
	SecondsLeft float64 `json:"seconds_left"`
	// Result is the file or folder that a flow's last step wrote.
	Result string `json:"-" cbor:"result,omitempty"`
	// Preview is a file with the finished start of the output.
	Preview string    `json:"preview,omitempty"`
	Peers   []JobPeer `json:"peers"`
	// Efficiency is the share of the offered slots' time that went into accepted results, from 0 to 1.
	Efficiency float64 `json:"efficiency"`
	Steps      []Step  `json:"steps,omitempty"`
	// SharedBytesSent is what left this machine of the inputs that donors fetch by content.
	SharedBytesSent int64 `json:"shared_bytes_sent"`
	View            *View `json:"view,omitempty"`

	Priority int       `json:"priority"`
	Deadline time.Time `json:"deadline,omitzero"`
	// AtRisk means that the job has been on course to miss its deadline.
	AtRisk bool `json:"at_risk"`
}

// JobPeer is one machine's part in a job.
type JobPeer struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Local   bool   `json:"local"`
	Slots   int    `json:"slots"`
	Running int    `json:"running"`
	// Offered is the most slots that it has granted this machine during the job, and SlotSeconds is Seconds in slots.
	Offered     int     `json:"offered"`
	SlotSeconds float64 `json:"slot_seconds"`
	// Gridlets, Units and Seconds count accepted results.
	Gridlets      int     `json:"gridlets"`
	Units         int     `json:"units"`
	Seconds       float64 `json:"seconds"`
	BytesSent     int64   `json:"bytes_sent"`
	BytesReceived int64   `json:"bytes_received"`
	// Why says why it is or isn't used.
	Why string `json:"why"`
}

// ReportEntry is one accepted result, as --report lists it.
type ReportEntry struct {
	gridlet.Span
	// Step names the flow's step, and Fallback marks the work of the cheaper command.
	Step     string `json:"step,omitempty"`
	Fallback bool   `json:"fallback,omitempty"`
	Peer     string `json:"peer"`
	Exit     int    `json:"exit"`
	// Start is in seconds from the start of the job.
	Start   float64 `json:"start"`
	Seconds float64 `json:"seconds"`
}

// Forecast is what a submission would do.
type Forecast struct {
	// Whole is why it would run as the plain command, if it would.
	Whole string `json:"whole,omitempty"`
	Unit  string `json:"unit,omitempty"`
	Units int    `json:"units"`
	// Seconds and PlainSeconds are estimates, shared and alone.
	Seconds      float64       `json:"seconds"`
	PlainSeconds float64       `json:"plain_seconds"`
	View         *View         `json:"view,omitempty"`
	Shared       []string      `json:"shared"`
	Gridlets     []ForecastCut `json:"gridlets"`
	Peers        []JobPeer     `json:"peers"`
	Steps        []Step        `json:"steps,omitempty"`
}

// ForecastCut is one gridlet of a Forecast.
type ForecastCut struct {
	gridlet.Span
	Peer string `json:"peer"`
	// Command is given for the first few gridlets only.
	Command []string `json:"command,omitempty"`
}
