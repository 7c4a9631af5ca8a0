package owner

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"

	"zing/descriptors"
)

// entry is one setting as it stands in a file.
type entry struct {
	key  string
	line int
	// pair is a mapping of the key alone to its value.
	pair *yaml.Node
}

var defaultEntries = sync.OnceValue(func() []entry {
	entries, _ := parseEntries(defaults) // A test sees to it that they parse.
	return entries
})

func parseEntries(text []byte) (entries []entry, err error) {
	documents, err := descriptors.ParseYAML(text)
	if located, ok := errors.AsType[*descriptors.Error](err); ok {
		err = fmt.Errorf("line %d: %w", located.Line, located.Cause)
	}
	if err != nil {
		return nil, err
	}
	lines := map[string]int{}
	for _, document := range documents {
		mapping := document.Content[0]
		if mapping.Kind != yaml.MappingNode || mapping.Style == yaml.FlowStyle {
			return nil, errors.New("expected lines such as `slots: 2`")
		}
		for pair := range slices.Chunk(mapping.Content, 2) {
			key := pair[0]
			if earlier, twice := lines[key.Value]; twice {
				return nil, fmt.Errorf("line %d: %s is already defined on line %d", key.Line, key.Value, earlier)
			}
			// A name with nothing after it is as good as left out.
			if lines[key.Value] = key.Line; pair[1].ShortTag() != "!!null" {
				entries = append(entries, entry{key.Value, key.Line, &yaml.Node{Kind: yaml.MappingNode, Content: pair}})
			}
		}
	}
	return entries, nil
}

func (e entry) applyTo(settings *Settings) error {
	example, err := defaultValue(e.key)
	if err != nil {
		return fmt.Errorf("line %d: %w", e.line, err)
	}
	err = e.pair.Decode(settings)
	if _, mistyped := errors.AsType[*yaml.TypeError](err); mistyped {
		err = fmt.Errorf("it takes the same kind of value as its default, %s", example)
	}
	if err != nil {
		return fmt.Errorf("line %d: %s: %w", e.line, e.key, err)
	}
	return nil
}

func (e entry) asWritten() (value any, err error) {
	if node := e.pair.Content[1]; node.ShortTag() == "!!timestamp" {
		return node.Value, nil
	}
	err = e.pair.Content[1].Decode(&value)
	return value, err
}

// UnmarshalYAML refuses a misspelt field, which would leave a rule weaker than its owner meant.
func (r *Rule) UnmarshalYAML(node *yaml.Node) error {
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if field := node.Content[i].Value; !slices.Contains([]string{"require", "action", "command"}, field) {
			return fmt.Errorf("unknown field %q; a rule has require, action and command", field)
		}
	}
	type fields Rule
	err := node.Decode((*fields)(r))
	if _, mistyped := errors.AsType[*yaml.TypeError](err); mistyped {
		return errors.New("expected a rule such as {require: load < 1, action: run, command: [program, argument]}")
	}
	return err
}
