package flows

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"zing/agent/dispatch"
	"zing/gridlet/flow"
)

// toShelve adds to a step's stale outputs what later steps made in its folders, so that it can make those again.
// A folder that a step beside it writes in stays.
func (s *step) toShelve(stale []string, given flow.Stamps) []string {
	folders := slices.DeleteFunc(slices.Clone(stale), func(name string) bool { return !strings.HasSuffix(name, "/") })
	names := slices.Clone(stale)
	for _, folder := range folders {
		inFolder := func(name string) bool { return strings.HasPrefix(name, folder) }
		for _, other := range s.flow.steps {
			switch {
			case other == s || !slices.ContainsFunc(other.earlier.Made, inFolder):
			case slices.Contains(s.flow.graph.Ancestors(other.index), s.index):
				later := other.earlier.Stale(s.flow.folder, given)
				names = append(names, slices.DeleteFunc(later, func(name string) bool { return !inFolder(name) })...)
			default:
				names = slices.DeleteFunc(names, func(name string) bool { return name == folder })
			}
		}
	}
	return names
}

// ran is what is known of a step's run that has just ended.
type ran struct {
	dispatch.Outcome
	effects flow.Effects
	tasks   map[string]flow.TaskMemo
	// asTasks means that no descriptor says what it does.
	asTasks bool
}

// clearShelf puts the step's earlier outputs back, keeps them or drops them. If it can't keep one, the step has failed.
func (s *step) clearShelf(shelf flow.Shelf, r ran, failed bool) (_ bool, err error) {
	f := s.flow
	// What the tasks that succeeded have made stays, even if others have failed.
	good := maps.Clone(r.tasks)
	maps.DeleteFunc(good, func(_ string, task flow.TaskMemo) bool { return !task.Repeatable })
	made, wrote := flow.Outputs(good), map[string]bool{}
	for _, name := range f.folder.Names(r.Wrote) {
		wrote[name] = true
	}
	// Tasks that have committed won't run again when a stopped step goes on.
	resumes := s.stopped && s.hasCommitted()
	if resumes && s.Checkpoint == "" {
		err = shelf.PutBack(f.folder.Names(r.Unfinished))
	}
	// Nothing shows that a task's outputs can be made again, so one generation stays in any case.
	keep, preserves := ".zing-previous", r.effects.Appended || len(s.earlier.Made) > 0 && s.earlier.Preserves(f.folder, s.Step)
	if preserves {
		keep = filepath.Join("zing-kept-"+f.request.ID, "earlier")
	}
	names, keepErr := shelf.KeepReplaced(f.folder.Path(keep), func(name string) bool {
		// One that the step didn't write has been saved by the user meanwhile.
		return !wrote[name] || (preserves || r.asTasks) && (!failed || resumes || made[name] && !s.stopped)
	})
	if len(names) > 0 {
		s.tracker.Note("it started without its earlier %.200s, now in %s", strings.Join(names, ", "), keep)
	}
	failed = failed || keepErr != nil
	return failed, errors.Join(err, keepErr, shelf.Restore(failed && !resumes))
}
