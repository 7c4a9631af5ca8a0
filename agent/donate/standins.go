package donate

import (
	"errors"
	"os"

	"zing/agent/sandbox"
)

// keyboard stands in for a terminal that a command is not expected to read. It holds one keystroke.
func keyboard() (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	_, err = writer.WriteString("\n")
	return reader, errors.Join(err, writer.Close())
}

// checkKeyboard voids a run that has taken the keystroke.
func (t *task) checkKeyboard(keys *os.File) {
	if report := t.outcome.Report; t.Command.Streams.Terminal[0] && t.Command.Stdin == "" && report != nil && !report.Void() {
		if n, _ := keys.Read(make([]byte, 1)); n == 0 {
			report.Unsupported = "reads the terminal"
		}
	}
}

func (t *task) terminal() sandbox.Terminal {
	s := t.Command.Streams
	return sandbox.Terminal{Streams: s.Terminal, Controlling: s.Controlling, Rows: s.Rows, Columns: s.Columns, Inherited: s.Inherited}
}
