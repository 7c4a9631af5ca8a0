// Package grammar reads a file into a tree as a format descriptor says, edits the tree,
// and writes it with other units in it. Only the fields around the units become nodes,
// and payloads stay on disk, so memory doesn't depend on the size of a file.
package grammar

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unique"

	"zing/descriptors"
	"zing/descriptors/formula"
)

type kind uint8

const (
	kindGroup kind = iota
	kindInteger
	kindVarint
	kindDecimal
	kindText
	kindBytes
	kindPadding
	kindRecord
	kindUnits
	kindIndex
	kindComputed
)

// rule is a field of the descriptor, ready to run.
type rule struct {
	descriptors.Field
	name        formula.Name
	kind        kind
	width       int
	bigEndian   bool
	pattern     *regexp.Regexp
	patternCost int64
	// fields is a pointer because a type may contain itself.
	fields *[]*rule
	cases  map[string][]*rule
	index  *indexRule
	// column is where records keep this field, if it is a fact.
	column int

	size, when, repeat, at, choice, value, expect *formula.Program
}

type indexRule struct {
	entry                               *rule
	entries, skip, only, locates, spans *formula.Program
}

type editRule struct {
	descriptors.Edit
	where, to, times *formula.Program
}

// Grammar is a compiled format descriptor. It is safe for concurrent use.
type Grammar struct {
	format *descriptors.Format
	root   *rule
	record *rule
	types  map[string]*[]*rule
	edits  []editRule
	// facts names the columns.
	facts []formula.Name

	unitSize, runSize, skip, starts, key *formula.Program

	err error
}

// Compile prepares a format that has a grammar.
func Compile(format *descriptors.Format) (*Grammar, error) {
	g := &Grammar{format: format, types: map[string]*[]*rule{}, facts: []formula.Name{columnOffset: unique.Make("offset"), columnLength: unique.Make("length")}}
	for _, named := range format.Types {
		g.types[named.Name] = new([]*rule)
	}
	for _, named := range format.Types {
		*g.types[named.Name] = g.rules(named.Value)
	}
	g.root = g.group("the file", format.Grammar)
	units := format.Units
	if units.Record != nil {
		g.record = g.group("a record", units.Record)
	}
	g.unitSize, g.skip, g.starts, g.key = g.program(units.Size), g.program(units.Skip), g.program(units.Starts), g.program(units.Key)
	g.runSize = g.program(units.Run)
	for _, edit := range format.Edits {
		g.edits = append(g.edits, editRule{edit, g.program(edit.Where), g.program(edit.To), g.program(edit.Times)})
	}
	return g, g.err
}

func (g *Grammar) program(source formula.Formula) *formula.Program {
	program, err := source.Compile()
	if err != nil {
		g.err = err
	}
	return program
}

func (g *Grammar) group(name string, fields []descriptors.Field) *rule {
	return &rule{Field: descriptors.Field{Name: name}, name: unique.Make(name), fields: new(g.rules(fields))}
}

func (g *Grammar) rules(fields []descriptors.Field) []*rule {
	rules := make([]*rule, len(fields))
	for i, field := range fields {
		r := &rule{
			Field: field, size: g.program(field.Size), when: g.program(field.If), repeat: g.program(field.Repeat), at: g.program(field.At),
			choice: g.program(field.Switch), value: g.program(field.Value), expect: g.program(field.Expect),
		}
		g.setContent(r)
		if r.name = unique.Make(r.Name); r.Fact {
			if !slices.Contains(g.facts, r.name) {
				g.facts = append(g.facts, r.name)
			}
			r.column = slices.Index(g.facts, r.name)
		}
		rules[i] = r
	}
	return rules
}

func (g *Grammar) setContent(r *rule) {
	switch {
	case r.Type != "":
		g.setType(r)
	case r.Is != "":
		r.kind = kindText
	case r.Pattern != "":
		r.kind, r.pattern = kindText, (`\A(?:` + r.Pattern + `)`).Compiled()
		r.patternCost = int64(formula.PatternCost(r.pattern))
	case r.Fields != nil:
		r.fields = new(g.rules(r.Fields))
	case r.Switch != "":
		r.cases = map[string][]*rule{}
		for _, named := range r.Cases {
			r.cases[named.Name] = g.rules(named.Value)
		}
	case r.Index != nil:
		index := r.Index
		r.kind, r.index = kindIndex, &indexRule{
			entry:   g.group("an entry", index.Entry),
			entries: g.program(index.Entries), skip: g.program(index.Skip), only: g.program(index.Only),
			locates: g.program(index.Locates), spans: g.program(index.Spans),
		}
	default:
		r.kind = kindComputed
	}
}

func (g *Grammar) setType(r *rule) {
	kinds := map[string]kind{
		"varint": kindVarint, "decimal": kindDecimal, "text": kindText, "bytes": kindBytes,
		"padding": kindPadding, "record": kindRecord, "units": kindUnits,
	}
	var simple bool
	if r.kind, simple = kinds[r.Type]; simple {
		return
	}
	if r.fields = g.types[r.Type]; r.fields != nil {
		if r.Name == "" {
			r.Name = r.Type
		}
		return
	}
	bits, _ := strconv.Atoi(strings.Trim(r.Type, "uleb"))
	r.kind, r.width, r.bigEndian = kindInteger, bits/8, strings.HasSuffix(r.Type, "be")
}

// transparent reports whether a group only gathers fields under one condition,
// which then belong to the group around it.
func (r *rule) transparent() bool {
	return r.kind == kindGroup && r.Name == "" && r.size == nil && r.at == nil && !r.Same
}

func (r *rule) hasValue() bool {
	switch r.kind {
	case kindGroup, kindBytes, kindPadding, kindUnits, kindIndex:
		return false
	default:
		return true
	}
}

// label names a field in a message.
func (r *rule) label() string {
	switch {
	case r.Name != "":
		return r.Name
	case r.kind == kindUnits:
		return "the data"
	case r.kind == kindIndex:
		return "the index"
	case r.Is != "":
		return strconv.Quote(r.Is)
	default:
		return "a field"
	}
}
