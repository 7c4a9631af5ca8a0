package api

import (
	"time"

	"zing/gridlet"
)

// The endpoints for those who watch the work as it goes.
var (
	// Gridlets returns a job's gridlets. They are kept in memory, and for recent jobs only.
	Gridlets = Endpoint[TrailMark, Trail]{"/v1/jobs/gridlets"}
	// Thumbnail is a small PNG of the image that a job is making or has made, or empty if there is none.
	Thumbnail = Endpoint[string, []byte]{"/v1/jobs/thumbnail"}
	// Guests lists the peers' jobs that hold a lease here.
	Guests = Endpoint[Nothing, []Guest]{"/v1/guests"}
	// FavourDays returns the work exchanged on each of so many days, today last.
	FavourDays = Endpoint[int, []FavourDay]{"/v1/favours/days"}
)

// MaxTrail bounds the settled gridlets that are remembered of one job.
const MaxTrail = 50_000

// TrailMark picks a job, and says how much of its trail the client has.
type TrailMark struct {
	ID            string
	Edition, Done int
}

// Trail is a job's gridlets.
type Trail struct {
	// Edition changes when earlier entries no longer hold. Done then starts from the first again.
	Edition int
	// Done are the settled gridlets after the mark.
	Done []Gridlet
	// Out are those that machines have now. Those that wait their turn have no times.
	Out []Gridlet
}

// Gridlet is one piece of a job, on one machine.
type Gridlet struct {
	gridlet.Span
	Peer   string
	Failed bool
	// Start is in seconds from the start of the job.
	Start, Seconds float64
}

// Guest is a peer's job on this machine.
type Guest struct {
	Peer, Name, Program string
	Running             int
	Frozen              bool
}

// FavourDay is the work exchanged with all peers on one day, in core-seconds.
type FavourDay struct {
	Day             time.Time
	Given, Received float64
}
