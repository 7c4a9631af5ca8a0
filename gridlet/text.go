package gridlet

import (
	"strings"
	"unicode"
)

// Printable keeps a line from an app or a peer from steering a terminal. Tabs stay.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return -1
		}
		return r
	}, text)
}
