package plan

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"zing/gridlet"
)

// checkLeftovers refuses a result with a change that no output accounts for, since the plain command would keep it.
func (j *job) checkLeftovers(span gridlet.Span, result gridlet.Result) error {
	known, removable := map[string]bool{}, false
	addKnown := func(name string) {
		for name = path.Clean(name); !known[name]; name = path.Dir(name) {
			known[name] = true
		}
	}
	for t := range j.targetsIn(span) {
		addKnown(t.from)
		removable = removable || t.output.Remove != ""
	}
	inputs := map[string]gridlet.Input{}
	for _, input := range j.splitter.inputs(span) {
		inputs[input.Name] = input
		addKnown(path.Dir(input.Name))
	}
	isScratch := func(name string) bool {
		return j.app.Scratch != "" && matches(j.app.Scratch.Whole(), strings.TrimPrefix(name, viewPrefix))
	}
	for _, file := range result.Files {
		if input, given := inputs[file.Name]; known[file.Name] || isScratch(file.Name) || given && input.ModTime.Equal(file.ModTime) {
			continue
		}
		if file.Mode.IsDir() && j.isInUse(file.Name, result) {
			continue
		}
		return fmt.Errorf("%s also writes %.200q, which its descriptor doesn't expect", j.program, file.Name)
	}
	if i := slices.IndexFunc(result.Removed, func(name string) bool { return !isScratch(name) }); i >= 0 && !removable {
		return fmt.Errorf("%s also removes %.200q, which its descriptor doesn't expect", j.program, result.Removed[i])
	}
	return nil
}

// isInUse reports whether a folder holds a file, by which it is then judged.
func (j *job) isInUse(folder string, result gridlet.Result) bool {
	prefix := folder + "/"
	next, _ := slices.BinarySearchFunc(result.Files, prefix, func(f gridlet.File, name string) int { return strings.Compare(f.Name, name) })
	return next < len(result.Files) && strings.HasPrefix(result.Files[next].Name, prefix) ||
		slices.ContainsFunc(j.summary.Shared, func(file gridlet.Shared) bool { return strings.HasPrefix(file.Name, prefix) })
}
