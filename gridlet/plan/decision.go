package plan

import (
	"errors"
	"fmt"

	"zing/gridlet"
)

// Action is what to do with a command.
type Action int

const (
	// RunHere runs the plain command.
	RunHere Action = iota
	// Split runs it in pieces.
	Split
	// Move runs it whole, here or as one gridlet on a peer.
	Move
	// Ask is for a command that would ask before it replaced a file.
	Ask
	// Refuse is for a command that would spoil its output without failing.
	Refuse
)

// Decision is the planner's answer.
type Decision struct {
	Action Action
	// Why is the reason not to Split.
	Why string
	// Job is set for Split and Move. The caller closes it.
	Job gridlet.Job
	// Fails means that the app is expected to refuse at once, or only to print.
	Fails bool
	// Outputs are existing files that the plain command is known to replace, and doesn't read.
	Outputs []string
	// Exists is the file to Ask about.
	Exists string
}

// obstacle is why the planner stopped short of a split.
type obstacle struct {
	action      Action
	why, exists string
	fails       bool
	// portable means that the command would give the same result on another machine.
	portable bool
}

func (o *obstacle) Error() string { return o.why }

func (o *obstacle) decision() Decision {
	return Decision{Action: o.action, Why: o.why, Fails: o.fails, Exists: o.exists}
}

// asObstacle takes any other error as a reason to run the plain command.
func asObstacle(err error) *obstacle {
	if o, ok := errors.AsType[*obstacle](err); ok {
		return o
	}
	return whole("%v", err)
}

func whole(format string, args ...any) *obstacle {
	return &obstacle{why: fmt.Sprintf(format, args...)}
}

// unsplittable is whole for a command that may still run on another machine.
func unsplittable(format string, args ...any) *obstacle {
	return &obstacle{why: fmt.Sprintf(format, args...), portable: true}
}

func failing(format string, args ...any) *obstacle {
	return &obstacle{why: fmt.Sprintf(format, args...), fails: true}
}

func existing(typed string) *obstacle {
	return &obstacle{action: Ask, why: typed + " is there already", exists: typed}
}

func tooSmall() *obstacle { return whole("the job is too small to share") }

// SplitJob is for a caller that can use only a split. Any other decision is an error with its reason.
func (d Decision) SplitJob() (gridlet.Job, error) {
	switch {
	case d.Action == Split:
		return d.Job, nil
	case d.Job != nil:
		return nil, errors.Join(errors.New(d.Why), d.Job.Close())
	}
	return nil, errors.New(d.Why)
}
