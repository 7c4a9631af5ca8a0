package descriptors

import (
	"errors"
	"slices"
)

// The styles of command line.
const (
	SyntaxGNU   = "gnu"
	SyntaxWord  = "word"
	SyntaxGlued = "glued"
)

// The roles of a file that a command line names.
const (
	RoleInput  = "input"
	RoleOutput = "output"
	RoleSide   = "side"
)

// Who may use an option, where not both may.
const (
	OnlyUser  = "user"
	OnlyPiece = "piece"
)

// CommandLine is the grammar of an app's arguments.
type CommandLine struct {
	Syntax   string        `yaml:"syntax" enum:"gnu,word,glued" doc:"gnu (the default): -kT2 and --threads=2. word: -threads 2. glued: +W320 and Width=320, in any letter case."`
	Options  Named[Option] `yaml:"options" doc:"The options that are known, each under the name by which expressions read it. The first that fits is used."`
	Operands Named[Option] `yaml:"operands" doc:"The arguments that are no options, in order."`
}

// AllOptions lists the options and, at any depth, the items of their lists.
func (c *CommandLine) AllOptions() Named[Option] { return withItems(c.Options) }

func withItems(options Named[Option]) Named[Option] {
	all := slices.Clone(options)
	for _, entry := range options {
		if entry.Value.List != nil {
			all = append(all, withItems(entry.Value.List.Items)...)
		}
	}
	return all
}

// Option describes an option, an operand or an item of a list, or several that are treated alike.
type Option struct {
	Names   []string    `yaml:"names,shorthand" doc:"Its spellings."`
	Pattern Regex       `yaml:"pattern" doc:"Matches the whole of its other spellings. The first group that matches is its value."`
	Suffix  Regex       `yaml:"suffix" doc:"What may follow a name from a colon on, as :v:0 follows -c."`
	Values  []Regex     `yaml:"value" doc:"For each value that it takes, a pattern that the whole value must match."`
	List    *OptionList `yaml:"list" doc:"Its value is a list, whose items must be known too."`
	Rest    bool        `yaml:"rest" doc:"All the words that follow are its values."`
	Default string      `yaml:"default" doc:"Its value when it isn't given."`
	Repeat  bool        `yaml:"repeat" doc:"Expressions read a list of all its values, not the last one. An operand may then come any number of times."`
	Role    string      `yaml:"role" enum:"input,output,side" doc:"Its value names a file: one that is cut, one that is written, or one that every piece reads."`
	Only    string      `yaml:"only" enum:"user,piece" doc:"user: pieces don't get it, and donors refuse it. piece: only the descriptor's commands may use it."`
	Whole   string      `yaml:"whole" doc:"Why a command with this option can't be split."`
	Context Expr        `yaml:"context" doc:"The units that it needs on each side of a piece, given value and values."`
	Work    Expr        `yaml:"work" doc:"A measure of the time that it takes, given value and values. The cost hint reads the sum."`
	Expand  Expr        `yaml:"expand" doc:"Words that stand in its place, given value, as for a file of options."`
}

// Arity is the number of values that follow the option's name.
func (o *Option) Arity() int {
	if len(o.Values) == 0 && (o.Role != "" || o.List != nil || o.Expand != "") {
		return 1
	}
	return len(o.Values)
}

// HasValue is false for a switch.
func (o *Option) HasValue() bool {
	return o.Arity() > 0 || o.Pattern != "" && o.Pattern.Compiled().NumSubexp() > 0
}

// Validate refuses keys that contradict each other.
func (o *Option) Validate() error {
	if (o.Role != "" || o.List != nil) && len(o.Values) > 1 {
		return errors.New("an option with a role or a list takes one value")
	}
	if o.Role != "" && o.List != nil {
		return errors.New("give the role to an item of the list, not to the list")
	}
	return nil
}

// OptionList is the grammar of a value such as a=1:b=2.
type OptionList struct {
	Separator string        `yaml:"separator,required" doc:"What stands between items, unless it is in single quotes or after a backslash."`
	Items     Named[Option] `yaml:"items,required" doc:"The items that are known. Each is NAME or NAME=VALUE, or matches a pattern."`
}
