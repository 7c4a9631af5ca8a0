// Package schedule decides which donor runs which part of a job, and when.
//
// A Scheduler is a pure state machine: events go in as method calls, Decide returns
// what to do, and the only time that it knows is the now of each call. It is not
// safe for concurrent use. Events about unknown donors or attempts are ignored.
//
// Inside, times are seconds and work is the CPU figure of the job's cost hint.
package schedule

import (
	"math"
	"time"

	"zing/gridlet"
)

// Config describes a job.
type Config struct {
	Shape gridlet.Shape
	// Pieces, if set, asks for at least so many gridlets and a result from every willing donor.
	Pieces int
	// Done are the spans finished before a restart.
	Done []gridlet.Span
	// SharedBytes is what a donor must fetch before its first gridlet.
	SharedBytes int64
	// Salvage, if set, is asked as a started attempt is lost or stopped. It returns how many
	// of that attempt's first units the caller has kept, which are then settled.
	Salvage func(attempt int) (units int)
}

// Donor is a machine that has granted a lease.
type Donor struct {
	ID    string
	Slots int
	// Local marks the submitter's own machine.
	Local bool
	// Grant is the longest that it lets one gridlet run. 0 means any.
	Grant time.Duration
	// Speed (hinted CPU seconds a second, for one slot) and Bandwidth (bytes a second)
	// are remembered from the Status of earlier jobs. 0 means unknown.
	Speed, Bandwidth float64
	// ColdBytes is what it must fetch before its first gridlet, beside the shared inputs.
	ColdBytes int64
	// Attendance is remembered likewise.
	Attendance Attendance
	// InPlace means that its attempts have their effects as they run, so one that has started is
	// the only one at its piece, and is never withdrawn. Checks of other results have no effects.
	InPlace bool
	// Engaged means that it has slots for this user, though other jobs may hold them for now.
	Engaged bool
}

// Usage is what a finished attempt took.
type Usage struct {
	// Elapsed is its running time on the donor.
	Elapsed time.Duration
	// Down is the size of its result in bytes.
	Down int64
}

// Failure is how an attempt went wrong.
type Failure int

const (
	// Interrupted is nobody's fault.
	Interrupted Failure = iota
	// Stale is nobody's fault either: a file changed under the attempt.
	Stale
	// NeedsHere is nobody's fault: the piece can run only on the submitter.
	NeedsHere
	// HostFault means that the donor could not run it, or that its result failed the check.
	HostFault
	// Exited is a non-zero exit, which may be the task's fault or the donor's.
	Exited
	// Final would happen on any donor.
	Final
)

// Kind is what a Decision asks for.
type Kind int

const (
	// Assign sends Span to Donor as Attempt. A donor runs what it gets first in, first out.
	Assign Kind = iota + 1
	// Revoke withdraws Attempt from Donor, queued or running.
	Revoke
	// GiveUp settles Span as failed. Attempt is the failure to report: the latest
	// that Exited, or else the latest. It is 0 if no donor was left to Verify the span.
	GiveUp
)

// Decision is one thing for the caller to do.
type Decision struct {
	Kind Kind
	// Attempt counts from 1.
	Attempt int
	Donor   string
	Span    gridlet.Span
	// Verify marks the second run of a span that is already accepted.
	Verify bool
}

// Scheduler places one job. It passes events on to its parts, each of which uses only those above it.
type Scheduler struct {
	*job
	times      *estimator
	board      *board
	projection *projection
	assigner   *assigner
	retrier    *retrier
	rebalancer *rebalancer
}

// New starts a job with no donors.
func New(config Config) *Scheduler {
	j := &job{shape: config.Shape, pieces: config.Pieces, sharedBytes: config.SharedBytes, salvage: config.Salvage}
	s := &Scheduler{job: j, times: &estimator{job: j, history: history{provenLeft: math.Inf(-1)}, scale: 1, defaultPrior: 1}}
	s.board = &board{job: j, times: s.times, donors: map[string]*donor{}, attempts: map[int]*attempt{}}
	s.projection = &projection{job: j, times: s.times, board: s.board}
	s.assigner = &assigner{j, s.times, s.board, s.projection}
	s.retrier = &retrier{job: j, times: s.times, board: s.board, projection: s.projection}
	s.rebalancer = &rebalancer{job: j, times: s.times, board: s.board, projection: s.projection, assigner: s.assigner, retrier: s.retrier}
	s.board.addAllBut(config.Done)
	return s
}

// Decide returns what to do after the events so far.
func (s *Scheduler) Decide(now time.Duration) []Decision {
	s.now = max(s.now, now.Seconds())
	// A review looks at everything, so it runs once for a number of events in proportion.
	due := s.now >= s.projection.nextReview || s.projection.events*eventsPerReview >= len(s.board.joined)+s.board.live
	if due {
		s.projection.review()
	}
	s.retrier.placeWaiting()
	s.assigner.assignBacklog()
	if due && s.shape.MaxRunning > 0 {
		s.assigner.ensureProgress() // A second copy of a task would count against the limit.
	} else if due {
		s.rebalancer.rebalance()
	}
	decisions := s.board.decisions
	s.board.decisions = nil
	return decisions
}

// NextWake is when to call Decide if no event comes first. It is later than the last Decide.
func (s *Scheduler) NextWake() time.Duration {
	return duration(s.projection.nextReview) + time.Microsecond
}

// Done reports whether every unit is settled and checked, and no more can arrive.
func (s *Scheduler) Done() bool {
	return s.board.unsettled == 0 && s.board.unverified == 0 && !s.shape.Open
}

// duration converts seconds, stopping well short of overflow.
func duration(seconds float64) time.Duration {
	return time.Duration(min(seconds, 1e9) * float64(time.Second))
}
