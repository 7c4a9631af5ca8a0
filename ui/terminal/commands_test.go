package terminal

import (
	"slices"
	"testing"

	"early.zing/call"
)

// A command that is not in the list would run as a program of that name.
func TestEveryCommandIsKnownBeforeTheProgramStarts(t *testing.T) {
	for _, command := range Commands().Commands() {
		for _, name := range append(command.Aliases, command.Name()) {
			if !slices.Contains(call.Commands, name) {
				t.Errorf("add %q to call.Commands", name)
			}
		}
	}
}
