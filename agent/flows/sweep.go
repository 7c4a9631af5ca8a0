package flows

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"zing/agent/dispatch"
	"zing/agent/wire"
	"zing/gridlet/each"
	"zing/gridlet/flow"
	"zing/gridlet/outputs"
)

// keptTasks are those of a sweep that need not run again, by their commands.
type keptTasks struct {
	tasks map[string]flow.TaskMemo
	// wrote are their outputs.
	wrote map[string]bool
}

func isSweep(o *prepared) bool { return o != nil && o.Each != nil && !o.Each.Once }

func linesOf(o *prepared) []string {
	lines, err := o.Each.Lines()
	if err != nil {
		return nil
	}
	return slices.Collect(lines)
}

func valuesOf(o *prepared, in flow.Folder) []string { return in.Names(o.Argv[each.ValuesAt(o.Argv):]) }

// keepTasks picks them. The choice is stored, since a step that goes on after a restart must number its tasks as before.
func (s *step) keepTasks(o *prepared) (kept keptTasks, err error) {
	if !isSweep(o) || s.earlier.Sweep == nil {
		return kept, nil
	}
	f, choice := s.flow, filepath.Join(s.stateDir(), "kept-tasks")
	if data, readErr := os.ReadFile(choice); readErr == nil {
		kept.tasks, err = wire.Unmarshal[map[string]flow.TaskMemo](data)
	} else if !s.Forced && !s.hasCommitted() && !o.Needs.Together && s.needsAreKnown() {
		kept.tasks = s.earlier.Standing(s.rerun(), f.folder.Basis(s.Step, f.site.Env, o.inputs), linesOf(o), valuesOf(o, f.folder))
		if data, err = wire.Marshal(kept.tasks); err == nil {
			err = os.MkdirAll(s.stateDir(), 0o700)
		}
		if err == nil {
			err = atomicwriter.WriteFile(choice, data, 0o600)
		}
	}
	kept.wrote = flow.Outputs(kept.tasks)
	return kept, err
}

// omit leaves them out of a run.
func (k keptTasks) omit(o *prepared) {
	if len(k.tasks) == 0 {
		return
	}
	for i, line := range linesOf(o) {
		if _, kept := k.tasks[line]; kept {
			o.Each.Omit(i + 1)
		}
	}
	maps.DeleteFunc(o.inputs, func(name string, _ outputs.Version) bool { return k.wrote[name] })
}

// credit adds to a run what they read and wrote, and those of the step's earlier outputs that no task was seen to make.
func (k keptTasks) credit(did *dispatch.Outcome, earlier flow.Memo) {
	if len(k.tasks) == 0 {
		return
	}
	attributed := flow.Outputs(earlier.Sweep.Tasks)
	for name := range earlier.Wrote {
		if k.wrote[name] || !attributed[name] || strings.HasSuffix(name, "/") {
			did.Wrote = append(did.Wrote, name)
		}
	}
	did.Listed = slices.AppendSeq(did.Listed, maps.Keys(earlier.Listed))
	if did.Looked == nil {
		did.Looked = outputs.Seen{}
	}
	for _, task := range k.tasks {
		for name, v := range task.Files {
			switch {
			case k.wrote[name]:
			case v.Exists() && v.Mode.IsRegular():
				did.Sources = append(did.Sources, name)
			default:
				did.Looked[name] = v.Stamp
			}
		}
	}
}
