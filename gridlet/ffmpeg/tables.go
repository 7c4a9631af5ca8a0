package ffmpeg

import (
	"fmt"
	"slices"
	"strings"

	"zing/descriptors"
	"zing/descriptors/expression"
	"zing/gridlet/ffmpeg/filtergraph"
)

// tables is the lists of the shipped descriptor, with those of the one in force added.
type tables struct {
	// perFrame filters work on one frame at a time. Unsplit ones may run on a donor, but not in pieces, and local ones only on the submitter.
	perFrame, unsplit, local []string
	families                 map[string]family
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
			case name == "filters.local":
				t.local = append(t.local, list.Value...)
			case table.Name == "encoders" && slices.Contains(families, family(list.Name)):
				for _, encoder := range list.Value {
					t.families[encoder] = family(list.Name)
				}
			default:
				known := []string{"filters.perFrame", "filters.unsplit", "filters.local"}
				for _, f := range families {
					known = append(known, "encoders."+string(f))
				}
				return nil, fmt.Errorf("the descriptor has the unknown table %.80q%s", name, expression.Suggest(name, known))
			}
		}
	}
	return t, nil
}

// vetGraph refuses a graph that might load code, open a socket or write a file. It allows some further filters.
func (t *tables) vetGraph(text string, further ...string) error {
	graph, err := filtergraph.Parse(text)
	if err != nil {
		return err
	}
	var unsafe []string
	for f := range graph.Filters() {
		listed := modelled[f.Name] != nil || slices.Contains(slices.Concat(t.perFrame, t.unsplit, further), f.Name)
		// A key that starts with a slash takes its value from a file.
		if !listed || slices.ContainsFunc(f.Options(), func(o filtergraph.Option) bool { return o.Key != "" && o.Key[0] == '/' }) {
			unsafe = append(unsafe, fmt.Sprintf("%.80q", unlabelled(f)))
		}
	}
	return unsafeFilters(unsafe, "")
}

func unsafeFilters(quoted []string, where string) error {
	switch len(quoted) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("the filter %s is not known to be safe%s", quoted[0], where)
	}
	return fmt.Errorf("the filters %.400s are not known to be safe%s", strings.Join(quoted, ", "), where)
}
