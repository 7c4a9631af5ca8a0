package descriptors

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
)

// Timeline splits a job by the frames of one stream of its first input.
type Timeline struct {
	Containers []string    `yaml:"containers,required" doc:"The formats that the input and the output may have. Each has a timeline section."`
	Values     Named[Expr] `yaml:"values" doc:"Names for all other expressions to use. Each may use those before it, and is worked out when first needed."`
	Trial      Trial       `yaml:"trial,required" doc:"A run of the plain command on its first frames, which shows what the app decides for itself."`
	Whole      []WholeRule `yaml:"whole" doc:"When the job must run whole. They are tried in order."`
	Source     Playback    `yaml:"source,required" doc:"How the app reads the stream."`
	Steps      Steps       `yaml:"steps" doc:"What the app does to the frames."`
	Survey     *Survey     `yaml:"survey" doc:"How to find what the steps take from the machine that runs them, such as fonts."`
	Pace       Pace        `yaml:"pace,required" doc:"How the app puts frames on the output's ticks."`
	Budget     *Budget     `yaml:"budget" doc:"How a second pass shares its bits among pieces."`
	Piece      Reel        `yaml:"piece,required" doc:"How a piece is made."`
	Join       Join        `yaml:"join,required" doc:"How the output is made."`
}

// Trial is a command whose messages are read.
type Trial struct {
	Run   []Template   `yaml:"run,required" doc:"The command. It writes the output's name."`
	Lines Named[Regex] `yaml:"lines" doc:"Patterns for its lines of standard error. trial.NAME lists the named groups of each match."`
}

// Excerpt is a part of a row of frames.
type Excerpt struct {
	Start  Expr `yaml:"start" doc:"Frames before this many seconds are left out. Nil means none."`
	Length Expr `yaml:"length" doc:"Frames are left out from this many seconds after the first that is kept. Nil means none."`
}

// Playback says how the packets of an index become frames.
type Playback struct {
	Stream  Expr `yaml:"stream,required" doc:"The number of the stream."`
	Tick    Expr `yaml:"tick,required" doc:"Its unit of time in seconds, such as 1/90000."`
	Rate    Expr `yaml:"rate,required" doc:"The frame rate that the app takes it to have."`
	Shift   Expr `yaml:"shift,required" doc:"The seconds that the app adds to every time."`
	Seen    Expr `yaml:"seen,required" doc:"The times, in ticks, of the first frames that the trial decoded. The index must agree with them."`
	Delay   Expr `yaml:"delay,required" doc:"How many packets the decoder holds back. It is used if packets have no time of showing."`
	Stretch Expr `yaml:"stretch" doc:"Whether a last frame of at most one tick is taken to last as long as the gap before it, if that is over twice as long."`
	MaxGap  Expr `yaml:"maxGap,required" doc:"The longest pause, in seconds, that the app leaves as it is, or 0 for any."`
	Excerpt `yaml:",inline"`
}

// Steps is an allow-list of operations on frames.
type Steps struct {
	List  Expr       `yaml:"list,required" doc:"The steps, as a list of texts. One that fits no rule makes the job run whole."`
	Path  Expr       `yaml:"path" doc:"The path that a rule's group named file or folder stands for, from its text."`
	Rules []StepRule `yaml:"rules,required" doc:"The steps that are safe. The first rule that fits is used."`
}

// StepRule describes steps whose result for a frame depends only on it, its time and its neighbours.
type StepRule struct {
	Match     Regex `yaml:"match,required" doc:"It fits a step that this matches whole. Named groups are step.NAME. What a group named file or folder names travels with the job."`
	Unless    Regex `yaml:"unless" doc:"It doesn't fit a step in which this is found."`
	Before    Expr  `yaml:"before" doc:"How many earlier frames it needs. It may use rate, the frames per second so far."`
	After     Expr  `yaml:"after" doc:"How many later frames it needs."`
	Subdivide int   `yaml:"subdivide" doc:"It cuts each tick into this many."`
	Fields    Expr  `yaml:"fields" doc:"If this holds, it makes two frames of each."`
	Rate      Expr  `yaml:"rate" doc:"It repeats and drops frames to reach this rate."`
}

// Survey is a quick run of some steps over the whole clip, in the user's own surroundings.
type Survey struct {
	When  Expr            `yaml:"when,required" doc:"It runs only if this holds."`
	Run   []Template      `yaml:"run,required" doc:"The command. It may use steps, and clip.start and clip.end in seconds."`
	Env   []string        `yaml:"env" doc:"The names of the user's environment variables that it gets."`
	Read  Expr            `yaml:"read" doc:"The user's files and folders that it may read."`
	Lines Named[Regex]    `yaml:"lines" doc:"Patterns for its standard error. survey.NAME lists the different matches. What a group named file names travels with the job."`
	Whole []WholeRule     `yaml:"whole" doc:"When what it found makes the job run whole."`
	Files Named[Template] `yaml:"files" doc:"Text files that each piece is given, by name."`
	Hold  []Regex         `yaml:"hold" doc:"Patterns with two groups: a subject and a choice. For each subject, a piece's choices must be the first of the survey's."`
}

// Pace says how frames get their times in the output.
type Pace struct {
	Mode        Expr `yaml:"mode,required" doc:"constant, constant-from-first, variable or nearest."`
	Tick        Expr `yaml:"tick,required" doc:"The encoder's unit of time."`
	FrameLength Expr `yaml:"frameLength,required" doc:"How many ticks the app takes a frame to last, from own (its own length) and nominal (that of the frame rate)."`
	NudgeWhole  Expr `yaml:"nudgeWhole,required" doc:"Whether a time that falls on a tick is nudged, as others are, to break ties."`
	Excerpt     `yaml:",inline"`
}

// Budget cuts the statistics of a first pass, and gives each piece the bits that its frames would get in the whole.
type Budget struct {
	When      Expr        `yaml:"when,required" doc:"The command is a second pass if this holds."`
	Log       PassFile    `yaml:"log,required" doc:"A text file: a header line, and then a line for each frame in the order of coding."`
	Table     PassFile    `yaml:"table,required" doc:"A file of records of one size, in that order."`
	Header    Regex       `yaml:"header,required" doc:"The job runs whole unless this is found in the header."`
	Line      Regex       `yaml:"line,required" doc:"Reads a frame's line. Named groups are frame.NAME. Those named number count frames, and start at zero in a piece."`
	Key       Expr        `yaml:"key,required" doc:"A piece may start at a frame for which this holds."`
	Tabled    Expr        `yaml:"tabled,required" doc:"A frame has a record in the table if this holds."`
	Terms     []Term      `yaml:"terms,required" doc:"A frame's bits at some level are the sum of these."`
	Rate      Expr        `yaml:"rate,required" doc:"The bits a second that the whole video is to have."`
	Whole     []WholeRule `yaml:"whole" doc:"When the level that meets the rate makes the job run whole."`
	Tolerance float64     `yaml:"tolerance,required" doc:"The part by which the output may miss the rate, or the plain command runs."`
}

// PassFile is a file that a first pass wrote.
type PassFile struct {
	At Expr   `yaml:"at,required" doc:"Where it is."`
	As string `yaml:"as,required" doc:"The name under which the trial finds it, and a piece its part."`
}

// Term is weight / level^power.
type Term struct {
	Weight Expr    `yaml:"weight,required" doc:"From frame, and nothing else."`
	Power  float64 `yaml:"power" doc:"How quickly it falls as the level rises."`
}

// Validate keeps the file in a piece's folder.
func (f *PassFile) Validate() error {
	if !filepath.IsLocal(f.As) {
		return fmt.Errorf("%q is not a name in a piece's folder", f.As)
	}
	return nil
}

// Reel says how some frames of the output are made.
type Reel struct {
	Run      []Template `yaml:"run,required" doc:"The command. It reads piece.input, and writes piece.output as Matroska with one track."`
	Shared   Expr       `yaml:"shared" doc:"The numbers of the other inputs that it reads."`
	Line     Template   `yaml:"line,required" doc:"How piece.table writes base + step * the frame's number."`
	Choice   Template   `yaml:"choice,required" doc:"How piece.table writes a choice: below for frames before at, and above for the rest."`
	Seam     Regex      `yaml:"seam,required" doc:"Finds, in standard error, the checksums of the frames at piece.seams."`
	Agree    []Regex    `yaml:"agree" doc:"Patterns for standard error, each with two groups. Pieces that agree on the first must agree on the second, as on an encoder's version."`
	Likeness Likeness   `yaml:"likeness,required" doc:"How to tell that two results agree, where their bytes differ."`
	Cost     Expr       `yaml:"cost,required" doc:"The seconds that one core takes to encode a frame."`
	Decode   Expr       `yaml:"decode,required" doc:"The seconds that one core takes to decode a frame."`
	Lead     Expr       `yaml:"lead" doc:"How many frames its reports of progress may run ahead of what it has encoded."`
	Most     Expr       `yaml:"most,required" doc:"The most pieces that keep size and quality, or 0 for any, from frames and keyWeight (a keyframe's size in average frames)."`
	Group    Expr       `yaml:"group" doc:"Cut only at multiples of this many frames."`
	Least    Expr       `yaml:"least,required" doc:"The fewest frames of a piece."`
}

// Likeness compares two results of one piece.
type Likeness struct {
	Run    []Template `yaml:"run,required" doc:"A command that compares the files a and b."`
	Figure Regex      `yaml:"figure,required" doc:"Finds figures in its standard output."`
	Least  float64    `yaml:"least,required" doc:"The results agree if there are figures, and none is below this."`
}

// Join says how the output is made of the spliced pieces.
type Join struct {
	Run    []Template `yaml:"run,required" doc:"The command. It gets the pieces as one Matroska stream on standard input, and writes the output's name."`
	Reject Regex      `yaml:"reject" doc:"If it prints such a line on standard error, the plain command runs instead."`
	Made   Expr       `yaml:"made,required" doc:"Finds their stream in result, the index of an output. The other keys read it as made; in run, it is the trial's."`
	Stream Expr       `yaml:"stream,required" doc:"That stream's number."`
	Tick   Expr       `yaml:"tick,required" doc:"Its unit of time."`
	Same   Expr       `yaml:"same,required" doc:"A record that must be the same for the output as for the trial's."`
}

// Container is what a timeline needs to know of a format.
type Container struct {
	Signature Regex       `yaml:"signature,required" doc:"Matches the first 512 bytes of such a file, written in lower-case hexadecimal."`
	Index     []Template  `yaml:"index,required" doc:"A command that prints the packets and streams of input as JSON."`
	Whole     []WholeRule `yaml:"whole" doc:"When such a file can't be cut."`
	Cut       []Template  `yaml:"cut" doc:"A command that copies the packets of cut from input to output."`
	Movie     Expr        `yaml:"movie" doc:"If this holds, and the file is an MP4 or QuickTime movie with one plain video track, Zing copies the packets itself in place of cut."`
	Unit      Expr        `yaml:"unit" doc:"In place of cut: the unit of the format's grammar that holds the packet decoded at the tick decoded."`
	Origin    Expr        `yaml:"origin,required" doc:"The time in the source, in seconds, that is zero in the cut."`
	Join      Expr        `yaml:"join" doc:"What an app's join needs to write the stream made in this format. The join reads it as joining."`
	Playable  bool        `yaml:"playable" doc:"A file can be played while it is being written."`
}

// Validate checks that there is one way to cut.
func (c *Container) Validate() error {
	if (c.Cut == nil) == (c.Unit == "") {
		return errors.New(`a format's timeline has either "cut" or "unit"`)
	}
	return nil
}

// Validate checks that each pattern has the groups that are read.
func (r *Reel) Validate() error { return checkPairs("agree", r.Agree) }

// Validate checks that each pattern has the groups that are read.
func (s *Survey) Validate() error { return checkPairs("hold", s.Hold) }

func checkPairs(key string, patterns []Regex) error {
	if slices.ContainsFunc(patterns, func(pattern Regex) bool { return pattern.Compiled().NumSubexp() != 2 }) {
		return fmt.Errorf("each pattern of %q has two groups", key)
	}
	return nil
}

// Validate checks that a step's files can be found.
func (s *Steps) Validate() error {
	namesFiles := func(rule StepRule) bool {
		return slices.ContainsFunc(rule.Match.Compiled().SubexpNames(), func(name string) bool { return name == StepFile || name == StepFolder })
	}
	if s.Path == "" && slices.ContainsFunc(s.Rules, namesFiles) {
		return errors.New(`steps that name files need "path"`)
	}
	return nil
}

// The groups of a StepRule's pattern that name what must travel.
const (
	StepFile   = "file"
	StepFolder = "folder"
)
