package mirror

import (
	"slices"

	"zing/agent/view"
	"zing/agent/wire"
	"zing/gridlet"
)

// Brief is what came with an attempt's ticket. It holds for that attempt only.
type Brief struct {
	// facts are answers, by path.
	facts             map[string]view.Fact
	grant             uint64
	inputs, temporary []string
}

// BriefOf leaves out what is malformed, which the attempt then asks for.
func BriefOf(ticket gridlet.Ticket) Brief {
	const mostInputs = 16
	brief := Brief{grant: ticket.Grant, inputs: ticket.Paths[:min(len(ticket.Paths), mostInputs)], temporary: ticket.Temporary[:min(len(ticket.Temporary), mostInputs)]}
	if len(ticket.Brief) == 0 {
		return brief
	}
	facts, _ := wire.Unmarshal[[]view.Fact](ticket.Brief)
	brief.facts = map[string]view.Fact{}
	for _, fact := range facts {
		if validEntry(fact.Entry) && !fact.Entry.Stable {
			brief.facts[fact.Path] = fact
		}
	}
	return brief
}

// Entry answers for a path, if it can.
func (b Brief) Entry(name string) (entry view.Entry, known bool) {
	if fact, briefed := b.facts[name]; briefed {
		return fact.Entry, true
	}
	return entry, view.MayBeTemporary(name, b.temporary)
}

// Inputs are the first few files that the attempt's words name.
func (b Brief) Inputs() []string { return b.inputs }

// File is a version of a file as the attempt reads it.
func (b Brief) File(name string, entry view.Entry) File {
	file := File{Grant: b.grant, Path: name, Entry: entry, own: slices.Contains(b.inputs, name)}
	if fact := b.facts[name]; fact.Entry.Version == entry.Version {
		file.packed = fact.Data
	}
	return file
}
