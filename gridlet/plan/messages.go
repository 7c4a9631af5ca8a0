package plan

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"zing/descriptors"
	"zing/gridlet"
)

// maxRelayed bounds the lines that the user is shown, and that are remembered so as to show each once.
const maxRelayed = 1000

// matchingLines visits the lines of a stream that match. Of a very long line, each stretch counts as one.
func matchingLines(output gridlet.Output, pattern descriptors.Regex, visit func(line string) error) error {
	if pattern == "" {
		return nil
	}
	stream, err := output.Open()
	if err != nil {
		return err
	}
	defer stream.Close()
	matcher := pattern.Compiled()
	lines := bufio.NewScanner(stream)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		return bufio.ScanLines(data, atEOF || len(data) >= bufio.MaxScanTokenSize/2)
	})
	for lines.Scan() {
		if matcher.Match(lines.Bytes()) {
			if err := visit(printable(lines.Text())); err != nil {
				return err
			}
		}
	}
	return lines.Err()
}

// printable keeps a peer's text from steering the user's terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return -1
		}
		return r
	}, text)
}

func (p *planner) checkMessages(result gridlet.Result) error {
	refuse := func(line string) error { return fmt.Errorf("%s printed %.200q", p.program, line) }
	return errors.Join(matchingLines(result.Stdout, p.app.Reject, refuse), matchingLines(result.Stderr, p.app.Reject, refuse))
}

func (j *job) relay(result gridlet.Result) error {
	return matchingLines(result.Stderr, j.app.Relay, func(line string) error {
		if !j.relayed[line] && len(j.relayed) < maxRelayed {
			j.relayed[line] = true
			// A closed standard error is no reason to lose the job.
			_, _ = fmt.Fprintln(j.site.Stderr, line)
		}
		return nil
	})
}
