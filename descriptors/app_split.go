package descriptors

import "errors"

// StandardOutput is the path that stands for the user's standard output.
const StandardOutput = "-"

// Split is one way to split a command.
type Split struct {
	When Expr   `yaml:"when" doc:"Use this way only if this holds."`
	Unit string `yaml:"unit" doc:"What a unit is called, in the singular."`

	Files  Expr     `yaml:"files" doc:"Split these files: each is one unit or, with a format, is cut at that format's units."`
	Format string   `yaml:"format" doc:"The format descriptor that cuts the files."`
	Stage  Template `yaml:"stage" doc:"The name under which a piece finds its part of a file, given file and n."`
	Mates  Expr     `yaml:"mates" doc:"Further files that are cut at the same units as the one in files, as paired reads are."`
	Range  Expr     `yaml:"range" doc:"Split a range of so many units, such as frames or rows."`
	Step   Expr     `yaml:"step" doc:"Cut the range only at multiples of this."`

	Driver string                 `yaml:"driver" doc:"Split by the built-in driver of this name. It has its own commands."`
	Tables Named[Named[[]string]] `yaml:"tables" doc:"Names to add to the driver's lists, by table and list."`

	MinUnits Expr `yaml:"min_units" doc:"The shortest piece that gives a good result."`
	MaxUnits Expr `yaml:"max_units" doc:"The longest piece."`

	View *View `yaml:"view" doc:"Run the pieces in the user's own folder, with their files, variables and program."`
	Seam *Seam `yaml:"seam" doc:"How to tell that a piece starts in the state in which the one before it ended."`

	Piece `yaml:",inline"`
}

// View is what the pieces of a split may read of the user's files, besides software and what the command names.
type View struct {
	Why       Template `yaml:"why,required" doc:"Why a donor's own copy of the app won't do."`
	Files     Expr     `yaml:"files" doc:"Further files and folders that donors may read."`
	Variables []string `yaml:"variables" doc:"Further variables that travel."`
}

// Seam gives the states at the ends of a piece, from its result. Where two neighbours differ, the plain command runs.
type Seam struct {
	Start Expr `yaml:"start,required" doc:"The state at its first unit."`
	End   Expr `yaml:"end,required" doc:"The state at the unit after its last."`
}

// Validate checks that exactly one way is given.
func (s *Split) Validate() error {
	if countTrue(s.Files != "", s.Range != "", s.Driver != "") != 1 {
		return errors.New(`a way to split has either "files" or "range" or "driver"`)
	}
	if s.Driver != "" {
		return nil
	}
	if len(s.Tables) > 0 {
		return errors.New(`"tables" goes with "driver"`)
	}
	if s.Files == "" && (s.Format != "" || s.Stage != "") {
		return errors.New(`"format" and "stage" go with "files"`)
	}
	if s.Mates != "" && s.Format == "" {
		return errors.New(`"mates" goes with "format"`)
	}
	if s.Range == "" && (s.Step != "" || s.View != nil) {
		return errors.New(`"step" and "view" go with "range"`)
	}
	for _, output := range s.Outputs {
		if !output.IsAggregated() && (s.Format != "" || s.Step != "") {
			return errors.New(`with "format" or "step", every output needs "merge" or "join"`)
		}
	}
	return s.Piece.Validate()
}

// Unsplit is a whole command as one piece.
type Unsplit struct {
	When  Expr `yaml:"when" doc:"It gives the same result on another machine only if this holds."`
	Piece `yaml:",inline"`
}

// Piece is what runs for a part of the job, and what becomes of its results.
type Piece struct {
	Command `yaml:",inline"`
	Goal    Expr     `yaml:"goal" doc:"The number that the progress lines reach when the piece is done."`
	Agree   Expr     `yaml:"agree" doc:"A value that must be the same for every piece's result, or the plain command runs."`
	Cost    CostHint `yaml:"cost" doc:"What the whole job takes."`
	Outputs []Output `yaml:"outputs" doc:"The files that the command writes. No others are taken from a piece."`
}

// Validate checks that there is something to run and something to keep.
func (p *Piece) Validate() error {
	if len(p.Run) == 0 || len(p.Outputs) == 0 {
		return errors.New(`a piece needs "run" and "outputs"`)
	}
	return nil
}

// CostHint need only be roughly right: measured speed soon takes its place.
type CostHint struct {
	Seconds Expr `yaml:"seconds,shorthand" doc:"The time of the whole job on one ordinary core."`
	Startup Expr `yaml:"startup" doc:"The seconds that each piece spends before useful work."`
	Idle    Expr `yaml:"idle" doc:"The seconds for which each piece sleeps as it starts and ends. With it, overlap only lets a piece start as the last one ends."`
	Uneven  bool `yaml:"uneven" doc:"Some stretches of units may take several times as long as others, as the rows of a picture do. Pieces are then cut smaller."`
	Bytes   Expr `yaml:"bytes" doc:"The size of all the pieces' results."`
}

// Output is a file of the plain command. There is one for each file that is split. A range
// has one for the whole job if it is merged or joined, and otherwise one for each unit n.
type Output struct {
	When    Expr            `yaml:"when" doc:"There is such an output only if this holds."`
	Each    Expr            `yaml:"each" doc:"A list. There is such an output for each of its items, which the other keys read as item."`
	From    Template        `yaml:"from" doc:"The file that a piece writes. The default is its standard output."`
	To      Template        `yaml:"to,required" doc:"Where the plain command puts it. A dash is standard output."`
	Prefix  Template        `yaml:"prefix" doc:"Text to put before each piece's file."`
	Rewrite []Rewrite       `yaml:"rewrite" doc:"Changes to the lines of each piece's file, such as to numbers that start again in every piece."`
	Texts   Named[Template] `yaml:"texts" doc:"New values for those of these texts that a piece's PNG has."`
	Merge   *Merge          `yaml:"merge" doc:"The rule that puts the pieces' files together."`
	Join    []Template      `yaml:"join" doc:"A command that makes the file named result from the files named pieces."`
	Read    Expr            `yaml:"read" doc:"Further files and folders that the command in join may read."`
	Like    Template        `yaml:"like" doc:"A file whose mode, group and times it gets. It then replaces a link rather than follow it."`
	Remove  Template        `yaml:"remove" doc:"A file to delete once the output is in place, unless this is empty."`
	Varies  bool            `yaml:"varies" doc:"It differs from run to run, as a log of timings does, and so is never compared."`
	Anew    Expr            `yaml:"anew" doc:"True if the app makes a new file in place of an existing one, rather than write into it."`
	Mkdir   bool            `yaml:"mkdir" doc:"The app makes the output's folder if it is missing."`
}

// Rewrite changes the lines that match.
type Rewrite struct {
	Find Regex    `yaml:"find,required" doc:"Its first group, or else its match, is replaced, once in a line."`
	To   Template `yaml:"to,required" doc:"The new text, given the old as value."`
}

// IsAggregated tells an output that several pieces make from one that is collected as it is.
func (o *Output) IsAggregated() bool { return o.Merge != nil || len(o.Join) > 0 }

// Validate refuses two rules for one output.
func (o *Output) Validate() error {
	if o.Merge != nil && len(o.Join) > 0 {
		return errors.New(`an output has "merge" or "join", not both`)
	}
	if len(o.Texts) > 0 && (o.Prefix != "" || len(o.Rewrite) > 0) {
		return errors.New(`"texts" is for an image, and "prefix" and "rewrite" are for lines`)
	}
	return nil
}
