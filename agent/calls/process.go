package calls

import (
	"slices"

	"zing/agent/shims"
)

// Process is one that runs on this machine.
type Process struct {
	ID, Group int
	// Started tells it from an earlier one with its ID.
	Started string
	Name    string
}

// Caller picks the process whose work a call is, from a Lineage of two or more.
func Caller(lineage []Process) Process {
	ancestors := lineage[1:]
	// A build starts its commands through shells, scripts and further builds.
	outermost := -1
	for i, p := range ancestors {
		if shims.IsCaller(p.Name) {
			outermost = i
		} else if !shims.IsShell(p.Name) && (i > 0 || outermost >= 0) {
			break
		}
	}
	if outermost >= 0 {
		return ancestors[outermost]
	}
	for i, p := range ancestors[:len(ancestors)-1] {
		argv := p.Argv()
		forked := ancestors[i+1].Name == p.Name && slices.Equal(argv, ancestors[i+1].Argv())
		if oneLine := shims.IsShell(p.Name) && len(argv) > 1 && argv[1] == "-c"; !forked && !oneLine {
			return p
		}
	}
	return ancestors[len(ancestors)-1]
}
