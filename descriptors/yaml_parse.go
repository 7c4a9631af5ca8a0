package descriptors

import "go.yaml.in/yaml/v3"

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
