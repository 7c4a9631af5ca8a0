package descriptors

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"zing/descriptors/expression"
)

const builtinTypes = "u8 u16le u16be u24le u24be u32le u32be u64le u64be varint decimal text bytes padding record units"

// reservedNames have a meaning of their own in formulas.
const reservedNames = "here rest units from record records"

// formulaKeys are those whose values are formulas.
const formulaKeys = "switch size if repeat at value expect entries skip only locates spans starts key run to where times"

func isOneOf(words, word string) bool { return slices.Contains(strings.Fields(words), word) }

func countTrue(conditions ...bool) (n int) {
	for _, condition := range conditions {
		if condition {
			n++
		}
	}
	return n
}

// problem is a fault, if found is true.
type problem struct {
	found   bool
	message string
}

func firstProblem(problems ...problem) error {
	for _, p := range problems {
		if p.found {
			return errors.New(p.message)
		}
	}
	return nil
}

// Validate checks that a field's keys make sense together.
func (f *Field) Validate() error {
	contents := countTrue(f.Type != "", f.Is != "", f.Pattern != "", f.Fields != nil, f.Switch != "", f.Index != nil)
	number := f.Type != "" && isOneOf(builtinTypes, f.Type) && !isOneOf("text bytes padding record units", f.Type)
	hasValue := contents == 0 || number || f.Pattern != "" || f.Type == "text"
	return firstProblem(
		problem{contents > 1, `a field has only one of "type", "is", "pattern", "fields", "switch" and "index"`},
		problem{contents == 0 && (f.Value == "" || f.Name == ""), `a field needs "type", "is", "pattern", "fields", "switch" or "index", or else "name" and "value"`},
		problem{isOneOf(reservedNames, f.Name), fmt.Sprintf("the name %q has a meaning of its own in formulas; choose another", f.Name)},
		problem{(f.Switch == "") != (f.Cases == nil), `"switch" and "cases" go together`},
		problem{f.Size == "" && (f.Type == "text" || f.Type == "padding"), fmt.Sprintf(`a field of type %s needs "size"`, f.Type)},
		problem{f.Size != "" && (number || contents == 0), `a number or a worked-out value takes no "size"`},
		problem{f.Value != "" && !hasValue, `only a number or text can have "value"`},
		problem{f.Verify && f.Value == "", `"verify" needs "value"`},
		problem{f.Fact && (f.Name == "" || !number && contents > 0), `a fact is a number with a name`},
		problem{f.Fact && isOneOf("offset length", f.Name), `every record has the facts "offset" and "length" already; choose another name`},
	)
}

// Validate checks that the index says which record an entry belongs to.
func (x *Index) Validate() error {
	return firstProblem(problem{(x.Locates == "") == (x.Spans == ""), `an index needs either "locates" or "spans"`})
}

// Validate checks that there is one kind of unit.
func (u *Units) Validate() error {
	return firstProblem(
		problem{countTrue(u.Size != "", u.Text != nil, u.Record != nil) > 1, `units have only one of "size", "text" and "record"`},
		problem{u.Partial && u.Size == "", `"partial" needs "size"`},
		problem{u.Skip != "" && u.Record == nil, `"skip" needs "record"`},
		problem{u.Run != "" && u.Record == nil, `"run" needs "record"`},
		problem{cmp.Or(u.Starts, u.Key) != "" && (u.Size != "" || u.Text != nil), `"starts" and "key" are for binary records`},
	)
}

// Validate checks that there is one way to find the end of a record.
func (t *TextUnits) Validate() error {
	return firstProblem(
		problem{countTrue(t.Marker != "", t.Lines != nil, t.Quote != "") > 1, `text has only one of "marker", "lines" and "quote"`},
		problem{len(t.Marker) > 1 || len(t.Quote) > 1, `"marker" and "quote" are one ASCII character each`},
		problem{t.Lines != nil && len(t.Lines) == 0, `"lines" needs at least one item`},
	)
}

// Validate checks that the edit does one thing.
func (e *Edit) Validate() error {
	return firstProblem(
		problem{countTrue(e.Delete != "", e.Update != "", e.Insert != "", e.Create != "") != 1, `an edit has one of "delete", "update", "insert" and "create"`},
		problem{(e.Update == "") != (e.To == ""), `"update" and "to" go together`},
		problem{(e.Insert == "") != (e.After == ""), `"insert" and "after" go together`},
		problem{e.In != "" && e.Create == "", `"in" goes with "create"`},
		problem{(e.Times != "" || e.Each != "") && e.Insert+e.Create == "", `"times" and "each" go with "insert" or "create"`},
	)
}

// Validate checks that there is one way to cut the format, and that all it names exists.
func (f *Format) Validate() error {
	if countTrue(f.Grammar != nil, f.Operation != "") != 1 {
		return errors.New(`a format needs either "grammar" or "operation"`)
	}
	if f.Grammar == nil {
		return nil
	}
	var types []string
	for _, named := range f.Types {
		if isOneOf(builtinTypes, named.Name) {
			return fmt.Errorf("the type %q exists already; choose another name", named.Name)
		}
		types = append(types, named.Name)
	}
	fields := f.allFields()
	if err := f.checkTypes(fields, types); err != nil {
		return err
	}
	names := slices.Concat(types, strings.Fields(reservedNames), []string{"offset", "length"})
	if f.Units.Run != "" {
		names = append(names, "run", "runs")
	}
	formulas := []Formula{f.Units.Size, f.Units.Skip, f.Units.Starts, f.Units.Key, f.Units.Run}
	for _, field := range fields {
		if field.Name != "" {
			names = append(names, field.Name)
		}
		formulas = append(formulas, field.Switch, field.Size, field.If, field.Repeat, field.At, field.Value, field.Expect)
		if x := field.Index; x != nil {
			formulas = append(formulas, x.Entries, x.Skip, x.Only, x.Locates, x.Spans)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	for _, edit := range f.Edits {
		formulas = append(formulas, edit.To, edit.Where, edit.Times)
		made, target := cmp.Or(edit.Insert, edit.Create), cmp.Or(edit.Delete, edit.Update, edit.After, edit.In)
		err := cmp.Or(
			faultIn("insert create", made, known("type", made, types)),
			faultIn("delete update after in", target, known("field", target, names)),
			faultIn("each", edit.Each, known("field", edit.Each, names)))
		if err != nil {
			return fmt.Errorf("in an edit: %w", err)
		}
	}
	return checkNames(formulas, names)
}

func (f *Format) checkTypes(fields []*Field, types []string) error {
	types = append(strings.Fields(builtinTypes), types...)
	var hasUnits, spanned, textRecords bool
	for _, field := range fields {
		if err := known("type", field.Type, types); err != nil {
			return faultIn("type", field.Type, err)
		}
		hasUnits = hasUnits || field.Type == "units"
		textRecords = textRecords || field.Type == "record"
		spanned = spanned || field.Index != nil && field.Index.Spans != ""
	}
	described := f.Units.Size != "" || f.Units.Text != nil || f.Units.Record != nil
	return firstProblem(
		problem{!hasUnits, "the grammar needs a field of type units, which is what pieces share out"},
		problem{described == spanned, `say where units end in one way: with "size", "text" or "record" under "units", or with an index that has "spans"`},
		problem{textRecords && f.Units.Text == nil, `a field of type record needs "text" under "units"`},
	)
}

func checkNames(formulas []Formula, sortedNames []string) error {
	for _, source := range formulas {
		program, err := source.Compile()
		if err != nil {
			return err
		}
		if program == nil {
			continue
		}
		for _, name := range program.Names {
			if _, found := slices.BinarySearch(sortedNames, name); !found {
				return faultIn(formulaKeys, string(source), fmt.Errorf("in `%.200s`: %w", source, known("field", name, sortedNames)))
			}
		}
	}
	return nil
}

func known(what, name string, names []string) error {
	if name == "" || slices.Contains(names, name) {
		return nil
	}
	return fmt.Errorf("unknown %s %.80q%s", what, name, expression.Suggest(name, names))
}

func (f *Format) allFields() (all []*Field) {
	var add func([]Field)
	add = func(fields []Field) {
		for i := range fields {
			field := &fields[i]
			all = append(all, field)
			add(field.Fields)
			for _, named := range field.Cases {
				add(named.Value)
			}
			if field.Index != nil {
				add(field.Index.Entry)
			}
		}
	}
	add(f.Grammar)
	add(f.Units.Record)
	for _, named := range f.Types {
		add(named.Value)
	}
	return all
}
