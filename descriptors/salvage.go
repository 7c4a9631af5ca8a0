package descriptors

import "errors"

// Salvage says which units a piece had finished when it was lost or stopped.
type Salvage struct {
	When     Expr     `yaml:"when" doc:"Use this entry only if this holds."`
	Finished Expr     `yaml:"finished" doc:"True if the output sofar, with name, size, start and end, can be kept. For a file of one unit, it must prove the file whole."`
	Starts   Regex    `yaml:"starts" doc:"For one text of many units: matches the first line of each unit."`
	Key      Regex    `yaml:"key" doc:"For one text of many units: its first group is the name of the unit that a line belongs to."`
	Names    Regex    `yaml:"names" doc:"With key: its first group finds the name of each unit in the piece's input."`
	Footer   Template `yaml:"footer" doc:"What the app would have printed after the units that are kept."`
}

// IsText tells an entry for one text of many units from one for a file to each unit.
func (s *Salvage) IsText() bool { return s.Starts != "" || s.Key != "" }

// Validate checks that there is one way to tell the units.
func (s *Salvage) Validate() error {
	switch {
	case s.Starts != "" && s.Key != "" || (s.Key == "") != (s.Names == ""):
		return errors.New(`give either "starts", or "key" and "names"`)
	case !s.IsText() && (s.Finished == "" || s.Footer != ""):
		return errors.New(`for a file to each unit, give "finished" and no "footer"`)
	}
	return nil
}
