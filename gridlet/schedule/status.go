package schedule

import (
	"fmt"
	"time"

	"zing/gridlet"
)

// Less than this is mostly overhead, and would mislead the next job.
const minRememberedSeconds, minRememberedBytes = 1, 1 << 20

// Status is a job's state, for people.
type Status struct {
	// Fraction is the part of the work so far that is done, running pieces included.
	Fraction float64
	// Left is the expected time to the end, or 0 while nothing has been measured.
	Left   time.Duration
	Donors []DonorStatus
}

// DonorStatus is one donor's part in a job.
type DonorStatus struct {
	ID                            string
	Running, Queued, Done, Failed int
	// Speed and Bandwidth are as in Donor, and 0 unless this job has measured them well.
	Speed, Bandwidth float64
	// Attendance is its record in this job.
	Attendance Attendance
	// Why says in words why it is or isn't used.
	Why string
}

// Status takes time in proportion to the donors and their queues.
func (s *Scheduler) Status(now time.Duration) Status {
	s.now = max(s.now, now.Seconds())
	var status Status
	end := s.projection.horizon
	underway := map[*piece]bool{}
	done := s.board.doneWork
	for _, d := range s.board.joined {
		row := DonorStatus{ID: d.ID, Done: d.accepted, Failed: d.failed, Attendance: d.attendance, Why: s.why(d)}
		s.times.forecast(d, func(a *attempt, at float64) {
			if a.started {
				row.Running++
			} else {
				row.Queued++
			}
			if p := a.piece; !underway[p] && !p.verify && !d.frozen {
				underway[p] = true
				done += a.latest.fraction * p.cost.CPU
				end = max(end, at)
			}
		})
		if d.pace.seconds >= max(minRememberedSeconds, 4*s.times.startup(d)) {
			row.Speed = d.speed
		}
		if d.link.amount >= minRememberedBytes {
			row.Bandwidth = d.link.rate()
		}
		status.Donors = append(status.Donors, row)
	}
	switch {
	case s.Done():
		status.Fraction = 1
	case s.board.totalWork > 0:
		status.Fraction = min(max(done/s.board.totalWork, 0), 1)
		if s.times.informed {
			status.Left = duration(max(end-s.now, 0))
		}
	}
	return status
}

func (s *Scheduler) why(d *donor) string {
	switch {
	case d.banned:
		return "banned from this job: it returned a wrong result"
	case !d.present:
		return "left: its link was lost or its owner came back"
	case d.frozen:
		return "paused: its owner is back, or it has gone silent"
	case d.Slots == 0 && d.Engaged && len(d.queue)+d.accepted == 0:
		return "its slots are not needed, or are kept for other jobs of yours"
	case d.Slots == 0 && !d.Engaged:
		return "it has no slot to spare"
	case !d.ready:
		return "fetching the shared inputs"
	case d.strikes >= strikesToBackoff && s.now < d.backoffUntil:
		return fmt.Sprintf("set aside for %.0f s: pieces keep failing there", d.backoffUntil-s.now)
	case d.strikes >= strikesToBackoff:
		return "on probation, one piece at a time: pieces failed there"
	case len(d.queue) > 0:
		return "working"
	case d.accepted > 0 && s.board.backlog.units == 0:
		return "finished its share"
	case d.skipReason != "":
		return d.skipReason
	}
	return "no piece was left for it"
}

// Worth is the core-seconds that a span would have cost on this machine. Until a piece
// has run here, the pace of all donors together stands in, and before that the hint.
func (s *Scheduler) Worth(span gridlet.Span) float64 {
	work := s.cost(span).CPU
	for _, pace := range []meter{s.times.history.localPace, s.times.history.pace} {
		if pace.known() {
			return work / pace.rate()
		}
	}
	return work
}
