package each

import (
	"maps"
	"slices"

	"zing/gridlet/environ"
)

// checkVariables keeps a task from a donor's own program if that would lack a variable which it may read here.
func (b *Bag) checkVariables(s *selection) {
	for _, program := range s.programs {
		found, known := b.variableOf.Load(program)
		if !known {
			all := append(slices.DeleteFunc(environ.ReadBy(program, maps.Keys(b.variables)), travels), "")
			found, _ = b.variableOf.LoadOrStore(program, all[0])
		}
		if found != "" {
			s.obstruct("%s may read $%s, which reaches only peers that run this machine's own program", program, found)
		}
	}
}
