package descriptors

import (
	"cmp"
	"encoding"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"zing/descriptors/expression"
)

// field is a struct field of the model, with what its tags say.
type field struct {
	key, doc            string
	index               []int
	typ                 reflect.Type
	required, shorthand bool
	enum                []string
}

func fieldsOf(t reflect.Type) []field {
	var fields []field
	for member := range t.Fields() {
		tag := strings.Split(member.Tag.Get("yaml"), ",")
		if slices.Contains(tag[1:], "inline") {
			for _, inner := range fieldsOf(member.Type) {
				inner.index = slices.Concat(member.Index, inner.index)
				fields = append(fields, inner)
			}
		} else if tag[0] != "" && tag[0] != "-" {
			fields = append(fields, field{
				key: tag[0], doc: member.Tag.Get("doc"), index: member.Index, typ: member.Type,
				required:  slices.Contains(tag[1:], "required"),
				shorthand: slices.Contains(tag[1:], "shorthand"),
				enum:      strings.FieldsFunc(member.Tag.Get("enum"), func(r rune) bool { return r == ',' }),
			})
		}
	}
	return fields
}

func isNamed(t reflect.Type) bool { return t.Implements(reflect.TypeFor[interface{ named() }]()) }

// decode sets v, a value of the field f or a part of one, from n.
func decode(n *node, v reflect.Value, f field) error {
	if n.shape == 0 {
		return errorAt(n.line, "%q has no value; give it one, or remove it", f.key)
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		return decode(n, v.Elem(), f)
	}
	if err := decodeByType(n, v, f); err != nil {
		return err
	}
	if placed, ok := reflect.TypeAssert[interface{ setLine(int) }](v.Addr()); ok {
		placed.setLine(n.line)
	}
	if user, ok := reflect.TypeAssert[interface{ Names() []string }](v); ok {
		n.names = user.Names
	}
	if checked, ok := reflect.TypeAssert[interface{ Validate() error }](v.Addr()); ok && (!n.vetted || v.Kind() != reflect.String) {
		if err := checked.Validate(); err != nil {
			return errorAt(n.lineOf(err), "%s: %w", f.key, err)
		}
	}
	return nil
}

func decodeByType(n *node, v reflect.Value, f field) error {
	if custom, ok := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr()); ok && n.is(asText) && (n.shape == asText || v.Kind() != reflect.Struct) {
		if err := custom.UnmarshalText([]byte(n.text)); err != nil {
			return errorAt(n.line, "%s: %w", f.key, err)
		}
		return nil
	}
	switch {
	case v.Kind() == reflect.Struct:
		return decodeStruct(n, v, f)
	case v.Kind() == reflect.Map || isNamed(v.Type()):
		return decodeEntries(n, v, f)
	case v.Kind() == reflect.Slice:
		return decodeList(n, v, f)
	case !n.is(asText):
		return wrongShape(n, f, "a single value")
	}
	return decodeScalar(n, v, f)
}

func wrongShape(n *node, f field, want string) error {
	return errorAt(n.line, "%s: expected %s, but found %s", f.key, want, n.describe())
}

func checkMapping(n *node, f field) error {
	if !n.is(asMapping) {
		return wrongShape(n, f, "a mapping")
	}
	lines := map[string]int{}
	for _, child := range n.children {
		if first, ok := lines[child.key]; ok {
			return errorAt(child.line, "%q was already given on line %d", child.key, first)
		}
		lines[child.key] = child.line
	}
	return nil
}

func decodeStruct(n *node, v reflect.Value, f field) error {
	fields := fieldsOf(v.Type())
	var keys []string
	for _, member := range fields {
		keys = append(keys, member.key)
	}
	if i := slices.IndexFunc(fields, func(member field) bool { return member.shorthand }); i >= 0 {
		// In XML, like-named elements are a list unless their name is one of the keys.
		if !n.is(asMapping) || n.is(asList) && len(n.children) > 0 && fields[i].typ.Kind() == reflect.Slice && !slices.Contains(keys, n.children[0].key) {
			return cmp.Or(decode(n, v.FieldByIndex(fields[i].index), fields[i]), checkRequired(n, f, slices.Delete(fields, i, i+1)))
		}
	}
	if err := checkMapping(n, f); err != nil {
		return err
	}
	for _, child := range n.children {
		i := slices.Index(keys, child.key)
		if i < 0 {
			return errorAt(child.line, "unknown key %.80q in %s%s", child.key, f.key, expression.Suggest(child.key, keys))
		}
		if err := decode(child, v.FieldByIndex(fields[i].index), fields[i]); err != nil {
			return err
		}
	}
	return checkRequired(n, f, fields)
}

func checkRequired(n *node, f field, fields []field) error {
	for _, member := range fields {
		if member.required && n.child(member.key) == nil {
			return errorAt(n.line, "%s needs the key %q", f.key, member.key)
		}
	}
	return nil
}

func decodeEntries(n *node, v reflect.Value, f field) error {
	if err := checkMapping(n, f); err != nil {
		return err
	}
	for _, child := range n.children {
		element := reflect.New(v.Type().Elem()).Elem()
		value := element
		if v.Kind() == reflect.Slice {
			element.Field(0).SetString(child.key)
			value = element.Field(1)
		}
		if err := decode(child, value, field{key: child.key, enum: f.enum}); err != nil {
			return err
		}
		if v.Kind() == reflect.Slice {
			v.Set(reflect.Append(v, element))
			continue
		}
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		v.SetMapIndex(reflect.ValueOf(child.key).Convert(v.Type().Key()), element)
	}
	return nil
}

func decodeList(n *node, v reflect.Value, f field) error {
	items := n.items()
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if err := decode(item, v.Index(i), f); err != nil {
			return err
		}
	}
	return nil
}

func decodeScalar(n *node, v reflect.Value, f field) error {
	if len(f.enum) > 0 && !slices.Contains(f.enum, n.text) {
		return errorAt(n.line, "%s can't be %.80q%s", f.key, n.text, expression.Suggest(n.text, f.enum))
	}
	text := strings.ToLower(strings.TrimSpace(n.text))
	// A leading zero doesn't mean octal: only 0x, 0o and 0b change the base.
	base := 10
	if strings.ContainsAny(text, "xob") {
		base = 0
	}
	var want string
	var valid bool
	switch {
	case v.Kind() == reflect.String:
		v.SetString(n.text)
		return nil
	case v.Kind() == reflect.Bool:
		v.SetBool(text == "true")
		want, valid = "true or false", text == "true" || text == "false"
	case v.CanInt():
		number, err := strconv.ParseInt(text, base, v.Type().Bits())
		v.SetInt(number)
		want, valid = "a whole number", err == nil
	case v.CanUint():
		number, err := strconv.ParseUint(text, base, v.Type().Bits())
		v.SetUint(number)
		want, valid = "a whole number from 0 up", err == nil
	default:
		number, err := strconv.ParseFloat(text, 64)
		v.SetFloat(number)
		want, valid = "a number", err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
	}
	if !valid {
		return errorAt(n.line, "%s: expected %s, but found %.80q", f.key, want, n.text)
	}
	return nil
}
