package jobs

import (
	"encoding/json"
	"fmt"

	"github.com/moby/sys/atomicwriter"

	"zing/agent/api"
	"zing/agent/dispatch"
)

// report is the file that --report asks for.
type report struct {
	Job     string  `json:"job"`
	Exit    int     `json:"exit"`
	Seconds float64 `json:"seconds"`
	// Whole is why the plain command ran, if it did. It is then the one gridlet.
	Whole    string            `json:"whole,omitempty"`
	Unit     string            `json:"unit,omitempty"`
	Gridlets []api.ReportEntry `json:"gridlets"`
	Peers    []api.JobPeer     `json:"peers"`
	Steps    []api.Step        `json:"steps,omitempty"`
}

func writeReport(submission *api.Submission, info api.Job, outcome dispatch.Outcome) error {
	out := report{
		Job: info.ID, Exit: outcome.Exit, Seconds: info.Seconds, Whole: info.Whole, Unit: info.Unit,
		Gridlets: append([]api.ReportEntry{}, outcome.Gridlets...), Peers: info.Peers, Steps: info.Steps,
	}
	if outcome.Err != nil {
		out.Exit = max(1, outcome.Exit)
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
