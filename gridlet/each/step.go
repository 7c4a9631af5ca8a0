package each

import (
	"errors"
	"slices"
	"strings"

	"zing/gridlet"
)

// Fields splits a word where a file's name would end in a script or an option.
func Fields(word string) []string {
	return strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune(fieldEnds, r) })
}

// ValuesAt is where a command ends and its values begin, or its length if it has none.
func ValuesAt(args []string) int {
	if at := slices.IndexFunc(args, isSeparator); at >= 0 {
		return at
	}
	return len(args)
}

// Step reads a flow's step: a sweep, or a command that runs once, just as it is written.
// Besides what its words name, it gets the given files, and the given folders (ending in a slash) empty.
func Step(args, given []string, options Options) (*Spec, error) {
	options.Stdin, options.Gather = strings.NewReader(""), true
	var spec *Spec
	var err error
	if ValuesAt(args) == len(args) {
		spec, err = once(args, options)
	} else {
		spec, err = Parse(args, options)
	}
	if err != nil {
		return nil, err
	}
	spec.Noting = true
	// A sweep's values travel with their tasks, so nobody need fetch them all.
	listed := map[string]bool{}
	for _, name := range spec.Common.Words() {
		listed[name] = true
	}
	for _, source := range spec.Sources {
		for _, value := range source.Values.Words() {
			listed[staged(value)] = true
		}
	}
	for _, typed := range given {
		switch name := staged(typed); {
		case strings.HasSuffix(typed, "/"):
			spec.Folders = spec.Folders.with(name)
		case listed[name]:
		case spec.Once:
			spec.Own, listed[name] = spec.Own.with(name), true
		default:
			spec.Common, listed[name] = spec.Common.with(name), true
		}
	}
	return spec, nil
}

// Call makes one task of a plain command.
func Call(argv []string, dir string, streams gridlet.Streams) (*Spec, error) {
	spec, err := once(argv, Options{Dir: dir})
	if err == nil {
		spec.Call, spec.Streams = true, streams
	}
	return spec, err
}

func once(args []string, options Options) (*Spec, error) {
	where, err := newFolder(options.Dir)
	if err != nil {
		return nil, err
	}
	if err := checkProgram(args, where); err != nil {
		return nil, err
	}
	if len(options.Fallback) > 0 {
		return nil, errors.New("a fallback takes over a job's remaining pieces, and this command is only one")
	}
	own, err := where.stageAll(options.With)
	return &Spec{Command: listOf(args...), Copies: 1, Once: true, Own: own, Variables: options.Variables, Checkpoint: []byte(options.Checkpoint)}, err
}

// Share has some of a lone task's own files travel by their content, so that a donor that has them need not fetch them.
func (s *Spec) Share(names []string) {
	for _, typed := range names {
		s.Common = s.Common.with(staged(typed))
	}
}

// literal is a command's words with no replacement strings.
func literal(command []string) (words []word) {
	for _, text := range command {
		words = append(words, word{{text: text}})
	}
	return words
}

// Reads lists, as the user would type them, the programs that the tasks would run and the files that they would be given now.
func (b *Bag) Reads() (names []string) {
	add := func(s *selection) {
		for name, e := range s.entries {
			if e.stamp.Exists() && !e.stamp.Mode.IsDir() {
				names = append(names, unstaged(name))
			}
		}
		names = append(names, s.programs...)
	}
	add(b.common.selection)
	for i := range b.tasks.count() {
		add(b.selectFiles(b.task(i)))
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Names lists, as the user would type them, the paths that a sweep's values name, whether they exist or not.
func (b *Bag) Names() (names []string) {
	for i := 0; i < b.tasks.count() && !b.spec.Once; i++ {
		for _, name := range b.selectNames(b.task(i)) {
			names = append(names, unstaged(name))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Wrote lists the files and folders (ending in a slash) that a step's tasks have returned from donors.
func (b *Bag) Wrote() []string { return b.wrote }
