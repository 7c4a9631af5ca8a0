package descriptors

import (
	"bytes"
	"encoding"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

var update = flag.Bool("update", false, "rewrite schema.json from the model")

type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Type        string             `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Const       int                `json:"const,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	OneOf       []*schema          `json:"oneOf,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	// Others is false, or the schema of the values under all other keys.
	Others      any                `json:"additionalProperties,omitempty"`
	Definitions map[string]*schema `json:"$defs,omitempty"`
}

type definitions map[string]*schema

// describe follows the same rules as decode.
func (defs definitions) describe(t reflect.Type, enum []string) *schema {
	text := &schema{Ref: "#/$defs/text"}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return defs.describe(t.Elem(), enum)
	case kind == reflect.Struct:
		if defs[t.Name()] == nil {
			defs[t.Name()] = &schema{}
			*defs[t.Name()] = *defs.describeStruct(t)
		}
		return &schema{Ref: "#/$defs/" + t.Name()}
	case isNamed(t):
		return &schema{Type: "object", Others: defs.describe(t.Elem().Field(1).Type, enum)}
	case kind == reflect.Map:
		return &schema{Type: "object", Others: defs.describe(t.Elem(), enum)}
	case kind == reflect.Slice:
		item := defs.describe(t.Elem(), enum)
		return &schema{AnyOf: []*schema{{Type: "array", Items: item}, item}}
	case len(enum) > 0:
		return &schema{Enum: enum}
	case kind == reflect.String || readsText(t):
		return text
	case kind == reflect.Bool:
		return &schema{Type: "boolean"}
	case kind == reflect.Float64:
		return &schema{Type: "number"}
	default:
		return &schema{Type: "integer"}
	}
}

func readsText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func (defs definitions) describeStruct(t reflect.Type) *schema {
	object := &schema{Type: "object", Properties: map[string]*schema{}, Others: false}
	whole := object
	for _, f := range fieldsOf(t) {
		object.Properties[f.key] = defs.describe(f.typ, f.enum)
		object.Properties[f.key].Description = f.doc
		if f.required {
			object.Required = append(object.Required, f.key)
		}
		if f.shorthand && whole == object {
			whole = &schema{AnyOf: []*schema{object, defs.describe(f.typ, f.enum)}}
		}
	}
	if readsText(t) {
		return &schema{AnyOf: []*schema{whole, {Ref: "#/$defs/text"}}}
	}
	return whole
}

func TestSchemaIsCurrent(t *testing.T) {
	defs := definitions{"text": {AnyOf: []*schema{{Type: "string"}, {Type: "number"}, {Type: "boolean"}, {Type: "null"}}}}
	root := defs.describeStruct(reflect.TypeFor[Descriptor]())
	root.Dialect, root.Title, root.Definitions = "https://json-schema.org/draft/2020-12/schema", "Zing descriptor", defs
	root.OneOf = []*schema{{Required: []string{"app"}}, {Required: []string{"format"}}}
	root.Properties["version"].Const = Version
	var want bytes.Buffer
	encoder := json.NewEncoder(&want)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(root); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile("schema.json", want.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile("schema.json"); err != nil || !bytes.Equal(got, want.Bytes()) {
		t.Errorf("schema.json is out of date (%v); run: go generate ./descriptors", err)
	}
}

func TestSchemaAgreesWithTheReader(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile("schema.json")
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text []byte) error {
		var value any
		if err := yaml.Unmarshal(text, &value); err != nil {
			return err
		}
		return compiled.Validate(withTextKeys(value))
	}
	for _, source := range shippedYAML(t) {
		if err := validate(source.data); err != nil {
			t.Errorf("%s: %v\nIf the model changed, run: go generate ./descriptors", source.File, err)
		}
	}
	for _, text := range []string{
		"version: 1", "{version: 2, format: {name: a}}", "{version: 1, format: {name: a, colour: red}}",
		"{version: 1, format: {operation: pdf}}", "{version: 1, app: {name: a, syntax: odd, split: []}}",
	} {
		if validate([]byte(text)) == nil {
			t.Errorf("the schema allows %s", text)
		}
	}
}

// withTextKeys turns keys such as 1 into "1", as an editor does before it applies a schema.
func withTextKeys(value any) any {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Map:
		object := map[string]any{}
		for key, element := range v.Seq2() {
			object[fmt.Sprint(key)] = withTextKeys(element.Interface())
		}
		return object
	case reflect.Slice:
		list := []any{}
		for _, element := range v.Seq2() {
			list = append(list, withTextKeys(element.Interface()))
		}
		return list
	default:
		return value
	}
}
