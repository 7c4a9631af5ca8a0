package timeline

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxLogLine bounds a line of a first pass's log.
const maxLogLine = 64 << 10

// LogForm says how to read the log of a first pass: a header line, and a line for each frame in the order of coding.
type LogForm struct {
	// Header must match the first line. The groups of Line that are named "number" count frames.
	Header, Line *regexp.Regexp
	// Powers has one entry for each term of a frame's bits, which at some level are its weight / level^power.
	Powers []float64
	// Read is given Line's match for each frame.
	Read func(match []string) (LogEntry, error)
}

// LogEntry is what a log says of one frame.
type LogEntry struct {
	// Key means that no frame leans on one across it, and Tabled that it has a record in the pass's table.
	Key, Tabled bool
	Weights     []float64
}

// Budget shares bits among the frames of a first pass, at one level for all, as a second pass over the whole would.
type Budget struct {
	// Starts are the frames at which a piece may begin.
	Starts []int
	// Level is set by Spend. A lower one takes more bits.
	Level float64

	form LogForm
	log  io.ReaderAt
	// marks holds what comes before each start, and before the end.
	marks []mark
}

type mark struct {
	frames, records int
	offset          int64
	weights         []float64
}

// ReadBudget reads a log that must have so many frames.
func ReadBudget(log io.ReaderAt, size int64, form LogForm, frames int) (*Budget, error) {
	b, sum := &Budget{form: form, log: log}, mark{weights: make([]float64, len(form.Powers))}
	lines := bufio.NewReaderSize(io.NewSectionReader(log, 0, size), maxLogLine)
	header, err := lines.ReadSlice('\n')
	if err != nil || !form.Header.Match(header) {
		return nil, errors.New("it was made with settings that are not known to be safe in pieces")
	}
	for sum.offset = int64(len(header)); sum.offset < size; sum.frames++ {
		if sum.frames == frames {
			return nil, fmt.Errorf("it has more than the video's %d frames", frames)
		}
		line, err := lines.ReadSlice('\n')
		match := form.Line.FindStringSubmatch(string(line))
		if err != nil || match == nil {
			return nil, fmt.Errorf("its line %d can't be read", sum.frames+2)
		}
		entry, err := form.Read(match)
		if err != nil {
			return nil, err
		}
		if entry.Key || sum.frames == 0 {
			b.Starts, b.marks = append(b.Starts, sum.frames), append(b.marks, sum)
			sum.weights = slices.Clone(sum.weights)
		}
		sum.add(entry, len(line))
	}
	if sum.frames != frames {
		return nil, fmt.Errorf("it has %d frames, and the video %d", sum.frames, frames)
	}
	b.marks = append(b.marks, sum)
	return b, nil
}

func (m *mark) add(entry LogEntry, length int) {
	for i, weight := range entry.Weights {
		m.weights[i] += weight
	}
	if m.offset += int64(length); entry.Tabled {
		m.records++
	}
}

// Spend finds the level at which all frames take so many bits.
func (b *Budget) Spend(bits float64) error {
	frames := b.marks[len(b.marks)-1].frames
	low, high := 1e-6, 1e6
	for range 50 {
		if b.Level = math.Sqrt(low * high); b.Bits(0, frames) > bits {
			low = b.Level
		} else {
			high = b.Level
		}
	}
	if off := math.Abs(b.Bits(0, frames)/bits - 1); !(off < 1e-3) {
		return errors.New("no level of quality meets the bitrate")
	}
	return nil
}

// between returns the marks of two frames, each of which is a start or the end.
func (b *Budget) between(from, to int) (first, end mark) {
	i, _ := slices.BinarySearch(b.Starts, from)
	k, _ := slices.BinarySearch(b.Starts, to)
	return b.marks[i], b.marks[k]
}

// Bits is the share of the frames from up to to.
func (b *Budget) Bits(from, to int) (bits float64) {
	first, end := b.between(from, to)
	for i, power := range b.form.Powers {
		bits += (end.weights[i] - first.weights[i]) / math.Pow(b.Level, power)
	}
	return bits
}

// Records is the range of the table's records that those frames have.
func (b *Budget) Records(from, to int) (int, int) {
	first, end := b.between(from, to)
	return first.records, end.records
}

// WriteLog writes the log that a first pass over those frames alone would have, counting them from zero.
func (b *Budget) WriteLog(w io.Writer, from, to int) error {
	first, end := b.between(from, to)
	if _, err := io.Copy(w, io.NewSectionReader(b.log, 0, b.marks[0].offset)); err != nil {
		return err
	}
	lines := bufio.NewScanner(io.NewSectionReader(b.log, first.offset, end.offset-first.offset))
	for lines.Buffer(nil, maxLogLine); lines.Scan(); {
		if _, err := io.WriteString(w, b.renumber(lines.Text(), from)+"\n"); err != nil {
			return err
		}
	}
	return lines.Err()
}

func (b *Budget) renumber(line string, from int) string {
	var out strings.Builder
	at, done := b.form.Line.FindStringSubmatchIndex(line), 0
	for group, name := range b.form.Line.SubexpNames() {
		if name != "number" || at == nil || at[2*group] < done {
			continue
		}
		if number, err := strconv.Atoi(line[at[2*group]:at[2*group+1]]); err == nil {
			out.WriteString(line[done:at[2*group]] + strconv.Itoa(number-from))
			done = at[2*group+1]
		}
	}
	return out.String() + line[done:]
}
