package descriptors

import (
	"bytes"
	"errors"
	"io"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

type yamlReader struct {
	budget
	// bangs holds the line and column of each "!".
	bangs map[[2]int]bool
}

func newYAMLReader(text []byte) *yamlReader {
	r := &yamlReader{bangs: map[[2]int]bool{}}
	line, column := 1, 0
	for _, c := range string(text) {
		switch column++; c {
		case '\n', '\u0085', '\u2028', '\u2029':
			line, column = line+1, 0
		case '!':
			r.bangs[[2]int{line, column}] = true
		}
	}
	return r
}

func readYAML(text []byte) (*node, error) {
	documents, err := yamlDocuments(text)
	switch {
	case err != nil:
		return nil, locateYAMLError(text, err)
	case len(documents) == 0:
		return nil, errors.New("the file is empty or holds only comments; check that it is the right one, and saved")
	case len(documents) > 1:
		return nil, errorAt(documents[1].Line, "a second YAML document starts here; give each descriptor its own file")
	}
	root := documents[0].Content[0]
	return newYAMLReader(text).fromYAML(root, "", root.Line, 0)
}

// yamlDocuments leaves out the empty ones.
func yamlDocuments(text []byte) ([]*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var documents []*yaml.Node
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if document.Content[0].Tag != "!!null" {
			documents = append(documents, &document)
		}
	}
}

// locateYAMLError blames the first line by which the text fails as the whole does.
// The parser's own line is that of the enclosing block, or one too few, or missing.
func locateYAMLError(text []byte, fault error) error {
	var ends []int
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	index := sort.Search(len(ends)-1, func(i int) bool {
		_, err := yamlDocuments(text[:ends[i]])
		return err != nil && err.Error() == fault.Error()
	})
	cause := Regex(`^yaml: (line \d+: )?`).Compiled().ReplaceAllString(fault.Error(), "")
	if strings.HasPrefix(cause, "did not find expected") || strings.HasPrefix(cause, "mapping values") {
		cause += `; check the indentation, and put quotes around a value that holds { } [ ] or ": "`
	}
	lines := bytes.Split(text, []byte("\n"))
	// A key with no plain space after it is read as text, which may go wrong only on the next line.
	for i := max(index-1, 0); i <= index; i++ {
		if Regex(`^[ -]*\w+:\x{A0}`).Compiled().Match(lines[i]) {
			index, cause = i, "the space after the colon is a no-break space; type it again"
		}
	}
	// Quoting the line shows what an editor hides, such as a tab or a no-break space.
	line := bytes.Trim(lines[index], " ")
	if bytes.HasPrefix(line, []byte("\t")) {
		cause = "indent with spaces, not tabs"
	}
	return errorAt(index+1, "not valid YAML at %.50q: %s", line, cause)
}

// fromYAML keeps every scalar as it was written, so that no, 010 and 1.10 stay what they are.
func (r *yamlReader) fromYAML(source *yaml.Node, key string, line, depth int) (*node, error) {
	if source.Kind == yaml.AliasNode {
		source = source.Alias
	}
	n := &node{key: key, line: line, text: source.Value}
	if err := r.spend(n, depth); err != nil {
		return nil, err
	}
	if r.isTagged(source) {
		return nil, errorAt(line, "YAML takes a ! at the start of a value for a tag; put the value in quotes, or write not")
	}
	switch source.Kind {
	case yaml.SequenceNode:
		n.shape = asList
		for _, item := range source.Content {
			child, err := r.fromYAML(item, "", item.Line, depth+1)
			if err != nil {
				return nil, err
			}
			n.children = append(n.children, child)
		}
	case yaml.MappingNode:
		n.shape = asMapping
		return n, r.fillMapping(n, source.Content, depth)
	default:
		if source.Tag != "!!null" || source.Value != "" {
			n.shape = asText
		}
	}
	return n, nil
}

// isTagged catches "when: ! x" too, where YAML drops the ! and leaves no trace in the node.
func (r *yamlReader) isTagged(source *yaml.Node) bool {
	if source.Style&yaml.TaggedStyle != 0 {
		return source.Tag != "!!str"
	}
	return r.bangs[[2]int{source.Line, source.Column}]
}

func (r *yamlReader) fillMapping(n *node, pairs []*yaml.Node, depth int) error {
	var merged []*node
	given := map[string]bool{}
	for i := 0; i < len(pairs); i += 2 {
		key := pairs[i]
		if key.Kind != yaml.ScalarNode {
			return errorAt(key.Line, "a key must be plain text; put text that starts with { in quotes")
		}
		child, err := r.fromYAML(pairs[i+1], key.Value, key.Line, depth+1)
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

// ParseYAML reads the documents of a file that is not a descriptor, and reports faults as it would in one.
// It refuses tags, because YAML would take the ! of a condition for one and drop it.
func ParseYAML(text []byte) ([]*yaml.Node, error) {
	documents, err := yamlDocuments(text)
	if err != nil {
		return nil, locateYAMLError(text, err)
	}
	bangs := newYAMLReader(text).bangs
	for queue := documents[:len(documents):len(documents)]; len(queue) > 0; queue = append(queue[1:], queue[0].Content...) {
		if at := queue[0]; bangs[[2]int{at.Line, at.Column}] {
			return nil, errorAt(at.Line, "put quotes around a value that starts with !")
		}
	}
	return documents, nil
}
