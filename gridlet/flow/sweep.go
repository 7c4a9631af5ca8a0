package flow

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"zing/gridlet/each"
	"zing/gridlet/outputs"
)

// Sweep is the last run of each task of a step. It lets a rerun leave out those that would be repeats.
type Sweep struct {
	// Basis sums up what all tasks depend on, beyond their own commands and files.
	Basis string
	// Values are its values, as names of files.
	Values []string `cbor:",omitempty"`
	// Tasks are by command.
	Tasks map[string]TaskMemo
}

// TaskMemo is one task's last run.
type TaskMemo struct {
	// Files holds each path that it looked at or wrote as the task left it, and the zero Version where there was none.
	Files Stamps
	Wrote []string
	// Repeatable is as in each.Footprint.
	Repeatable bool
}

// Basis sums up a sweep's command less its values, the files that it is given by `with`, and the programs among its inputs.
func (f Folder) Basis(step Step, env []string, inputs Stamps) string {
	step.Run = step.Run[:each.ValuesAt(step.Run)]
	sum, with := sha256.New(), f.Find(step.With)
	fmt.Fprintf(sum, "%s %q", f.Command(step, step.Run, env), with)
	for _, name := range inputs.Names() {
		if v := inputs[name]; filepath.IsAbs(name) && v.Mode&0o111 != 0 {
			fmt.Fprintf(sum, " %q %v", name, v.Stamp)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// Standing returns the tasks, of those with these commands, whose earlier runs are as good as new ones.
// values are the files that the sweep's values name now.
func (m Memo) Standing(r Rerun, basis string, lines, values []string) map[string]TaskMemo {
	in := r.In
	if m.Sweep == nil || m.Sweep.Basis != basis || !m.surroundingsHold(r, slices.Concat(m.Sweep.Values, values)) {
		return nil
	}
	count, looked := map[string]int{}, Stamps{}
	for _, line := range lines {
		count[line]++
	}
	holds := func(files Stamps) bool {
		for name, was := range files {
			if _, known := looked[name]; !known {
				looked[name] = in.version(name, was)
			}
			if !looked[name].Same(was) {
				return false
			}
		}
		return true
	}
	standing, makers := map[string]TaskMemo{}, map[string]string{}
	for line, task := range m.Sweep.Tasks {
		for _, name := range task.Wrote {
			makers[name] = line
		}
		if task.Repeatable && count[line] == 1 && holds(task.Files) {
			standing[line] = task
		}
	}
	for name, was := range m.Wrote {
		// Any task may have made a file that none was seen to.
		if _, known := makers[strings.TrimSuffix(name, "/")]; !known && !holds(Stamps{name: was}) {
			return nil
		}
	}
	for _, task := range standing {
		for name, v := range task.Files {
			if _, stands := standing[makers[name]]; makers[name] != "" && !stands && !v.Mode.IsDir() {
				return nil // It depends on what another task will make again.
			}
		}
	}
	// A first run would not have taken its own outputs for values.
	if slices.ContainsFunc(values, func(name string) bool { _, stands := standing[makers[name]]; return stands }) {
		return nil
	}
	return standing
}

// version is look, with a file's content.
func (f Folder) version(name string, known outputs.Version) outputs.Version {
	if stamp := f.look(name); !stamp.Exists() || !stamp.Mode.IsRegular() {
		return outputs.Version{Stamp: stamp}
	}
	return outputs.VersionOf(f.path(name), known)
}

// Outputs is the set of the files that tasks wrote.
func Outputs(tasks map[string]TaskMemo) map[string]bool {
	wrote := map[string]bool{}
	for _, task := range tasks {
		for _, name := range task.Wrote {
			wrote[name] = task.Files[name].Exists() && !task.Files[name].Mode.IsDir()
		}
	}
	maps.DeleteFunc(wrote, func(_ string, isFile bool) bool { return !isFile })
	return wrote
}

// TaskMemos notes the tasks that have just run. known are versions that need not be read again.
func (f Folder) TaskMemos(ran []each.Footprint, known Stamps) map[string]TaskMemo {
	tasks, versions := map[string]TaskMemo{}, Stamps{}
	for _, footprint := range ran {
		_, twice := tasks[footprint.Line]
		task := TaskMemo{Files: Stamps{}, Wrote: f.Names(footprint.Wrote), Repeatable: footprint.Repeatable && !twice}
		for path, left := range footprint.Files {
			name := f.Name(path)
			if _, done := versions[name]; !done {
				versions[name] = f.version(name, known[name])
			}
			now := versions[name]
			task.Files[name], task.Repeatable = now, task.Repeatable && (now.Stamp == left || isLink(now.Stamp) || !left.Mode.IsRegular() && now.Mode == left.Mode.Type())
		}
		tasks[footprint.Line] = task
	}
	return tasks
}
