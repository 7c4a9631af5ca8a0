package descriptors

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

const xmlSpace = " \t\n"

// xmlReader turns elements and attributes alike into keys. The children of an element
// can also be read as a list if they all have one name, whichever that is.
type xmlReader struct {
	*xml.Decoder
	budget
	source []byte
}

func readXML(text []byte) (*node, error) {
	r := xmlReader{Decoder: xml.NewDecoder(bytes.NewReader(text)), source: text}
	// The text is UTF-8 by now, whatever it was saved as.
	r.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	document := &node{line: 1}
	if err := r.fill(document, 0); err != nil {
		return nil, err
	}
	if len(document.children) != 1 || document.children[0].key != "descriptor" {
		return nil, errorAt(1, `the file must hold one element, <descriptor version="%d">`, Version)
	}
	return document.children[0], nil
}

// fill reads the content of an element whose attributes are already among its children.
func (r *xmlReader) fill(n *node, depth int) error {
	var text, raw []byte
	var itemName string
	isList := len(n.children) == 0
	for {
		line, _ := r.InputPos()
		start := r.InputOffset()
		token, err := r.Token()
		if errors.Is(err, io.EOF) {
			return n.setContent(text, raw, isList)
		} else if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return errorAt(syntax.Line, "not valid XML: %s", syntax.Msg)
		} else if err != nil {
			return errorAt(line, "not valid XML: %v", err)
		}
		switch token := token.(type) {
		case xml.CharData:
			text, raw = append(text, token...), append(raw, r.source[start:r.InputOffset()]...)
		case xml.ProcInst:
			// XML has no other way to spell a control character.
			if token.Target == "char" {
				code, err := strconv.ParseUint(strings.TrimSpace(string(token.Inst)), 16, 8)
				if err != nil {
					return errorAt(line, "<?char?> takes a code from 00 to ff")
				}
				text, raw = utf8.AppendRune(text, rune(code)), append(raw, '?')
			}
		case xml.StartElement:
			child, err := r.element(token, line, depth+1)
			if err != nil {
				return err
			}
			isList = isList && (itemName == "" || itemName == token.Name.Local)
			itemName = token.Name.Local
			n.children = append(n.children, child)
		case xml.EndElement:
			return n.setContent(text, raw, isList)
		}
	}
}

func (r *xmlReader) element(start xml.StartElement, line, depth int) (*node, error) {
	n := &node{key: start.Name.Local, line: line}
	for _, attribute := range start.Attr {
		switch name := attribute.Name; {
		case name.Space == "xmlns" || name.Local == "xmlns" || name.Space == "http://www.w3.org/2001/XMLSchema-instance":
		case start.Name.Local == "entry" && name.Local == "key":
			// This spells a key that is no XML name, such as "-i".
			n.key = attribute.Value
		default:
			n.children = append(n.children, &node{shape: asText, line: line, key: name.Local, text: attribute.Value})
		}
	}
	if err := r.spend(n, depth); err != nil {
		return nil, err
	}
	return n, r.fill(n, depth)
}

// setContent decides how an element may be read. raw is its text before entities were replaced.
func (n *node) setContent(text, raw []byte, isList bool) error {
	blank := len(bytes.Trim(raw, xmlSpace)) == 0
	if len(n.children) > 0 && !blank {
		return errorAt(n.line, "<%s> holds text beside elements or attributes; put the text in an element of its own", n.key)
	}
	if len(n.children) == 0 {
		n.shape, n.text = asText, withoutLayout(string(text), string(raw))
	}
	if blank {
		n.shape |= asMapping
	}
	if blank && isList {
		n.shape |= asList
	}
	return nil
}

// withoutLayout drops the line break and indentation at either end of an element's text.
// Spaces on the tag's own line stay, as does a line break written &#10;.
func withoutLayout(text, raw string) string {
	if lead := raw[:len(raw)-len(strings.TrimLeft(raw, xmlSpace))]; strings.Contains(lead, "\n") {
		text = strings.TrimPrefix(text, lead)
	}
	if tail := raw[len(strings.TrimRight(raw, xmlSpace)):]; strings.Contains(tail, "\n") {
		text = strings.TrimSuffix(text, tail)
	}
	return text
}
