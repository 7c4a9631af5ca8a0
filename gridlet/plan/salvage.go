package plan

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path"
	"slices"

	"zing/descriptors"
	"zing/gridlet"
)

const (
	// maxSearched bounds the input in which the names of units are looked up, since a salvage holds up the job.
	maxSearched = 64 << 20
	// sampleSize is how much of each end of an output the descriptor sees.
	sampleSize = 64
)

// salvager finds the finished start of a piece that is still running, or was stopped.
type salvager struct {
	job *job
	// rule is nil if a stopped piece is lost whole.
	rule *descriptors.Salvage
}

// chooseSalvage returns the descriptor's entry for this job, or nil if none fits its outputs.
func (s *salvager) chooseSalvage() (*descriptors.Salvage, error) {
	if s.job.split.View != nil || s.job.split.Seam != nil {
		return nil, nil // Only its end shows whether such a piece counts.
	}
	for i := range s.job.app.Salvage {
		rule := &s.job.app.Salvage[i]
		if holds, err := rule.When.Holds(s.job.scope); err != nil || holds && s.canSalvage(rule) {
			return rule, err
		}
	}
	return nil, nil
}

func (s *salvager) canSalvage(rule *descriptors.Salvage) bool {
	targets := slices.Concat(s.job.targets...)
	files, isBatch := s.job.splitter.(*byFiles)
	if rule.IsText() {
		return isBatch && len(files.files) == 1 && len(targets) == 1 && targets[0].output.Merge != nil
	}
	return s.job.summary.Units > 1 && !slices.ContainsFunc(targets, func(t *target) bool {
		// An input that the app has yet to replace would pass for its output.
		return t.forAll || t.span.Len() != 1 || t.from == "" || isBatch && path.Clean(t.from) == files.files[t.part].whole.Name
	})
}

// growing gives a pattern for each folder and extension, since a donor looks for only a few.
func (s *salvager) growing(span gridlet.Span) []string {
	if s.rule == nil {
		return nil
	}
	escape := func(text string) string { return descriptors.Regex(`[*?[\\]`).Compiled().ReplaceAllString(text, `\$0`) }
	var patterns []string
	for t := range s.job.targetsIn(span) {
		pattern := path.Join(escape(path.Dir(t.from)), "*"+escape(path.Ext(t.from)))
		if t.from != "" && !slices.Contains(patterns, pattern) {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// Salvage keeps the first units of a partial result that the descriptor proves finished.
func (s *salvager) Salvage(_ context.Context, span gridlet.Span, partial gridlet.Result) (units int, result gridlet.Result, err error) {
	if s.rule == nil {
		return 0, partial, nil
	}
	if s.rule.IsText() {
		units, err = s.salvageText(span, &partial)
	} else {
		units, err = s.finishedFiles(span, partial)
	}
	if units == 0 || err != nil {
		return 0, partial, err
	}
	kept, streams := map[string]bool{}, []*gridlet.Output{&partial.Stderr, &partial.Stdout}
	for t := range s.job.targetsIn(gridlet.Span{From: span.From, To: span.From + units}) {
		if kept[path.Clean(t.from)] = true; t.from == "" {
			streams = streams[:1]
		}
	}
	partial.Files = slices.DeleteFunc(slices.Clone(partial.Files), func(file gridlet.File) bool { return !kept[file.Name] })
	partial.Exit, partial.TimedOut, partial.Removed = 0, false, nil
	// Half a message would match no pattern of the descriptor.
	for _, stream := range streams {
		end, err := scanLines(*stream, func(int64, []byte) {})
		if err == nil {
			err = truncate(stream, end, "")
		}
		if err != nil {
			return 0, partial, err
		}
	}
	return units, partial, nil
}

// Count implements gridlet.Counter. Output that can't be read counts for nothing.
func (s *salvager) Count(span gridlet.Span, partial gridlet.Result) (units int) {
	if s.rule.IsText() {
		units, _, _ = s.finishedText(span, partial)
	} else {
		units, _ = s.finishedFiles(span, partial)
	}
	return units
}

func (s *salvager) finishedFiles(span gridlet.Span, partial gridlet.Result) (int, error) {
	scope := s.job.resultScope(span, partial)
	for unit := span.From; unit < span.To; unit++ {
		for t := range s.job.targetsIn(gridlet.Span{From: unit, To: unit + 1}) {
			output, found := s.partialOutput(t, partial)
			if !found {
				return unit - span.From, nil
			}
			if finished, err := s.isFinished(t, output, scope); err != nil || !finished {
				return unit - span.From, err
			}
		}
	}
	return span.Len(), nil
}

func (s *salvager) partialOutput(t *target, partial gridlet.Result) (gridlet.Output, bool) {
	if t.from == "" {
		return partial.Stdout, true
	}
	file, err := s.job.locate(partial, t.from)
	return gridlet.Output{Path: file}, err == nil
}

func (s *salvager) isFinished(t *target, output gridlet.Output, scope descriptors.Scope) (bool, error) {
	content := io.NewSectionReader(bytes.NewReader(output.Inline), 0, int64(len(output.Inline)))
	if output.Path != "" {
		file, err := os.Open(output.Path)
		if err != nil {
			return false, err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return false, err
		}
		content = io.NewSectionReader(file, 0, info.Size())
	}
	start, errStart := io.ReadAll(io.NewSectionReader(content, 0, sampleSize))
	end, errEnd := io.ReadAll(io.NewSectionReader(content, max(content.Size()-sampleSize, 0), sampleSize))
	scope["sofar"] = map[string]any{"name": t.from, "size": int(content.Size()), "start": string(start), "end": hex.EncodeToString(end)}
	finished, err := s.rule.Finished.Holds(scope)
	return finished, errors.Join(errStart, errEnd, err)
}

// finishedText counts the units before the last that the output has begun, which may be unfinished, and says where they end.
func (s *salvager) finishedText(span gridlet.Span, partial gridlet.Result) (units int, end int64, err error) {
	t := slices.Concat(s.job.targets...)[0]
	output, found := s.partialOutput(t, partial)
	if !found {
		return 0, 0, nil
	}
	if finished, err := s.isFinished(t, output, s.job.resultScope(span, partial)); err != nil || !finished {
		return 0, 0, err
	}
	if s.rule.Starts != "" {
		units = -1
		_, err = scanLines(output, func(offset int64, line []byte) {
			if s.rule.Starts.Compiled().Match(line) {
				units, end = units+1, offset
			}
		})
	} else {
		units, end, err = s.lastNamedUnit(span, output)
	}
	if err != nil || units < 1 || units >= span.Len() {
		return 0, 0, err
	}
	return units, end, nil
}

// salvageText cuts the output after its finished units.
func (s *salvager) salvageText(span gridlet.Span, partial *gridlet.Result) (int, error) {
	units, end, err := s.finishedText(span, *partial)
	if units == 0 {
		return 0, err
	}
	t := slices.Concat(s.job.targets...)[0]
	output, _ := s.partialOutput(t, *partial)
	footer, err := s.rule.Footer.Expand(s.job.spanScope(gridlet.Span{From: span.From, To: span.From + units}))
	if err = cmp.Or(err, truncate(&output, end, footer)); t.from == "" {
		partial.Stdout = output
	}
	return units, err
}

// lastNamedUnit finds the unit of an output's last line, and where its lines start. It gives 0 unless
// every line names one unit beyond doubt, in the order of the input.
func (s *salvager) lastNamedUnit(span gridlet.Span, output gridlet.Output) (unit int, start int64, err error) {
	if s.job.splitter.inputBytes(span) > maxSearched {
		return 0, 0, nil
	}
	var input bytes.Buffer
	if err := s.job.splitter.inputs(span)[0].Write(&input); err != nil {
		return 0, 0, err
	}
	positions := map[string]int{}
	for i, match := range s.rule.Names.Compiled().FindAllSubmatch(input.Bytes(), -1) {
		name := string(match[len(match)-1])
		if _, twice := positions[name]; twice {
			return 0, 0, nil
		}
		positions[name] = i
	}
	key, sure := s.rule.Key.Compiled(), len(positions) == span.Len()
	_, err = scanLines(output, func(offset int64, line []byte) {
		match := key.FindSubmatch(line)
		if sure = sure && match != nil; !sure {
			return
		}
		position, known := positions[string(match[len(match)-1])]
		if sure = known && position >= unit; position > unit {
			unit, start = position, offset
		}
	})
	if !sure {
		return 0, 0, err
	}
	return unit, start, err
}

// scanLines visits the lines that have their line feed, and returns where the last of them ends.
func scanLines(output gridlet.Output, visit func(offset int64, line []byte)) (end int64, err error) {
	stream, err := output.Open()
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxLine)
	lines.Split(scanWholeLines)
	for lines.Scan() {
		if line, whole := bytes.CutSuffix(lines.Bytes(), []byte("\n")); whole {
			visit(end, line)
			end += int64(len(line)) + 1
		}
	}
	return end, lines.Err()
}

// truncate keeps the start of an output, and adds a footer.
func truncate(output *gridlet.Output, length int64, footer string) error {
	output.Size = length + int64(len(footer))
	if output.Path == "" {
		output.Inline = slices.Concat(output.Inline[:length], []byte(footer))
		return nil
	}
	file, err := os.OpenFile(output.Path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt([]byte(footer), length)
	return errors.Join(err, file.Truncate(output.Size), file.Close())
}
