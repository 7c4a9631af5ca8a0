package plan

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"maps"
	"slices"

	"zing/descriptors"
	"zing/gridlet"
)

// maxRemembered bounds the lines that are known again when another piece prints them.
const maxRemembered = 100_000

// eachLine visits the lines of a stream. A lone CR ends one too, and a very long one comes in parts.
func eachLine(output gridlet.Output, visit func(line string) error) error {
	if output.Path == "" && len(output.Inline) == 0 {
		return nil
	}
	stream, err := output.Open()
	if err != nil {
		return err
	}
	defer stream.Close()
	lines := bufio.NewScanner(stream)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if at := bytes.IndexAny(data, "\r\n"); at >= 0 && data[at] == '\r' && at+1 < len(data) && data[at+1] != '\n' {
			return at + 1, data[:at], nil
		}
		return bufio.ScanLines(data, atEOF || len(data) >= bufio.MaxScanTokenSize/2)
	})
	for lines.Scan() {
		if err := visit(lines.Text()); err != nil {
			return err
		}
	}
	return lines.Err()
}

func matches(pattern descriptors.Regex, line string) bool {
	return pattern != "" && pattern.Compiled().MatchString(line)
}

func (j *job) checkMessages(result gridlet.Result) error {
	if j.app.Reject == "" {
		return nil
	}
	refuse := func(line string) error {
		if matches(j.app.Reject, line) {
			return fmt.Errorf("%s printed %.200q", j.program, gridlet.Printable(line))
		}
		return nil
	}
	return errors.Join(eachLine(result.Stdout, refuse), eachLine(result.Stderr, refuse))
}

// printout is what one command printed that no output takes.
type printout struct {
	span           gridlet.Span
	stdout, stderr gridlet.Output
	// names are those that only this command knows.
	names *aliases
	scope descriptors.Scope
}

// relay shows the user what the pieces printed, in the order of their units.
type relay struct {
	*planner
	stdout io.Writer
	// names are those that every piece knows.
	names aliases
	// waiting holds the printouts by their first unit, until those before unit next are shown.
	waiting map[int]printout
	next    int
	// shown counts each line, so that what every piece prints is seen once.
	shown map[uint64]int
	seed  maphash.Seed
}

func newRelay(p *planner) *relay {
	r := &relay{planner: p, stdout: p.site.Stdout, waiting: map[int]printout{}, shown: map[uint64]int{}, seed: maphash.MakeSeed()}
	for file, name := range p.stagedNames {
		r.names.add(name, file.typed)
	}
	return r
}

func (r *relay) add(out printout) error {
	if out.span.From >= r.next {
		r.waiting[out.span.From] = out
	}
	for {
		out, ok := r.waiting[r.next]
		if !ok {
			return nil
		}
		delete(r.waiting, r.next)
		r.next = out.span.To
		if err := r.show(out); err != nil {
			return err
		}
	}
}

// flush shows what still waits when a job ends early, since those pieces' outputs may be in place.
func (r *relay) flush() {
	for _, unit := range slices.Sorted(maps.Keys(r.waiting)) {
		_ = r.show(r.waiting[unit]) // A cancelled job's results may be gone.
	}
	clear(r.waiting)
}

func (r *relay) show(out printout) error {
	return errors.Join(r.showStream(out, out.stdout, r.stdout), r.showStream(out, out.stderr, r.site.Stderr))
}

func (r *relay) showStream(out printout, stream gridlet.Output, to io.Writer) error {
	w, counts := bufio.NewWriter(to), map[uint64]int{}
	// A closed stream is no reason to lose the job.
	defer func() { _ = w.Flush() }()
	return eachLine(stream, func(line string) (err error) {
		if matches(r.app.Progress, line) || matches(r.app.Ignore, line) || r.app.Relay != "" && !matches(r.app.Relay, line) {
			return nil
		}
		if line, err = r.translate(out, line); err != nil {
			return err
		}
		if key := maphash.String(r.seed, line); r.shown[key] > 0 || len(r.shown) < maxRemembered {
			if counts[key]++; counts[key] <= r.shown[key] {
				return nil
			}
			r.shown[key]++
		}
		_, _ = w.WriteString(line + "\n")
		return nil
	})
}

// translate makes a piece's line read as the plain command's.
func (r *relay) translate(out printout, line string) (_ string, err error) {
	line = r.restoreNames(gridlet.Printable(line), out.names, &r.names)
	for _, rule := range r.app.Messages {
		if line, err = rewriteLine(line, rule, out.scope); err != nil {
			break
		}
	}
	return line, err
}

// printout gathers the messages of a span's result.
func (j *job) printout(span gridlet.Span, result gridlet.Result) printout {
	out := printout{span: span, stdout: result.Stdout, stderr: result.Stderr, names: &aliases{}, scope: j.spanScope(span)}
	for t := range j.targetsIn(span) {
		if t.from == "" {
			out.stdout = gridlet.Output{}
		}
		out.names.add(t.from, t.typed)
	}
	if files, ok := j.splitter.(*byFiles); ok {
		for _, file := range files.touched(span) {
			out.names.add(file.staged, file.typed)
		}
	}
	return out
}

// ShowErrors implements gridlet.Translator.
func (j *job) ShowErrors(span gridlet.Span, result gridlet.Result) error {
	j.relay.flush()
	out, w := j.printout(span, result), bufio.NewWriter(j.site.Stderr)
	// Nothing is left out, since an app that fails may say why in any form.
	err := eachLine(out.stderr, func(line string) error {
		line, err := j.relay.translate(out, line)
		_, _ = w.WriteString(line + "\n")
		return err
	})
	return errors.Join(err, w.Flush())
}

// isLog tells a standard output that is only messages, which are shown as they come.
func isLog(output *descriptors.Output) bool {
	return output.Varies && output.To == descriptors.StandardOutput && output.From == "" && output.Prefix == "" && len(output.Rewrite) == 0 &&
		output.Merge != nil && output.Merge.Rule == descriptors.MergeConcatenate && output.Merge.Header == nil && output.Merge.Footer == nil
}
