package descriptors

import "zing/descriptors/formula"

// Formula is an expression in a grammar.
type Formula = formula.Formula

// Format says how to cut and merge a kind of file: by a grammar, or by a library operation.
type Format struct {
	Name        string         `yaml:"name,required" doc:"The name of the descriptor."`
	Description string         `yaml:"description" doc:"What the format is and where it is cut, in one line."`
	Extensions  []string       `yaml:"extensions" doc:"The extensions of its files."`
	Gzip        bool           `yaml:"gzip" doc:"A file whose name also ends in .gz is unpacked to be cut, and its pieces are compressed."`
	Operation   string         `yaml:"operation" doc:"The library operation that cuts and merges it, in place of a grammar."`
	Grammar     []Field        `yaml:"grammar" doc:"The fields of a file, in order."`
	Types       Named[[]Field] `yaml:"types" doc:"Named lists of fields, for use as a field's type."`
	Units       Units          `yaml:"units" doc:"What the field of type units holds, and so where a file may be cut."`
	Edits       []Edit         `yaml:"edits" doc:"Changes to the tree before a piece or a merged file is written."`

	MergeFrom string `yaml:"mergeFrom" enum:"first,arrival,empty" doc:"Where a merged file gets all but its units: the first piece (the default), the first to arrive, or the grammar alone."`
}

// The ways to start a merge.
const (
	MergeFromFirst   = "first"
	MergeFromArrival = "arrival"
	MergeFromEmpty   = "empty"
)

// Field is one step of a grammar, and one node of the tree that it reads.
type Field struct {
	Name string `yaml:"name" doc:"What formulas and edits call it. A field of a named type has that name unless given another."`

	Type    string         `yaml:"type" doc:"u8, u16le to u64be, varint, decimal, text, bytes, padding, record, units, or one of the descriptor's types."`
	Is      string         `yaml:"is" doc:"Text that must stand here."`
	Pattern Regex          `yaml:"pattern" doc:"Text that matches this pattern here. Each byte is one character."`
	Fields  []Field        `yaml:"fields" doc:"The fields of a group."`
	Switch  Formula        `yaml:"switch" doc:"A group whose fields are those of the case that this gives."`
	Cases   Named[[]Field] `yaml:"cases" doc:"The fields for each value of switch. The case named else takes all other values."`
	Index   *Index         `yaml:"index" doc:"A table with one entry for each record."`

	Size   Formula `yaml:"size" doc:"Its length in bytes."`
	If     Formula `yaml:"if" doc:"It is there only if this holds."`
	Repeat Formula `yaml:"repeat" doc:"It is read again and again while this holds."`
	At     Formula `yaml:"at" doc:"Look at this offset, without moving on. Such a field is never written."`

	Value  Formula `yaml:"value" doc:"What is written, worked out anew for each piece and merged file. With no type, a value that is worked out while reading and takes no room."`
	Verify bool    `yaml:"verify" doc:"What was read must equal value, as for a checksum."`
	Expect Formula `yaml:"expect" doc:"A condition that must hold once the field is read."`
	Else   string  `yaml:"else" doc:"What to tell the user if expect, is or pattern fails."`
	Same   bool    `yaml:"same" doc:"Pieces merge only if they agree on it."`
	Fact   bool    `yaml:"fact" doc:"In a record or an index entry: keep this number with the record, as record.NAME."`
}

// Index is a table that is read into the records' facts, and written anew from them.
type Index struct {
	Entry   []Field `yaml:"entry,required" doc:"The fields of one entry."`
	Entries Formula `yaml:"entries" doc:"How many entries there are. Without it, they fill the enclosing field."`
	Skip    Formula `yaml:"skip" doc:"An entry for which this holds stands for no record."`
	Only    Formula `yaml:"only" doc:"Only the records for which this holds get an entry when the index is written."`
	Locates Formula `yaml:"locates" doc:"The offset of the record that an entry describes."`
	Spans   Formula `yaml:"spans" doc:"The length of the next record, where only the index tells records apart."`
}

// Units says what the run of bytes that pieces share out consists of.
// With none of Size, Text and Record, an index spans the records.
type Units struct {
	Size    Formula    `yaml:"size" doc:"Every unit has this many bytes."`
	Partial bool       `yaml:"partial" doc:"With size: the last unit may be shorter."`
	Text    *TextUnits `yaml:"text" doc:"Units are records of text."`
	Record  []Field    `yaml:"record" doc:"The fields of one binary record."`
	Skip    Formula    `yaml:"skip" doc:"A record for which this holds is left out of pieces."`
	Starts  Formula    `yaml:"starts" doc:"A record for which this holds starts a unit, and others go with the one before. By default each does."`
	Key     Formula    `yaml:"key" doc:"A piece may start only at a unit whose record this holds for."`
	Run     Formula    `yaml:"run" doc:"The most bytes of records to write in one field of type units, or 0 for all. Edits must make a field for each run."`
}

// TextUnits describes a record of text. With nothing set, it is one line.
type TextUnits struct {
	Marker     string   `yaml:"marker" doc:"A record runs until the next line that starts with this character."`
	Lines      []string `yaml:"lines" doc:"A record has one line for each item, which starts with that text. Blank lines may follow it."`
	Quote      string   `yaml:"quote" doc:"A line break between two of this character doesn't end the record."`
	Separators string   `yaml:"separators" doc:"The characters that may separate cells. A quote opens only at the start of a cell."`
	LoneCR     bool     `yaml:"loneCR" doc:"If the first line ends in a carriage return alone, all do."`
}

// Edit changes the tree. Each applies to every field of the given name for which Where holds.
type Edit struct {
	Delete string  `yaml:"delete" doc:"Remove the fields of this name."`
	Update string  `yaml:"update" doc:"Give the fields of this name the value of to."`
	To     Formula `yaml:"to" doc:"The new value."`
	Insert string  `yaml:"insert" doc:"Make a field of this type, next to the one that after names."`
	After  string  `yaml:"after" doc:"The field that the inserted one follows."`
	Create string  `yaml:"create" doc:"Make a field of this type, as the last of the group that in names."`
	In     string  `yaml:"in" doc:"The group that gets the created field. Without it, the file."`
	Times  Formula `yaml:"times" doc:"Make this many fields in each place."`
	Each   string  `yaml:"each" doc:"Make one for each field of this name. In where, and inside the new field, the name means that one."`
	Where  Formula `yaml:"where" doc:"Edit only the fields for which this holds."`
}
