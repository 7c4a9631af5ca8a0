package descriptors

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

func readYAML(text []byte) (*node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var root *yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty; `zing descriptors new` writes one to start from")
		case errors.Is(err, io.EOF):
			return new(budget).fromYAML(root, "", root.Line, 0)
		case err != nil:
			return nil, yamlError(err)
		case document.Content[0].Tag == "!!null":
		case root != nil:
			return nil, errorAt(document.Line, "a second YAML document starts here; give each descriptor its own file")
		default:
			root = document.Content[0]
		}
	}
}

func yamlError(err error) error {
	var line int
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	if _, err := fmt.Sscanf(cause, "line %d:", &line); err == nil {
		_, cause, _ = strings.Cut(cause, ": ")
	}
	return errorAt(line, "not valid YAML: %s", cause)
}

// fromYAML keeps every scalar as it was written, so that no, 010 and 1.10 stay what they are.
func (b *budget) fromYAML(source *yaml.Node, key string, line, depth int) (*node, error) {
	if source.Kind == yaml.AliasNode {
		source = source.Alias
	}
	n := &node{key: key, line: line, text: source.Value}
	if err := b.spend(n, depth); err != nil {
		return nil, err
	}
	if !strings.HasPrefix(source.Tag, "!!") {
		return nil, errorAt(line, "YAML reads %s as a tag; put text that starts with ! in quotes", source.Tag)
	}
	switch source.Kind {
	case yaml.SequenceNode:
		n.shape = asList
		for _, item := range source.Content {
			child, err := b.fromYAML(item, "", item.Line, depth+1)
			if err != nil {
				return nil, err
			}
			n.children = append(n.children, child)
		}
	case yaml.MappingNode:
		n.shape = asMapping
		return n, b.fillMapping(n, source.Content, depth)
	default:
		if source.Tag != "!!null" || source.Value != "" {
			n.shape = asText
		}
	}
	return n, nil
}

func (b *budget) fillMapping(n *node, pairs []*yaml.Node, depth int) error {
	var merged []*node
	given := map[string]bool{}
	for i := 0; i < len(pairs); i += 2 {
		key := pairs[i]
		if key.Kind != yaml.ScalarNode {
			return errorAt(key.Line, "a key must be plain text; put text that starts with { in quotes")
		}
		child, err := b.fromYAML(pairs[i+1], key.Value, key.Line, depth+1)
		switch {
		case err != nil:
			return err
		case key.Tag != "!!merge":
			given[child.key] = true
			n.children = append(n.children, child)
		case child.is(asList):
			merged = append(merged, child.children...)
		default:
			merged = append(merged, child)
		}
	}
	// What << brings in comes first, so that a mapping's own entries may refer to it.
	var inherited []*node
	for _, mapping := range merged {
		if !mapping.is(asMapping) {
			return errorAt(mapping.line, "<< takes a mapping or a list of mappings")
		}
		for _, child := range mapping.children {
			if !given[child.key] {
				given[child.key] = true
				inherited = append(inherited, child)
			}
		}
	}
	n.children = append(inherited, n.children...)
	return nil
}
