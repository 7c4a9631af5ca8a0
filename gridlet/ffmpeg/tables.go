package ffmpeg

import (
	"fmt"
	"slices"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/gridlet/ffmpeg/filtergraph"
)

// tables is the lists of the shipped descriptor, with those of the one in force added.
type tables struct {
	// perFrame filters work on one frame at a time. The others may run on a donor, but not in pieces.
	perFrame, unsplit []string
	families          map[string]family
}

func readTables(split *descriptors.Split) (*tables, error) {
	shipped, err := descriptors.NewLibrary("").App(Name)
	if err != nil {
		return nil, err
	}
	t := &tables{families: map[string]family{}}
	for _, table := range slices.Concat(shipped.Splits[0].Tables, split.Tables) {
		for _, list := range table.Value {
			switch name := table.Name + "." + list.Name; {
			case name == "filters.perFrame":
				t.perFrame = append(t.perFrame, list.Value...)
			case name == "filters.unsplit":
				t.unsplit = append(t.unsplit, list.Value...)
			case table.Name == "encoders" && slices.Contains(families, family(list.Name)):
				for _, encoder := range list.Value {
					t.families[encoder] = family(list.Name)
				}
			default:
				known := []string{"filters.perFrame", "filters.unsplit"}
				for _, f := range families {
					known = append(known, "encoders."+string(f))
				}
				return nil, fmt.Errorf("the descriptor has the unknown table %.80q%s", name, expression.Suggest(name, known))
			}
		}
	}
	return t, nil
}

// vetGraph refuses a graph that might load code, open a socket or write a file.
func (t *tables) vetGraph(text string) error {
	graph, err := filtergraph.Parse(text)
	if err != nil {
		return err
	}
	for f := range graph.Filters() {
		listed := modelled[f.Name] != nil || slices.Contains(t.perFrame, f.Name) || slices.Contains(t.unsplit, f.Name)
		// A key that starts with a slash takes its value from a file.
		if !listed || slices.ContainsFunc(f.Options(), func(o filtergraph.Option) bool { return o.Key != "" && o.Key[0] == '/' }) {
			return fmt.Errorf("the filter %.80q is not known to be safe", f)
		}
	}
	return nil
}
