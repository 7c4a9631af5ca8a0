package each

import (
	"errors"
	"slices"
	"strings"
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

func once(args []string, options Options) (*Spec, error) {
	where, err := newFolder(options.Dir)
	if err != nil {
		return nil, err
	}
	command, err := resolveProgram(args, where, options.Path)
	if err != nil {
		return nil, err
	}
	if len(options.Fallback) > 0 {
		return nil, errors.New("a fallback takes over a job's remaining pieces, and this command is only one")
	}
	spec := &Spec{Command: listOf(command...), Copies: 1, Once: true}
	for _, typed := range options.With {
		if err := where.mustHold(typed); err != nil {
			return nil, err
		}
		spec.Own = spec.Own.with(staged(typed))
	}
	return spec, nil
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

// Reads lists, as the user would type them, the files that the tasks would be given now.
func (b *Bag) Reads() (names []string) {
	for _, file := range b.outline.Shared {
		names = append(names, unstaged(file.Name))
	}
	for i := range b.tasks.count() {
		inputs, _, _ := b.inputs(b.tasks.at(i, b.folder)) // Its Merge reports any trouble.
		for _, input := range inputs {
			if !input.Mode.IsDir() {
				names = append(names, unstaged(input.Name))
			}
		}
	}
	return names
}

// Wrote lists the files and folders (ending in a slash) that a step's tasks have put in place.
func (b *Bag) Wrote() []string { return b.wrote }

// addFallback reads the cheaper command, whose common files travel too.
func (s *Spec) addFallback(where folder, options Options) error {
	command, err := resolveProgram(options.Fallback, where, options.Path)
	if err != nil {
		return err
	}
	if command[0] != s.Command.Words()[0] {
		return errors.New("the fallback must run the same program, as donors grant their slots for one")
	}
	s.Fallback = listOf(command...)
	cheaper := s.Cheaper()
	cheaper.Common = nil
	tasks, err := newTasks(cheaper)
	if err == nil {
		err = cheaper.findCommon(tasks, where, nil)
	}
	common := s.Common.Words()
	for _, name := range cheaper.Common.Words() {
		if !slices.Contains(common, name) {
			s.Common = s.Common.with(name)
		}
	}
	return err
}

// Cheaper is the same sweep with its fallback command.
func (s *Spec) Cheaper() *Spec {
	cheaper := *s
	cheaper.Command = s.Fallback
	return &cheaper
}
