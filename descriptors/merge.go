package descriptors

import (
	"errors"
	"fmt"
)

// The aggregation rules.
const (
	MergeConcatenate = "concatenate"
	MergeFormat      = "format"
	MergeStitch      = "stitch"
	MergeSorted      = "sorted"
	MergeReduce      = "reduce"
	MergeGzip        = "gzip"
	MergeBzip2       = "bzip2"
	MergeXZ          = "xz"
)

// Merge is an aggregation rule: how the pieces' versions of an output become one.
type Merge struct {
	Rule   string   `yaml:"rule,required,shorthand" enum:"concatenate,format,stitch,sorted,reduce,gzip,bzip2,xz" doc:"How the pieces are put together."`
	Header *Header  `yaml:"header" doc:"For concatenate, sorted and reduce: lines at the start of every piece, kept once."`
	Footer *Footer  `yaml:"footer" doc:"For concatenate, sorted and reduce: lines at the end of every piece, kept once."`
	Format string   `yaml:"format" doc:"For format: the name of the format descriptor."`
	Skip   Expr     `yaml:"skip" doc:"For stitch: the rows to drop from the top of a piece. By default none."`
	Rows   Expr     `yaml:"rows" doc:"For stitch: the rows to keep after those. By default all."`
	Strict bool     `yaml:"strict" doc:"For stitch: the app picks a PNG's layout by its pixels, so fail unless some strip has the layout of the whole."`
	Order  *Order   `yaml:"order" doc:"For sorted: the order of the lines. By default whole lines, byte by byte."`
	Reduce []string `yaml:"reduce" enum:"sum,min,max" doc:"For reduce: what to do with each number of a line. The last entry serves for the rest, and the default is sum."`
}

// Header says where a piece's opening lines end.
type Header struct {
	Lines  int   `yaml:"lines,shorthand" doc:"It has this many lines."`
	Until  Regex `yaml:"until" doc:"It ends before the first line that matches."`
	While  Regex `yaml:"while" doc:"It ends before the first line that doesn't match."`
	Varies bool  `yaml:"varies" doc:"Pieces may differ in it, as by a date, and the first one's is kept. Otherwise a difference is an error."`
}

// Footer says where a piece's closing lines start.
type Footer struct {
	Lines  int   `yaml:"lines,shorthand" doc:"It has this many lines."`
	From   Regex `yaml:"from" doc:"It starts at the last line that matches."`
	Sum    Regex `yaml:"sum" doc:"Each group of this pattern is a whole number in the footer that is added up over the pieces."`
	Varies bool  `yaml:"varies" doc:"Pieces may differ in it, and the first one's is kept. Otherwise a difference outside sum is an error."`
}

// Order is the order that the lines of every piece are already in.
type Order struct {
	Field     int    `yaml:"field" doc:"The field to compare, counted from 1. By default the whole line."`
	Separator string `yaml:"separator" doc:"What stands between fields. By default any run of blanks."`
	Numeric   bool   `yaml:"numeric" doc:"Compare as numbers."`
	Reverse   bool   `yaml:"reverse" doc:"The greatest comes first."`
	Unique    bool   `yaml:"unique" doc:"Of lines that compare equal, keep only the first."`
}

// IsCompressed tells the rules that splice compressed streams.
func (m *Merge) IsCompressed() bool {
	return m.Rule == MergeGzip || m.Rule == MergeBzip2 || m.Rule == MergeXZ
}

// Validate refuses a key that the rule would ignore.
func (m *Merge) Validate() error {
	ofText := m.Rule == MergeConcatenate || m.Rule == MergeSorted || m.Rule == MergeReduce
	for _, key := range []struct {
		name        string
		given, fits bool
	}{
		{"header", m.Header != nil, ofText},
		{"footer", m.Footer != nil, ofText},
		{"format", m.Format != "", m.Rule == MergeFormat},
		{"skip", m.Skip != "", m.Rule == MergeStitch},
		{"rows", m.Rows != "", m.Rule == MergeStitch},
		{"strict", m.Strict, m.Rule == MergeStitch},
		{"order", m.Order != nil, m.Rule == MergeSorted},
		{"reduce", m.Reduce != nil, m.Rule == MergeReduce},
	} {
		if key.given && !key.fits {
			return fmt.Errorf("%q doesn't go with the rule %s", key.name, m.Rule)
		}
	}
	if m.Rule == MergeFormat && m.Format == "" {
		return errors.New(`the rule format needs the key "format"`)
	}
	return nil
}

// Validate checks that the header's end is given once.
func (h *Header) Validate() error {
	byPattern := h.Until != "" || h.While != ""
	if h.Lines < 0 || (h.Lines > 0) == byPattern || h.Until != "" && h.While != "" {
		return errors.New(`give one of "lines" (1 or more), "until" and "while"`)
	}
	return nil
}

// Validate checks that the footer's start is given once.
func (f *Footer) Validate() error {
	if f.Lines < 0 || (f.Lines > 0) == (f.From != "") {
		return errors.New(`give either "lines" (1 or more) or "from"`)
	}
	if f.Sum != "" && f.Sum.Compiled().NumSubexp() == 0 {
		return errors.New(`"sum" needs a group in parentheses around each number`)
	}
	return nil
}

// Validate checks the field's number.
func (o *Order) Validate() error {
	if o.Field < 0 {
		return errors.New("fields are counted from 1")
	}
	return nil
}
