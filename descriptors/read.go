package descriptors

import (
	"encoding/json"
	"reflect"
	"strconv"
)

// Place, embedded in a struct of a model, gets the line on which its value starts.
type Place struct{ Line int }

func (p *Place) setLine(line int) { p.Line = line }

// Read fills a model from YAML or JSON, by the rules and within the limits of a descriptor.
// What names the kind of file in messages.
func Read[T any](what, file string, data []byte) (model T, err error) {
	text, err := plainText(what, data)
	var root *node
	if err == nil {
		root, err = readYAML(jsonAsYAML(text))
	}
	if err == nil {
		err = decode(root, reflect.ValueOf(&model).Elem(), field{key: what})
	}
	if err != nil {
		return model, inFile(file, err)
	}
	return model, nil
}

// jsonAsYAML respells the tabs and escapes that JSON allows and YAML doesn't. Lines stay where they are.
func jsonAsYAML(text []byte) []byte {
	if !json.Valid(text) {
		return text
	}
	return Regex(`"(?:[^"\\]|\\.)*"|\t`).Compiled().ReplaceAllFunc(text, func(token []byte) []byte {
		var value string
		if json.Unmarshal(token, &value) != nil {
			return []byte(" ")
		}
		return strconv.AppendQuote(nil, value)
	})
}
