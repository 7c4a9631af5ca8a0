package timed

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/formats/timeline"
	"zing/gridlet"
)

// firstPass is what an earlier run over the whole video left, and the shares of the bits that follow from it.
type firstPass struct {
	*timeline.Budget
	// files are its log and its table.
	files      []gridlet.Shared
	log, table *os.File
	recordSize int64
	// bits is the target for the whole video.
	bits float64
}

// findFirstPass notes the files of a first pass, if the command is a second. The trial reads them too.
func (j *Job) findFirstPass(scope expression.Scope) error {
	e, budget := evaluator{scope: scope}, j.Timeline.Budget
	if budget == nil || !e.bool(budget.When) {
		return e.err
	}
	j.pass = &firstPass{}
	for _, file := range []descriptors.PassFile{budget.Log, budget.Table} {
		path := j.absolute(e.string(file.At))
		if info, err := os.Stat(path); e.err == nil && (err != nil || !info.Mode().IsRegular()) {
			return fmt.Errorf("the first pass left no %s", filepath.Base(path))
		}
		j.pass.files = append(j.pass.files, gridlet.Shared{Name: file.As, Path: path})
	}
	return e.err
}

// shareBits reads the first pass, and finds the level that meets the bitrate.
func (j *Job) shareBits() (err error) {
	pass, budget, frames := j.pass, j.Timeline.Budget, j.grid.Len()
	if j.grid.Slots[frames-1]-j.grid.Slots[0] != int64(frames-1) {
		return errors.New("a second pass splits only at a constant frame rate")
	}
	var logSize, tableSize int64
	if pass.log, logSize, err = j.open(pass.files[0].Path); err != nil {
		return err
	}
	if pass.table, tableSize, err = j.open(pass.files[1].Path); err != nil {
		return err
	}
	if pass.Budget, err = timeline.ReadBudget(pass.log, logSize, j.logForm(), frames); err != nil {
		return fmt.Errorf("the first pass can't be cut: %w", err)
	}
	_, records := pass.Records(0, frames)
	if records == 0 || tableSize%int64(records) != 0 {
		return errors.New("the two files of the first pass don't belong together")
	}
	e := evaluator{scope: j.Scope}
	pass.recordSize, pass.bits = tableSize/int64(records), e.float(budget.Rate)*j.grid.Tick.Seconds(int64(frames))
	if e.err != nil {
		return e.err
	}
	if err := pass.Spend(pass.bits); err != nil {
		return err
	}
	return refuse(budget.Whole, j.Scope.With(expression.Scope{"level": pass.Level}))
}

func (j *Job) logForm() timeline.LogForm {
	budget, frame := j.Timeline.Budget, map[string]any{}
	form := timeline.LogForm{Header: budget.Header.Compiled(), Line: budget.Line.Compiled()}
	for _, term := range budget.Terms {
		form.Powers = append(form.Powers, term.Power)
	}
	e := evaluator{scope: expression.Scope{"frame": frame}}
	form.Read = func(match []string) (timeline.LogEntry, error) {
		for i, name := range form.Line.SubexpNames() {
			frame[name] = match[i]
			if number, err := strconv.ParseFloat(match[i], 64); err == nil {
				frame[name] = number
			}
		}
		entry := timeline.LogEntry{Key: e.bool(budget.Key), Tabled: e.bool(budget.Tabled)}
		for _, term := range budget.Terms {
			entry.Weights = append(entry.Weights, e.float(term.Weight))
		}
		return entry, e.err
	}
	return form
}

func (p *firstPass) tableOf(frames gridlet.Span) *io.SectionReader {
	from, to := p.Records(frames.From, frames.To)
	return io.NewSectionReader(p.table, int64(from)*p.recordSize, int64(to-from)*p.recordSize)
}

// inputs are a piece's parts of the log and the table.
func (p *firstPass) inputs(frames gridlet.Span) []gridlet.Input {
	return []gridlet.Input{
		{Name: p.files[0].Name, Write: func(w io.Writer) error { return p.WriteLog(w, frames.From, frames.To) }},
		{Name: p.files[1].Name, Write: func(w io.Writer) error {
			_, err := io.Copy(w, p.tableOf(frames))
			return err
		}},
	}
}

// checkSize holds the output's packets to the bitrate.
func (j *Job) checkSize(packets []timeline.Packet) error {
	var bits float64
	for _, p := range packets {
		bits += 8 * float64(p.Size)
	}
	if off := bits/j.pass.bits - 1; math.Abs(off) > j.Timeline.Budget.Tolerance {
		return fmt.Errorf("it misses the bitrate by %+.1f%%", 100*off)
	}
	return nil
}
