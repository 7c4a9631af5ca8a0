package api

// The states that only a flow's step has.
const (
	// Waiting is for the steps that it needs.
	Waiting State = "waiting"
	// Unchanged means that its earlier run stands.
	Unchanged State = "unchanged"
	// Skipped means that a step that it needs has failed.
	Skipped State = "skipped"
)

// Step is one step of a flow. In a list, each comes after those that it needs.
type Step struct {
	Name    string   `json:"name"`
	Needs   []string `json:"needs"`
	Command []string `json:"command"`
	State   State    `json:"state"`
	Exit    int      `json:"exit"`
	// Seconds is the time that it took. Until it ends, it is the time expected, or 0 if that is unknown.
	Seconds  float64 `json:"seconds"`
	Fraction float64 `json:"fraction"`
	// Critical marks the steps of the longest path.
	Critical bool `json:"critical"`
}
