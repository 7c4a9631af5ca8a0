package flows

import (
	"context"
	"errors"
	"slices"
	"time"

	"zing/agent/dispatch"
	"zing/gridlet/flow"
	"zing/gridlet/outputs"
)

// executeApart runs a step so that it replaces no file of a step that it doesn't need, and finds what it read and wrote.
// A donor's files are claimed as they come back. What runs in the folder itself claims what it can first, and is checked after.
func (s *step) executeApart(ctx context.Context, o *prepared, foreseen []string, after time.Duration) (did dispatch.Outcome, effects flow.Effects, err error) {
	f := s.flow
	present := f.folder.Find(foreseen)
	if o.Each != nil || len(foreseen) == 0 {
		// A command whose outputs are unknown may write any file that it names.
		present = append(present, f.folder.Mentioned(o.Argv[1:])...)
	}
	endTurn, err := f.writers.AwaitTurn(ctx, append(f.folder.Names(foreseen), f.writers.Others(s.index, present)...))
	if s.stopped = err != nil; s.stopped {
		return did, effects, err
	}
	defer endTurn()
	if o.Each == nil {
		if err := f.writers.Claim(s.index, f.folder.Names(flow.Exact(foreseen))...); err != nil {
			return did, effects, err
		}
	}
	present = append(present, f.folder.Find(foreseen)...)
	var guarded []string
	for _, name := range f.writers.Others(s.index, present) {
		guarded = append(guarded, f.folder.Path(name))
	}
	guard, err := outputs.Guard(s.journal(), guarded)
	if err != nil {
		return did, effects, err
	}
	before := f.folder.Stamp(present, o.inputs)
	trace := f.tracker.Begin(s.index, slices.Concat(o.named, foreseen), s.stateDir())
	did, err = s.execute(ctx, o.Submission, after, trace)
	effects = trace.End()
	restored, restoreErr := guard.RestoreChanged()
	now := f.folder.Stamp(f.folder.Find(foreseen), before)
	changed := slices.DeleteFunc(now.Names(), func(name string) bool { return before[name].Stamp == now[name].Stamp })
	did.Wrote, did.Sources = slices.Concat(did.Wrote, changed, effects.Wrote), append(did.Sources, effects.Read...)
	clash := f.writers.Claim(s.index, f.folder.Names(append(restored, did.Wrote...))...)
	others := f.writers.Others(s.index, f.folder.Names(did.Wrote))
	did.Wrote = slices.DeleteFunc(did.Wrote, func(name string) bool { return slices.Contains(others, f.folder.Name(name)) })
	return did, effects, errors.Join(err, restoreErr, clash)
}
