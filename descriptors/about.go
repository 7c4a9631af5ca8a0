package descriptors

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"
)

// About is what those who install a descriptor are told of it.
type About struct {
	Author  string  `yaml:"author,required" doc:"Who wrote it."`
	Licence string  `yaml:"licence,required" doc:"The terms on which others may use it, such as Apache-2.0."`
	Version Release `yaml:"version,required" doc:"Its own version, such as 1.2. Raise it with each change."`
	Covers  string  `yaml:"covers" doc:"The versions of the app that it was written for. The probe is what enforces them."`
}

// Release is a version made of numbers and dots.
type Release string

// Validate refuses a version that has no order.
func (r Release) Validate() error {
	if !Regex(`\d{1,9}(\.\d{1,9}){0,3}`).Whole().Compiled().MatchString(string(r)) {
		return fmt.Errorf("%.40q is not a version; use up to four numbers with dots between, such as 1.2", string(r))
	}
	return nil
}

// Compare orders versions by their numbers, so 1.10 follows 1.9, and 1.0 equals 1.
func (r Release) Compare(other Release) int { return slices.Compare(r.numbers(), other.numbers()) }

func (r Release) numbers() []int {
	numbers := make([]int, 4)
	for i, part := range strings.SplitN(string(r), ".", len(numbers)) {
		numbers[i], _ = strconv.Atoi(part) // No version at all comes before every other.
	}
	return numbers
}

// Commands lists, each once, the commands that a descriptor can start: those of a job and
// its tests, and those of its form.
func (d *Descriptor) Commands() (commands, presets []string) {
	if d.App == nil {
		return nil, nil
	}
	app := *d.App
	app.Form = Form{}
	commands = findCommands(reflect.ValueOf(app), nil)
	for _, example := range app.Examples {
		commands = addCommand(commands, example.Run)
	}
	return commands, findCommands(reflect.ValueOf(d.App.Form), nil)
}

// findCommands goes by type, so that no key added to the model can be left out.
func findCommands(value reflect.Value, found []string) []string {
	if value.Type() == reflect.TypeFor[[]Template]() {
		var words []string
		for i := range value.Len() {
			words = append(words, value.Index(i).String())
		}
		return addCommand(found, words)
	}
	switch value.Kind() {
	case reflect.Pointer:
		if !value.IsNil() {
			return findCommands(value.Elem(), found)
		}
	case reflect.Slice:
		for i := range value.Len() {
			found = findCommands(value.Index(i), found)
		}
	case reflect.Struct:
		for i := range value.NumField() {
			found = findCommands(value.Field(i), found)
		}
	}
	return found
}

func addCommand(commands, words []string) []string {
	shown := slices.Clone(words)
	for i, word := range shown {
		if !strings.Contains(word, "{") {
			shown[i] = shellquote.Join(word)
		}
	}
	if line := strings.Join(shown, " "); line != "" && !slices.Contains(commands, line) {
		return append(commands, line)
	}
	return commands
}

// Summary is an app's summary or a format's description. Like Name, it is read without decoding the rest.
func (s *Source) Summary() string {
	root, err := s.tree()
	if err != nil || s.Kind() == "" {
		return ""
	}
	key := "summary"
	if s.Kind() == KindFormat {
		key = "description"
	}
	if summary := root.child(string(s.Kind())).child(key); summary != nil {
		return summary.text
	}
	return ""
}
