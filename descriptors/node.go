package descriptors

import "errors"

// shape is the set of ways in which a node may be read. YAML's syntax allows one. An XML
// element may allow several, and then the model decides.
type shape uint8

const (
	asText shape = 1 << iota
	asList
	asMapping
)

// node is a value of either syntax, before the model gives it a type.
type node struct {
	shape shape
	line  int
	// key is its name in the mapping that holds it.
	key      string
	text     string
	children []*node
	// vetted means that the syntax of its expression or pattern is known to be right.
	vetted bool
	// names is set once the node has been read as an expression or a template.
	names func() []string
}

func (n *node) is(s shape) bool { return n.shape&s != 0 }

func (n *node) markVetted() {
	n.vetted = true
	for _, child := range n.children {
		child.markVetted()
	}
}

func (n *node) child(key string) *node {
	for _, child := range n.children {
		if child.key == key {
			return child
		}
	}
	return nil
}

// innerFault is a fault that only a whole can see, though it lies in one value below it.
type innerFault struct {
	error
	keys, text string
}

// faultIn ties an error, if any, to the first value that has this text under one of these keys.
func faultIn(keys, text string, err error) error {
	if err == nil {
		return nil
	}
	return &innerFault{err, keys, text}
}

// lineOf places a fault that was found in n.
func (n *node) lineOf(err error) int {
	if fault, ok := errors.AsType[*innerFault](err); ok {
		if culprit := n.find(fault); culprit != nil {
			return culprit.line
		}
	}
	return n.line
}

func (n *node) find(fault *innerFault) *node {
	if n.text == fault.text && isOneOf(fault.keys, n.key) {
		return n
	}
	for _, child := range n.children {
		if found := child.find(fault); found != nil {
			return found
		}
	}
	return nil
}

// items takes a single value as a list of one.
func (n *node) items() []*node {
	if n.is(asList) {
		return n.children
	}
	return []*node{n}
}

// isBareHole spots a template such as {file} that YAML, for want of quotes, read as a mapping.
func (n *node) isBareHole() bool {
	return n.shape == asMapping && len(n.children) > 0 && n.children[0].shape == 0 && n.children[0].line == n.line
}

func (n *node) describe() string {
	switch {
	case n.shape == 0:
		return "nothing"
	case n.is(asText):
		return "text"
	case n.isBareHole():
		return "a mapping; in YAML, put quotes around text that starts with {"
	case n.is(asMapping):
		return "a mapping"
	default:
		return "a list"
	}
}

// budget bounds a tree as it is built, which also bounds what YAML aliases unfold to.
type budget struct{ nodes, text int }

func (b *budget) spend(n *node, depth int) error {
	b.nodes++
	b.text += len(n.key) + len(n.text)
	switch {
	case depth > maxDepth:
		return errorAt(n.line, "values are nested more than %d deep", maxDepth)
	case b.nodes > maxNodes || b.text > 4*maxFileSize:
		return errorAt(n.line, "the descriptor unfolds to more than %d values or %d bytes", maxNodes, 4*maxFileSize)
	}
	return nil
}
