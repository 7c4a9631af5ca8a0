package submit

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/moby/sys/atomicwriter"

	"zing/agent/api"
	"zing/gridlet"
)

// report is the file that --report asks for.
type report struct {
	Job     string  `json:"job"`
	Exit    int     `json:"exit"`
	Seconds float64 `json:"seconds"`
	// Whole is why the plain command ran, if it did. It is then the one gridlet.
	Whole    string        `json:"whole,omitempty"`
	Unit     string        `json:"unit,omitempty"`
	Gridlets []reportEntry `json:"gridlets"`
	Peers    []api.JobPeer `json:"peers"`
	Steps    []api.Step    `json:"steps,omitempty"`
}

type reportEntry struct {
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

func newReportEntry(p piece, jobStarted time.Time) reportEntry {
	return reportEntry{
		Span: p.Span, Fallback: p.Fallback, Peer: p.Result.Peer, Exit: p.Result.Exit,
		Start: p.Result.Started.Sub(jobStarted).Seconds(), Seconds: p.Result.Elapsed.Seconds(),
	}
}

func (r *run) reportEntries(exit int) []reportEntry {
	switch info := r.job.snapshot(); {
	case info.Whole != "":
		return []reportEntry{{Span: gridlet.Span{To: 1}, Peer: r.Membership.Self().String(), Exit: exit, Seconds: info.Seconds}}
	case r.split != nil:
		return slices.SortedFunc(slices.Values(r.split.reported), func(a, b reportEntry) int { return a.From - b.From })
	}
	return nil
}

func writeReport(submission api.Submission, info api.Job, end ending, entries []reportEntry) error {
	out := report{Job: info.ID, Exit: end.exit, Seconds: info.Seconds, Whole: info.Whole, Unit: info.Unit, Gridlets: append([]reportEntry{}, entries...), Peers: info.Peers, Steps: info.Steps}
	if end.err != nil {
		out.Exit = max(1, end.exit)
	}
	data, err := json.Marshal(out)
	if err == nil {
		err = atomicwriter.WriteFile(submission.Report, append(data, '\n'), 0o666&^submission.Umask)
	}
	if err != nil {
		return fmt.Errorf("can't write the report: %w", err)
	}
	return nil
}

// publish shows the run's progress to whoever follows the job.
func (r *run) publish() {
	if r.split == nil {
		return
	}
	status := r.split.scheduler.Status(r.now())
	for _, donor := range status.Donors {
		m := r.crew.byID[donor.ID]
		if m.Running = donor.Running; m.link != nil {
			m.Why = donor.Why
		}
	}
	r.watchDeadline(status.Left)
	var shared int64
	if r.split.bundle != nil {
		shared = r.split.bundle.Sent()
	}
	peers, out, plain := r.peers(), r.out(), r.measuredPlainTime()
	r.job.update(func() {
		info := &r.job.info
		info.SharedBytesSent = shared
		r.job.sketcher, _ = r.work.(gridlet.Sketcher)
		r.job.trail.Out, info.PlainSeconds = out, plain
		info.Unit, info.Units, info.Gridlets, info.Preview = r.outline.Unit, r.outline.Units, r.split.gridlets, r.outline.Preview
		info.Fraction, info.SecondsLeft, info.Peers = status.Fraction, status.Left.Seconds(), peers
	})
}

func (r *run) peers() []api.JobPeer {
	peers := make([]api.JobPeer, len(r.crew.members))
	for i, m := range r.crew.members {
		peers[i] = m.JobPeer
	}
	return peers
}
