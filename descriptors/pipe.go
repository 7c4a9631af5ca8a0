package descriptors

import "errors"

// Pipe says how to split a command that reads standard input: as it arrives, or once it has been collected in a file.
type Pipe struct {
	When    Expr `yaml:"when,required" doc:"The command reads standard input if this holds."`
	Seconds Expr `yaml:"seconds,required" doc:"The time that one byte of input takes on one ordinary core."`

	Size  Expr       `yaml:"size" doc:"The bytes of input in a piece. It may be cut anywhere."`
	Run   []Template `yaml:"run" doc:"The command for a piece, which reads standard input and writes standard output."`
	Merge *Merge     `yaml:"merge" doc:"The rule that puts the pieces' outputs together."`

	Collect []Template `yaml:"collect" doc:"Words that make the command read file instead. The input is saved there, and then split like any file."`
}

// Validate checks that one of the two ways is given in full.
func (p *Pipe) Validate() error {
	given := countTrue(p.Size != "", len(p.Run) > 0, p.Merge != nil)
	if len(p.Collect) > 0 && given > 0 || len(p.Collect) == 0 && given < 3 {
		return errors.New(`a pipe has either "collect", or "size", "run" and "merge"`)
	}
	if p.Merge != nil && p.Merge.Rule != MergeConcatenate && !p.Merge.IsCompressed() {
		return errors.New("a pipe's pieces are merged by concatenate, gzip, bzip2 or xz")
	}
	return nil
}
