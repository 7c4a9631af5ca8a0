package donate

import (
	"strings"

	"zing/agent/sandbox"
	"zing/gridlet"
)

// translate spells a task's look-ups as they would be on the submitter, and keeps this machine's folders out of them.
func (l *lane) translate(exit sandbox.Exit) *gridlet.Lookups {
	seen := exit.Lookups
	if seen == nil || len(seen.Missed)+len(seen.Listed) == 0 && !seen.Unsure && exit.Tried == "" {
		return nil
	}
	spell := func(paths []string) (names []string) {
		for _, path := range paths {
			rest, inLane := strings.CutPrefix(path, seen.Work+"/")
			first, below, _ := strings.Cut(rest, "/")
			switch {
			case !inLane && strings.HasPrefix(seen.Work+"/", strings.TrimSuffix(path, "/")+"/"):
			case !inLane:
				names = append(names, path)
			case first == folderName:
				names = append(names, "./"+below)
			case strings.HasPrefix(first, ".tmp"):
				names = append(names, "~/"+below)
			default:
				names = append(names, "../"+rest)
			}
		}
		return names
	}
	return &gridlet.Lookups{Missed: spell(seen.Missed), Listed: spell(seen.Listed), Unsure: seen.Unsure, Tried: exit.Tried}
}
