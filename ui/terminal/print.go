package terminal

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"zing/ui/wording"
)

// Short names for what nearly every command prints with.
var printable, clock, count, peerName = wording.Printable, wording.Clock, wording.Count, wording.PeerName

// showing gives a command --json, and makes it print what get returns: as JSON, or through print.
func showing[T any](command *cobra.Command, get func(*cobra.Command, []string) (T, error), print func(io.Writer, T)) *cobra.Command {
	asJSON := command.Flags().Bool("json", false, "print JSON")
	command.RunE = func(command *cobra.Command, args []string) error {
		value, err := get(command, args)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(value)
		}
		table := newTable(os.Stdout)
		print(table, value)
		return table.Flush()
	}
	return command
}

func printJSON[T any](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// row prints one line of a table. Its cells may hold anyone's text.
func row(table io.Writer, cells ...string) {
	for i, cell := range cells {
		cells[i] = printable(cell)
	}
	fmt.Fprintln(table, strings.Join(cells, "\t"))
}

// commandLine shows a command as it would be typed, cut to about width characters.
func commandLine(argv []string, width int) string {
	return shorten(shellquote.Join(argv...), width)
}

func shorten(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(0, width-1)]) + "…"
	}
	return text
}
