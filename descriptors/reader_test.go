package descriptors

import (
	"encoding/xml"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

// sample has one field of each kind that the readers know.
type sample struct {
	Text   string            `yaml:"text"`
	Count  int               `yaml:"count"`
	Ratio  float64           `yaml:"ratio"`
	On     bool              `yaml:"on"`
	Mode   string            `yaml:"mode" enum:"fast,safe"`
	When   Expr              `yaml:"when"`
	Run    []Template        `yaml:"run"`
	Match  Regex             `yaml:"match"`
	Let    Named[string]     `yaml:"let"`
	Table  map[string]string `yaml:"table"`
	Steps  []step            `yaml:"steps"`
	Nested *sample           `yaml:"nested"`
}

type step struct {
	Words  []string `yaml:"words,required,shorthand"`
	Inline struct {
		Times int `yaml:"times"`
	} `yaml:",inline"`
}

func (s *step) Validate() error {
	if s.Inline.Times < 0 {
		return errors.New("too few times")
	}
	return nil
}

func readSample(file, text string) (s sample, err error) {
	root, err := parseTree(file, []byte(text))
	if err == nil {
		err = decode(root, reflect.ValueOf(&s).Elem(), field{key: "sample"})
	}
	if err != nil {
		return s, inFile(file, err)
	}
	return s, nil
}

const (
	sampleYAML = `# A comment.
text: "  né\n"
count: 010
ratio: 1.5
on: True
run: [no, 1.10, null, "{a}"]
let: &shared {z: 1, "-a": 2}
steps:
  - one
  - [two, words]
  - {words: three, times: 0x10}
nested:
  when: a < b
  text: |-
    two
    lines
  let: {<<: *shared, z: 3}
`
	sampleXML = `<?xml version="1.0" encoding="UTF-16"?>
<!-- A comment. -->
<descriptor xmlns="urn:x" count="010" on="true">
  <text>  né&#10;</text>
  <ratio> 1.5 </ratio>
  <run><w>no</w><w>1.10</w><w>null</w><w>{a}</w></run>
  <let z="1"><entry key="-a">2</entry></let>
  <steps>
    <step>one</step>
    <step><word>two</word><word>words</word></step>
    <step words="three" times="0x10"/>
  </steps>
  <nested>
    <when><![CDATA[a < b]]></when>
    <text>
      two
lines
    </text>
    <let><entry key="-a">2</entry><z>3</z></let>
  </nested>
</descriptor>
`
)

func TestBothSyntaxesReadTheSameHoweverSaved(t *testing.T) {
	want := sample{
		Text: "  né\n", Count: 10, Ratio: 1.5, On: true, Run: []Template{"no", "1.10", "null", "{a}"},
		Let:    Named[string]{{"z", "1"}, {"-a", "2"}},
		Steps:  []step{{Words: []string{"one"}}, {Words: []string{"two", "words"}}, {Words: []string{"three"}}},
		Nested: &sample{When: "a < b", Text: "two\nlines", Let: Named[string]{{"-a", "2"}, {"z", "3"}}},
	}
	want.Steps[2].Inline.Times = 16
	utf16 := func(order unicode.Endianness, text string) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
	for file, text := range map[string]string{"a.yaml": sampleYAML, "a.YML": "---\n" + sampleYAML + "---\n", "a.XML": sampleXML} {
		for how, saved := range map[string]string{
			"plain": text, "BOM": "\ufeff" + text, "blank lines": "\n\n" + text + "\n \n",
			"CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "CR": strings.ReplaceAll(text, "\n", "\r"),
			"UTF-16LE": utf16(unicode.LittleEndian, text), "UTF-16BE": utf16(unicode.BigEndian, text),
		} {
			if got, err := readSample(file, saved); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s, %s: got %+v, %v", file, how, got, err)
			}
		}
	}
}

func TestFaultsGiveFileLineAndCause(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 20; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	inXML := func(body string) string { return "<descriptor>\n" + body + "\n</descriptor>" }
	for _, c := range []struct{ text, want string }{
		{"text: a\ncuont: 1", `:2: unknown key "cuont" in sample; did you mean "count"?`},
		{"count: 1\n\ncount: 2", `:3: "count" was already given on line 1`},
		{"count: 1.5", `:1: count: expected a whole number, but found "1.5"`},
		{"ratio: 1,5", ":1: ratio: expected a number"},
		{"on: yes", ":1: on: expected true or false"},
		{"mode: Fast", `:1: mode can't be "Fast"; did you mean "fast"?`},
		{"text:", `:1: "text" has no value`},
		{"text: [a]", ":1: text: expected a single value, but found a list"},
		{"\nwhen: 1 +", ":2: when: in `1 +`"},
		{"when: !a", ":1: YAML takes a !"},
		{"text: é\nnested: {text: é, when: ! a}", ":2: YAML takes a !"},
		{"run:\n- a\n- '{b'", ":3: run: \"{b\" has a { that is never closed"},
		{"run: [a, {b}]", ":1: run: expected a single value, but found a mapping; in YAML, put quotes"},
		{"text: a\nrun: [a, -n{b}]", ":2: not valid YAML"},
		{"text: a\ncount: 1\nwhen: a ? b : c", ":3: not valid YAML"},
		{"when: a ? b : c", ":1: not valid YAML"},
		{"nested:\n  text: a\n\tcount: 1", `:3: not valid YAML at "\tcount: 1": indent with spaces`},
		{"text: a\ncount:\u00a01", `:2: not valid YAML at "count:\u00a01"`},
		{"text:\u00a0a\ncount: 1", `:1: not valid YAML at "text:\u00a0a": the space after the colon is a no-break space`},
		{"text: a\nnested:\n    text: a\n    on: true\n  count: 1", ":5: not valid YAML"},
		{"text: a\ncount: 1\non: *nothing", ":3: not valid YAML"},
		{"count: 1\ntext: caf\xe9", `:2: not valid YAML at "text: caf\xe9": incomplete UTF-8`},
		{"match: (", ":1: match: error parsing regexp"},
		{"steps:\n- a\n- times: 1", `:3: steps needs the key "words"`},
		{"steps:\n- a\n- {words: b, times: -1}", ":3: steps: too few times"},
		{"text: a\n---\ntext: b", ":2: a second YAML document"},
		{"# nothing", ": the file is empty"},
		{"nested: &a {nested: *a}", "nested more than 64 deep"},
		{bomb, "unfolds to more than"},
		{"text: " + strings.Repeat("a", maxFileSize), ": a descriptor may have at most"},
		{inXML("<cuont>1</cuont>"), `:2: unknown key "cuont"`},
		{inXML("<nested\ncuont='1'/>"), `:2: unknown key "cuont"`},
		{inXML("<nested count='1' count='2'/>"), `:2: "count" was already given`},
		{inXML("<run>a</run>\n<run>b</run>"), `:3: "run" was already given on line 2`},
		{inXML("<nested count='1'>stray</nested>"), ":2: <nested> holds text beside"},
		{inXML("<run><a>1</a><b>2</b></run>"), ":2: run: expected a single value"},
		{inXML("<when>a < b</when>"), ":2: not valid XML"},
		{inXML("<text>&secret;</text>"), ":2: not valid XML"},
		{inXML(strings.Repeat("<nested>", 100)), "nested more than 64 deep"},
		{"<app/>", ":1: the file must hold one element"},
	} {
		file := "a.yaml"
		if c.text[0] == '<' {
			file = "a.xml"
		}
		if _, err := readSample(file, c.text); err == nil || !strings.HasPrefix(err.Error(), file) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q gave %v; want %s", c.text, err, c.want)
		}
	}
}

func TestTopLevel(t *testing.T) {
	const format = "format: {name: a, operation: pdf}\n"
	for text, want := range map[string]string{
		format:                   `needs the key "version"`,
		"novel: 1\nversion: 2\n": "a.yaml:2: this Zing reads descriptors of version 1",
		"version: 1\n":           `either "app" or "format"`,
		"version: 1\nformat: {name: ../a, operation: pdf}": "can't be a descriptor's name",
	} {
		if _, err := NewSource("a.yaml", []byte(text)).Load(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v; want %s", text, err, want)
		}
	}
}

// asYAML and asXML write a tree whose every node has one shape.
func asYAML(n *node) *yaml.Node {
	out := &yaml.Node{Kind: map[shape]yaml.Kind{asText: yaml.ScalarNode, asList: yaml.SequenceNode, asMapping: yaml.MappingNode}[n.shape]}
	if n.is(asText) {
		out.Value, out.Style = n.text, yaml.DoubleQuotedStyle
	}
	for _, child := range n.children {
		if n.is(asMapping) {
			out.Content = append(out.Content, asYAML(&node{shape: asText, text: child.key}))
		}
		out.Content = append(out.Content, asYAML(child))
	}
	return out
}

func asXML(n *node, name string, preferAttribute func() bool) string {
	escaped := func(text string) string {
		var out strings.Builder
		for _, c := range text {
			if c < '\t' {
				fmt.Fprintf(&out, "<?char %02x?>", c)
			} else {
				_ = xml.EscapeText(&out, []byte(string(c)))
			}
		}
		return out.String()
	}
	isName := Regex(`[a-wyz]\w*`).Whole().Compiled().MatchString
	var attributes, content string
	if !isName(name) || name == "entry" {
		name, attributes = "entry", ` key="`+escaped(name)+`"`
	}
	for _, child := range n.children {
		switch {
		case n.is(asList):
			content += "\n" + asXML(child, "item", preferAttribute)
		case content == "" && child.is(asText) && isName(child.key) && child.key != "key" && !strings.Contains(escaped(child.text), "<") && preferAttribute():
			attributes += fmt.Sprintf(` %s="%s"`, child.key, escaped(child.text))
		default:
			content += "\n" + asXML(child, child.key, preferAttribute)
		}
	}
	return "<" + name + attributes + ">" + escaped(n.text) + content + "</" + name + ">"
}

func drawSample(t *rapid.T, depth int) (sample, *node) {
	text := rapid.OneOf(rapid.StringOf(rapid.RuneFrom([]rune("ab é\x00\t\n\r<>&\"'#:{!-"))), rapid.SampledFrom([]string{"null", "~", "<<", "010", "key"}))
	leaf := func(key, text string) *node { return &node{shape: asText, key: key, text: text} }
	s := sample{Text: text.Draw(t, "text"), Count: rapid.Int().Draw(t, "count"), On: rapid.Bool().Draw(t, "on"), Steps: []step{}}
	let, steps := &node{shape: asMapping, key: "let"}, &node{shape: asList, key: "steps"}
	for _, name := range rapid.SliceOfNDistinct(text.Filter(func(name string) bool { return !strings.Contains(name, "\x00") }), 0, 3, rapid.ID).Draw(t, "names") {
		value := text.Draw(t, "value")
		s.Let, let.children = append(s.Let, Entry[string]{name, value}), append(let.children, leaf(name, value))
	}
	for _, words := range rapid.SliceOfN(rapid.SliceOfN(text, 1, 3), 0, 3).Draw(t, "steps") {
		item := &node{shape: asList, key: "words"}
		for _, word := range words {
			item.children = append(item.children, leaf("", word))
		}
		if len(words) == 1 && strings.TrimSpace(words[0]) != "" && rapid.Bool().Draw(t, "single") {
			item = leaf("words", words[0])
		}
		if rapid.Bool().Draw(t, "longhand") {
			item = &node{shape: asMapping, children: []*node{item}}
		}
		s.Steps, steps.children = append(s.Steps, step{Words: words}), append(steps.children, item)
	}
	root := &node{shape: asMapping, key: "nested", children: []*node{
		leaf("text", s.Text), leaf("count", strconv.Itoa(s.Count)), leaf("on", strconv.FormatBool(s.On)), let, steps,
	}}
	if depth > 0 {
		nested, tree := drawSample(t, depth-1)
		s.Nested, root.children = &nested, append(root.children, tree)
	}
	return s, root
}

func TestAnyValueReadsTheSameFromYAMLAndXML(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, tree := drawSample(t, 1)
		yamlText, err := yaml.Marshal(asYAML(tree))
		if err != nil {
			t.Fatal(err)
		}
		xmlText := asXML(tree, "descriptor", func() bool { return rapid.Bool().Draw(t, "attribute") })
		for file, text := range map[string]string{"a.yaml": string(yamlText), "a.xml": xmlText} {
			if got, err := readSample(file, text); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s\ngave %+v, %v\nwant %+v", text, got, err, want)
			}
		}
	})
}

func TestShippedDescriptorsReadTheSameAsXML(t *testing.T) {
	for _, source := range shippedYAML(t) {
		want, _ := source.Load()
		tree, err := parseTree(source.File, source.data)
		if err != nil {
			t.Fatal(err)
		}
		for _, attributes := range []bool{false, true} {
			got, err := NewSource("a.xml", []byte(asXML(tree, "descriptor", func() bool { return attributes }))).WithScripts(ScriptsFrom(source.Scripts())).Load()
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s reads differently as XML: %v", source.File, err)
			}
		}
	}
}

func shippedYAML(t *testing.T) (sources []*Source) {
	for _, source := range shipped() {
		if strings.HasSuffix(source.File, ".yaml") {
			sources = append(sources, source)
		}
	}
	if len(sources) == 0 {
		t.Fatal("no descriptors are shipped")
	}
	return sources
}

func FuzzReaders(f *testing.F) {
	f.Add(sampleYAML)
	f.Add(sampleXML)
	for _, source := range shipped() {
		f.Add(string(source.data))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, file := range []string{"a.yaml", "a.xml"} {
			_, sampleErr := readSample(file, text)
			_, err := NewSource(file, []byte(text)).Load()
			for _, err := range []error{sampleErr, err} {
				if _, located := errors.AsType[*Error](err); err != nil && !located {
					t.Errorf("the error names no file: %v", err)
				}
			}
		}
	})
}
