// Package text finds the records of a text file of any size, without holding them.
package text

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"zing/descriptors"
	"zing/formats/window"
)

// longestFirstLine bounds the search for the first line break.
const longestFirstLine = 1 << 20

// Error is a fault in a text file.
type Error struct {
	Line  int
	Cause string

	offset int64
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// Scanner steps from record to record, up to a limit.
type Scanner struct {
	// Break is the line break that the file uses.
	Break string
	// Limit is where the text ends.
	Limit int64

	units   descriptors.TextUnits
	lineEnd byte
	file    io.ReaderAt
	w       *window.Window
}

// NewScanner takes the file's line break from the line at offset.
func NewScanner(units descriptors.TextUnits, file io.ReaderAt, offset, limit int64) *Scanner {
	s := &Scanner{Break: "\n", units: units, lineEnd: '\n', file: file, w: window.New(file, limit), Limit: limit}
	end := min(limit, offset+longestFirstLine)
	for at := offset; at < end; at++ {
		switch c := s.w.Byte(at); {
		case units.Quote != "" && c == units.Quote[0] && s.opensCell(offset, at):
			at = s.closingQuote(at)
		case c == '\n':
			return s
		case c == '\r' && s.w.HasPrefix("\n", at+1, limit):
			s.Break = "\r\n"
			return s
		case c == '\r' && units.LoneCR:
			s.Break, s.lineEnd = "\r", '\r'
			return s
		}
	}
	return s
}

// clone returns a scanner for another goroutine.
func (s *Scanner) clone() *Scanner {
	other := *s
	other.w = window.New(s.file, s.Limit)
	return &other
}

// Terminated reports whether the text ends with a line break.
func (s *Scanner) Terminated() bool {
	last := s.w.Byte(s.Limit - 1)
	return last == '\n' || last == s.lineEnd
}

// Next returns the end of the record that starts at offset, before the limit.
func (s *Scanner) Next(offset int64) (int64, error) {
	end, err := s.next(offset)
	return end, s.numbered(err)
}

func (s *Scanner) next(offset int64) (end int64, err error) {
	switch {
	case s.units.Marker != "":
		end = s.nextMarker(offset)
	case s.units.Lines != nil:
		end, err = s.fixedLines(offset)
	case s.units.Quote != "":
		end, err = s.quotedLine(offset)
	default:
		end = s.line(offset)
	}
	if failure := s.w.Err(); failure != nil {
		return 0, failure
	}
	return end, err
}

// line returns the start of the next line.
func (s *Scanner) line(offset int64) int64 {
	end := min(s.w.Find(s.lineEnd, offset, s.Limit)+1, s.Limit)
	if s.lineEnd == '\r' && s.w.HasPrefix("\n", end, s.Limit) {
		end++
	}
	return end
}

func (s *Scanner) nextMarker(offset int64) int64 {
	for {
		offset = s.w.Find(s.units.Marker[0], offset+1, s.Limit)
		if offset == s.Limit {
			return offset
		}
		if before := s.w.Byte(offset - 1); before == '\n' || before == s.lineEnd {
			return offset
		}
	}
}

func (s *Scanner) fixedLines(start int64) (int64, error) {
	offset := start
	for i, prefix := range s.units.Lines {
		if offset == s.Limit {
			return 0, s.errorAt(start, "the last record has only %d of its %d lines; the file may be cut short", i, len(s.units.Lines))
		}
		if !s.w.HasPrefix(prefix, offset, s.Limit) {
			return 0, s.errorAt(offset, "line %d of a record must start with %q; each record has %d lines, none of them wrapped", i+1, prefix, len(s.units.Lines))
		}
		offset = s.line(offset)
	}
	for next := offset; next < s.Limit; next++ {
		c := s.w.Byte(next)
		if c > ' ' {
			return offset, nil
		}
		if c == '\n' || c == s.lineEnd {
			offset = next + 1
		}
	}
	return s.Limit, nil
}

func (s *Scanner) quotedLine(start int64) (int64, error) {
	end := s.line(start)
	for at := start; ; at++ {
		if at = s.w.Find(s.units.Quote[0], at, end); at == end {
			return end, nil
		}
		if !s.opensCell(start, at) {
			continue
		}
		closing := s.closingQuote(at)
		if closing == s.Limit {
			return 0, s.errorAt(at, "this quote is never closed; close it, or double it and quote its cell")
		}
		if closing >= end {
			// Text after a quote that closes on another line suggests that the first was no opening at all.
			if !s.closesCell(closing) {
				return 0, s.errorAt(at, "this quote seems to close in the middle of a cell on a later line; close it, or double it and quote its cell")
			}
			end = s.line(closing)
		}
		at = closing
	}
}

// opensCell reports whether only spaces stand between a quote and the start of its cell.
func (s *Scanner) opensCell(lineStart, quote int64) bool {
	for quote > lineStart && s.w.Byte(quote-1) == ' ' && !s.separates(' ') {
		quote--
	}
	return quote == lineStart || s.separates(s.w.Byte(quote-1))
}

func (s *Scanner) closesCell(quote int64) bool {
	for at := quote + 1; at < s.Limit; at++ {
		if c := s.w.Byte(at); c != ' ' || s.separates(c) {
			return c == '\r' || c == '\n' || s.separates(c)
		}
	}
	return true
}

func (s *Scanner) separates(c byte) bool { return strings.IndexByte(s.units.Separators, c) >= 0 }

// closingQuote steps over doubled quotes. It returns the limit if there is none.
func (s *Scanner) closingQuote(opening int64) int64 {
	for at := opening + 1; ; at += 2 {
		at = s.w.Find(s.units.Quote[0], at, s.Limit)
		if !s.w.HasPrefix(s.units.Quote, at+1, s.Limit) {
			return at
		}
	}
}

func (s *Scanner) errorAt(offset int64, format string, args ...any) error {
	return &Error{offset: offset, Cause: fmt.Sprintf(format, args...)}
}

// numbered gives a fault its line. That reads all before it, so it waits until the fault is certain.
func (s *Scanner) numbered(err error) error {
	if fault, ok := errors.AsType[*Error](err); ok {
		fault.Line = s.LineAt(fault.offset)
	}
	return err
}

// LineAt reads the file from its start to number a line.
func (s *Scanner) LineAt(offset int64) int {
	line := 1
	for at := s.w.Find(s.lineEnd, 0, offset); at < offset; at = s.w.Find(s.lineEnd, at+1, offset) {
		line++
	}
	return line
}
