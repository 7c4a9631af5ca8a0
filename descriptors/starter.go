package descriptors

import (
	"bytes"
	"embed"
)

//go:embed starters
var starters embed.FS

// Starter returns a commented YAML descriptor of the given name, for a person to go on from.
func Starter(kind Kind, name string) ([]byte, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	text, err := starters.ReadFile("starters/" + string(kind) + ".yaml")
	return bytes.ReplaceAll(text, []byte("NAME"), []byte(name)), err
}
